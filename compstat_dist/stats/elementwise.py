"""R-hat and effective sample sizes of many elements at once, for checking a whole run.

These are the estimators of `convergence`, and agree with it to the precision that is asked for.
They take a fraction of its time, and do not import `arviz-stats`, which outlasts many a run.
"""

import math
from typing import NamedTuple

import numpy as np

from compstat_dist.stats.convergence import TAILS
from compstat_dist.stats.ranks import normal_scores

CACHED_VALUES = 2**17
_DIRECT_LAGS = 4, 8, 16, 32, 64  # tried in turn; beyond the last, an FFT of all lags is quicker


class Mixing(NamedTuple):
    """A value for each element."""

    ess_bulk: np.ndarray
    ess_tail: np.ndarray
    r_hat: np.ndarray  # rank-normalised and split: the greater of the bulk's and the folded draws'


def mixing_of_each(draws: np.ndarray, dtype: type = np.float32) -> Mixing:
    """Diagnose `(element, chain, draw)` values, which are finite and at least 8 to a chain.

    It is quickest on about `CACHED_VALUES`, whose work arrays stay in the processor's cache.

    >>> found = mixing_of_each(np.random.default_rng(1).normal(size=(3, 4, 1000)))
    >>> bool((found.r_hat < 1.01).all() and (found.ess_bulk > 3000).all())
    True
    """
    draws = draws.astype(float, copy=False)
    count, chains, length = draws.shape
    half = length // 2
    # Each chain is split in two, without its middle draw if their number is odd.
    middles = draws[..., half : length - half].reshape(count, -1)
    split = np.delete(draws, half, axis=2) if length % 2 else draws
    pooled, shape = split.reshape(count, -1), (count, 2 * chains, half)
    with np.errstate(all="ignore"):
        scores, ordered = normal_scores(pooled, dtype)
        centre = (ordered[:, chains * half - 1] + ordered[:, chains * half]) / 2
        distances = pooled - centre[:, None]
        folded, _ = normal_scores(np.abs(distances, out=distances), dtype)
        bulk = _Series(scores.reshape(shape))
        r_hat = np.fmax(bulk.r_hat(), _Series(folded.reshape(shape)).r_hat())
        if chains == 1:  # as in `mixing`, its halves stand for two chains
            r_hat = mixing_of_each(draws[..., length % 2 :].reshape(count, 2, half), dtype).r_hat
        below = np.empty((len(TAILS), *pooled.shape), scores.dtype)
        for indicator, level in zip(below, TAILS, strict=True):
            indicator[:] = pooled <= _quantile(ordered, middles, level)[:, None]
        tails = _Series(below.reshape(-1, *shape[1:])).ess().reshape(len(TAILS), count)
        return Mixing(bulk.ess(), tails.min(axis=0), r_hat)


def mean_error_of_each(draws: np.ndarray) -> np.ndarray:
    """The Monte Carlo standard error of each mean, for draws as above that are not constant."""
    count, chains, length = draws.shape
    pooled = draws.reshape(count, -1).astype(float)
    unit = np.ptp(pooled, axis=1, keepdims=True)
    scaled = (pooled - pooled.min(axis=1, keepdims=True)) / unit  # whose squares cannot overflow
    split = np.delete(scaled.reshape(draws.shape), [length // 2] * (length % 2), axis=2)
    effective = _Series(split.reshape(count, 2 * chains, -1)).ess()
    return unit[:, 0] * scaled.std(axis=1, ddof=1) / np.sqrt(effective)


def _quantile(ordered: np.ndarray, others: np.ndarray, level: float) -> np.ndarray:
    """`np.quantile` of each sorted row together with a few `others`."""
    place = (ordered.shape[1] + others.shape[1] - 1) * level
    rank = math.floor(place)
    start = max(0, rank - others.shape[1])
    near = np.sort(np.concatenate([ordered[:, start : rank + 2], others], axis=1))
    lower, upper = near[:, rank - start], near[:, rank - start + 1]
    return lower + (upper - lower) * (place - rank)


class _Series:
    """`(element, chain, draw)` values, which it centres in place, and their variances.

    `within` and `total` are W and var⁺ of Vehtari and others (2021).
    """

    def __init__(self, values: np.ndarray) -> None:
        _, self.chains, self.length = values.shape
        self.size = self.chains * self.length
        means = np.vecdot(values, np.ones(self.length, values.dtype)) / self.length
        values -= means[..., None]
        self.centred = values
        variance = np.vecdot(values, values).sum(axis=1, dtype=float) / self.size
        self.within = variance * self.length / (self.length - 1)
        self.total = variance + means.var(axis=1, ddof=1, dtype=float)

    def r_hat(self) -> np.ndarray:
        return np.sqrt(self.total / self.within)

    def ess(self) -> np.ndarray:
        """Most autocorrelations end early, so further lags are found only for those that do not."""
        times = np.ones(len(self.total))  # a constant counts in full
        rows = np.flatnonzero(self.total > 0)
        lags = 2 * max(1, (self.length - 1) // 2)  # that Geyer's sequence can reach
        correlations = np.ones((len(rows), 1))
        for stop in (*(stop for stop in _DIRECT_LAGS if stop < lags), lags):
            if not len(rows):
                break
            centred = self.centred if len(rows) == len(times) else self.centred[rows]
            covariances = _lagged_products(centred, correlations.shape[1], stop) / self.size
            further = 1 - (self.within[rows, None] - covariances) / self.total[rows, None]
            correlations = np.concatenate([correlations, further], axis=1)
            found, ended = _autocorrelation_times(correlations)
            times[rows] = np.maximum(found, 1 / math.log10(self.size))
            rows, correlations = rows[~ended], correlations[~ended]
        return self.size / times


def _lagged_products(centred: np.ndarray, start: int, stop: int) -> np.ndarray:
    """By element and lag, the sum over all chains of the products of values so far apart."""
    if stop <= _DIRECT_LAGS[-1]:
        products = [np.vecdot(centred[..., n:], centred[..., :-n]) for n in range(start, stop)]
        return np.sum(products, axis=2, dtype=float).T
    from scipy import fft

    padded = fft.next_fast_len(2 * centred.shape[2], real=True)
    spectra = fft.rfft(centred, padded)
    power = (np.square(spectra.real) + np.square(spectra.imag)).sum(axis=1, dtype=float)
    return fft.irfft(power, padded)[:, start:stop]


def _autocorrelation_times(correlations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Geyer's (1992) initial monotone sequence estimate, and whether it ends within these lags.

    Pairs of lags are summed up to the first pair that is not positive, or else the last. As in
    Stan, that pair's even lag counts once, which steadies the estimate for antithetic chains.
    """
    pairs = correlations[:, ::2] + correlations[:, 1::2]
    least = np.minimum.accumulate(pairs, axis=1)
    summed = np.maximum(least[:, :-1], 0)
    final = np.arange(len(pairs)), (summed > 0).sum(axis=1)
    even = correlations[:, ::2][final]
    rest = np.where(pairs[final] >= 0, even, np.maximum(even, 0))
    return 2 * summed.sum(axis=1) - 1 + rest, least[:, -1] <= 0
