"""Metropolis-Hastings steps: `step(rng, point, target, …) -> (point, accepted)`.

Each serves one chain or a batch. For a batch, a matrix is shared, or has a leading axis too.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from compstat_dist.methods.mcmc.steps import Moved
from compstat_dist.methods.mcmc.target import Point, Target


class Student(NamedTuple):
    """A multivariate t with scale matrix `factor @ factor.T`; `whiten` is `factor`'s inverse."""

    centre: np.ndarray
    factor: np.ndarray
    whiten: np.ndarray
    degrees: float


def decide(
    rng: np.random.Generator, point: Point, target: Target, position: np.ndarray, bias: Any = 0.0
) -> Moved:
    """Move to `position`, or stay. `bias` is log q(old | new) − log q(new | old)."""
    proposal = target(position)
    log_ratio = target.log_density(proposal) - target.log_density(point) + bias
    accepted = log_ratio > -rng.standard_exponential(position.shape[:-1] or None)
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
    shape, degrees = point.position.shape, fit.degrees
    noise = rng.standard_normal(shape)
    here = times(fit.whiten, point.position - fit.centre)
    if len(shape) == 1:
        noise *= math.sqrt(degrees / rng.chisquare(degrees))
        log_ratio = math.log1p(noise.dot(noise) / degrees) - math.log1p(here.dot(here) / degrees)
    else:
        noise *= np.sqrt(degrees / rng.chisquare(degrees, (shape[0], 1)))
        log_ratio = np.log((degrees + np.vecdot(noise, noise)) / (degrees + np.vecdot(here, here)))
    bias = 0.5 * (degrees + shape[-1]) * log_ratio
    return decide(rng, point, target, fit.centre + times(fit.factor, noise), bias)


def guided_walk(
    rng: np.random.Generator, point: Point, target: Target, stride: np.ndarray
) -> Moved:
    """A half-normal multiple of `stride` (Gustafson, 1998).

    It leaves the target invariant if the stride's sign is random at first, and is reversed after
    each rejection.
    """
    length = np.abs(rng.standard_normal((*point.position.shape[:-1], 1)))
    return decide(rng, point, target, point.position + length * stride)


def times(matrix: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """The product with each vector. The matrix is shared, or has the vectors' leading axis."""
    if vectors.ndim == 1:
        return matrix.dot(vectors)
    return vectors.dot(matrix.T) if matrix.ndim == 2 else (matrix @ vectors[..., None])[..., 0]
