"""NUTS as a kernel of a sweep, with its warm-up.

In the "axes" window each chain tunes a diagonal metric of its own, as it falls towards the
posterior. From then on the chains share the metric that `mass_matrix` fits to them all. In each
window every chain tunes its step size; sampling uses one step size, from their last, but for a
chain that needs a far shorter one.
"""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from compstat_dist.inference.density import Moved, Point
from compstat_dist.inference.gradients import AnyGradient
from compstat_dist.methods.mcmc.kernels import nuts_state
from compstat_dist.methods.mcmc.kernels.approach import Placed, climb, propose_independently
from compstat_dist.methods.mcmc.kernels.base import Move, MoveConfig, Trace
from compstat_dist.methods.mcmc.kernels.hamiltonian import HamiltonianKernel, place_of
from compstat_dist.methods.mcmc.kernels.mass_matrix import HamiltonianTuning
from compstat_dist.methods.mcmc.kernels.nuts_chains import NutsChains, NutsMemory
from compstat_dist.methods.mcmc.windows import FINAL_WINDOWS, SEARCHING, lowest_settled
from compstat_dist.models.imported.program import VectorFunction

_AUTOMATIC_ACCEPT = (0, 0.015), (0.8, 0.9)  # shares of warm-up that diverged, and their targets
_STEP_NOISE = 0.15  # in the log of a tuned step size
_LONGEST_STEP = 1.5  # over the one that a chain tuned, lest it freeze in a narrow place
_POOLED, _WARMUP = 1600, (200, 1000)  # iterations of all chains; the least and the most of each


class NutsKernel(HamiltonianKernel):
    label = "nuts"
    statistics: ClassVar = HamiltonianKernel.statistics | {"tree_depth": np.int64}
    axes_at_any_size = True
    automatic = False  # whether it stands in for a kernel that the user did not choose

    def warmup(self, chains: int) -> int:
        return int(np.clip(_POOLED // chains, *_WARMUP))

    def move(self, config: MoveConfig) -> Move:
        return _NutsMove(self, config)

    def chains(self, config: MoveConfig) -> NutsChains:
        target_accept: Any = self.target_accept
        if self.automatic:
            target_accept = np.interp(config.tuning.diverged, *_AUTOMATIC_ACCEPT)
        return NutsChains(config, target_accept, self.depth)

    def fetched(
        self,
        rng: np.random.Generator,
        positions: np.ndarray,
        density: VectorFunction,
        tuning: HamiltonianTuning,
        window: str,
    ) -> Placed:
        """Where the chains begin a window. Early in warm-up, any that is far out is brought in."""
        placed = Placed(positions, density(positions).copy())
        if (proposal := self.proposal(tuning, window)) is not None:
            placed = propose_independently(rng, placed, density, proposal)
        return climb(placed, density, tuning.scales) if window in SEARCHING else placed

    def learn(self, tuning: Any, window: str, after: str, seen: Trace, memory: Any) -> Any:
        step = _common_step(memory.mean_log_step)
        if window == "step_size":
            longest = np.minimum(step, _LONGEST_STEP * np.exp(memory.mean_log_step))
            return replace(tuning, step=step, chain_steps=longest)
        if window == "axes":
            settled = memory.log_density >= lowest_settled(memory.log_density, self.size)
            own = memory.vectors[settled]
            scales = np.exp(np.median(np.log(own[:, nuts_state.SCALES]), axis=0))
            return replace(tuning, scales=scales, centre=own[:, nuts_state.DRAW].mean(axis=0))
        new = super().learn(tuning, window, after, seen, memory)
        if after != "step_size":  # a step size shrinks sooner than it grows
            return replace(new, step=max(step, self.size**-0.25))
        diverged = memory.diverged.sum() / memory.transitions.sum()
        return replace(new, step=step, diverged=float(diverged))

    def report(self, memory: Any) -> dict[str, np.ndarray]:
        return super().report(memory) | {"undefined": memory.undefined / memory.transitions}


class _NutsMove:
    """One transition an iteration, between the moves of other kernels or the swaps of a ladder."""

    def __init__(self, kernel: NutsKernel, config: MoveConfig) -> None:
        self._kernel, self._config, self._chains = kernel, config, kernel.chains(config)
        self._place = config.memory and config.memory.place
        self.info: dict[str, Any] = {}

    @property
    def gradient(self) -> np.ndarray:
        return self._chains.gradients

    def __call__(self, number: int, rng: np.random.Generator, point: Point, target: Any) -> Moved:
        chains, density, (window, tuning, *_) = self._chains, AnyGradient(target), self._config
        target.likelihood.lenient = window not in FINAL_WINDOWS  # an overflow is then a rejection
        with np.errstate(all="ignore"):
            if self._place is None:
                chains.put(*self._kernel.fetched(rng, point.position, density, tuning, window))
            elif not np.array_equal(place_of(point), self._place):
                chains.put(point.position, density.at(point))
            keys = random_keys(rng, len(point.position))
            (made,) = chains.run(density, range(number, number + 1), keys).transitions
            there = target(chains.positions)
        target.likelihood.lenient = False
        point = target.choose(target.log_density(there) > -np.inf, there, point)
        self._place = place_of(there)
        self.info = {name: made[name] for name in self._kernel.statistics}
        return point, made["acceptance"]

    def memory(self) -> NutsMemory:
        return replace(self._chains.memory(), place=self._place)


def _common_step(log_steps: np.ndarray) -> float:
    """The chains' median; or less, if their places differ in width by more than tuning's noise."""
    low, middle = np.quantile(log_steps, [0.16, 0.5])
    return float(np.exp(min(middle, low + _STEP_NOISE)))


def random_keys(rng: np.random.Generator, count: int) -> np.ndarray:
    return rng.bit_generator.random_raw(count)
