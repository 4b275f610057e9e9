"""Draws from a prior times a learnt likelihood, by tempered sequential Monte Carlo in one task."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from compstat_dist.inference.density import LogDensity, Point
from compstat_dist.inference.kernels import mixed
from compstat_dist.inference.levels import Level, next_levels
from compstat_dist.inference.rows import take
from compstat_dist.methods.neural.priors import PriorOfPositions
from compstat_dist.models.calls import Draws
from compstat_dist.stats.ancestors import resample
from compstat_dist.stats.weights import normalise

_STEPS = 3  # between two looks at how far the particles have come
_FORGOTTEN = 0.5  # the correlation with their starts, at which they go on to the next level
_MOST_STEPS, _MOST_LEVELS = 30, 100


class Drawn(NamedTuple):
    draws: Draws
    memory: float  # the most that a coordinate is still correlated with where its moves began


class Tempered(LogDensity):
    def __init__(self, prior: PriorOfPositions, likelihood: Callable[[Draws], np.ndarray]) -> None:
        self.prior, self.likelihood, self.beta = prior, likelihood, 0.0

    def prior_at(self, position: np.ndarray) -> Point:
        return Point(position, *self.prior.evaluate(position), np.zeros(len(position)), None, None)

    def add_likelihood(self, point: Point) -> Point:
        found, inside = np.full(len(point.values), -np.inf), point.log_prior > -np.inf
        if inside.any():
            found[inside] = np.fmax(self.likelihood(self.name(point.values[inside])), -np.inf)
        return point._replace(log_likelihood=found, terms=np.empty((len(found), 0)))

    def log_density(self, point: Point) -> np.ndarray:
        return point.log_prior + self.beta * point.log_likelihood

    def gradient(self, point: Point) -> np.ndarray:
        raise NotImplementedError("Its particles are moved without one.")

    def name(self, values: np.ndarray) -> Draws:
        return self.prior.name(values)


def sample(
    prior: PriorOfPositions,
    log_likelihood: Callable[[Draws], np.ndarray],
    count: int,
    rng: np.random.Generator,
    polish: int = 0,
) -> Drawn:
    """`count` draws in random order. Each pass of `polish` makes them more nearly independent."""
    target = Tempered(prior, log_likelihood)
    point = target(prior.draw(count, rng))
    tuning = mixed.first_tuning(point.position.shape[1], hamiltonian=False)
    for number in range(1, _MOST_LEVELS + 1):
        level, log_weights = next(next_levels(Level(0, target.beta), point.log_likelihood[:, None]))
        target.beta = level.beta if number < _MOST_LEVELS else 1.0
        weights = normalise(log_weights)[0]
        tuning = mixed.fitted(tuning, point.position, weights)
        point, tuning = _moved(take(point, resample(weights, count, rng)), target, tuning, rng)
        if target.beta == 1:
            break
    start = point.position
    for _ in range(polish):
        tuning = mixed.fitted(tuning, point.position, np.ones(count))
        point, tuning = _moved(point, target, tuning, rng, least=4 * _STEPS)
    memory = _memory(start, point.position) if number < _MOST_LEVELS else 1.0
    return Drawn(prior.name(rng.permutation(point.values)), memory)


def _moved(
    point: Point,
    target: Tempered,
    tuning: mixed.MoveTuning,
    rng: np.random.Generator,
    least: int = 0,
) -> tuple[Point, mixed.MoveTuning]:
    start = point.position
    for steps in range(_STEPS, _MOST_STEPS + 1, _STEPS):
        kernel = mixed.MixedKernel(tuning)
        for _ in range(_STEPS):
            point, _ = kernel(rng, point, target)
        tuning = mixed.adapted(tuning, kernel.tally, ceiling=1.0)
        if steps >= least and _memory(start, point.position) < _FORGOTTEN:
            break
    return point, tuning


def _memory(start: np.ndarray, end: np.ndarray) -> float:
    start, end = start - start.mean(axis=0), end - end.mean(axis=0)
    scales = np.linalg.norm(start, axis=0) * np.linalg.norm(end, axis=0)
    return float((np.vecdot(start.T, end.T) / scales.clip(1e-300)).max())
