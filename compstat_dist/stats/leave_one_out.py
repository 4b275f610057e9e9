"""Leave-one-out predictive densities by Pareto-smoothed importance sampling.

The method is that of Vehtari, Gelman and Gabry (2017), and `arviz-stats` smooths the weights.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from compstat_dist.stats.convergence import LEAST_DRAWS
from compstat_dist.stats.elementwise import mean_error_of_each

FEWEST_DRAWS = 100  # to whose tail a Pareto distribution is fitted


class LeaveOneOut(NamedTuple):
    """The arrays have a value for each observation."""

    elpd: np.ndarray  # the log density of it, given the others
    penalty: np.ndarray  # by how much that is below its log density given all
    pareto_k: np.ndarray  # NaN where no importance sampling is needed
    mcse: float  # of the sum of `elpd`
    k_limit: float = 0.7  # above which an estimate is unreliable


def psis_loo(slabs: Iterable[np.ndarray]) -> LeaveOneOut:
    """From finite log-likelihoods, a few `(observation, chain, draw)` at a time."""
    rows, weight = [], 0.0
    for slab in slabs:
        count = slab[0].size
        for terms, efficiency in zip(slab.reshape(len(slab), -1), _efficiencies(slab), strict=True):
            log_weights, k = _smoothed(terms, efficiency)
            elpd = logsumexp(log_weights + terms)
            rows.append((elpd, logsumexp(terms) - math.log(count) - elpd, k))
            # To first order, a draw moves the sum by its weights in all observations.
            weight += np.exp(log_weights).reshape(1, *slab.shape[1:])
    total = np.asarray(weight)
    if total.shape[2] < LEAST_DRAWS or not np.ptp(total):
        error = total.std() * math.sqrt(count)
    else:
        error = count * mean_error_of_each(total)[0]
    elpd, penalty, pareto_k = np.array(rows).T
    return LeaveOneOut(elpd, penalty, pareto_k, float(error), min(0.7, 1 - 1 / math.log10(count)))


def _efficiencies(slab: np.ndarray) -> np.ndarray:
    """The effective share of the draws, for each observation's likelihood."""
    densities = np.exp(slab - slab.max(axis=(1, 2), keepdims=True))
    found, varies = np.ones(len(slab)), np.ptp(densities, axis=(1, 2)) > 0
    if slab.shape[2] >= LEAST_DRAWS and varies.any():
        own = densities[varies]
        found[varies] = own.var(axis=(1, 2), ddof=1) / mean_error_of_each(own) ** 2 / slab[0].size
    return np.nan_to_num(found, nan=1.0)


def _smoothed(terms: np.ndarray, efficiency: float) -> tuple[np.ndarray, float]:
    """Normalised log weights, and the shape of their tail."""
    from arviz_stats.base import array_stats

    tail = min(len(terms) // 5, math.ceil(3 * math.sqrt(len(terms) / efficiency)))
    if np.count_nonzero(terms == terms.min()) > tail // 2:  # the weights are bounded, and reach it
        return -terms - logsumexp(-terms), math.nan
    with np.errstate(all="ignore"):
        log_weights, k = array_stats.psislw(terms, r_eff=efficiency)
    return log_weights, math.inf if np.isnan(k) else float(k)
