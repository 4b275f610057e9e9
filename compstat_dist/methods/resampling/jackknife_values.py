"""Jackknife values in closed form, and what they say of a statistic's spread and skewness.

Jackknife `values` run along the last axis, sorted by `stratum`. Each leaves out a group of its
stratum's units, of which the share `kept` stays. The groups cover a random `share` of all units.
The formulas are those of Efron and Tibshirani, *An Introduction to the Bootstrap* (1993).
"""

import math
from typing import Any

import numpy as np


def sums_of_others(x: np.ndarray) -> np.ndarray:
    """Each adds the sums before and after its own place, so that an outlier is never subtracted.

    >>> sums_of_others(np.array([1.0, 2.0, 6.0]))
    array([8., 7., 3.])
    """
    sums = np.zeros(x.shape)
    np.cumsum(x[..., :-1], axis=-1, out=sums[..., 1:])
    sums[..., :-1] += np.cumsum(x[..., :0:-1], axis=-1)[..., ::-1]
    return sums


def medians_without(ordered: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The median of sorted values without each of their `groups` in turn; −1 is no group.

    Where a group's i-th member has rank r, it lies before the k-th remaining value if r − i ≤ k.

    >>> medians_without(np.array([1.0, 2, 4, 8]), np.array([0, 1, 0, -1]))
    array([5., 4.])
    """
    ranks = np.argsort(groups, kind="stable")[np.count_nonzero(groups < 0) :]
    group = groups[ranks]
    sizes = np.bincount(group)
    others_before = ranks - np.arange(len(ranks)) + (sizes.cumsum() - sizes)[group]
    left = len(ordered) - sizes
    lower, upper = (
        ordered[k + np.bincount(group[others_before <= k[group]], minlength=len(sizes))]
        for k in ((left - 1) // 2, left // 2)
    )
    return 0.5 * lower + 0.5 * upper


def standard_errors(
    values: np.ndarray, stratum: np.ndarray, kept: np.ndarray, share: float
) -> np.ndarray:
    """The jackknife's standard errors. For a mean that is s/√n.

    >>> standard_errors(np.array([4.0, 3.5, 1.5]), np.zeros(3, int), np.full(3, 2 / 3), 1).round(4)
    np.float64(1.5275)
    """
    with np.errstate(invalid="ignore"):
        return np.hypot.reduce(np.sqrt(kept / share) * _deviations(values, stratum), axis=-1)


def acceleration(values: np.ndarray, stratum: np.ndarray, kept: np.ndarray, share: float) -> Any:
    """The BCa acceleration, or NaN where the `values` are undefined or do not vary.

    kept × (mean − value) estimates the sum of a group's influences over its stratum's size.

    >>> acceleration(np.array([4.0, 3.5, 1.5]), np.zeros(3, int), np.full(3, 2 / 3), 1).round(4)
    np.float64(0.0573)
    """
    if not values.shape[-1]:
        return np.full(values.shape[:-1], np.nan)[()]
    with np.errstate(all="ignore"):
        u = _deviations(values, stratum)
        u *= kept
        largest = np.abs(u).max(axis=-1, keepdims=True)
        u /= largest
        skew = np.vecdot(u * u, u) / np.vecdot(u, u) ** 1.5
        real = largest[..., 0] > 4 * np.spacing(np.abs(values).max(axis=-1))  # and no mere rounding
    return np.where(real, math.sqrt(share) * skew / 6, np.nan)[()]


def _deviations(values: np.ndarray, stratum: np.ndarray) -> np.ndarray:
    """Their stratum's mean less each of the values."""
    sizes = np.bincount(stratum)
    sizes = sizes[sizes > 0]
    starts = sizes.cumsum() - sizes
    shifted = values - values[..., starts].repeat(sizes, axis=-1)
    return (np.add.reduceat(shifted, starts, axis=-1) / sizes).repeat(sizes, axis=-1) - shifted
