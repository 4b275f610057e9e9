"""A probability, from a count of independent hits."""

from typing import Any

import numpy as np


def proportion(hits: Any, count: Any, level: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The error of `hits / count`, which is not zero when all agree; and Clopper–Pearson limits.

    >>> [round(float(x), 3) for x in proportion(np.array(0), 100, 0.95)]
    [0.01, 0.0, 0.036]
    """
    from scipy.special import betaincinv

    smoothed, tail = (hits + 1) / (count + 2), (1 - level) / 2
    lower = np.where(hits > 0, betaincinv(hits, count - hits + 1, tail), 0)
    upper = np.where(hits < count, betaincinv(hits + 1, count - hits, 1 - tail), 1)
    return np.sqrt(smoothed * (1 - smoothed) / count), lower, upper
