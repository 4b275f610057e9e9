"""Scores of held-out predictions, and their standard errors."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import erf, expit, logit, roots_legendre

# Each score, and the name of the term whose mean over held-out rows it is (for rmse, the root of).
TERMS = {
    "rmse": "squared_error",
    "mae": "absolute_error",
    "accuracy": "correct",
    "log_score": "log_score",
    "crps": "crps",
}
Curve = Callable[[np.ndarray], np.ndarray]  # of arrays whose last axis is the rows
_NODES = 96  # of the Gauss-Legendre rule
_VALUES = 2**18  # evaluated at once


class Score(NamedTuple):
    """A row of the summary. `name` is ours or scikit-learn's, or None for a scorer object."""

    label: str
    name: str | None

    @property
    def is_pooled(self) -> bool:
        """Whether it has a term for each row, and not only a value for each fold."""
        return self.name in TERMS


def normal_crps(y: np.ndarray, mean: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """The closed form of Gneiting, Raftery, Westveld and Goldman (2005)."""
    with np.errstate(all="ignore"):
        z = (y - mean) / sd
        bump = math.sqrt(2 / math.pi) * np.exp(-z * z / 2) - 1 / math.sqrt(math.pi)
        return np.where(sd == 0, np.abs(y - mean), (y - mean) * erf(z / math.sqrt(2)) + sd * bump)


def continuous_crps(y: np.ndarray, level: np.ndarray, quantile: Curve) -> np.ndarray:
    """Twice the integral of the pinball loss (Laio and Tamea, 2007), where `level` is F(y).

    It is split at its kink, and the nodes are drawn towards the ends, where quantiles are steep.
    """
    nodes, weights = roots_legendre(_NODES)
    shares = (1 + np.sin(nodes * math.pi / 2)) / 2
    weights = weights * np.cos(nodes * math.pi / 2) * math.pi / 4
    total, step, edge = np.zeros(len(y)), max(1, _VALUES // len(y)), 2.0**-53
    for start in range(0, _NODES, step):
        share, weight = shares[start : start + step, None], weights[start : start + step]
        for width, side in ((level, 1), (1 - level, -1)):
            tail = share * width
            at = np.clip(tail if side == 1 else 1 - tail, edge, 1 - edge)
            total += 2 * width * (weight @ (tail * side * (y - quantile(at))))
    return total


def lattice_crps(y: np.ndarray, low: np.ndarray, high: np.ndarray, cdf: Curve) -> np.ndarray:
    """∫ (F(t) - [y ≤ t])² dt, for an F that rises from 0 to 1 in unit steps from low to high."""
    total = np.maximum(low - y, 0.0) + np.maximum(y - high, 0.0)
    width, step = int((high - low).max()), max(1, _VALUES // len(y))
    for start in range(0, width, step):
        k = low + np.arange(start, min(start + step, width))[:, None]
        below, level = np.clip(y - k, 0, 1), cdf(k)
        total += ((level**2 * below + (1 - level) ** 2 * (1 - below)) * (k < high)).sum(axis=0)
    return total


def pooled_mean(sums: np.ndarray, counts: np.ndarray) -> tuple[float, float]:
    """The mean of terms that are totalled by independent unit, and its standard error.

    For weighted terms, `counts` are the units' total weights.
    That is the error of a ratio (Cochran, 1977, section 6.3); for equal counts, the usual one.
    """
    total, units = counts.sum(), np.count_nonzero(counts)
    mean = float(sums.sum() / total)
    if units < 2 or not math.isfinite(mean):
        return mean, math.nan
    return mean, float(np.hypot.reduce(sums - mean * counts) / total) * (units / (units - 1)) ** 0.5


def weighted_terms(terms: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Their products, in which a row without weight counts as 0 even if its term is infinite."""
    return np.where(weights > 0, terms, 0) * weights


def fold_value(score: str, terms: np.ndarray, weights: np.ndarray | None) -> float:
    """The score of one fold's rows.

    >>> fold_value("rmse", np.array([1.0, 13.0]), np.array([3.0, 1.0]))
    2.0
    """
    weights = np.ones(len(terms)) if weights is None else weights / weights.max()
    mean = float(weighted_terms(terms, weights).sum() / weights.sum())
    return math.sqrt(mean) if score == "rmse" else mean


def mean_of_folds(values: np.ndarray, disjoint: float) -> tuple[float, float]:
    """The mean of the folds' scores and its standard error, if the rows fill `disjoint` folds.

    For one pass of k-fold that is the usual sd / √k. Further folds of the same rows sharpen the
    estimate of the spread, but are no new data, so they do not shrink the error.
    """
    mean = float(values.mean())
    if disjoint <= 1 or not math.isfinite(mean):
        return mean, math.nan
    return mean, float(values.std() / math.sqrt(disjoint - 1))


def interval(score: str, mean: float, margin: float) -> np.ndarray:
    """The `mean` term ± `margin`, carried to a scale without bounds: the log, or the logit.

    Losses are skewed, so a sample that lacks their tail has both a low mean and a small margin.

    >>> interval("mae", 1.0, math.log(2))
    array([0.5, 2. ])
    """
    steps = np.array([-margin, margin])
    if score == "log_score" or not margin > 0:
        return mean + steps
    if score == "accuracy":
        return expit(logit(mean) + steps / (mean * (1 - mean)))
    return mean * np.exp(steps / mean)
