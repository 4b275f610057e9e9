"""The evidence from draws at a ladder of inverse temperatures, or from replicates."""

import math
from collections.abc import Callable, Iterable

import numpy as np
from scipy.special import logsumexp

from compstat_dist.stats.weights import normalise


def stepping_stone(
    betas: np.ndarray, pieces: Callable[[], Iterable[np.ndarray]]
) -> tuple[float, np.ndarray]:
    """log Z by stepping stones (Xie, Lewis, Fan, Kuo and Chen, 2011), and its influence series.

    `betas` rise from 0 to 1. `pieces()` gives the log-likelihood, `(chain, draw, rung)`, in pieces
    along `draw`. To first order, the estimate's error is that of the mean of the `(chain, draw)`
    series. It sums over rungs, so it carries their correlation with each other as well as in time.
    The estimate is -inf, and the series NaN, if some rung never had a positive likelihood.
    """
    steps = np.diff(betas)
    totals, chains, draws = np.full(len(steps), -np.inf), 0, 0
    for piece in pieces():
        totals = np.logaddexp(totals, logsumexp(steps * piece[..., :-1], axis=(0, 1)))
        chains, draws = len(piece), draws + piece.shape[1]
    log_ratios = totals - np.log(chains * draws)  # Z(k + 1) / Z(k) = E_k[L^step]
    influence, filled = np.full((chains, draws), np.nan), 0
    if np.isfinite(log_ratios).all():
        for piece in pieces():
            weights = np.exp(steps * piece[..., :-1] - log_ratios)
            influence[:, filled : filled + piece.shape[1]] = weights.sum(axis=-1)
            filled += piece.shape[1]
    return float(log_ratios.sum()), influence


def log_mean(logs: np.ndarray) -> tuple[float, float]:
    """The log of the mean of independent unbiased estimates, given as `logs`, and its error.

    The delta method's error misses the long upper tail that a few estimates seldom show, so it is
    raised to that of the mean of their logs. One estimate has an error of NaN.

    >>> [round(value, 3) for value in log_mean(np.array([-1000.0, -1000.2]))]
    [-1000.095, 0.1]
    """
    shares, log_total = normalise(logs)
    estimate, count, finite = log_total - math.log(len(logs)), len(logs), logs[logs > -np.inf]
    if count < 2:
        return estimate, math.nan
    spread = max(count * shares.std(ddof=1), finite.std(ddof=1) if len(finite) > 1 else 0.0)
    return estimate, float(spread) / math.sqrt(count)
