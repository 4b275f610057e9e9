"""Importance weights, and what weighted draws say.

Weights are carried as logarithms, of any common offset, and -inf is a weight of zero.
"""

import math
from typing import NamedTuple

import numpy as np


def normalise(log_weights: np.ndarray) -> tuple[np.ndarray, float]:
    """Weights that sum to 1, and the log of the sum that they had.

    If all are zero, they are returned as zeros, with -inf.

    >>> normalise(np.array([-1000.0, -1001.0]))[0].round(3)
    array([0.731, 0.269])
    """
    largest = float(log_weights.max(initial=-math.inf))
    if largest == -math.inf:
        return np.zeros(len(log_weights)), -math.inf
    weights = np.exp(log_weights - largest)
    total = float(weights.sum())
    weights /= total
    return weights, largest + math.log(total)


def effective_size(weights: np.ndarray) -> float:
    """Kish's (Σw)² / Σw²: how many equally weighted draws these are worth."""
    squares = float(np.square(weights).sum())
    return float(weights.sum()) ** 2 / squares if squares else 0.0


class Weighted(NamedTuple):
    mean: float
    sd: float
    error: float  # of the mean, if the draws are independent


def weighted_moments(values: np.ndarray, weights: np.ndarray) -> Weighted:
    """The moments of one variable under normalised `weights`, at any scale that floats hold.

    The error is the delta method's √Σw²(x − mean)². With equal weights, the sd has `ddof=1` and
    the error is sd/√n. Both are NaN if one draw holds all the weight.

    >>> weighted_moments(np.array([0.0, 10.0]), np.array([0.9, 0.1])).mean
    1.0
    """
    values, weights = values[weights > 0].astype(float), weights[weights > 0]
    mean = float(np.clip((weights * values).sum(), values.min(), values.max()))
    freedom = 1 - float(np.square(weights).sum())
    if freedom <= 0:
        return Weighted(mean, math.nan, math.nan)
    unit = float(np.abs(values - mean).max()) or 1.0
    squares = weights * np.square((values - mean) / unit) / freedom
    return Weighted(
        mean, unit * math.sqrt(squares.sum()), unit * math.sqrt((weights * squares).sum())
    )


def weighted_quantiles(values: np.ndarray, weights: np.ndarray, levels: list[float]) -> np.ndarray:
    """The least values at which the summed weights reach each of the `levels`."""
    return np.quantile(values.astype(float), levels, weights=weights, method="inverted_cdf")
