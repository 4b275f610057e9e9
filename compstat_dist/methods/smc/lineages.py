"""Monte Carlo errors of waste-free SMC, from the family tree of its chains.

Chains that mix well are independent (Dau and Chopin, 2022). Those that do not resemble their
ancestors, so terms are summed within the families that descend from the chains of a few generations
ago, as in the fixed-lag estimator of Olsson and Douc (2019).
"""

import math
from collections.abc import Sequence

import numpy as np

LAG = 3  # generations
# For each of the last generations: its chains' `excess`, and the parents of the next one's chains.
History = Sequence[tuple[np.ndarray, np.ndarray]]


def excess(weights: np.ndarray, chains: int) -> np.ndarray:
    """Each chain's share of the normalised weights, less an equal share."""
    return weights.reshape(chains, -1).sum(axis=1) - 1 / chains


def families(history: History, chains: int) -> tuple[np.ndarray, np.ndarray]:
    """The family of each chain that follows `history`, and the excess that each family has had."""
    labels, past = np.arange(chains), np.zeros(chains)
    for shares, parents in history:
        past += np.bincount(labels, shares, chains)
        labels = labels[parents]
    return labels, past


def added_variance(history: History, shares: np.ndarray) -> np.ndarray:
    """What an `excess` adds to the log evidence's variance: by chains, and by families."""
    chains = len(shares)
    labels, past = families(history, chains)
    alone, now = shares @ shares * chains / (chains - 1), np.bincount(labels, shares, chains)
    freedom = _freedom(labels)
    return np.array([alone, now @ (now + 2 * past) / freedom if freedom else alone])


def evidence_error(variances: np.ndarray) -> float:
    """The log evidence's error: the larger of the sums of each generation's `added_variance`."""
    return math.sqrt(variances.max())


def mean_error(values: np.ndarray, *groupings: np.ndarray) -> float:
    """The error of the mean of `values` that are dependent within groups, by the worst grouping."""
    unit = float(np.ptp(values.astype(float))) or 1.0
    deviations = (values - values.mean()) / unit / len(values)
    variances = [
        np.square(np.bincount(labels, deviations)).sum() / freedom
        for labels in groupings
        if (freedom := _freedom(labels))
    ]
    return unit * math.sqrt(max(variances, default=math.nan))


def _freedom(labels: np.ndarray) -> float:
    """The share of the variance between groups that is left once their mean is taken away."""
    return 1 - float(np.square(np.bincount(labels) / len(labels)).sum())
