"""R-hat, effective sample sizes and Monte Carlo error of `(chain, draw)` arrays.

The estimators are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), computed by
`arviz-stats`. This module guards them against frozen chains, tiny units and very long runs.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from compstat_dist.stats.selection import Scan

R_HAT, LEAST_ESS = 1.01, 400  # as those authors advise
LEAST_DRAWS = 8  # in a chain, so that each half has an autocorrelation
LONGEST = 2**19  # values given to ArviZ at once, whose ranks and FFTs take 25 times their memory
TAILS = (0.05, 0.95)
_SCORES = 2**10  # values that stand for the distribution of a longer run


def _arviz() -> Any:
    from arviz_stats.base import array_stats  # it takes over a second to import

    return array_stats


class Chains(NamedTuple):
    """Draws of one number that need not fit in memory: `scan()` gives pieces along `draw`."""

    shape: tuple[int, ...]
    scan: Scan

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def _as_chains(draws: np.ndarray | Chains) -> Chains:
    return draws if isinstance(draws, Chains) else Chains(draws.shape, lambda: [draws])


def frozen_chains(draws: np.ndarray | Chains) -> np.ndarray:
    """The chains that never move. An integer may rest in some chains, unless it does in all."""
    scan = _as_chains(draws).scan
    low, high = _ranges(scan)
    still = low == high
    resting = still.any() and not still.all() and not any((piece % 1).any() for piece in scan())
    return np.flatnonzero(still & (not resting))


def _ranges(scan: Scan) -> tuple[np.ndarray, np.ndarray]:
    lows, highs = zip(*((piece.min(axis=1), piece.max(axis=1)) for piece in scan()), strict=True)
    return np.min(lows, axis=0), np.max(highs, axis=0)


def is_unanimous(draws: np.ndarray) -> bool:
    """Whether an integer has one value throughout, as it rightly has if the data leave no doubt."""
    return draws.dtype.kind == "i" and draws.min() == draws.max()


def _measurable(chains: Chains) -> bool:
    return chains.shape[1] >= LEAST_DRAWS and not len(frozen_chains(chains))


def mixing(draws: np.ndarray | Chains, longest: int | None = None) -> dict[str, float]:
    """`ess_bulk`, `ess_tail` and rank-normalised split `r_hat`; NaN if a chain is frozen or short.

    Beyond `longest` values, R-hat is of thinned chains, and the sizes come from batch means.
    """
    if not _measurable(chains := _as_chains(draws)):
        return dict.fromkeys(("ess_bulk", "ess_tail", "r_hat"), math.nan)
    step, arviz = batch_length(chains.shape, longest), _arviz()
    thinned = np.hstack([batch[..., 0].astype(float) for batch in batches(chains.scan(), step)])
    with np.errstate(all="ignore"):
        if step == 1:
            bulk = arviz.ess(thinned, method="bulk")
            tail = arviz.ess(thinned, method="tail", prob=TAILS)
        else:
            bulk = _batched_ess(chains, step, _normal_scores(thinned))
            tail = min(_batched_ess(chains, step, q.__ge__) for q in np.quantile(thinned, TAILS))
        if len(thinned) == 1:  # ArviZ wants two chains, so compare its halves
            thinned = thinned[0, thinned.size % 2 :].reshape(2, -1)
        return {
            "ess_bulk": float(bulk),
            "ess_tail": float(tail),
            "r_hat": float(arviz.rhat(thinned)),
        }


def mean_error(draws: np.ndarray | Chains, longest: int | None = None) -> float:
    """The Monte Carlo standard error of the mean; NaN if a chain is frozen or short."""
    if not _measurable(chains := _as_chains(draws)):
        return math.nan
    with np.errstate(all="ignore"):
        # ArviZ takes a range below 1e-15 for a constant, whatever the units.
        low, high = _ranges(chains.scan)
        origin, unit = float(low.min()), float(high.max()) - float(low.min())
        step = batch_length(chains.shape, longest)
        means, _ = _batch_means(chains, step, lambda values: (values - origin) / unit)
        return unit * float(_arviz().mcse(means, method="mean"))


def bfmi(energy: np.ndarray) -> np.ndarray:
    """Each chain's estimated Bayesian fraction of missing information (Betancourt, 2016).

    It is the mean squared change between successive energies over their variance. Energies that
    are not finite are left out, and a chain whose energy is constant has NaN.

    >>> bfmi(np.array([[1.0, 2.0, 3.0, 4.0, 5.0], [1.0, 3.0, 1.0, 3.0, np.nan]]))
    array([0.4, 3. ])
    """
    known = np.isfinite(energy)
    pairs, count = known[:, 1:] & known[:, :-1], known.sum(axis=1)
    with np.errstate(all="ignore"):
        change = np.square(np.diff(energy)).sum(axis=1, where=pairs) / pairs.sum(axis=1)
        lowest = energy.min(axis=1, where=known, initial=np.inf, keepdims=True)
        excess = energy - lowest  # exactly zero if the energy is constant
        centred = excess - (excess.sum(axis=1, where=known) / count)[:, None]
        return change * (count - 1) / np.square(centred).sum(axis=1, where=known)


def batch_length(shape: tuple[int, ...], longest: int | None = None) -> int:
    """The draws to a batch that leave about `longest` batches, and at least 100 to a chain."""
    return max(1, min(-(-shape[0] * shape[1] // (longest or LONGEST)), shape[1] // 100))


def batches(pieces: Iterable[np.ndarray], length: int) -> Iterator[np.ndarray]:
    """`(chain, draw)` pieces as `(chain, batch, length)`. A short last batch is left out."""
    rest = None
    for piece in pieces:
        piece = piece if rest is None else np.hstack([rest, piece])
        whole = piece.shape[1] // length
        yield piece[:, : whole * length].reshape(len(piece), whole, length)
        rest = piece[:, whole * length :]


def _batch_means(
    chains: Chains, step: int, function: Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, float]:
    """Means of `function` over runs of `step` draws, and its variance over single draws."""
    pieces, squares = [], 0.0
    for batch in batches(chains.scan(), step):
        values = function(batch).astype(float, copy=False)
        pieces.append(values.mean(axis=2))
        squares += float(np.vdot(values, values))
    means = np.hstack(pieces)
    return means, squares / (means.size * step) - means.mean() ** 2


def _batched_ess(chains: Chains, step: int, function: Callable[[np.ndarray], np.ndarray]) -> float:
    means, variance = _batch_means(chains, step, function)
    if not means.var():
        return float(chains.size)
    return float(_arviz().ess(means, method="mean") * variance / means.var())


def _normal_scores(sample: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    from scipy.special import ndtri

    ordered = np.sort(sample, axis=None)[:: -(-sample.size // _SCORES)]
    values, counts = np.unique(ordered, return_counts=True)
    scores = ndtri((np.cumsum(counts) - counts / 2) / len(ordered))
    return lambda chain: np.interp(chain, values, scores)
