"""Bootstrap standard errors, and the levels at which replicates bound an interval.

The formulas are those of Efron and Tibshirani, *An Introduction to the Bootstrap* (1993).
"""

import math

import numpy as np
from scipy.special import ndtr, ndtri


def percentile_levels(level: float) -> np.ndarray:
    return np.array([(1 - level) / 2, (1 + level) / 2])


def bca_levels(level: float, below: float, acceleration: float) -> np.ndarray:
    """The BCa levels, where the share `below` of the replicates lies under the estimate.

    >>> bca_levels(0.9, below=0.5, acceleration=0.0).round(12)
    array([0.05, 0.95])
    """
    z0 = ndtri(below)
    z = z0 + ndtri(percentile_levels(level))
    # Past its pole the formula would wrap round to the other tail, so it stays at its limit.
    with np.errstate(divide="ignore"):
        return ndtr(z0 + z / np.maximum(1 - acceleration * z, 0))


def acceleration(values: np.ndarray, sample: np.ndarray, left_out: np.ndarray) -> float:
    """The BCa acceleration, or NaN if the jackknife `values` are undefined or do not vary.

    Value `i` is the statistic without `left_out[i]` rows of sample number `sample[i]`, and each
    sample's rows are all left out once. For a group of rows, (n − left out) × (mean − value)
    estimates the sum of their influences, which is divided by the sample's size n.

    >>> round(acceleration(np.array([4.0, 3.5, 1.5]), np.zeros(3), np.ones(3)), 4)
    0.0573
    """
    if not len(values) or not np.isfinite(values).all():
        return math.nan
    influences = []
    for number in np.unique(sample):
        own, dropped = values[sample == number], left_out[sample == number]
        if np.ptp(own) > 4 * np.spacing(np.abs(own).max()):  # more than rounding
            kept = 1 - dropped / dropped.sum()
            shifted = own - own[0]
            influences.append(kept * (np.average(shifted, weights=kept) - shifted))
    if not influences:
        return math.nan
    u = np.concatenate(influences)
    u /= np.abs(u).max()
    return float((u * u * u).sum() / (6 * (u * u).sum() ** 1.5))


def describe_replicates(replicates: np.ndarray, estimate: float) -> tuple[float, float, float]:
    """The replicates' bias, their sd (ddof 1), and the Monte Carlo error of that sd.

    The variance of s² is (m₄ − s⁴ (B − 3)/(B − 1))/B, and the error of s is that of s² over 2s.
    """
    count = len(replicates)
    work = replicates - replicates[0]
    mean = work.mean()
    bias = float(replicates[0] - estimate + mean)
    if count < 2:
        return bias, math.nan, math.nan
    work -= mean
    scale = max(work.max(), -work.min())
    if not scale:
        return bias, 0.0, 0.0
    work /= scale
    variance = np.square(work, out=work).sum() / (count - 1)
    fourth = np.square(work, out=work).mean()
    error = math.sqrt(max(fourth - variance**2 * (count - 3) / (count - 1), 0) / count)
    return (
        bias,
        float(scale * math.sqrt(variance)),
        float(scale * error / (2 * math.sqrt(variance))),
    )
