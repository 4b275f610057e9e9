"""Means, spreads and correlations that can be merged, and regression on them."""

import math
from typing import NamedTuple

import numpy as np

from compstat_dist.records import tuple_record

_COLLINEAR = 1e-10  # the least eigenvalue of a correlation matrix that counts as a direction


@tuple_record
class Moments(NamedTuple):
    """Means, spreads and correlations. No square is held, so that 1e-200 is as good as 1.

    `norm` is the root of the summed squared deviations. `correlation` has a row for each
    variable, and a column for each of the last few.
    """

    size: int
    mean: np.ndarray
    norm: np.ndarray
    correlation: np.ndarray
    low: np.ndarray
    high: np.ndarray


def moments_of(values: np.ndarray, last: int) -> Moments:
    """The moments of `(variables, size)` values, with all correlations with the `last` few."""
    low, high = values.min(axis=1), values.max(axis=1)
    mean = values.mean(axis=1).clip(low, high)
    scale = np.where(high > low, high - low, 1.0)
    scaled = values - mean[:, None]
    scaled /= scale[:, None]
    root = np.sqrt(np.einsum("ij,ij->i", scaled, scaled))
    first = len(values) - last
    correlation = _ratio(scaled @ scaled[first:].T, np.outer(root, root[first:]))
    return Moments(values.shape[1], mean, root * scale, correlation, low, high)


def pooled(a: Moments, b: Moments) -> Moments:
    """The moments of both samples together (Chan, Golub and LeVeque, 1979)."""
    size, shift = a.size + b.size, b.mean - a.mean
    parts = np.array([a.norm, b.norm, shift * math.sqrt(a.size * b.size / size)])
    norm = np.hypot.reduce(parts)
    shares = _ratio(parts, norm)
    outer = shares[:, :, None] * shares[:, None, len(norm) - a.correlation.shape[1] :]
    return Moments(
        size,
        a.mean + shift * (b.size / size),
        norm,
        outer[0] * a.correlation + outer[1] * b.correlation + outer[2],
        np.minimum(a.low, b.low),
        np.maximum(a.high, b.high),
    )


class Adjusted(NamedTuple):
    """Means after regression on controls. Their error is `norm × sqrt(residual) × factor`."""

    mean: np.ndarray
    residual: np.ndarray  # `correlation`, less what the controls explain
    unexplained: np.ndarray  # 1 - R² of each variable
    factor: float
    freedom: int


def adjust(moments: Moments, controls: np.ndarray, known: np.ndarray) -> Adjusted:
    """The least-squares intercept of each variable, at the `known` means of the `controls`.

    The controls are given by position, and are among the variables that all are correlated with.
    The error is that of an intercept (Lavenberg and Welch, 1981).
    """
    whiten, loadings = _whitened(moments, controls)
    offset = ((moments.mean[controls] - known) / moments.norm[controls]) @ whiten
    freedom = moments.size - 1 - whiten.shape[1]
    last = len(moments.mean) - moments.correlation.shape[1]
    return Adjusted(
        moments.mean - moments.norm * (loadings @ offset),
        moments.correlation - loadings @ loadings[last:].T,
        1 - (loadings**2).sum(axis=1),
        math.sqrt((1 / moments.size + offset @ offset) / freedom) if freedom > 0 else math.nan,
        freedom,
    )


def residual_norms(values: np.ndarray, moments: Moments, controls: np.ndarray) -> np.ndarray:
    """The 2-norms and the 4-norms of what regression on the `controls` leaves of each variable."""
    whiten, loadings = _whitened(moments, controls)
    scaled = _ratio(values - moments.mean[:, None], moments.norm[:, None])
    squares = (scaled - (loadings @ whiten.T) @ scaled[controls]) ** 2
    sums = squares.sum(axis=1) ** 0.5, np.einsum("ij,ij->i", squares, squares) ** 0.25
    return moments.norm * np.array(sums)


def _whitened(moments: Moments, controls: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The map from standardised controls to uncorrelated ones, and all correlations with those."""
    among = moments.correlation[:, controls - len(moments.mean)]
    strengths, axes = np.linalg.eigh(among[controls])
    kept = strengths > _COLLINEAR
    whiten = axes[:, kept] / np.sqrt(strengths[kept])
    return whiten, among @ whiten


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.where(bottom > 0, bottom, 1.0)
