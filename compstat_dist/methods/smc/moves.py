"""The Markov kernel of a generation, and how it is fitted to the generation before.

A *jump* is an independence proposal from a mixture of normals, which passes between modes. A
*local* move is a random walk, or a Hamiltonian trajectory if the model has a gradient.
"""

import math
from typing import Any

import numpy as np

from compstat_dist.methods.mcmc.metric import Metric
from compstat_dist.methods.mcmc.metropolis import decide, random_walk
from compstat_dist.methods.mcmc.steps import Moved, Tuning
from compstat_dist.methods.mcmc.target import BatchTarget, Point
from compstat_dist.methods.mcmc.trajectories import DIVERGENCE, Dynamics, hmc
from compstat_dist.methods.mcmc.walks import BEST_STEP
from compstat_dist.stats import mixtures
from compstat_dist.stats.weights import effective_size

_WIDE_SHARE, _WIDER = 0.1, 2.0  # of the components' copies that guard the tails
_SHARES = 0.1, 0.9  # the least and the most steps that are jumps
_JITTER = 0.3  # sd of the log of a local move's scale
_LONGEST = 32  # leapfrog steps
_FLIGHT_ACCEPTANCE = 0.75


class Kernel:
    """`tally` counts the local moves and the jumps: made in row 0, and accepted in row 1."""

    def __init__(self, tuning: Tuning) -> None:
        self._tuning, self._mixture = tuning, mixtures.Mixture(*tuning["mixture"])
        self._edges = self._mixture.shares.cumsum()[:-1]
        self.tally = np.zeros((2, 2), np.int64)

    def __call__(self, rng: np.random.Generator, point: Point, target: BatchTarget) -> Moved:
        jump = rng.random() < self._tuning["share"]
        point, accepted = (self._jump if jump else self._local)(rng, point, target)
        self.tally[:, int(jump)] += [len(accepted), int(np.count_nonzero(accepted))]
        return point, accepted

    def _jump(self, rng: np.random.Generator, point: Point, target: BatchTarget) -> Moved:
        count = len(point.position)
        there = mixtures.sample(self._mixture, self._edges.searchsorted(rng.random(count)), rng)
        densities = mixtures.log_density(self._mixture, np.concatenate([point.position, there]))
        return decide(rng, point, target, there, densities[:count] - densities[count:])

    def _local(self, rng: np.random.Generator, point: Point, target: BatchTarget) -> Moved:
        tuning, (count, size) = self._tuning, point.position.shape
        scales = tuning["scale"] * np.exp(_JITTER * rng.standard_normal(count))
        if not tuning["flights"]:
            return random_walk(rng, point, target, tuning["factor"], scales[:, None])
        dynamics = Dynamics(Metric(np.ones(size), tuning["factor"]), scales, DIVERGENCE + 2 * size)
        steps = max(1, round(_length(tuning["scale"]) * rng.uniform(0.5, 1.5)))
        with np.errstate(all="ignore"):
            there = hmc(rng, point, target.gradient(point), target, dynamics, steps).point
        return there, (there.position != point.position).any(axis=1)


def _length(step: float) -> float:
    """The leapfrog steps of a quarter turn."""
    return min(math.pi / 2 / step, _LONGEST)


def first_tuning(size: int, flights: bool) -> Tuning:
    scale = size**-0.25 if flights else BEST_STEP / math.sqrt(size)
    return {"scale": scale, "share": 0.5, "flights": flights}


def adapted(tuning: Tuning, tally: np.ndarray, ceiling: float) -> Tuning:
    """The scale and share after a generation. No move is accepted more often than `ceiling`."""
    (local, jumps), size = (tally[1] + 0.5) / (tally[0] + 1), len(tuning["factor"])
    scale = tuning["scale"]
    # Mean squared moves of a coordinate for each call, in variances, on a normal target.
    if tuning["flights"]:
        goal, reach = _FLIGHT_ACCEPTANCE, 2 * local / (2 + _length(scale))
    else:
        goal, reach = 0.234 + 0.206 / size, 0.6 * local * min(scale**2, 2)
    share = float(np.clip(1 / (1 + (reach / (2 * jumps)) ** 2), *_SHARES))
    if tally[0, 0]:
        change = math.exp(2 * (local - goal)) if tuning["flights"] else local / (goal * ceiling)
        scale = min(scale * float(np.clip(change, 0.2, 2)) ** 0.7, BEST_STEP)
    return tuning | {"scale": scale, "share": share}


def fitted(positions: np.ndarray, weights: np.ndarray) -> dict[str, Any]:
    """The jumps' `mixture`, and the local moves' `factor`: the shape within its components."""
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
    mixture = (
        np.r_[(1 - _WIDE_SHARE) * shares, _WIDE_SHARE * shares],
        np.concatenate([means, means]),
        np.concatenate([factors, _WIDER ** min(1, 2 / math.sqrt(len(factor))) * factors]),
    )
    return {"mixture": mixture, "factor": factor}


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
