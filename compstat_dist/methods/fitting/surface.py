"""The log-likelihood over unconstrained positions. The prior gives only its support."""

import math
from typing import NamedTuple

import numpy as np

from compstat_dist.inference.density import ModelDensity, Point
from compstat_dist.inference.likelihood import Likelihood
from compstat_dist.inference.method import Work
from compstat_dist.methods.fitting.angles import Angles
from compstat_dist.models.calls import Draws
from compstat_dist.models.derived import derive
from compstat_dist.models.space import Space

_STEP = 1e-3  # of a central difference, along an axis about as long as a standard error
_NOISE_STEP = 1e-3  # of the same, over which a smooth surface has no sixth difference
_NOISE_POINTS, _NOISE_ORDER = 12, 6  # on each side, and the order of their differences
_NOISE_RANGE = 1e-11, 0.01  # below is the rounding of doubles; above, a kink or a random function
_ATTEMPTS = 2**32  # numbers set aside for each block's calls


class Penalty(NamedTuple):
    """A quadratic penalty that draws one quantity towards `centre`."""

    quantity: int
    centre: float
    stiffness: float

    def force(self, value: float) -> float:
        return self.stiffness * (self.centre - value)


class LikelihoodSurface:
    """The log-likelihood as a function of the position, less the `penalty` while there is one.

    The *quantities* of a position are the elements of the parameters, and then the derived ones.
    """

    def __init__(self, space: Space, work: Work, block: int) -> None:
        self.space, self.work, self.angles = space, work, Angles(space)
        self.differentiated = list(space.model.prior) if space.model.gradient else []
        self.likelihood = Likelihood(space, work, differentiated=self.differentiated)
        self.likelihood.searching, self.likelihood.attempt = True, block * _ATTEMPTS
        self.target = ModelDensity(space, self.likelihood)
        self.penalty: Penalty | None = None
        self.noise = 0.0  # the sd of the log-likelihoods' rounding, as last measured

    def __call__(self, positions: np.ndarray) -> np.ndarray:
        return self._penalised(self.target.attempt(positions))

    def log_likelihood(self, position: np.ndarray) -> float:
        return float(self(position[None])[0])

    def measure_noise(self, position: np.ndarray, axes: np.ndarray) -> None:
        """Estimate `noise` from high-order differences along a line (Moré and Wild, 2011).

        Single precision or an ODE solver makes it millions of times that of doubles. A kink shows
        too, but on one side only, and so the quieter side counts.
        """
        line = np.cos(np.arange(len(axes))) @ axes / math.sqrt(len(axes))
        for step in _NOISE_STEP, 20 * _NOISE_STEP:  # the shorter may not change a single's value
            offsets = step * np.outer([1, -1], np.arange(1, _NOISE_POINTS + 1))
            log_likelihoods = self(position + offsets.reshape(-1, 1) * line).reshape(2, -1)
            differences = np.diff(log_likelihoods, _NOISE_ORDER)
            squares = np.square(differences).mean(axis=1) / math.comb(
                2 * _NOISE_ORDER, _NOISE_ORDER
            )
            if np.diff(log_likelihoods).all():
                break
        least = max(_NOISE_RANGE[0], 1e-14 * abs(log_likelihoods).max())
        noise = math.sqrt(squares.min()) if np.isfinite(squares).all() else 0.0
        self.noise = noise if least < noise < _NOISE_RANGE[1] else 0.0

    @property
    def step(self) -> float:
        """The step of a central difference, which balances noise against the third derivative."""
        return max(_STEP, (30 * self.noise) ** (1 / 3))

    def _penalised(self, points: Point) -> np.ndarray:
        log_likelihoods, inside = points.log_likelihood.copy(), points.log_likelihood > -np.inf
        if self.penalty is not None and inside.any():
            quantity, centre, stiffness = self.penalty
            values = self._quantities(
                points.position[inside], points.values[inside], quantity >= self.space.width
            )
            log_likelihoods[inside] -= 0.5 * stiffness * (values[:, quantity] - centre) ** 2
        return np.where(np.isnan(log_likelihoods), -np.inf, log_likelihoods)

    def with_gradient(self, position: np.ndarray, axes: np.ndarray) -> tuple[float, np.ndarray]:
        """The log-likelihood, and its derivative along each row of `axes`."""
        if self.differentiated and (
            self.penalty is None or self.penalty.quantity < self.space.width
        ):
            point = self.target.attempt(position[None])
            log_likelihood = float(self._penalised(point)[0])
            if log_likelihood == -np.inf:
                return log_likelihood, np.zeros(len(axes))
            if np.isfinite(gradient := self._gradient(point)).all():
                return log_likelihood, axes @ gradient
        log_likelihoods = self(
            position + self.step * np.vstack([np.zeros_like(position), axes, -axes])
        )
        sides = np.stack([log_likelihoods[1 : len(axes) + 1], -log_likelihoods[len(axes) + 1 :]])
        sides -= [[log_likelihoods[0]], [-log_likelihoods[0]]]
        usable = np.isfinite(sides)  # beside a wall, one side has to do
        slopes = np.where(usable, sides, 0).sum(axis=0) / usable.sum(axis=0).clip(1)
        return float(log_likelihoods[0]), slopes / self.step

    def _gradient(self, point: Point) -> np.ndarray:
        slopes = self.likelihood.gradient(point.values, np.ones(1, bool))
        if self.penalty is not None:
            quantity = self.penalty.quantity
            values = self.angles.unwrapped(point.position, point.values)
            slopes[0, quantity] += self.penalty.force(values[0, quantity])
        with_prior, prior = (
            self.space.gradient(point.position, point.values, given)[0]
            for given in (slopes, np.zeros_like(slopes))
        )
        return with_prior - prior

    def quantities(self, position: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The quantities at `position`, and their change by each step; NaN off the support."""
        positions = np.vstack([position, position + steps])
        values, log_prior, _ = self.space.evaluate(positions)
        found = self._quantities(positions[log_prior > -np.inf], values[log_prior > -np.inf])
        quantities = np.full((len(values), found.shape[1]), np.nan)
        quantities[log_prior > -np.inf] = found
        return quantities[0], quantities[1:] - quantities[0]

    def jacobian(self, position: np.ndarray, axes: np.ndarray) -> np.ndarray:
        """The derivative of each quantity (a column) along each axis (a row)."""
        _, changes = self.quantities(position, _STEP * np.vstack([axes, -axes]))
        return (changes[: len(axes)] - changes[len(axes) :]) / (2 * _STEP)

    def derived(self, values: np.ndarray) -> Draws:
        return derive(self.space.model, self.space.name(values), self.work)

    def _quantities(
        self, positions: np.ndarray, values: np.ndarray, derived: bool = True
    ) -> np.ndarray:
        own = self.angles.unwrapped(positions, values)
        if not derived:
            return own
        columns = (one.reshape(len(values), -1) for one in self.derived(values).values())
        return np.hstack([own, *columns])
