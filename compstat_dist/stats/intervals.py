"""Bootstrap standard errors and intervals, with their Monte Carlo errors.

The intervals are those of Efron and Tibshirani, *An Introduction to the Bootstrap* (1993).
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from compstat_dist.stats.selection import Scan, quantiles


class Spread(NamedTuple):
    """Arrays have an entry an output. `mcse` is the Monte Carlo error of `sd`."""

    successes: Any  # one count, or with gaps one for each output
    bias: np.ndarray
    sd: np.ndarray
    mcse: np.ndarray


class Ends(NamedTuple):
    """The lower and upper ends, with a column an output, and the Monte Carlo error of each."""

    values: np.ndarray
    errors: np.ndarray

    def reflected(self, centre: Any, scale: Any = 1.0) -> "Ends":
        return Ends(centre - scale * self.values[::-1], scale * self.errors[::-1])


def finite_or_zero(values: Any) -> np.ndarray:
    """On a short array this is ten times as quick as `np.nan_to_num`."""
    return np.where(np.isfinite(values), values, 0.0)


def spread_of(scan: Scan, estimate: np.ndarray, gaps: bool = False) -> Spread:
    """`scan()` gives the replicates in pieces of `(replicates, outputs)`; NaN may mark `gaps`.

    The variance of s² is (m₄ − s⁴ (B − 3)/(B − 1))/B, and the error of s is that of s² over 2s.
    """
    count: Any = 0
    origin, total, scale, second, fourth = np.zeros((5, len(estimate)))
    for number, piece in enumerate(scan()):
        origin = origin if number else finite_or_zero(estimate if gaps else piece[0].astype(float))
        shifted, missing = piece - origin, 0
        if gaps and (holes := np.isnan(piece)).any():
            shifted[holes], missing = 0, holes.sum(axis=0)
        count, total = count + len(piece) - missing, total + shifted.sum(axis=0)
        scale = np.maximum(scale, np.abs(shifted).max(axis=0))
    scale[scale == 0] = 1
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = total / count
        for piece in scan():
            squares = np.square((piece - origin - mean) / scale)
            if np.ndim(count):
                squares[np.isnan(piece)] = 0
            second, fourth = second + squares.sum(axis=0), fourth + np.square(squares).sum(axis=0)
        variance = second / np.maximum(0.0, count - 1)
        excess = fourth / count - variance**2 * (count - 3) / np.float64(count - 1.0)
        error = np.where(variance == 0, 0, np.sqrt(np.maximum(excess, 0) / count / variance) / 2)
    return Spread(count, origin - estimate + mean, scale * np.sqrt(variance), scale * error)


def percentile_levels(level: float) -> np.ndarray:
    """The two tail levels, as a column, so that they serve any number of outputs."""
    return np.array([[(1 - level) / 2], [(1 + level) / 2]])


def bca_levels(level: float, below: Any, acceleration: Any) -> np.ndarray:
    """The BCa levels, where the share `below` of the replicates lies under the estimate.

    >>> bca_levels(0.9, below=0.5, acceleration=0.0).ravel().round(12)
    array([0.05, 0.95])
    """
    z0 = ndtri(below)
    z = z0 + ndtri(percentile_levels(level))
    # Past its pole the formula would wrap round to the other tail, so it stays at its limit.
    with np.errstate(divide="ignore"):
        return ndtr(z0 + z / np.maximum(1 - acceleration * z, 0))


def normal(estimate: np.ndarray, sd: np.ndarray, mcse: np.ndarray, level: float) -> Ends:
    z = ndtri(percentile_levels(level))
    return Ends(estimate + z * sd, np.abs(z) * mcse)


def percentile(scan: Scan, count: int, level: float) -> Ends:
    """Here and below, `scan()` gives `count` replicates of each output, as for `quantiles`."""
    levels = percentile_levels(level)
    return _quantiles(scan, count, levels, levels * (1 - levels))


def bca(scan: Scan, count: int, level: float, below: Any, acceleration: Any) -> Ends:
    """The error counts that of `below` too, which moves the levels and shares their replicates.

    An output whose `below` is NaN gets the percentile interval.
    """
    levels, step = bca_levels(level, below, acceleration), 1e-4 * np.minimum(below, 1 - below)
    slopes = finite_or_zero((bca_levels(level, below + step, acceleration) - levels) / step)
    levels = np.where(np.isnan(below), percentile_levels(level), levels)
    below = finite_or_zero(below)
    covariances = np.minimum(levels, below) - levels * below
    variances = levels * (1 - levels) + slopes**2 * below * (1 - below) - 2 * slopes * covariances
    return _quantiles(scan, count, levels, variances)


def studentized(
    scan: Scan, errors: Scan, count: int, estimate: np.ndarray, error: np.ndarray, level: float
) -> Ends:
    """A replicate with a standard error of 0 is infinitely far off, unless it is the estimate."""
    far = np.finfo(float).max / 4  # there is no interpolating between infinities

    def pivots() -> Iterable[np.ndarray]:
        for values, own in zip(scan(), errors(), strict=True):
            yield np.nan_to_num((values - estimate[:, None]) / own).clip(-far, far)

    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        values, noise = percentile(pivots, count, level)
        values, noise = (np.where(abs(x) > 1e-20 * far, x * np.inf, x) for x in (values, noise))
        return Ends(values, noise).reflected(estimate, error)


def _quantiles(scan: Scan, count: int, levels: np.ndarray, variances: np.ndarray) -> Ends:
    """The error of a quantile is that of its level times the slope of the quantile function.

    The slope is taken over two such errors on each side, and over two replicates at the least.
    """
    errors = np.sqrt(np.maximum(variances, 1 / count) / count)
    low, high = np.maximum(levels - 2 * errors, 0), np.minimum(levels + 2 * errors, 1)
    lows, ends, highs = quantiles(scan, count, np.array([low, levels, high]))
    return Ends(ends, (highs - lows) * (errors / (high - low)))
