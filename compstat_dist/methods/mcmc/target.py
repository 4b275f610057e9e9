"""What a kernel moves over: a batch of chains on arrays, or one chain on Python floats."""

import math
from collections.abc import Sequence
from itertools import repeat
from typing import Any, NamedTuple, Protocol

import numpy as np

from compstat_dist.methods.mcmc.likelihood import Likelihood
from compstat_dist.models.calls import each_theta
from compstat_dist.models.space import Space


class Point(NamedTuple):
    """A position and what is known there. In a batch, each field has a leading axis."""

    position: Any
    values: Any
    log_prior: Any  # of the position, so with the Jacobian
    log_jacobian: Any
    log_likelihood: Any
    terms: Any  # of the log-likelihood; none unless they are stored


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
    """prior × likelihood^beta of a scalar model, for one chain without a batch axis."""

    def __init__(self, space: Space, likelihood: Likelihood, beta: float = 1.0) -> None:
        self._space, self._likelihood, self._beta = space, likelihood, beta

    def __call__(self, position: np.ndarray) -> Point:
        return self.complete((position, *self._space.evaluate_one(position)))

    def survey_each(self, positions: np.ndarray) -> list[tuple[Any, ...]]:
        """For each position, all that `complete` needs but the likelihood."""
        values, log_prior, log_jacobian = self._space.evaluate(positions)
        inside = log_prior > -np.inf
        thetas = each_theta(self._space.name(values[inside]), int(inside.sum()))
        given = [next(thetas) if wanted else {} for wanted in inside.tolist()]
        known = values, log_prior.tolist(), log_jacobian.tolist()
        return list(zip(positions, given, *known, strict=True))

    def complete(self, surveyed: tuple[Any, ...]) -> Point:
        position, theta, values, log_prior, log_jacobian = surveyed
        likelihood = self._likelihood
        total, terms = likelihood.one(theta, values) if theta else likelihood.nothing
        return Point(position, values, log_prior, log_jacobian, total, terms)

    def log_density(self, point: Point) -> float:
        return point.log_prior + self._beta * point.log_likelihood

    def choose(self, accepted: bool, new: Point, old: Point) -> Point:
        return new if accepted else old


class BatchTarget:
    """prior × likelihood^beta for chains that step together; `beta` is positive, by row.

    A row whose position has a NaN is outside the prior, and so sits a call out.
    """

    def __init__(self, space: Space, likelihood: Likelihood, beta: Any = 1.0) -> None:
        self.space, self.likelihood, self._beta = space, likelihood, beta

    def __call__(self, position: np.ndarray) -> Point:
        return self.complete(self.survey(position))

    def survey(self, position: np.ndarray) -> Point:
        """The point without its likelihood."""
        if len(position) > 1 or self.space.model.vectorized:
            return Point(position, *self.space.evaluate(position), None, None)
        _, values, log_prior, log_jacobian = self.space.evaluate_one(position[0])
        row = np.array([[log_prior, log_jacobian, *(values or [math.nan] * self.space.width)]])
        return Point(position, row[:, 2:], row[:, 0], row[:, 1], None, None)

    def survey_each(self, batches: np.ndarray) -> list[Point]:
        """The `survey` of each batch of positions."""
        found = self.space.evaluate(batches.reshape(-1, batches.shape[-1]))
        fields = (field.reshape(*batches.shape[:2], *field.shape[1:]) for field in found)
        return list(map(Point, batches, *fields, repeat(None), repeat(None)))

    def complete(self, point: Point) -> Point:
        return Point(*point[:4], *self.likelihood.batch(point.values, point.log_prior > -np.inf))

    def gradient(self, point: Point) -> np.ndarray:
        """Of the log density by the position; NaN where that is known to be -inf."""
        known = point.log_prior if point.log_likelihood is None else self.log_density(point)
        slopes = self.likelihood.slopes(point.values, known > -np.inf)
        return self.space.gradient(point.position, point.values, (slopes.T * self._beta).T)

    def log_density(self, point: Point) -> np.ndarray:
        return point.log_prior + self._beta * point.log_likelihood

    def choose(self, accepted: np.ndarray, new: Point, old: Point) -> Point:
        if len(accepted) == 1:
            return new if accepted[0] else old
        rows = accepted[:, None]
        return Point(
            np.where(rows, new.position, old.position),
            np.where(rows, new.values, old.values),
            np.where(accepted, new.log_prior, old.log_prior),
            np.where(accepted, new.log_jacobian, old.log_jacobian),
            np.where(accepted, new.log_likelihood, old.log_likelihood),
            np.where(rows, new.terms, old.terms) if old.terms.size else old.terms,
        )


class Restricted(BatchTarget):
    """The same over some `coordinates`, with the others held as they are in `base`."""

    def __init__(self, whole: BatchTarget, base: np.ndarray, coordinates: np.ndarray) -> None:
        super().__init__(whole.space, whole.likelihood, whole._beta)
        self._base, self._coordinates = base, coordinates

    def narrow(self, point: Point) -> Point:
        return Point(point.position[:, self._coordinates], *point[1:])

    def widen(self, point: Point) -> Point:
        return Point(self._whole(point.position), *point[1:])

    def survey(self, position: np.ndarray) -> Point:
        return Point(position, *super().survey(self._whole(position))[1:])

    def gradient(self, point: Point) -> np.ndarray:
        return super().gradient(self.widen(point))[:, self._coordinates]

    def _whole(self, position: np.ndarray) -> np.ndarray:
        whole = self._base.copy()
        whole[:, self._coordinates] = position
        return whole
