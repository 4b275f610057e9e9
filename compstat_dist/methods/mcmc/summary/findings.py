"""Check every element of a Markov chain run's posterior, in one pass and in bounded memory."""

import sys
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from compstat_dist.models.labels import labels_at
from compstat_dist.results.elements import thinned_blocks, thinning
from compstat_dist.results.extremes import Extremes, may_be_at_edge
from compstat_dist.results.supports import is_constant, recentred
from compstat_dist.stats.convergence import LEAST_ESS, R_HAT, frozen_chains, is_unanimous
from compstat_dist.stats.elementwise import CACHED_VALUES, mixing_of_each
from compstat_dist.store.columns import width_of
from compstat_dist.store.reader import Snapshot

_WORTH_LOADING, _WORTH_IMPORTING = 2**18, 2**23  # values that repay the screen, and Numba too
_SAME = 1.63  # Kolmogorov's distance at the 1% level, for one effective draw
_SAME_SPREAD = 2.8  # standard errors


class Worst(NamedTuple):
    """The element with the highest R-hat."""

    label: str
    r_hat: float
    draws: np.ndarray  # by chain and draw


@dataclass
class Findings:
    """What is amiss in the elements, by their labels and in their order."""

    undefined: list[str] = field(default_factory=list)  # with draws that are not finite
    unanimous: list[str] = field(default_factory=list)
    frozen: dict[str, np.ndarray] = field(default_factory=dict)  # the chains that never moved
    high_r_hat: dict[str, float] = field(default_factory=dict)
    worst: Worst | None = None
    low_ess: dict[str, float] = field(default_factory=dict)  # the lesser of bulk and tail
    extremes: Extremes = field(default_factory=Extremes)
    like_prior: list[str] = field(default_factory=list)  # whole variables
    ranges: dict[str, np.ndarray] = field(default_factory=dict)  # by variable, `(2, element)`


def check_elements(snapshot: Snapshot) -> Findings:
    """In a large run the compiled screen clears most elements first, which changes no finding."""
    found, names = Findings(), snapshot.names("posterior")
    screening, like_prior = _is_worth_screening(snapshot), set(snapshot.names("prior"))
    for name in names:
        path, ranges = f"posterior/{name}", [np.empty((2, 0))]
        keys, is_parameter = snapshot.keys(path), name in snapshot.result["parameters"]
        prior = snapshot.read(f"prior/{name}")[0] if name in like_prior else np.empty(0)
        if name in like_prior:
            prior = recentred(snapshot, path, prior.reshape(len(prior), -1))
        for places, block in thinned_blocks(snapshot, path):
            low, high = _ranges(block)
            ranges.append(np.array([low, high]))
            free = ~is_constant(snapshot, path, places)
            doubtful = np.flatnonzero(free & ~_cleared(block, low, high) if screening else free)
            step = max(1, CACHED_VALUES // block[..., 0].size)
            for start in range(0, len(doubtful), step):
                own = doubtful[start : start + step]
                slab = np.ascontiguousarray(block.take(own, axis=2).transpose(2, 0, 1))
                _diagnose(found, labels_at(name, keys, places[own]), slab, is_parameter)
            if name in like_prior and not all(
                _is_like(block[..., j], prior[:, places[j]]) for j in np.flatnonzero(free)
            ):
                like_prior.remove(name)
        found.ranges[name] = np.hstack(ranges)
    found.like_prior = [name for name in snapshot.names("prior") if name in like_prior]
    return found


def _is_worth_screening(snapshot: Snapshot) -> bool:
    chains, draws = snapshot.specs["sample_stats/lp"].shape
    paths = (f"posterior/{name}" for name in snapshot.names("posterior"))
    values = sum(chains * draws // thinning(snapshot, p) * width_of(snapshot, p) for p in paths)
    return chains > 1 and values >= (_WORTH_LOADING if "numba" in sys.modules else _WORTH_IMPORTING)


def _ranges(block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One axis at a time, which NumPy does far faster where the elements are few."""
    return block.min(axis=0).min(axis=0), block.max(axis=0).max(axis=0)


def _cleared(block: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    from compstat_dist.methods.mcmc.summary.screen import screen

    return screen(block, low, high) & ~may_be_at_edge(low, high)


def _diagnose(found: Findings, labels: list[str], slab: np.ndarray, is_parameter: bool) -> None:
    """Add what is amiss in a few elements, whose `slab` is by element, chain and draw."""
    lows, highs = slab.min(axis=2), slab.max(axis=2)
    finite = (np.isfinite(lows) & np.isfinite(highs)).all(axis=1)
    found.undefined += [labels[j] for j in np.flatnonzero(~finite)]
    moving = finite.copy()
    for j in np.flatnonzero(finite & (lows == highs).any(axis=1)):
        if len(still := frozen_chains(slab[j])):
            moving[j] = False
            if is_unanimous(slab[j]):
                found.unanimous.append(labels[j])
            elif is_parameter:
                found.frozen[labels[j]] = still
    effective = np.full(len(slab), np.nan)
    if moving.any():
        mixing = mixing_of_each(slab if moving.all() else slab[moving])
        effective[moving], sizes = mixing.ess_bulk, np.minimum(mixing.ess_bulk, mixing.ess_tail)
        for j, r_hat, size in zip(np.flatnonzero(moving), mixing.r_hat, sizes, strict=True):
            if not size >= LEAST_ESS:
                found.low_ess[labels[j]] = size
            if r_hat > R_HAT:
                found.high_r_hat[labels[j]] = r_hat
                if found.worst is None or r_hat > found.worst.r_hat:
                    found.worst = Worst(labels[j], r_hat, slab[j])
    # The extremes of chains that mixed badly are not reported.
    varies = (lows.min(axis=1) != highs.max(axis=1)).any()
    if varies and not (found.frozen or found.low_ess or found.high_r_hat):
        found.extremes.add(labels, slab.reshape(len(slab), -1).T, effective)


def _is_like(draws: np.ndarray, prior: np.ndarray) -> bool:
    """Whether enough `(chain, draw)` values to show a difference from the `prior` show none."""
    places, ordered = np.sort(prior), np.sort(draws, axis=None)
    if not np.isfinite(ordered[[0, -1]]).all():
        return False
    below = [np.searchsorted(sample, places, "right") / len(sample) for sample in (ordered, places)]
    # A posterior that is only a little narrower shows sooner in the spread of the ranks.
    own, priors = (np.square(shares - 0.5) for shares in below)

    def passes(effective: float) -> bool:
        noise = (1 / len(prior) + 1 / effective) ** 0.5
        narrower = abs(own.mean() - priors.mean()) > _SAME_SPREAD * noise * priors.std()
        return abs(below[0] - below[1]).max() < _SAME * noise and not narrower

    # Most differences show even against the most noise, which saves finding the effective size.
    if not passes(LEAST_ESS) or len(frozen_chains(draws)):
        return False
    effective = mixing_of_each(draws[None]).ess_bulk[0]
    return effective >= LEAST_ESS and passes(effective)
