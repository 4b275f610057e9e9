"""P-values from counts of replicates that are at least as extreme as the observed statistic."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaincinv

ALTERNATIVES = ("two-sided", "absolute", "greater", "less")
_FEW_OUTPUTS = 100  # beyond which it pays to work out equal counts once
_LEAST_JUDGED = 15  # replicates, for their shape
_SKEWED, _SPREAD_OUT = 0.1, 0.25  # a skewness; an sd over the mean, which puts zero within reach
_LOW_TAIL = 0.1  # a share of the replicates below the observed value, which looks like an effect
_BALANCED = 0.08  # of the range between the log deciles: how far off 1 a ratio's may be centred


class PValue(NamedTuple):
    """Each has an entry for each column of the counts."""

    estimate: Any
    lower: Any
    upper: Any
    mcse: Any


def tail_of(alternative: str, only_grows: bool) -> str:
    """The alternative that is tested. An effect of either sign raises a statistic such as F."""
    return "greater" if only_grows and alternative != "less" else alternative


def tail_counts(
    replicates: np.ndarray,
    observed: np.ndarray,
    tolerance: np.ndarray,
    alternative: str,
    centre: float = 0.0,
) -> np.ndarray:
    """Counts, ties included, with a column an output and a row a tail: two if two-sided."""
    if alternative == "absolute":
        replicates, observed = np.abs(replicates - centre), np.abs(observed - centre)
    tails = []
    if alternative != "less":
        tails.append(replicates >= observed - tolerance)
    if alternative in ("less", "two-sided"):
        tails.append(replicates <= observed + tolerance)
    return np.array([np.count_nonzero(tail, axis=0) for tail in tails])


def looks_one_sided(replicates: np.ndarray, below: np.ndarray) -> np.ndarray:
    """Whether each column is like F: never negative, and skewed away from zero.

    A ratio of like terms is not, since its logarithm is symmetric about zero. Where zero is far
    off, it matters only if the share `below` the observed value is small.
    """
    if len(replicates) < _LEAST_JUDGED:
        return np.zeros(replicates.shape[1], bool)
    with np.errstate(all="ignore"):
        low, high, top = np.quantile(replicates, [0.1, 0.9, 0.99], axis=0, method="nearest")
        x = np.minimum(replicates / top, 1)  # a perfect separation may be infinite
        mean, sd = x.mean(axis=0), x.std(axis=0)
        skewed = (x.min(axis=0) > -1e-9) & (top > 0) & (((x - mean) ** 3).mean(0) > _SKEWED * sd**3)
        ratio = abs(np.log(low) + np.log(high)) < _BALANCED * (np.log(high) - np.log(low))
    return skewed & ~ratio & ((sd > _SPREAD_OUT * mean) | (below < _LOW_TAIL))


def sampled(tails: np.ndarray, count: int, level: float | None = None) -> PValue:
    """From `count` random replicates, a tail is (k + 1)/(count + 1) (Phipson and Smyth, 2010).

    The interval is Clopper and Pearson's for the exact p-value; with no `level` it is 0 to 1. The
    binomial error is taken at (k + 1)/(count + 2), so that it is not zero when no replicate, or
    every one, is extreme.

    >>> float(sampled(np.array([0]), 19, 0.95).estimate)
    0.05
    """
    k, sides = tails.min(axis=0), len(tails)
    lower, upper = 0.0 * k, 0.0 * k + 1
    if level is not None:
        j, places = np.unique(k, return_inverse=True) if np.size(k) > _FEW_OUTPUTS else (k, ...)
        lower = np.where(j > 0, betaincinv(j, count - j + 1, (1 - level) / 2), 0.0)[places]
        upper = np.where(j < count, betaincinv(j + 1, count - j, (1 + level) / 2), 1.0)[places]
    share, tail = (k + 1) / (count + 2), (k + 1) / (count + 1)
    estimate, lower, upper = np.minimum(1.0, sides * np.array([tail, lower, upper]))
    return PValue(estimate, lower, upper, sides * np.sqrt(share * (1 - share) / count))


def cautious_error(tails: np.ndarray, count: int) -> float:
    """The largest error if each tail were two errors nearer a half, for deciding to stop.

    A run that stopped on its plain error would do so just when it had seen too few extremes.
    """
    k = np.minimum(tails.min(axis=0), count - tails.min(axis=0)).max() + 1
    share = min(0.5, (k + 2 * math.sqrt(k)) / (count + 2))
    return len(tails) * math.sqrt(share * (1 - share) / count)


def enumerated(tails: np.ndarray, count: int, remaining: int) -> PValue:
    """From `count` arrangements. They are no random sample, so while any remain there is no
    estimate, only the bounds that hold whatever those turn out to be.
    """
    hits = np.add.outer([0.0, remaining], tails.min(axis=0))
    lower, upper = np.minimum(1.0, len(tails) * hits / (count + remaining))
    unknown = math.nan if remaining else 0.0
    return PValue(lower + unknown, lower, upper, 0 * lower + unknown)
