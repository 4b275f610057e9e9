"""The log-likelihood over unconstrained positions. The prior gives only its support."""

import math
from typing import NamedTuple

import numpy as np

from compstat_dist.methods.mcmc.likelihood import Likelihood
from compstat_dist.methods.mcmc.target import BatchTarget, Point
from compstat_dist.methods.protocol import Work
from compstat_dist.models.calls import Draws
from compstat_dist.models.model import derive
from compstat_dist.models.space import Space

_STEP = 1e-3  # of a central difference, along an axis about as long as a standard error
_NOISE_STEP = 1e-3  # of the same, over which a smooth surface has no sixth difference
_NOISE_POINTS, _NOISE_ORDER = 12, 6
_NOISE_RANGE = 1e-11, 0.01  # below is the rounding of doubles; above, a kink or a random function
_ATTEMPTS = 2**32  # numbers set aside for each block's calls


class Spring(NamedTuple):
    """A quadratic penalty that draws one quantity towards `centre`."""

    quantity: int
    centre: float
    stiffness: float

    def force(self, value: float) -> float:
        return self.stiffness * (self.centre - value)


class Surface:
    """Heights are log-likelihoods, less the penalty of `spring` while there is one.

    The *quantities* of a position are the elements of the parameters, and then the derived ones.
    """

    def __init__(self, space: Space, work: Work, block: int) -> None:
        self.space, self._work = space, work
        self.moved = list(space.model.prior) if space.model.gradient else []
        self.likelihood = Likelihood(space, work, moved=self.moved)
        self.likelihood.searching, self.likelihood.attempt = True, block * _ATTEMPTS
        self.target = BatchTarget(space, self.likelihood)
        self.spring: Spring | None = None
        self.noise = 0.0  # the sd of the heights' rounding, as last measured

    def __call__(self, positions: np.ndarray) -> np.ndarray:
        return self._heights(self.points(positions))

    def points(self, positions: np.ndarray) -> Point:
        points = self.target(positions)
        self.likelihood.attempt += len(positions)
        return points

    def height(self, position: np.ndarray) -> float:
        return float(self(position[None])[0])

    def measure_noise(self, position: np.ndarray, axes: np.ndarray) -> None:
        """From high differences along a line (Moré and Wild, 2011).

        Single precision or an ODE solver makes it millions of times that of doubles. A kink shows
        too, but on one side only, and so the quieter side counts.
        """
        line = np.cos(np.arange(len(axes))) @ axes / math.sqrt(len(axes))
        for step in _NOISE_STEP, 20 * _NOISE_STEP:  # the shorter may not change a single's value
            offsets = step * np.outer([1, -1], np.arange(1, _NOISE_POINTS + 1))
            heights = self(position + offsets.reshape(-1, 1) * line).reshape(2, -1)
            differences = np.diff(heights, _NOISE_ORDER)
            squares = np.square(differences).mean(axis=1) / math.comb(
                2 * _NOISE_ORDER, _NOISE_ORDER
            )
            if np.diff(heights).all():
                break
        least = max(_NOISE_RANGE[0], 1e-14 * abs(heights).max())
        noise = math.sqrt(squares.min()) if np.isfinite(squares).all() else 0.0
        self.noise = noise if least < noise < _NOISE_RANGE[1] else 0.0

    @property
    def step(self) -> float:
        """Of a central difference: as long as balances the noise against a third derivative."""
        return max(_STEP, (30 * self.noise) ** (1 / 3))

    def _heights(self, points: Point) -> np.ndarray:
        heights, inside = points.log_likelihood.copy(), points.log_likelihood > -np.inf
        if self.spring is not None and inside.any():
            quantity, centre, stiffness = self.spring
            values = points.values[inside]
            values = values if quantity < self.space.width else self._with_derived(values)
            heights[inside] -= 0.5 * stiffness * (values[:, quantity] - centre) ** 2
        return np.where(np.isnan(heights), -np.inf, heights)

    def slope(self, position: np.ndarray, axes: np.ndarray) -> tuple[float, np.ndarray]:
        """The height, and its derivative along each row of `axes`."""
        if self.moved and (self.spring is None or self.spring.quantity < self.space.width):
            point = self.points(position[None])
            height = float(self._heights(point)[0])
            if height == -np.inf:
                return height, np.zeros(len(axes))
            if np.isfinite(gradient := self._gradient(point)).all():
                return height, axes @ gradient
        heights = self(position + self.step * np.vstack([np.zeros_like(position), axes, -axes]))
        sides = np.stack([heights[1 : len(axes) + 1], -heights[len(axes) + 1 :]])
        sides -= [[heights[0]], [-heights[0]]]
        usable = np.isfinite(sides)  # beside a wall, one side has to do
        slopes = np.where(usable, sides, 0).sum(axis=0) / usable.sum(axis=0).clip(1)
        return float(heights[0]), slopes / self.step

    def _gradient(self, point: Point) -> np.ndarray:
        slopes = self.likelihood.slopes(point.values, np.ones(1, bool))
        if self.spring is not None:
            quantity = self.spring.quantity
            slopes[0, quantity] += self.spring.force(point.values[0, quantity])
        with_prior, prior = (
            self.space.gradient(point.position, point.values, given)[0]
            for given in (slopes, np.zeros_like(slopes))
        )
        return with_prior - prior

    def quantities(self, position: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those of `position`, and their change by each step; NaN where one leaves the support."""
        values, log_prior, _ = self.space.evaluate(np.vstack([position, position + steps]))
        found = self._with_derived(values[log_prior > -np.inf])
        quantities = np.full((len(values), found.shape[1]), np.nan)
        quantities[log_prior > -np.inf] = found
        return quantities[0], quantities[1:] - quantities[0]

    def jacobian(self, position: np.ndarray, axes: np.ndarray) -> np.ndarray:
        """The derivative of each quantity (a column) along each axis (a row)."""
        _, changes = self.quantities(position, _STEP * np.vstack([axes, -axes]))
        return (changes[: len(axes)] - changes[len(axes) :]) / (2 * _STEP)

    def derived(self, values: np.ndarray) -> Draws:
        return derive(self.space.model, self.space.name(values), self._work.watch)

    def _with_derived(self, values: np.ndarray) -> np.ndarray:
        columns = (one.reshape(len(values), -1) for one in self.derived(values).values())
        return np.hstack([values, *columns])
