"""Which live points start a round's chains, and which guide them.

The points are on two *sides*, and a new point joins its parent's. The smaller side breeds, with a
kernel fitted to the other. A kernel fitted to a chain's start, or to a relative that is still near
it, would favour leaving that place. That raises the evidence, and more so with every dimension.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from compstat_dist.inference.rows import take
from compstat_dist.methods.nested.mixture_fit import refit
from compstat_dist.methods.nested.moves import Features, LivePoints, Proposals
from compstat_dist.methods.nested.tuning import ChainTuning
from compstat_dist.stats.mixtures import Mixture, memberships

_GUIDES_A_COORDINATE = 25  # short of which the newly dead serve as guides too


def plan_chains(
    live: LivePoints,
    dead: LivePoints,
    fits: list[Any],
    tuning: ChainTuning,
    count: int,
    rng: np.random.Generator,
) -> tuple[LivePoints, Proposals]:
    """The starts of `count` chains, and their kernel. It renews the breeding side's fit.

    `dead` are the points that have just died, with the best last.
    """
    if np.bincount(live.side, minlength=2).min() < len(live) / 8:  # as may happen on a plateau
        live.side = rng.permutation(len(live)) % 2
    side = int(np.bincount(live.side, minlength=2).argmin())
    breeding = live.side == side
    parents = np.resize(rng.permutation(np.flatnonzero(breeding)), count)
    guides, levels = live.position[~breeding], live.log_likelihood[~breeding]
    lacking = max(0, _GUIDES_A_COORDINATE * (guides.shape[1] + 1) - len(guides))
    guides = np.concatenate([guides, dead.position[dead.side != side][::-1][:lacking]])
    sudden = len(dead) > len(live)
    fits[side] = fit = refit(None if sudden else fits[side], guides, live.position[breeding])
    with np.errstate(all="ignore"):
        guides, _ = fit.warp.forward(guides)
    low, centre, high = np.quantile(live.position, [0.1, 0.5, 0.9], axis=0)
    features = Features(centre, np.where(high > low, high - low, 1.0), np.sort(live.log_likelihood))
    shapes = fit.warp, fit.mixture, _uphill(fit.mixture, guides[: len(levels)], levels), guides
    kernel = Proposals(*shapes, features, tuning.shares, tuning.sizes, tuning.steps)
    return take(replace(live, derived={}), parents), kernel


def _uphill(mixture: Mixture, guides: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """For each component, the whitened unit vector along which its guides' ranks rise."""
    with np.errstate(all="ignore"):
        members, ranks = memberships(mixture, guides)[0], np.sort(levels).searchsorted(levels)
        members *= ranks - (members @ ranks / members.sum(axis=1))[:, None]
        axes = np.linalg.solve(mixture.factors, (members @ (guides - guides[0]))[..., None])[..., 0]
        axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    return np.where(np.isfinite(axes).all(axis=1, keepdims=True), axes, np.eye(1, axes.shape[1]))
