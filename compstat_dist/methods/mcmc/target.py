"""What a kernel moves over: one chain on Python floats, or a batch of chains on arrays."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from compstat_dist.methods.mcmc.likelihood import Likelihood
from compstat_dist.models.space import Space


class Point(NamedTuple):
    """A position and what is known there. In a batch, each field has a leading axis."""

    position: Any
    values: Any
    log_prior: Any  # of the position, so with the Jacobian
    log_jacobian: Any
    log_likelihood: Any


def take(batch: Point, rows: Any) -> Point:
    return Point(*[field[rows] for field in batch])


def join(batches: Sequence[Point]) -> Point:
    return Point(*map(np.concatenate, zip(*batches, strict=True)))


class Target(Protocol):
    def __call__(self, position: np.ndarray) -> Point:
        """The point at `position`. Where the prior is zero, the likelihood is not called."""

    def log_density(self, point: Point) -> Any: ...

    def choose(self, accepted: Any, new: Point, old: Point) -> Point: ...


class ChainTarget:
    """The posterior of a scalar model, for one chain."""

    def __init__(self, space: Space, likelihood: Likelihood) -> None:
        self._prior, self._likelihood = space.evaluate_one, likelihood.one

    def __call__(self, position: np.ndarray) -> Point:
        theta, values, log_prior, log_jacobian = self._prior(position)
        log_likelihood = self._likelihood(theta, values) if theta else -math.inf
        return Point(position, values, log_prior, log_jacobian, log_likelihood)

    def log_density(self, point: Point) -> float:
        return point.log_prior + point.log_likelihood

    def choose(self, accepted: bool, new: Point, old: Point) -> Point:
        return new if accepted else old


class BatchTarget:
    """prior × likelihood^beta for chains that step together; `beta` is positive, by row."""

    def __init__(self, space: Space, likelihood: Likelihood, beta: Any = 1.0) -> None:
        self._space, self._likelihood, self._beta = space, likelihood, beta

    def __call__(self, position: np.ndarray) -> Point:
        values, log_prior, log_jacobian = self._space.evaluate(position)
        log_likelihood = self._likelihood.batch(values, log_prior > -np.inf)
        return Point(position, values, log_prior, log_jacobian, log_likelihood)

    def log_density(self, point: Point) -> np.ndarray:
        return point.log_prior + self._beta * point.log_likelihood

    def choose(self, accepted: np.ndarray, new: Point, old: Point) -> Point:
        masks = accepted, accepted[:, None]
        return Point(*[np.where(masks[a.ndim - 1], a, b) for a, b in zip(new, old, strict=True)])
