"""P-values from counts of replicates that are at least as extreme as the observed statistic."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

ALTERNATIVES = ("two-sided", "absolute", "greater", "less")


class PValue(NamedTuple):
    estimate: float
    lower: float
    upper: float
    mcse: float


def tail_counts(
    replicates: np.ndarray, observed: np.ndarray, tolerance: np.ndarray, alternative: str
) -> np.ndarray:
    """Counts, ties included, with a column an output and a row a tail: two if two-sided."""
    if alternative == "absolute":
        replicates, observed = np.abs(replicates), np.abs(observed)
    tails = []
    if alternative != "less":
        tails.append(replicates >= observed - tolerance)
    if alternative in ("less", "two-sided"):
        tails.append(replicates <= observed + tolerance)
    return np.array([np.count_nonzero(tail, axis=0) for tail in tails])


def sampled(tails: np.ndarray, count: int, level: float) -> PValue:
    """From `count` random replicates, a tail is (k + 1)/(count + 1) (Phipson and Smyth, 2010).

    The interval is Clopper and Pearson's for the exact p-value. The binomial error is taken at
    (k + 1)/(count + 2), so that it is not zero when no replicate, or every one, is extreme.

    >>> sampled(np.array([0]), 19, 0.95).estimate
    0.05
    """
    k, sides = int(tails.min()), len(tails)
    lower = betaincinv(k, count - k + 1, (1 - level) / 2) if k else 0.0
    upper = betaincinv(k + 1, count - k, (1 + level) / 2) if k < count else 1.0
    share = (k + 1) / (count + 2)
    estimate, lower, upper = (min(1.0, sides * p) for p in ((k + 1) / (count + 1), lower, upper))
    return PValue(estimate, lower, upper, sides * math.sqrt(share * (1 - share) / count))


def cautious_error(tails: np.ndarray, count: int) -> float:
    """The error if the tail were two standard errors nearer a half, for deciding to stop.

    A run that stopped on its plain error would do so just when it had seen too few extremes.
    """
    k = min(int(tails.min()), count - int(tails.min())) + 1
    share = min(0.5, (k + 2 * math.sqrt(k)) / (count + 2))
    return len(tails) * math.sqrt(share * (1 - share) / count)


def enumerated(tails: np.ndarray, count: int, remaining: int) -> PValue:
    """From `count` arrangements. They are no random sample, so while any remain there is no
    estimate, only the bounds that hold whatever those turn out to be.
    """
    k, sides = int(tails.min()), len(tails)
    lower, upper = (min(1.0, sides * hits / (count + remaining)) for hits in (k, k + remaining))
    return PValue(math.nan, lower, upper, math.nan) if remaining else PValue(lower, lower, upper, 0)
