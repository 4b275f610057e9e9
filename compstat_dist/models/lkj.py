"""The LKJ distribution of a correlation matrix (Lewandowski, Kurowicka and Joe, 2009).

A matrix is built from its canonical partial correlations, one for each entry below the diagonal.
Those are independent, and each has a symmetric beta distribution on (-1, 1) whose shape depends on
its column. Their inverse hyperbolic tangents are the coordinates `u` here.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.special import betaln

from compstat_dist.arguments import positive_number, whole_number

_LARGEST_SIDE = 1000
_LEAST_EIGENVALUE = 1e-12  # so that every matrix has a Cholesky factor in floating point
_SLACK = 1e-8  # within which a matrix is symmetric, and has ones on its diagonal


@dataclass(frozen=True)
class LKJ:
    """A prior for an `n` × `n` correlation matrix R, with density proportional to det(R)^(eta - 1).

    With `eta=1` all correlation matrices are equally likely; a larger `eta` favours weak
    correlations. The density is normalised. `rvs` and `logpdf` work as in SciPy.

    >>> LKJ(2).logpdf([[1, 0.3], [0.3, 1]]).round(4)  # a correlation that is uniform on (-1, 1)
    np.float64(-0.6931)
    """

    n: int
    eta: float = 1

    def __post_init__(self) -> None:
        object.__setattr__(self, "n", whole_number("LKJ: n", self.n, 2, _LARGEST_SIDE))
        object.__setattr__(self, "eta", positive_number("LKJ: eta", self.eta))

    def rvs(self, size: int | tuple[int, ...] | None = None, random_state: Any = None) -> Any:
        """Exact draws of shape `(*size, n, n)`."""
        rng, shapes = np.random.default_rng(random_state), beta_shapes(self)
        leading = () if size is None else np.broadcast_shapes(size)
        both = 2, math.prod(leading), len(shapes)
        # Gamma(a) is Gamma(a + 1) × U^(1/a), here in logarithms, which do not underflow.
        logs = np.log(rng.standard_gamma(shapes + 1, both))
        logs -= rng.standard_exponential(both) / shapes
        return matrices_at((logs[0] - logs[1]) / 2, self.n).reshape(*leading, self.n, self.n)

    def logpdf(self, x: Any) -> Any:
        """The log density of matrices with any leading axes; -inf outside the support."""
        matrices = np.asarray(x, float)
        u = coordinates_of(matrices.reshape(-1, self.n, self.n))
        with np.errstate(invalid="ignore"):
            found = (self.eta - 1) * 2 * log_sech(u).sum(axis=1) - log_normaliser(self)
        return np.where(np.isnan(found), -np.inf, found).reshape(matrices.shape[:-2])[()]


@lru_cache(maxsize=16)
def lower_triangle(side: int) -> tuple[np.ndarray, ...]:
    """The row and the column of each coordinate."""
    return np.tril_indices(side, -1)


def beta_shapes(prior: LKJ) -> np.ndarray:
    """Of each partial correlation."""
    return prior.eta + (prior.n - 2 - lower_triangle(prior.n)[1]) / 2


def log_normaliser(prior: LKJ) -> float:
    return float(betaln(0.5, beta_shapes(prior)).sum())


def log_sech(u: np.ndarray) -> np.ndarray:
    """log √(1 - z²) for the partial correlation z = tanh u, with all its digits at any u."""
    size = abs(u)
    return -size - np.log1p(np.expm1(-2 * size) / 2)


def factors_at(u: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Cholesky factors, and for each entry the length that the earlier ones leave of its row."""
    rows, columns = lower_triangle(side)
    partials, logs = np.zeros((2, len(u), side, side))
    partials[:, rows, columns], logs[:, rows, columns + 1] = np.tanh(u), log_sech(u)
    lengths = np.exp(logs.cumsum(axis=2))
    return (partials + np.eye(side)) * lengths, lengths


def matrices_at(u: np.ndarray, side: int) -> np.ndarray:
    """They are exactly symmetric, and have exact ones on the diagonal."""
    factors, _ = factors_at(u, side)
    products = factors @ factors.mT
    matrices = (products + products.mT) * ((1 - _LEAST_EIGENVALUE) / 2)
    matrices.reshape(len(u), side * side)[:, :: side + 1] = 1
    return matrices


def coordinates_of(matrices: np.ndarray) -> np.ndarray:
    """The inverse of `matrices_at`; NaN for what is not a correlation matrix."""
    rows, columns = lower_triangle(side := matrices.shape[-1])
    valid = (abs(matrices - matrices.mT) <= _SLACK).all(axis=(1, 2))
    valid &= (abs(matrices.diagonal(axis1=1, axis2=2) - 1) <= _SLACK).all(axis=1)
    factors = np.full((len(matrices), side, side), np.nan)
    factors[valid] = _cholesky(matrices[valid])
    rests = np.sqrt(np.square(factors[..., ::-1]).cumsum(axis=2))[..., ::-1]
    return np.arcsinh(factors[:, rows, columns] / rests[:, rows, columns + 1])


def _cholesky(matrices: np.ndarray) -> np.ndarray:
    """NaN for each that is not positive definite."""
    try:
        return np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        if len(matrices) == 1:
            return np.full(matrices.shape, np.nan)
        return np.concatenate([_cholesky(half) for half in np.array_split(matrices, 2)])
