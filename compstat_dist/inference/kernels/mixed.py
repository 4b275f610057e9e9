"""The Markov kernel of a tempered population, and how it is fitted to the particles.

It mixes an independence proposal from a mixture of normals, which passes between modes, with a
*local* move: a random walk, or HMC if the model has a gradient.
"""

import math
from dataclasses import replace

import numpy as np

from compstat_dist.inference.density import LogDensity, Moved, Point
from compstat_dist.inference.kernels.hmc import Dynamics, hmc, kinetic_limit
from compstat_dist.inference.kernels.metric import Metric
from compstat_dist.inference.kernels.metropolis import (
    OPTIMAL_STEP,
    independence_share,
    optimal_acceptance,
    propose_position,
    random_walk,
    walk_travel,
)
from compstat_dist.records import UNSET, record
from compstat_dist.stats import mixtures
from compstat_dist.stats.weights import effective_size

_WIDE_SHARE, _WIDER = 0.1, 2.0  # of the components' copies that guard the tails
_JITTER = 0.3  # sd of the log of a local move's scale
_LONGEST = 32  # leapfrog steps, since many short moves serve better than one long one
_HMC_ACCEPTANCE = 0.75  # a little above the optimal 0.65, for safety


@record
class MoveTuning:
    hamiltonian: bool  # whether the local move is HMC
    scale: float  # of the local move
    share: float = 0.5  # of the steps, for the independence proposal
    mixture: mixtures.Mixture = UNSET  # that proposal
    factor: np.ndarray = (
        UNSET  # the local move's shape, which is that within the mixture's components
    )


class MixedKernel:
    """`tally` counts the local and the independence moves: made in row 0, and accepted in row 1."""

    def __init__(self, tuning: MoveTuning) -> None:
        self._tuning, self._mixture = tuning, tuning.mixture
        self._edges = self._mixture.shares.cumsum()[:-1]
        self.tally = np.zeros((2, 2), np.int64)

    def __call__(self, rng: np.random.Generator, point: Point, target: LogDensity) -> Moved:
        independent = rng.random() < self._tuning.share
        point, accepted = (self._independence if independent else self._local)(rng, point, target)
        self.tally[:, int(independent)] += [len(accepted), int(np.count_nonzero(accepted))]
        return point, accepted

    def _independence(self, rng: np.random.Generator, point: Point, target: LogDensity) -> Moved:
        count = len(point.position)
        there = mixtures.sample(self._mixture, self._edges.searchsorted(rng.random(count)), rng)
        densities = mixtures.log_density(self._mixture, np.concatenate([point.position, there]))
        return propose_position(rng, point, target, there, densities[:count] - densities[count:])

    def _local(self, rng: np.random.Generator, point: Point, target: LogDensity) -> Moved:
        tuning, (count, size) = self._tuning, point.position.shape
        scales = tuning.scale * np.exp(_JITTER * rng.standard_normal(count))
        if not tuning.hamiltonian:
            return random_walk(rng, point, target, tuning.factor, scales[:, None])
        dynamics = Dynamics(Metric(np.ones(size), tuning.factor), scales, kinetic_limit(size))
        steps = max(1, round(_length(tuning.scale) * rng.uniform(0.5, 1.5)))
        with np.errstate(all="ignore"):
            there = hmc(rng, point, target.gradient(point), target, dynamics, steps).point
        return there, (there.position != point.position).any(axis=1)


def _length(step: float) -> float:
    """The leapfrog steps of a quarter turn."""
    return min(math.pi / 2 / step, _LONGEST)


def first_tuning(size: int, hamiltonian: bool) -> MoveTuning:
    return MoveTuning(hamiltonian, size**-0.25 if hamiltonian else OPTIMAL_STEP / math.sqrt(size))


def adapted(tuning: MoveTuning, tally: np.ndarray, ceiling: float) -> MoveTuning:
    """The scale and share after a generation. No move is accepted more often than `ceiling`."""
    (local, independent), scale = (tally[1] + 0.5) / (tally[0] + 1), tuning.scale
    # `travel` is the mean squared move of a coordinate for each call, on a standard normal target.
    if tuning.hamiltonian:
        travel, change = 2 * local / (2 + _length(scale)), math.exp(2 * (local - _HMC_ACCEPTANCE))
    else:
        travel = local * walk_travel(scale)
        change = local / (optimal_acceptance(len(tuning.factor)) * ceiling)
    if tally[0, 0]:
        scale = min(scale * float(np.clip(change, 0.2, 2)) ** 0.7, OPTIMAL_STEP)
    return replace(tuning, scale=scale, share=independence_share(2 * independent, travel))


def fitted(tuning: MoveTuning, positions: np.ndarray, weights: np.ndarray) -> MoveTuning:
    """The tuning with its `mixture` and `factor` fitted to weighted particles."""
    x, weights = positions[weights > 0], weights[weights > 0]
    # A rejection repeats a particle, and a copy would pass for held-out support of a narrow fit.
    firsts = np.flatnonzero(np.r_[True, (x[1:] != x[:-1]).any(axis=1)])
    x, weights = x[firsts], np.add.reduceat(weights, firsts)
    if effective_size(weights) < 4:  # too few for a shape: take a part of the population's
        known = positions[np.isfinite(positions).all(axis=1)]
        sds = (known.std(axis=0) + 1e-12) * len(positions) ** (-1 / x.shape[1])
        shares, means, factors = np.ones(1), x[None, weights.argmax()], np.diag(sds)[None]
    else:
        shares, means, factors, _ = mixtures.fit_mixture(x, weights)
    factor = np.linalg.cholesky(np.einsum("k,kij,klj->il", shares, factors, factors))
    mixture = mixtures.Mixture(
        np.r_[(1 - _WIDE_SHARE) * shares, _WIDE_SHARE * shares],
        np.concatenate([means, means]),
        np.concatenate([factors, _WIDER ** min(1, 2 / math.sqrt(len(factor))) * factors]),
    )
    return replace(tuning, mixture=mixture, factor=factor)


def persistence(columns: np.ndarray) -> float:
    """The greatest share of the variance of a column's ranks that lies between the chains.

    `columns` is `(chain, step, column)`. It is 1 for frozen chains, and 1/steps for independent.
    """
    shares = []
    for column in np.moveaxis(columns, 2, 0):
        ranks = np.sort(column, axis=None).searchsorted(column)
        if variance := ranks.var():
            shares.append(ranks.mean(axis=1).var() / variance)
    return float(max(shares, default=1.0))
