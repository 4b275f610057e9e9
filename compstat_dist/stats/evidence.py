"""The evidence from draws at a ladder of inverse temperatures."""

from collections.abc import Callable, Iterable

import numpy as np
from scipy.special import logsumexp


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
