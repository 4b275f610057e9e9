"""The evidence from draws at a ladder of inverse temperatures, or from replicates."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from compstat_dist.stats.convergence import batches
from compstat_dist.stats.selection import Scan
from compstat_dist.stats.weights import normalise


def stepping_stone(betas: np.ndarray, pieces: Scan, batch: int = 1) -> tuple[float, np.ndarray]:
    """log Z by stepping stones (Xie, Lewis, Fan, Kuo and Chen, 2011), and its influence series.

    `betas` rise from 0 to 1. `pieces()` gives the log-likelihood, `(chain, draw, rung)`, in pieces
    along `draw`. To first order, the estimate's error is that of the mean of the `(chain, draw)`
    series. It sums over rungs, so it carries their correlation with each other as well as in time.
    It has a mean for each `batch` of draws. The estimate is -inf, and the series NaN, if some rung
    never had a positive likelihood.
    """
    steps = np.diff(betas)
    totals, chains, draws = np.full(len(steps), -np.inf), 0, 0
    for piece in pieces():
        totals = np.logaddexp(totals, logsumexp(steps * piece[..., :-1], axis=(0, 1)))
        chains, draws = len(piece), draws + piece.shape[1]
    log_ratios = totals - np.log(chains * draws)  # Z(k + 1) / Z(k) = E_k[L^step]
    if not np.isfinite(log_ratios).all():
        return float(log_ratios.sum()), np.full((chains, draws // batch), np.nan)
    terms = (np.exp(steps * piece[..., :-1] - log_ratios).sum(axis=-1) for piece in pieces())
    return float(log_ratios.sum()), _batch_means(terms, batch)


def _batch_means(pieces: Iterable[np.ndarray], length: int) -> np.ndarray:
    return np.hstack([batch.mean(axis=2) for batch in batches(pieces, length)])


class Path(NamedTuple):
    estimate: float
    discretization: float  # the likely size of the error from having so few rungs
    influence: np.ndarray  # as for `stepping_stone`


def path_sampling(betas: np.ndarray, pieces: Scan, batch: int = 1) -> Path:
    """log Z as the integral over beta of the mean log-likelihood (Gelman and Meng, 1998).

    The arguments are those of `stepping_stone`. The prior's rung may hold -inf: the integral then
    starts from the rest of the prior. Where the log-likelihood's variance overflows, all is NaN.

    The discretisation error is a third of the larger change from leaving out the odd or the even
    inner rungs, which is Richardson's estimate for a rule of second order. With no inner rung, it
    is half the gap between the bounds that a rising integrand sets.
    """
    with np.errstate(all="ignore"):
        counts, totals, squares = np.zeros((3, len(betas)))
        for piece in pieces():
            counts += (piece > -np.inf).sum(axis=(0, 1))
            totals += piece.sum(axis=(0, 1), where=piece > -np.inf)
        means = totals / counts
        for piece in pieces():
            squares += np.square(piece - means).sum(axis=(0, 1), where=piece > -np.inf)
        variances, possible = squares / counts + 1e-300, counts / counts[-1]
        integral, by_mean, by_log_variance = _integral(betas, means, variances)

        def influence(piece: np.ndarray) -> np.ndarray:
            gaps = piece - means
            terms = by_mean * gaps + by_log_variance * (gaps * (gaps / variances) - 1)
            terms[..., 0] += 1  # for the log of the share that is possible
            return (terms / possible).sum(axis=-1, where=piece > -np.inf)

        series = _batch_means(map(influence, pieces()), batch)
        error, rungs = (means[-1] - means[0]) / 2, np.arange(len(betas))
        if len(betas) > 2:
            halves = ((rungs % 2 == odd) | (rungs % rungs[-1] == 0) for odd in (0, 1))
            coarse = [_integral(betas[k], means[k], variances[k])[0] for k in halves]
            error = np.abs(np.subtract(coarse, integral)).max() / 3
        estimate = integral + np.log(possible[0]) if np.isfinite(variances).all() else np.nan
    return Path(float(estimate), float(abs(error) + 0 * estimate), series)


def _integral(
    betas: np.ndarray, means: np.ndarray, variances: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The integral of the means, and its derivatives by them and by the log variances.

    Between two rungs the mean is taken for a − b / (beta + c), as it is in a normal model. Its
    slope is the variance, so the ratio of the two variances gives c. Equal ones give a trapezoid.
    """

    def upper_share(x: np.ndarray) -> np.ndarray:
        size = np.maximum(abs(x), 1e-4)
        share = (1 - size * np.exp(-size) / -np.expm1(-size)) / -np.expm1(-size)
        return 0.5 + x / size * (share - 0.5)

    steps, bends = np.diff(betas), -np.diff(np.log(variances)) / 2
    upper = steps * upper_share(bends)
    by_mean = np.append(steps * upper_share(-bends), 0.0) + np.append(0.0, upper)
    by_bend = (
        steps * np.diff(means) * (upper_share(bends + 0.01) - upper_share(bends - 0.01)) / 0.02
    )
    return float(by_mean @ means), by_mean, np.diff(by_bend, prepend=0.0, append=0.0) / 2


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
