"""Gaussian-process regression with a Matérn 5/2 kernel and a length scale for each dimension.

The constant mean and the variance have closed-form estimates, so only the length scales and the
*nugget*, which is the noise's variance over the signal's, are left to search for.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, lapack, solve_triangular
from scipy.spatial.distance import cdist

JITTER = 1e-10  # the least nugget, which keeps the correlations of close points invertible


def matern(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Correlations of points in units of the length scales; and their decay, −2 ∂/∂distance²."""
    r = math.sqrt(5) * cdist(a, b)
    fall = np.exp(-r)
    near = (1 + r) * fall
    return near + r * r * fall / 3, 5 / 3 * near


def _factor(correlations: np.ndarray, nugget: float) -> np.ndarray:
    """The lower Cholesky factor, with more jitter if rounding demands it."""
    for extra in (0, 1e-8, 1e-6, 1e-4):
        matrix = correlations.copy()
        matrix.flat[:: len(matrix) + 1] += nugget + extra
        factor, failed = lapack.dpotrf(matrix, lower=True)
        if not failed:
            return factor
    raise np.linalg.LinAlgError("the correlations are not positive definite")


def _profile(factor: np.ndarray, y: np.ndarray) -> tuple[float, float, np.ndarray]:
    """The likeliest mean and variance, and the residuals times the inverse correlations."""
    ones, solved = cho_solve((factor, True), np.c_[np.ones(len(y)), y], check_finite=False).T
    mean = solved.sum() / ones.sum()
    weights = solved - mean * ones
    return mean, max((y - mean) @ weights / len(y), 1e-300), weights


class Misfit(NamedTuple):
    """Minus the log marginal likelihood, less a constant; and its derivatives."""

    value: float
    by_log_scales: np.ndarray
    by_log_nugget: float
    by_y: np.ndarray


def misfit(x: np.ndarray, y: np.ndarray, scales: np.ndarray, nugget: float) -> Misfit:
    """Equations 5.8 and 5.9 of Rasmussen and Williams (2006), at the best mean and variance."""
    scaled = (x - x.mean(axis=0)) / scales
    correlations, decay = matern(scaled, scaled)
    factor = _factor(correlations, nugget)
    _, variance, weights = _profile(factor, y)
    half = lapack.dpotri(factor, lower=True)[0]
    excess = half + half.T - np.outer(weights, weights / variance)
    excess.flat[:: len(y) + 1] -= half.diagonal()
    pull = excess * decay
    np.fill_diagonal(pull, 0)
    return Misfit(
        len(y) / 2 * math.log(variance) + np.log(factor.diagonal()).sum(),
        pull.sum(axis=1) @ scaled**2 - (scaled * (pull @ scaled)).sum(axis=0),
        nugget * excess.trace() / 2,
        weights / variance,
    )


class Prediction(NamedTuple):
    """The posterior of the noiseless function. Slopes have a row a point, if asked for."""

    mean: np.ndarray
    sd: np.ndarray
    mean_slope: np.ndarray
    sd_slope: np.ndarray


class Process:
    """The posterior, given values `y` at the rows of `x`. `noise` is a standard deviation."""

    def __init__(self, x: np.ndarray, y: np.ndarray, scales: np.ndarray, nugget: float) -> None:
        self.scales, self._x = scales, x / scales
        self._factor = _factor(matern(self._x, self._x)[0], nugget)
        self._mean, variance, _ = _profile(self._factor, y)
        self._white = self._solve(y - self._mean)
        self._sd, self.noise = math.sqrt(variance), math.sqrt(variance * nugget)

    def _solve(self, right: np.ndarray, transposed: bool = False) -> np.ndarray:
        trans = int(transposed)
        return solve_triangular(self._factor, right, trans, lower=True, check_finite=False)

    def predict(self, x: np.ndarray, slopes: bool = False) -> Prediction:
        scaled = x / self.scales
        correlations, decay = matern(self._x, scaled)
        white = self._solve(correlations)
        share = np.sqrt(np.maximum(1 - (white * white).sum(axis=0), JITTER / 100))
        mean, sd = self._mean + self._white @ white, self._sd * share
        if not slopes:
            return Prediction(mean, sd, np.empty(0), np.empty(0))

        def slope(weights: np.ndarray) -> np.ndarray:
            pull = weights * decay
            return (pull.T @ self._x - pull.sum(axis=0)[:, None] * scaled) / self.scales

        weights = self._solve(np.c_[self._white, white], transposed=True)
        sd_slope = -self._sd / share[:, None] * slope(weights[:, 1:])
        return Prediction(mean, sd, slope(weights[:, :1]), sd_slope)

    def believe(self, point: np.ndarray) -> float:
        """Take the function to equal its mean at `point`, and return that. Only the sds change."""
        scaled, count = point[None] / self.scales, len(self._x)
        white = self._solve(matern(self._x, scaled)[0])[:, 0]
        mean = self._mean + self._white @ white
        factor = np.zeros((count + 1, count + 1), order="F")
        factor[:count, :count] = self._factor
        factor[count] = np.append(white, math.sqrt(max(1 - white @ white, 0) + JITTER))
        self._factor, self._x = factor, np.vstack([self._x, scaled])
        self._white = np.append(self._white, 0)
        return float(mean)
