"""Metropolis-Hastings steps: `step(rng, point, target, …) -> (point, accepted)`.

Each serves one chain or a batch. For a batch, a matrix is shared, or has a leading axis too.
"""

from typing import Any

import numpy as np

from compstat_dist.methods.mcmc.steps import Moved
from compstat_dist.methods.mcmc.student import Student, times
from compstat_dist.methods.mcmc.target import Point, Target


def decide(
    rng: np.random.Generator, point: Point, target: Target, position: np.ndarray, bias: Any = 0.0
) -> Moved:
    """Move to `position`, or stay. `bias` is log q(old | new) − log q(new | old)."""
    return settle(rng, point, target, target(position), bias)


def settle(
    rng: np.random.Generator, point: Point, target: Target, proposal: Point, bias: Any
) -> Moved:
    log_ratio = target.log_density(proposal) - target.log_density(point) + bias
    accepted = log_ratio > -rng.standard_exponential(point.position.shape[:-1] or None)
    return target.choose(accepted, proposal, point), accepted


def random_walk(
    rng: np.random.Generator, point: Point, target: Target, factor: np.ndarray, scale: Any = None
) -> Moved:
    """A normal step of all coordinates, with covariance `scale² factor @ factor.T`."""
    noise = rng.standard_normal(point.position.shape)
    if scale is not None:
        noise *= scale
    return decide(rng, point, target, point.position + times(factor, noise))


def independence(rng: np.random.Generator, point: Point, target: Target, fit: Student) -> Moved:
    """A proposal from `fit`, wherever the chain is (Tierney, 1994)."""
    position = fit.draw(rng, point.position.shape)
    bias = fit.log_density(point.position) - fit.log_density(position)
    return decide(rng, point, target, position, bias)


def guided_walk(
    rng: np.random.Generator, point: Point, target: Target, stride: np.ndarray
) -> Moved:
    """A half-normal multiple of `stride` (Gustafson, 1998).

    It leaves the target invariant if the stride's sign is random at first, and is reversed after
    each rejection.
    """
    length = np.abs(rng.standard_normal((*point.position.shape[:-1], 1)))
    return decide(rng, point, target, point.position + length * stride)
