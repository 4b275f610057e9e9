"""The prior as the sampler needs it: a model's own, or one fitted to stored simulations."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import ndtr, ndtri

from compstat_dist.inference.simulation.sources import Unknown, as_table
from compstat_dist.models.calls import Draws
from compstat_dist.models.prior_draws import sample_prior
from compstat_dist.models.space import Space
from compstat_dist.stats import mixtures

_EDGE = 1e-15  # the nearest that a share comes to 0 or 1


class PriorOfPositions(Protocol):
    """A distribution over unconstrained vectors, which stand for the parameters' values."""

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray: ...

    def evaluate(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The flat values, and the positions' log density."""

    def name(self, values: np.ndarray) -> Draws: ...


@dataclass
class ModelPrior:
    space: Space

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self.space.locate(sample_prior(self.space.model, count, rng), rng)

    def evaluate(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.space.evaluate(positions)[:2]

    def name(self, values: np.ndarray) -> Draws:
        return self.space.name(values)


@dataclass
class FittedPrior:
    """A mixture of normals, on scales where a uniform, normal or log-normal prior is normal."""

    unknowns: list[Unknown]
    mixture: mixtures.Mixture

    @classmethod
    def of(cls, unknowns: list[Unknown], draws: Draws, rng: np.random.Generator) -> "FittedPrior":
        values, (lower, upper, whole) = as_table(unknowns, draws), _support(unknowns)
        values = values + whole * rng.uniform(-0.5, 0.5, values.shape)
        with np.errstate(all="ignore"):
            between = ndtri(((values - lower) / (upper - lower)).clip(_EDGE, 1 - _EDGE))
            above, below = (np.log(gap.clip(1e-300)) for gap in (values - lower, upper - values))
        positions = np.select(_kinds(lower, upper), [between, above, below], values)
        return cls(unknowns, mixtures.fit_mixture(positions, np.ones(len(positions))))

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        shares = self.mixture.shares
        return mixtures.sample(self.mixture, rng.choice(len(shares), count, p=shares), rng)

    def evaluate(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lower, upper, whole = _support(self.unknowns)
        with np.errstate(all="ignore"):
            between = lower + (upper - lower) * ndtr(positions)
            options = [between, lower + np.exp(positions), upper - np.exp(positions)]
        values = np.select(_kinds(lower, upper), options, positions)
        values = np.where(whole, values.clip(lower + 0.5, upper - 0.5).round(), values)
        density = mixtures.log_density(self.mixture, positions)
        return values, np.where(np.isfinite(values).all(axis=1), density, -np.inf)

    def name(self, values: np.ndarray) -> Draws:
        return named(self.unknowns, values)


def named(unknowns: list[Unknown], table: np.ndarray, whole: bool = True) -> Draws:
    """The inverse of `as_table`. Discrete parameters become integers, if they are to be `whole`."""
    pieces = np.split(table, np.cumsum([one.bounds[0].size for one in unknowns[:-1]], dtype=int), 1)
    return {
        one.name: piece.reshape(len(table), *one.bounds.shape[1:]).astype(
            np.int64 if whole and one.discrete else float
        )
        for one, piece in zip(unknowns, pieces, strict=True)
    }


def _support(unknowns: list[Unknown]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each element's bounds, which take in a whole number's cell, and whether it is one."""
    lower, upper = np.hstack([one.bounds.reshape(2, -1) for one in unknowns])
    whole = np.concatenate([np.full(one.bounds[0].size, one.discrete) for one in unknowns])
    return lower - 0.5 * whole, upper + 0.5 * whole, whole


def _kinds(lower: np.ndarray, upper: np.ndarray) -> list[np.ndarray]:
    return [np.isfinite(lower) & np.isfinite(upper), np.isfinite(lower), np.isfinite(upper)]
