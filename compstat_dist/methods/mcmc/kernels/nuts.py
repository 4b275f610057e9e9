"""One transition of the no-U-turn sampler (Hoffman and Gelman, 2014, Algorithm 3).

As in Stan, the next draw is chosen among the trajectory's states by their weights exp(-energy), not
by a slice variable, and a U-turn is judged by summed momenta (Betancourt, 2017, appendix A).
Momenta are whitened by the mass matrix. `hamiltonian` tunes that and the step size, and `lockstep`
runs the generators below, in which `yield position` evaluates the density and its gradient.

A trajectory diverges if its energy error passes `DIVERGENCE`, which is 1000. It also does so,
before the model is called, if its kinetic energy at a half step passes `max_kinetic_energy`; the
reverse step has the same half-step energy, so the kernel stays reversible. Leaving the support ends
a trajectory but, unlike in Stan, is no divergence. That step is left out of the mean acceptance,
which is 0 if it was the first.
"""

import math
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from compstat_dist.inference.density import LogDensity, Point
from compstat_dist.inference.kernels.hmc import DIVERGENCE, Dynamics, Transition
from compstat_dist.inference.kernels.metric import Metric
from compstat_dist.methods.mcmc.kernels.lockstep import (
    Evaluation,
    Trajectory,
    evaluations_of,
    in_lockstep,
)


class _State(NamedTuple):
    """A point of phase space."""

    at: Evaluation
    momentum: np.ndarray
    force: np.ndarray  # the whitened gradient


class _Tree(NamedTuple):
    """Consecutive states of a trajectory, which grows from its `far` end."""

    near: _State
    far: _State
    momentum_sum: np.ndarray
    log_weight: float  # of all its states together, relative to the transition's first
    candidate: Evaluation  # one of its states, drawn by weight
    energy: float  # at the candidate


_Subtree = Generator[np.ndarray, Evaluation, _Tree | None]


class _NutsTransition:
    """One chain's transition. Its public attributes end as columns of `sample_stats`."""

    def __init__(self, rng: np.random.Generator, metric: Metric, step: float, limit: float):
        self._rng, self._metric, self._step, self._max_kinetic_energy = rng, metric, step, limit
        self.diverging, self.n_steps, self.tree_depth = False, 0, 0
        self.energy = self._first_energy = self._acceptance_sum = 0.0
        self._acceptance_count = 0  # the leapfrog steps, but for one that left the support

    @property
    def acceptance(self) -> float:
        """The mean Metropolis probability of the states visited, which tunes the step size."""
        return self._acceptance_sum / max(1, self._acceptance_count)

    def transition(self, here: Evaluation, max_depth: int) -> Trajectory:
        """Draw a momentum, then double the trajectory in random directions until it turns back."""
        momentum = self._rng.standard_normal(len(here.position))
        self._first_energy = 0.5 * momentum.dot(momentum) - here.log_density
        start = _State(here, momentum, self._metric.force(here.gradient))
        tree, direction = _Tree(start, start, momentum, 0.0, here, self._first_energy), 1
        for depth in range(max_depth):
            if self._rng.random() < 0.5:
                tree, direction = tree._replace(near=tree.far, far=tree.near), -direction
            subtree = yield from self._build_tree(tree.far, direction * self._step, depth)
            if subtree is None:
                break
            self.tree_depth = depth + 1
            u_turn = _is_u_turn(tree, subtree)
            tree = self._merge(tree, subtree, biased=True)
            if u_turn:
                break
        self.energy = tree.energy
        return tree.candidate

    def _build_tree(self, edge: _State, step: float, depth: int) -> _Subtree:
        """The 2^depth states after `edge`; None if they turn, diverge or leave the support."""
        if not depth:
            return (yield from self._leapfrog(edge, step))
        if (first := (yield from self._build_tree(edge, step, depth - 1))) is None:
            return None
        second = yield from self._build_tree(first.far, step, depth - 1)
        if second is None or _is_u_turn(first, second):
            return None
        return self._merge(first, second, biased=False)

    def _leapfrog(self, edge: _State, step: float) -> _Subtree:
        """One leapfrog step, as a tree of one state; None if it diverges or leaves the support."""
        self.n_steps += 1
        momentum = edge.momentum + step / 2 * edge.force
        if momentum.dot(momentum) < 2 * self._max_kinetic_energy:
            there = yield edge.at.position + step * self._metric.velocity(momentum)
            if there.log_density == -math.inf:
                return None
            force = self._metric.force(there.gradient)
            momentum += step / 2 * force
            energy = 0.5 * float(momentum.dot(momentum)) - there.log_density
            if (error := energy - self._first_energy) < DIVERGENCE:
                self._acceptance_sum += math.exp(-max(error, 0))
                self._acceptance_count += 1
                state = _State(there, momentum, force)
                return _Tree(state, state, momentum, -error, there, energy)
        self.diverging = True
        self._acceptance_count += 1
        return None

    def _merge(self, old: _Tree, new: _Tree, biased: bool) -> _Tree:
        """Join two trees, and keep one's candidate (progressive sampling; Betancourt, A.3).

        The new one wins with its share of the weight; or, if `biased`, with probability
        min(1, new / old), which takes the chain further.
        """
        log_weight = float(np.logaddexp(old.log_weight, new.log_weight))
        against = old.log_weight if biased else log_weight
        won = new if against - new.log_weight < self._rng.standard_exponential() else old
        momentum_sum = old.momentum_sum + new.momentum_sum
        return _Tree(old.near, new.far, momentum_sum, log_weight, won.candidate, won.energy)


def _is_u_turn(old: _Tree, new: _Tree) -> bool:
    """Whether the momentum at either end points against the summed momenta (Betancourt, A.4.2).

    As in Stan, each tree is also tried with the adjoining state of the other.
    """

    def turns(momentum_sum: np.ndarray, one: _State, other: _State) -> bool:
        return momentum_sum.dot(one.momentum) <= 0 or momentum_sum.dot(other.momentum) <= 0

    return turns(old.momentum_sum + new.momentum_sum, old.near, new.far) or (
        old.near is not old.far
        and (
            turns(old.momentum_sum + new.near.momentum, old.near, new.near)
            or turns(old.far.momentum + new.momentum_sum, old.far, new.far)
        )
    )


def nuts(
    rng: np.random.Generator,
    point: Point,
    gradient: np.ndarray,
    target: LogDensity,
    dynamics: Dynamics,
    max_depth: int,
) -> Transition:
    """One transition of each chain in the batch `point`, where the `gradient` is known."""
    chains = [
        _NutsTransition(rng, dynamics.metric.of_row(row), step, dynamics.max_kinetic_energy)
        for row, step in enumerate(dynamics.step.tolist())
    ]
    starts = zip(chains, evaluations_of(point, target, gradient), strict=True)
    trajectories = [chain.transition(here, max_depth) for chain, here in starts]
    batch, ends = in_lockstep(trajectories, target, gradients=True)
    names = ("acceptance", "diverging", "n_steps", "energy", "tree_depth")
    info = {name: np.array([getattr(chain, name) for chain in chains]) for name in names}
    return Transition(batch, np.array([end.gradient for end in ends]), info.pop("acceptance"), info)
