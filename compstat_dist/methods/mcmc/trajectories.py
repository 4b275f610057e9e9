"""Hamiltonian kernels: HMC (Neal, 2011) and NUTS (Hoffman and Gelman, 2014).

Momenta are whitened, so the kinetic energy is half their square. A trajectory *diverges* when the
leapfrog scheme breaks down. One that leaves the support has only met a wall, which says nothing of
the step size unless it happens at once.
"""

import math
from collections.abc import Generator
from typing import Any, NamedTuple

import numpy as np

from compstat_dist.methods.mcmc.lockstep import Journey, Probe, probes_of, travel
from compstat_dist.methods.mcmc.metric import Metric
from compstat_dist.methods.mcmc.target import BatchTarget, Point

DIVERGENCE = 1000.0  # of the energy


class Flight(NamedTuple):
    """One transition, by row. `acceptance` is NaN where it says nothing."""

    point: Point
    gradient: np.ndarray
    acceptance: np.ndarray
    info: dict[str, Any]


class Dynamics(NamedTuple):
    """`fastest` bounds the kinetic energy at which a step is taken, and so how wild it can be."""

    metric: Metric
    step: np.ndarray  # by row
    fastest: float


def hmc(
    rng: np.random.Generator,
    point: Point,
    gradient: np.ndarray,
    target: BatchTarget,
    dynamics: Dynamics,
    count: int,
) -> Flight:
    """`count` leapfrog steps. The likelihood itself is called only at the end."""
    metric, step = dynamics.metric, dynamics.step[:, None]
    momentum = rng.standard_normal(point.position.shape)
    energy = 0.5 * np.vecdot(momentum, momentum) - target.log_density(point)
    there, slope, diverging = point, gradient, np.zeros(len(step), bool)
    for taken in range(count):
        momentum += (step if taken else step / 2) * metric.pull(slope)
        wild = ~(np.vecdot(momentum, momentum) < 2 * dynamics.fastest)
        diverging |= wild & (there.log_prior > -np.inf)
        momentum[wild] = np.nan
        there = target.survey(there.position + step * metric.push(momentum))
        if not taken:
            began = there.log_prior > -np.inf
        if taken == count - 1:
            there = target.complete(there)
        slope = target.gradient(there)
    momentum += step / 2 * metric.pull(slope)
    log_density = target.log_density(there)
    error = 0.5 * np.vecdot(momentum, momentum) - log_density - energy
    diverging |= (log_density > -np.inf) & ~(error < DIVERGENCE)
    accepted = error < rng.standard_exponential(len(step))
    chance = np.where(error < DIVERGENCE, np.exp(-error.clip(0)), 0)
    walled = (log_density == -np.inf) & ~diverging & began & (count > 1)
    info = {"diverging": diverging, "n_steps": np.full(len(step), count)}
    return Flight(
        target.choose(accepted, there, point),
        np.where(accepted[:, None], slope, gradient),
        np.where(walled, np.nan, chance),
        info | {"energy": np.where(accepted, energy + error, energy)},
    )


class _Edge(NamedTuple):
    probe: Probe
    momentum: np.ndarray
    force: np.ndarray


class _Tree(NamedTuple):
    """A stretch of trajectory. `near` is the end that was reached first."""

    near: _Edge
    far: _Edge
    total: np.ndarray  # of the momenta
    log_weight: float
    choice: Probe
    energy: float  # at the choice


class _NoUTurn:
    """One chain's transition, with multinomial choice and the checks of Betancourt (2017)."""

    def __init__(self, rng: np.random.Generator, metric: Metric, step: float, fastest: float):
        self._rng, self._metric, self._step, self._fastest = rng, metric, step, fastest
        self.diverging, self.n_steps, self.tree_depth = False, 0, 0
        self.energy = self._first = self._chances = 0.0
        self._judged = 0

    @property
    def acceptance(self) -> float:
        return self._chances / max(1, self._judged)

    def journey(self, here: Probe, depth: int) -> Journey:
        momentum = self._rng.standard_normal(len(here.position))
        self.energy = self._first = 0.5 * momentum.dot(momentum) - here.log_density
        edge = _Edge(here, momentum, self._metric.pull(here.gradient))
        tree, heading = _Tree(edge, edge, momentum, 0.0, here, self.energy), 1
        for level in range(depth):
            if self._rng.random() < 0.5:
                tree, heading = tree._replace(near=tree.far, far=tree.near), -heading
            if (more := (yield from self._grow(tree.far, heading * self._step, level))) is None:
                break
            self.tree_depth = level + 1
            turned = _has_turned(tree, more)
            tree = self._joined(tree, more, outermost=True)
            if turned:
                break
        self.energy = tree.energy
        return tree.choice

    def _grow(self, edge: _Edge, step: float, level: int) -> Generator[Any, Probe, _Tree | None]:
        """The next 2^level steps, or None if they turn, diverge or meet a wall."""
        if not level:
            return (yield from self._leap(edge, step))
        if (first := (yield from self._grow(edge, step, level - 1))) is None:
            return None
        second = yield from self._grow(first.far, step, level - 1)
        if second is None or _has_turned(first, second):
            return None
        return self._joined(first, second, outermost=False)

    def _leap(self, edge: _Edge, step: float) -> Generator[Any, Probe, _Tree | None]:
        self.n_steps += 1
        momentum = edge.momentum + step / 2 * edge.force
        if momentum.dot(momentum) < 2 * self._fastest:
            there = yield edge.probe.position + step * self._metric.push(momentum)
            if there.log_density == -math.inf:
                return None
            force = self._metric.pull(there.gradient)
            momentum += step / 2 * force
            energy = 0.5 * float(momentum.dot(momentum)) - there.log_density
            if (error := energy - self._first) < DIVERGENCE:
                self._chances += math.exp(-max(error, 0))
                self._judged += 1
                edge = _Edge(there, momentum, force)
                return _Tree(edge, edge, momentum, -error, there, energy)
        self.diverging = True
        self._judged += 1
        return None

    def _joined(self, old: _Tree, new: _Tree, outermost: bool) -> _Tree:
        """The outermost choice leans towards the new half, which takes the chain further."""
        log_weight = float(np.logaddexp(old.log_weight, new.log_weight))
        against = old.log_weight if outermost else log_weight
        chosen = new if against - new.log_weight < self._rng.standard_exponential() else old
        return _Tree(old.near, new.far, old.total + new.total, log_weight, *chosen[-2:])


def _has_turned(old: _Tree, new: _Tree) -> bool:
    """Over both, or over either with the first step of the other."""

    def turned(total: np.ndarray, one: _Edge, other: _Edge) -> bool:
        return total.dot(one.momentum) <= 0 or total.dot(other.momentum) <= 0

    return turned(old.total + new.total, old.near, new.far) or (
        old.near is not old.far
        and (
            turned(old.total + new.near.momentum, old.near, new.near)
            or turned(old.far.momentum + new.total, old.far, new.far)
        )
    )


def nuts(
    rng: np.random.Generator,
    point: Point,
    gradient: np.ndarray,
    target: BatchTarget,
    dynamics: Dynamics,
    depth: int,
) -> Flight:
    """Each chain doubles its trajectory until it turns back, at most `depth` times."""
    chains = [
        _NoUTurn(rng, dynamics.metric.of_row(row), step, dynamics.fastest)
        for row, step in enumerate(dynamics.step.tolist())
    ]
    starts = probes_of(point, target, gradient)
    journeys = [chain.journey(here, depth) for chain, here in zip(chains, starts, strict=True)]
    end, probes = travel(journeys, target, gradient.shape[1], gradients=True)
    names = ("acceptance", "diverging", "n_steps", "energy", "tree_depth")
    info = {name: np.array([getattr(chain, name) for chain in chains]) for name in names}
    return Flight(end, np.array([probe.gradient for probe in probes]), info.pop("acceptance"), info)
