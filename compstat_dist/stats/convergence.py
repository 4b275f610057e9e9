"""R-hat, effective sample sizes and Monte Carlo error of `(chain, draw)` arrays.

The estimators are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), computed by
`arviz-stats`. This module guards them against frozen chains, tiny units and very long runs.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

R_HAT, LEAST_ESS = 1.01, 400  # as those authors advise
LEAST_DRAWS = 8
LONGEST = 2**19  # values given to ArviZ at once, whose ranks and FFTs take 25 times their memory
_TAILS = (0.05, 0.95)
_SCORES = 2**14  # values that stand for the distribution of a longer run


def _arviz() -> Any:
    from arviz_stats.base import array_stats  # it takes over a second to import

    return array_stats


def frozen_chains(draws: np.ndarray) -> np.ndarray:
    """The chains that never move. An integer may rest in some chains, unless it does in all."""
    still = draws.min(axis=1) == draws.max(axis=1)
    resting = still.any() and not still.all() and not (draws % 1).any()
    return np.flatnonzero(still & (not resting))


def is_unanimous(draws: np.ndarray) -> bool:
    """Whether an integer has one value throughout, as it rightly has if the data leave no doubt."""
    return draws.dtype.kind == "i" and draws.min() == draws.max()


def _measurable(draws: np.ndarray) -> bool:
    return draws.shape[1] >= LEAST_DRAWS and not len(frozen_chains(draws))


def mixing(draws: np.ndarray) -> dict[str, float]:
    """`ess_bulk`, `ess_tail` and rank-normalised split `r_hat`; NaN if a chain is frozen or short.

    Beyond `LONGEST` values, R-hat is of thinned chains, and the sizes come from batch means.
    """
    if not _measurable(draws):
        return dict.fromkeys(("ess_bulk", "ess_tail", "r_hat"), math.nan)
    step, arviz = _step(draws), _arviz()
    thinned = draws[:, ::step].astype(float)
    with np.errstate(all="ignore"):
        if step == 1:
            bulk = arviz.ess(thinned, method="bulk")
            tail = arviz.ess(thinned, method="tail", prob=_TAILS)
        else:
            bulk = _batched_ess(draws, _normal_scores(thinned))
            tail = min(_batched_ess(draws, q.__ge__) for q in np.quantile(thinned, _TAILS))
        if len(thinned) == 1:  # ArviZ wants two chains, so compare its halves
            thinned = thinned[0, thinned.size % 2 :].reshape(2, -1)
        return {
            "ess_bulk": float(bulk),
            "ess_tail": float(tail),
            "r_hat": float(arviz.rhat(thinned)),
        }


def mean_error(draws: np.ndarray) -> float:
    """The Monte Carlo standard error of the mean; NaN if a chain is frozen or short."""
    if not _measurable(draws):
        return math.nan
    with np.errstate(all="ignore"):
        # ArviZ takes a range below 1e-15 for a constant, whatever the units.
        origin, unit = draws.mean(), float(draws.max()) - float(draws.min())
        means, _ = _batch_means(draws, lambda chain: (chain - origin) / unit)
        return unit * float(_arviz().mcse(means, method="mean"))


def _step(draws: np.ndarray) -> int:
    return max(1, min(-(-draws.size // LONGEST), draws.shape[1] // 100))


def _batch_means(
    draws: np.ndarray, function: Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, float]:
    """Means of `function` over runs of `_step` draws, and its variance over single draws."""
    step = _step(draws)
    means, squares = np.empty((len(draws), draws.shape[1] // step)), 0.0
    for row, chain in zip(means, draws, strict=True):
        values = function(chain[: len(row) * step]).astype(float, copy=False)
        row[:] = values.reshape(-1, step).mean(axis=1)
        squares += values @ values
    return means, squares / (means.size * step) - means.mean() ** 2


def _batched_ess(draws: np.ndarray, function: Callable[[np.ndarray], np.ndarray]) -> float:
    means, variance = _batch_means(draws, function)
    if not means.var():
        return float(draws.size)
    return float(_arviz().ess(means, method="mean") * variance / means.var())


def _normal_scores(sample: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    from scipy.special import ndtri

    ordered = np.sort(sample, axis=None)[:: -(-sample.size // _SCORES)]
    values, counts = np.unique(ordered, return_counts=True)
    scores = ndtri((np.cumsum(counts) - counts / 2) / len(ordered))
    return lambda chain: np.interp(chain, values, scores)
