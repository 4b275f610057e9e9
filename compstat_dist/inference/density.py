"""`LogDensity`, which every kernel moves over, and its implementations for a `Model`.

A *position* is a flat, unconstrained vector. A batch of them has a leading axis.
"""

import math
from abc import ABC, abstractmethod
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from compstat_dist.inference.likelihood import Likelihood
from compstat_dist.inference.rows import join
from compstat_dist.models.calls import Draws, each_theta
from compstat_dist.models.space import Space
from compstat_dist.records import tuple_record


@tuple_record
class Point(NamedTuple):
    """A position and what is known there. In a batch, each field has a leading axis."""

    position: Any
    values: Any  # the parameters on their natural scale, flattened
    log_prior: Any  # of the position, so with the Jacobian
    log_jacobian: Any
    log_likelihood: Any
    terms: Any  # of the log-likelihood; none unless they are stored


Moved = tuple[Point, Any]  # a kernel's next point, and whether, or how likely, it was accepted


class LogDensity(ABC):
    """An unnormalised log density over positions of `size` coordinates, and its gradient.

    It is evaluated in two steps, so that a kernel can skip the costly likelihood. A density that
    has no such split does everything in `prior_at`.
    """

    size: int

    def __call__(self, position: np.ndarray) -> Point:
        return self.add_likelihood(self.prior_at(position))

    @abstractmethod
    def prior_at(self, position: np.ndarray) -> Point:
        """The point without its likelihood. A row that has a NaN is outside the prior."""

    @abstractmethod
    def add_likelihood(self, point: Point) -> Point:
        """The whole point. Where the prior is zero, the likelihood is not called."""

    @abstractmethod
    def log_density(self, point: Point) -> Any: ...

    @abstractmethod
    def gradient(self, point: Point) -> np.ndarray:
        """The log density's gradient by the position; NaN where the density is zero."""

    @abstractmethod
    def name(self, values: np.ndarray) -> Draws:
        """Points' `values` as arrays by parameter name."""

    def choose(self, accepted: Any, new: Point, old: Point) -> Point:
        """`new` in the rows that are `accepted`, and `old` in the others."""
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


class ModelDensity(LogDensity):
    """A model's prior × likelihood^beta, for a batch of positions. `beta` is positive, by row."""

    def __init__(self, space: Space, likelihood: Likelihood, beta: Any = 1.0) -> None:
        self.space, self.likelihood, self._beta = space, likelihood, beta
        self.size = space.size

    def name(self, values: np.ndarray) -> Draws:
        return self.space.name(values)

    def attempt(self, positions: np.ndarray, first_alone: bool = False) -> Point:
        """Evaluate `positions` as the likelihood's next attempts.

        A run's first row should go alone: in a batch as long as the data, a vectorised function
        that mistakes its axes would still return the right shape.
        """
        pieces = []
        for piece in filter(len, np.split(positions, [int(first_alone)])):
            pieces.append(self(piece))
            self.likelihood.attempt += len(piece)
        return pieces[0] if len(pieces) == 1 else join(pieces)

    def prior_at(self, position: np.ndarray) -> Point:
        if len(position) > 1 or self.space.model.vectorized:
            return Point(position, *self.space.evaluate(position), None, None)
        _, values, log_prior, log_jacobian = self.space.evaluate_one(position[0])
        row = np.array([[log_prior, log_jacobian, *(values or [math.nan] * self.space.width)]])
        return Point(position, row[:, 2:], row[:, 0], row[:, 1], None, None)

    def prior_at_each(self, batches: np.ndarray) -> list[Point]:
        """The `prior_at` of each batch of positions."""
        found = self.space.evaluate(batches.reshape(-1, batches.shape[-1]))
        fields = (field.reshape(*batches.shape[:2], *field.shape[1:]) for field in found)
        return list(map(Point, batches, *fields, repeat(None), repeat(None)))

    def add_likelihood(self, point: Point) -> Point:
        return Point(*point[:4], *self.likelihood.batch(point.values, point.log_prior > -np.inf))

    def gradient(self, point: Point) -> np.ndarray:
        known = point.log_prior if point.log_likelihood is None else self.log_density(point)
        slopes = self.likelihood.gradient(point.values, known > -np.inf)
        return self.space.gradient(point.position, point.values, (slopes.T * self._beta).T)

    def log_density(self, point: Point) -> np.ndarray:
        return point.log_prior + self._beta * point.log_likelihood


class ConditionalDensity(ModelDensity):
    """The density of some `coordinates`, with the others held as they are in `base`."""

    def __init__(self, whole: ModelDensity, base: np.ndarray, coordinates: np.ndarray) -> None:
        super().__init__(whole.space, whole.likelihood, whole._beta)
        self._base, self._coordinates, self.size = base, coordinates, len(coordinates)

    def narrow(self, point: Point) -> Point:
        return Point(point.position[:, self._coordinates], *point[1:])

    def widen(self, point: Point) -> Point:
        return Point(self._whole(point.position), *point[1:])

    def prior_at(self, position: np.ndarray) -> Point:
        return Point(position, *super().prior_at(self._whole(position))[1:])

    def gradient(self, point: Point) -> np.ndarray:
        return super().gradient(self.widen(point))[:, self._coordinates]

    def _whole(self, position: np.ndarray) -> np.ndarray:
        whole = self._base.copy()
        whole[:, self._coordinates] = position
        return whole


class ScalarDensity:
    """`ModelDensity` for one random walk of a scalar model, on Python floats, which are faster.

    Positions and points have no batch axis, and there is no gradient.
    """

    def __init__(self, space: Space, likelihood: Likelihood, beta: float = 1.0) -> None:
        self._space, self._likelihood, self._beta = space, likelihood, beta

    def __call__(self, position: np.ndarray) -> Point:
        return self.add_likelihood((position, *self._space.evaluate_one(position)))

    def prior_at_each(self, positions: np.ndarray) -> list[tuple[Any, ...]]:
        """For each position, the argument of `add_likelihood`."""
        values, log_prior, log_jacobian = self._space.evaluate(positions)
        inside = log_prior > -np.inf
        thetas = each_theta(self._space.name(values[inside]), int(inside.sum()))
        given = [next(thetas) if wanted else {} for wanted in inside.tolist()]
        known = values, log_prior.tolist(), log_jacobian.tolist()
        return list(zip(positions, given, *known, strict=True))

    def add_likelihood(self, prior: tuple[Any, ...]) -> Point:
        position, theta, values, log_prior, log_jacobian = prior
        likelihood = self._likelihood
        total, terms = likelihood.one(theta, values) if theta else likelihood.nothing
        return Point(position, values, log_prior, log_jacobian, total, terms)

    def log_density(self, point: Point) -> float:
        return point.log_prior + self._beta * point.log_likelihood

    def choose(self, accepted: bool, new: Point, old: Point) -> Point:
        return new if accepted else old
