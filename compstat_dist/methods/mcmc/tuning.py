"""The windows of warm-up, and what is learnt from all chains at the end of each.

Only proposals are pooled. No chain is ever moved, restarted or dropped, so chains that disagree
go on disagreeing until a valid Metropolis step joins them.

A tuning holds `factor`, whose columns are about one posterior sd long; the random walk's `scale`
of it; the independence proposal's `centre`, `spread` and `whiten`; and that proposal's `share`.
"""

import math
from typing import NamedTuple

import numpy as np

from compstat_dist.methods.mcmc.moves import BEST_STEP, Memory, Tuning

# "search" finds the posterior and its axes, "shape" its covariance, "scale" the final step size.
_PERCENTAGES = (
    *(("search", percent) for percent in (16, 6, 6, 6, 6)),
    *(("shape", percent) for percent in (6, 10, 14, 20)),
    ("scale", 10),
)
_SHORTEST = 20  # iterations; a shorter window joins the next of its kind
_SHARES = 0.1, 0.75  # the least and the most iterations that the independence proposal gets
_WORST_CONDITION = 1e12
_SIZES = 1e-120, 1e120  # of a proposal, so that its square is a number


class Window(NamedTuple):
    kind: str
    iterations: range


def default_warmup(size: int) -> int:
    return max(1000, 400 * size)


def schedule(warmup: int) -> list[Window]:
    windows, start, reached = [], 0, 0
    following = [kind for kind, _ in _PERCENTAGES[1:]] + [""]
    for (kind, percent), after in zip(_PERCENTAGES, following, strict=True):
        reached += percent
        stop = warmup * reached // 100
        if stop - start >= (_SHORTEST if after == kind else 1):
            windows.append(Window(kind, range(start, stop)))
            start = stop
    return windows


def first_tuning(scales: np.ndarray) -> Tuning:
    size, scales = len(scales), np.clip(scales, *_SIZES)
    return {
        "factor": np.diag(scales),
        "scale": BEST_STEP / math.sqrt(size),
        "centre": np.zeros(size),
        "spread": np.eye(size),
        "whiten": np.eye(size),
        "share": 0.0,
    }


class Trace(NamedTuple):
    """What the chains with one target saw in a window. `memory` has a leading chain axis."""

    positions: np.ndarray  # (snapshot, chain, coordinate)
    log_density: np.ndarray  # (snapshot, chain)
    memory: Memory


def retune(tuning: Tuning, kind: str, after: str, seen: Trace, jumps: bool) -> Tuning:
    """The tuning for a window of kind `after`. `jumps` allows the independence proposal."""
    with np.errstate(all="ignore"):  # an improper posterior runs off to infinity
        try:
            if kind == "search":
                changes = _axes(tuning, seen, turn=after == "search")
            elif kind == "shape":
                changes = _shape(tuning, seen, jumps)
            else:
                changes = _scale(tuning, seen)
            if not all(_usable(changes[name]) for name in ("factor", "spread") if name in changes):
                return tuning
        except np.linalg.LinAlgError:
            return tuning
    return tuning | changes


def _axes(tuning: Tuning, seen: Trace, turn: bool) -> Tuning:
    """Scale the axes by their strides, and turn them to the principal axes of all chains.

    Chains that have reached a narrow ridge lie along it, which shows its direction long before
    any one of them has travelled it. Their spread must not set the strides: steps as long as the
    gap between two modes would drain the lighter one before any proposal is fitted to both.
    """
    factor = tuning["factor"] * np.exp(np.median(seen.memory["levels"], axis=0)) / BEST_STEP
    late = seen.positions[len(seen.positions) // 2 :].reshape(-1, len(factor))
    if turn and len(late) > 1:
        white = (late - late.mean(axis=0)) @ _inverse(factor).T
        _, directions = np.linalg.eigh(white.T @ white / len(white))
        factor = factor @ directions
    return {"factor": factor}


def _shape(tuning: Tuning, seen: Trace, jumps: bool) -> Tuning:
    """The walk takes the covariance within chains; the independence proposal covers them all."""
    factor, size = tuning["factor"], len(tuning["factor"])
    heights = seen.log_density.mean(axis=0)
    arrived = heights >= heights.max() - (10 + 2 * size)  # the others are still on their way
    positions = seen.positions[:, arrived]
    if len(positions) < 4:
        return {}
    centre = positions.mean(axis=(0, 1))
    white = (positions - centre) @ _inverse(factor).T
    means = white.mean(axis=0)
    within = shrunk_covariance(white - means)
    changes = {"factor": factor @ np.linalg.cholesky(within)}
    if jumps:
        spread = factor @ np.linalg.cholesky(within + means.T @ means / len(means))
        changes |= {"centre": centre, "spread": spread, "whiten": _inverse(spread), "share": 0.5}
    return changes


def _scale(tuning: Tuning, seen: Trace) -> Tuning:
    """One step size for all chains, and each proposal's share by how far it moves them."""
    memory = seen.memory
    changes = {"scale": tuning["scale"] * float(np.exp(np.median(np.log(memory["scale"]))))}
    if proposed := memory["jumps"].sum():
        # Mean squared moves of a coordinate, in variances, for a normal posterior.
        jump, walk = 2 * memory["jumped"].sum() / proposed, 1.3 / (len(tuning["factor"]) + 0.75)
        changes["share"] = float(np.clip(jump / (jump + walk), *_SHARES))
    return changes


def shrunk_covariance(deviations: np.ndarray) -> np.ndarray:
    """The covariance of centred `(time, chain, coordinate)` draws, shrunk towards a sphere.

    Correlations and log variances are each shrunk by the part of their spread that noise explains,
    after Schäfer and Strimmer (2005). The draws are whitened by the last estimate, so that
    estimate is what a short window falls back on.
    """
    size = deviations.shape[-1]
    flat = deviations.reshape(-1, size)
    covariance = flat.T @ flat / len(flat)
    variances = np.diag(covariance)
    squared_moves = (np.diff(deviations, axis=0) ** 2).mean(axis=(0, 1))
    lag_one = float(np.clip(np.median(1 - squared_moves / (2 * variances)), 0, 0.9999))
    noise = (1 + lag_one**2) / (1 - lag_one**2) / len(flat)  # of a correlation, for an AR(1)

    def kept(signal: np.ndarray, expected: float) -> float:
        return float(np.clip(1 - expected / max((signal**2).sum(), 1e-300), 0, 1 - 1e-8))

    correlations = covariance / np.sqrt(np.outer(variances, variances)) - np.eye(size)
    correlations *= kept(correlations, size * (size - 1) * noise)
    logs = np.log(variances / variances.mean())
    logs -= (1 - kept(logs - logs.mean(), 2 * (size - 1) * noise)) * (logs - logs.mean())
    sds = np.sqrt(variances.mean() * np.exp(logs))
    return (correlations + np.eye(size)) * np.outer(sds, sds)


def _inverse(factor: np.ndarray) -> np.ndarray:
    """Inverts with rows of one length, so that parameters' units cost no accuracy."""
    lengths = np.linalg.norm(factor, axis=1)
    return np.linalg.inv(factor / lengths[:, None]) / lengths


def _usable(factor: np.ndarray) -> bool:
    lengths = np.linalg.norm(factor, axis=1)
    if not ((lengths >= _SIZES[0]) & (lengths <= _SIZES[1])).all():
        return False
    return bool(np.linalg.cond(factor / lengths[:, None]) < _WORST_CONDITION)
