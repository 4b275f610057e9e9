"""Which live points start a round's chains, and which guide them.

The points are on two *sides*, and a new point joins its parent's. The smaller side breeds, with a
kernel fitted to the other. A kernel fitted to a chain's start, or to a relative that is still near
it, would favour leaving that place. That raises the evidence, and more so with every dimension.
"""

import numpy as np

from compstat_dist.methods.nested.births import CARRIED
from compstat_dist.methods.nested.outline import outline
from compstat_dist.methods.nested.warps import Warp
from compstat_dist.methods.protocol import Rows, State
from compstat_dist.stats.mixtures import Mixture, memberships

_GUIDES_A_COORDINATE = 25  # short of which the newly dead serve as guides too


def with_sides(live: Rows, rng: np.random.Generator) -> Rows:
    """The sides are drawn anew if one has all but died out, as it may on a plateau."""
    count = len(live["side"])
    faded = np.bincount(live["side"], minlength=2).min() < count / 8
    return live | {"side": rng.permutation(count) % 2} if faded else live


def choose(
    state: State, count: int, dead: Rows, rng: np.random.Generator
) -> tuple[State, list[State | None]]:
    """An order's part that describes `count` chains, and each side's latest fit.

    `dead` are the points that have just died, with the best last.
    """
    live, fits = state["live"], list(state["fits"])
    side = int(np.bincount(live["side"], minlength=2).argmin())
    breeding = live["side"] == side
    parents = np.resize(rng.permutation(np.flatnonzero(breeding)), count)
    guides, levels = live["position"][~breeding], live["log_likelihood"][~breeding]
    lacking = max(0, _GUIDES_A_COORDINATE * (guides.shape[1] + 1) - len(guides))
    guides = np.concatenate([guides, dead["position"][dead["side"] != side][::-1][:lacking]])
    sudden = len(dead["side"]) > len(breeding)
    fits[side] = fit = outline(None if sudden else fits[side], guides, live["position"][breeding])
    with np.errstate(all="ignore"):
        guides, _ = Warp(*fit["warp"]).forward(guides)
    low, centre, high = np.quantile(live["position"], [0.1, 0.5, 0.9], axis=0)
    gauge = centre, np.where(high > low, high - low, 1.0), np.sort(live["log_likelihood"])
    kernel = {name: state["tuning"][name] for name in ("shares", "sizes", "steps")}
    kernel["uphill"] = _uphill(Mixture(*fit["mixture"]), guides[: len(levels)], levels)
    chains = {
        "kernel": kernel | fit | {"guides": guides, "gauge": gauge},
        "starts": {name: live[name][parents] for name in CARRIED},
        "inherited": {"parent": live["number"][parents], "side": live["side"][parents]},
    }
    return chains, fits


def _uphill(mixture: Mixture, guides: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """For each component, the whitened unit vector along which its guides' ranks rise."""
    with np.errstate(all="ignore"):
        members, ranks = memberships(mixture, guides)[0], np.sort(levels).searchsorted(levels)
        members *= ranks - (members @ ranks / members.sum(axis=1))[:, None]
        axes = np.linalg.solve(mixture.factors, (members @ (guides - guides[0]))[..., None])[..., 0]
        axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    return np.where(np.isfinite(axes).all(axis=1, keepdims=True), axes, np.eye(1, axes.shape[1]))
