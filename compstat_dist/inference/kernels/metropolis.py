"""Metropolis-Hastings steps: `step(rng, point, target, …) -> (point, accepted)`.

Each serves one chain or a batch. For a batch, a matrix is shared, or has a leading axis too.
"""

from typing import Any

import numpy as np

from compstat_dist.inference.density import LogDensity, Moved, Point
from compstat_dist.inference.kernels.student import Student, times

OPTIMAL_STEP = 2.38  # in sds, over the root of the dimension (Gelman, Roberts and Gilks, 1996)

_SHARES = 0.1, 0.9  # each proposal keeps some steps, in case the other only seems better


def optimal_acceptance(size: int) -> float:
    """The best random walk's acceptance: 0.44 in one dimension, falling to 0.234."""
    return 0.234 + 0.206 / size


def walk_travel(scale: float) -> float:
    """Roughly the mean squared move of an accepted walk, in variances, on a normal target."""
    return 0.6 * min(scale**2, 2)


def independence_share(independent: float, local: float) -> float:
    """The share of steps for the independence proposal, from each one's mean squared move."""
    return float(np.clip(independent**2 / (independent**2 + local**2), *_SHARES))


def propose_position(
    rng: np.random.Generator,
    point: Point,
    target: LogDensity,
    position: np.ndarray,
    bias: Any = 0.0,
) -> Moved:
    """Move to `position`, or stay. `bias` is log q(old | new) − log q(new | old)."""
    return accept_or_stay(rng, point, target, target(position), bias)


def accept_or_stay(
    rng: np.random.Generator, point: Point, target: LogDensity, proposal: Point, bias: Any
) -> Moved:
    """The Metropolis-Hastings test of a `proposal` that is already evaluated."""
    log_ratio = target.log_density(proposal) - target.log_density(point) + bias
    accepted = log_ratio > -rng.standard_exponential(point.position.shape[:-1] or None)
    return target.choose(accepted, proposal, point), accepted


def random_walk(
    rng: np.random.Generator,
    point: Point,
    target: LogDensity,
    factor: np.ndarray,
    scale: Any = None,
) -> Moved:
    """A normal step of all coordinates, with covariance `scale² factor @ factor.T`."""
    noise = rng.standard_normal(point.position.shape)
    if scale is not None:
        noise *= scale
    return propose_position(rng, point, target, point.position + times(factor, noise))


def independence(rng: np.random.Generator, point: Point, target: LogDensity, fit: Student) -> Moved:
    """A proposal from `fit`, wherever the chain is (Tierney, 1994)."""
    position = fit.draw(rng, point.position.shape)
    bias = fit.log_density(point.position) - fit.log_density(position)
    return propose_position(rng, point, target, position, bias)


def guided_walk(
    rng: np.random.Generator, point: Point, target: LogDensity, stride: np.ndarray
) -> Moved:
    """A half-normal multiple of `stride` (Gustafson, 1998).

    It leaves the target invariant if the stride's sign is random at first, and is reversed after
    each rejection.
    """
    length = np.abs(rng.standard_normal((*point.position.shape[:-1], 1)))
    return propose_position(rng, point, target, point.position + length * stride)
