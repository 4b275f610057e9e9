"""Simultaneous bands for the empirical distribution of uniform values, and their test.

They are those of Säilynoja, Bürkner and Vehtari (2022). The values below each of some evenly spaced
points are counted. A band holds each count within the same binomial tails, which are made so small
that the band as a whole has the wanted probability.
"""

import numpy as np
from scipy.stats import binom, poisson

_MOST_STEPS = 100
_TINY = 1e-10  # of a p-value, below which a sum of the pointwise ones is the more precise
_ROUNDING = 1e-9  # of a tail probability


def points_for(count: int) -> np.ndarray:
    """Those between 0 and 1 at which so many values are counted."""
    return np.linspace(0, 1, min(max(count, 2), _MOST_STEPS) + 1)[1:-1]


def counts_below(values: np.ndarray) -> np.ndarray:
    return np.sort(values).searchsorted(points_for(len(values)), "right")


def band(count: int, level: float) -> tuple[np.ndarray, np.ndarray]:
    """The least and the most counts at the points. All keep within them with that `level`.

    >>> least, most = band(200, 0.95)
    >>> int(least[49]), int(most[49])
    (79, 121)
    """
    safe, unsafe = (1 - level) / (2 * _MOST_STEPS), 0.5
    for _ in range(20):
        tail = (safe * unsafe) ** 0.5
        enough = _chance_within(count, *_limits(count, tail)) >= level
        safe, unsafe = (tail, unsafe) if enough else (safe, tail)
    return _limits(count, safe)


def uniform_pvalue(values: np.ndarray) -> float:
    """The chance that uniform values go as far into a tail at some point as these do."""
    count, counts, points = len(values), counts_below(values), points_for(len(values))
    tail = min(binom.cdf(counts, count, points).min(), binom.sf(counts - 1, count, points).min())
    if (bound := 2 * len(points) * float(tail)) < _TINY:
        return bound
    return max(0.0, 1 - _chance_within(count, *_limits(count, tail * (1 + _ROUNDING))))


def _limits(count: int, tail: float) -> tuple[np.ndarray, np.ndarray]:
    """The counts beyond which a tail has less than that probability."""
    least = binom.ppf(tail, count, points_for(count)).astype(int)
    return least, count - least[::-1]


def _chance_within(count: int, least: np.ndarray, most: np.ndarray) -> float:
    """Uniform values are a Poisson process, given its total. Its steps are independent."""
    if (least > most).any():
        return 0.0
    lows, highs = np.append(least, count), np.append(most, count)
    widest = (highs - np.append(0, least)).max()
    steps = poisson.pmf(np.arange(widest + 1), count / len(lows))
    chances, first = np.ones(1), 0  # of each count from the `first`
    for low, high in zip(lows.tolist(), highs.tolist(), strict=True):
        chances, first = np.convolve(chances, steps)[low - first : high - first + 1], low
    return float(chances[0] / poisson.pmf(count, count))
