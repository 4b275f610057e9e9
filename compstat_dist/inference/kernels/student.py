"""The distribution of independence proposals: a multivariate t, whose axes may be skewed.

It serves one chain or a batch. For a batch, each array is shared, or has a leading axis too.
"""

import math
from typing import Any, NamedTuple

import numpy as np

HEAVY = 5.0  # degrees of freedom: tails heavier than most posteriors'


class Skew(NamedTuple):
    """Each coordinate's sinh-arcsinh map (Jones and Pewsey, 2009), and what standardises its image.

    The map is linear in both tails, with a slope for each, so they stay as heavy as the t's.
    """

    cosh: np.ndarray
    sinh: np.ndarray
    mean: np.ndarray
    sd: np.ndarray

    def straighten(self, skewed: np.ndarray) -> tuple[np.ndarray, Any]:
        """The symmetric coordinates, and the log Jacobian but for a constant."""
        root = np.sqrt(1 + skewed * skewed)
        symmetric = (skewed * self.cosh - root * self.sinh - self.mean) / self.sd
        return symmetric, np.log(self.cosh - skewed / root * self.sinh).sum(axis=-1)

    def bend(self, symmetric: np.ndarray) -> np.ndarray:
        image = self.mean + self.sd * symmetric
        return image * self.cosh + np.sqrt(1 + image * image) * self.sinh


class Student(NamedTuple):
    """`centre + factor @ skew.bend(width * t)`, where `whiten` is the inverse of `factor`."""

    centre: np.ndarray
    factor: np.ndarray
    whiten: np.ndarray
    degrees: float
    width: float = 1.0
    skew: Skew | None = None

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        noise, degrees = rng.standard_normal(shape), self.degrees
        squares = rng.chisquare(degrees, (*shape[:-1], 1) if shape[1:] else None)
        noise *= self.width * (degrees / squares) ** 0.5
        return self.centre + times(self.factor, self.skew.bend(noise) if self.skew else noise)

    def log_density(self, position: np.ndarray) -> Any:
        """The log density, up to a constant."""
        white, log_jacobian = times(self.whiten, position - self.centre), 0.0
        if self.skew:
            white, log_jacobian = self.skew.straighten(white)
        spread = self.degrees * self.width**2
        if white.ndim == 1:
            falling = math.log1p(white.dot(white) / spread)
        else:
            falling = np.log1p(np.vecdot(white, white) / spread)
        return log_jacobian - 0.5 * (self.degrees + white.shape[-1]) * falling


def times(matrix: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """The product with each vector. The matrix is shared, or has the vectors' leading axis."""
    if vectors.ndim == 1:
        return matrix.dot(vectors)
    return vectors.dot(matrix.T) if matrix.ndim == 2 else (matrix @ vectors[..., None])[..., 0]
