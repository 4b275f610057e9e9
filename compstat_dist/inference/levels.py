"""The sequence of targets, chosen so that each keeps half of the last one's effective particles."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from compstat_dist.records import tuple_record
from compstat_dist.stats.weights import effective_size, normalise

_KEPT = 0.5  # of the particles, as their effective number
_KEPT_OF_REST = 0.8  # of what is left where many have a likelihood of zero
_LEAST_LOG_STEP, _HALVINGS = -745.0, 24  # from the least float, to a step known within 0.01%


@tuple_record
class Level(NamedTuple):
    """The posterior given the data before `part`, times that part's likelihood to the `beta`."""

    part: int
    beta: float


def next_levels(level: Level, ahead: np.ndarray) -> Iterator[tuple[Level, np.ndarray]]:
    """The levels that particles at `level` can reach by reweighting, each with its log weights.

    Those are the ends of the parts that they pass whole, and last the level at which they stop.
    `ahead` has a row for each particle, of log-likelihoods for the present part and some that
    follow.
    """
    log_weights = np.zeros(len(ahead))
    for part, gains in enumerate(ahead.T, level.part):
        begun = level.beta if part == level.part else 0.0
        if begun == 1:
            continue
        alive = _size(np.where(gains > -np.inf, log_weights, -np.inf))
        goal = min(_KEPT * len(ahead), _KEPT_OF_REST * alive)
        whole = log_weights + (1 - begun) * gains
        if (size := _size(whole)) < goal:
            step = _step(log_weights, gains, 1 - begun, goal)
            beta = max(min(begun + step, 1.0), math.nextafter(begun, 1))
            yield Level(part, beta), log_weights + (beta - begun) * gains
            return
        yield Level(part, 1.0), (log_weights := whole)
        if size <= _KEPT * len(ahead):
            return


def _size(log_weights: np.ndarray) -> float:
    return effective_size(normalise(log_weights)[0])


def _step(log_weights: np.ndarray, gains: np.ndarray, most: float, goal: float) -> float:
    """By bisection of its logarithm, since a vague prior needs a first step of any smallness."""
    low, high = _LEAST_LOG_STEP, math.log(most)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        if _size(log_weights + math.exp(middle) * gains) < goal:
            high = middle
        else:
            low = middle
    return math.exp(low)
