"""Hamiltonian Monte Carlo with a given number of leapfrog steps (Neal, 2011).

Momenta are whitened by the `Metric`, so the kinetic energy is half their square. A trajectory
*diverges* when the leapfrog scheme breaks down. One that leaves the support has only met a wall,
which says nothing of the step size unless it happens at once.
"""

from typing import Any, NamedTuple

import numpy as np

from compstat_dist.inference.density import LogDensity, Point
from compstat_dist.inference.kernels.metric import Metric

DIVERGENCE = 1000.0  # the energy error at which a trajectory has diverged, as in Stan


def kinetic_limit(size: int) -> float:
    """A kinetic energy that a chain at equilibrium, whose mean is `size / 2`, never reaches."""
    return DIVERGENCE + 2 * size


class Transition(NamedTuple):
    """Where each chain has gone. `acceptance` is NaN where it says nothing of the step size."""

    point: Point
    gradient: np.ndarray
    acceptance: np.ndarray
    info: dict[str, Any]  # columns of `sample_stats`


class Dynamics(NamedTuple):
    """What a leapfrog step needs. No step is taken above `max_kinetic_energy`, which keeps a
    diverging chain from calling the model at absurd values.
    """

    metric: Metric
    step: np.ndarray  # by row
    max_kinetic_energy: float


def hmc(
    rng: np.random.Generator,
    point: Point,
    gradient: np.ndarray,
    target: LogDensity,
    dynamics: Dynamics,
    count: int,
) -> Transition:
    """One transition of `count` leapfrog steps. The likelihood itself is called only at the end."""
    metric, step = dynamics.metric, dynamics.step[:, None]
    momentum = rng.standard_normal(point.position.shape)
    energy = 0.5 * np.vecdot(momentum, momentum) - target.log_density(point)
    there, slope, diverging = point, gradient, np.zeros(len(step), bool)
    for taken in range(count):
        momentum += (step if taken else step / 2) * metric.force(slope)
        wild = ~(np.vecdot(momentum, momentum) < 2 * dynamics.max_kinetic_energy)
        diverging |= wild & (there.log_prior > -np.inf)
        momentum[wild] = np.nan
        there = target.prior_at(there.position + step * metric.velocity(momentum))
        if not taken:
            began = there.log_prior > -np.inf
        if taken == count - 1:
            there = target.add_likelihood(there)
        slope = target.gradient(there)
    momentum += step / 2 * metric.force(slope)
    log_density = target.log_density(there)
    error = 0.5 * np.vecdot(momentum, momentum) - log_density - energy
    diverging |= (log_density > -np.inf) & ~(error < DIVERGENCE)
    accepted = error < rng.standard_exponential(len(step))
    chance = np.where(error < DIVERGENCE, np.exp(-error.clip(0)), 0)
    walled = (log_density == -np.inf) & ~diverging & began & (count > 1)
    info = {"diverging": diverging, "n_steps": np.full(len(step), count)}
    return Transition(
        target.choose(accepted, there, point),
        np.where(accepted[:, None], slope, gradient),
        np.where(walled, np.nan, chance),
        info | {"energy": np.where(accepted, energy + error, energy)},
    )
