"""Adaptive Metropolis-Hastings: a random walk, perhaps mixed with an independence proposal."""

import math
from dataclasses import replace
from typing import Any, Self

import numpy as np

from compstat_dist.inference.density import Moved, Point
from compstat_dist.inference.kernels.metropolis import (
    OPTIMAL_STEP,
    independence_share,
    optimal_acceptance,
    random_walk,
)
from compstat_dist.inference.kernels.student import HEAVY
from compstat_dist.methods.mcmc.kernels.base import Kernel, Move, MoveConfig, Trace
from compstat_dist.methods.mcmc.kernels.covariance import (
    WalkTuning,
    fit_proposals,
    no_skew,
    principal_axes,
    usable,
)
from compstat_dist.methods.mcmc.kernels.independence import Independence, PagedIndependence
from compstat_dist.methods.mcmc.kernels.search import AxisSearch, axis_lengths
from compstat_dist.methods.mcmc.windows import SEARCHING
from compstat_dist.records import UNSET, record


@record
class WalkMemory:
    """How many proposals of each kind the lane has made, and how many each chain has accepted."""

    walks: Any
    walks_accepted: Any
    independents: Any
    independents_accepted: Any
    scale: np.ndarray = UNSET  # each chain's own factor on the walk, in warm-up
    log_proposal: np.ndarray | None = None  # what `PagedIndependence` remembers

    @classmethod
    def blank(cls, batch: tuple[int, ...]) -> Self:
        none = np.zeros(batch, np.int64) if batch else 0
        return cls(0, none, 0, none)

    def report(self) -> dict[str, np.ndarray]:
        """By chain, the acceptance of each proposal that was made."""
        kinds = {
            "walk_acceptance": (self.walks_accepted, self.walks),
            "jump_acceptance": (self.independents_accepted, self.independents),
        }
        rates = {name: taken / made for name, (taken, made) in kinds.items() if made.all()}
        return rates | {"walks": self.walks}


def gain(steps: int) -> float:
    """The weight of a Robbins-Monro update. Any power from -1 to -0.5 converges."""
    return 2 * (steps + 3) ** -0.6


class Walk:
    """A block random walk, and at a `share` of the iterations an independence proposal.

    In warm-up, each chain scales its walk towards the optimal acceptance.
    """

    def __init__(self, config: MoveConfig) -> None:
        tuning, batch = config.tuning, config.shape[:-1]
        self._factor = tuning.factor * np.asarray(tuning.scale)[..., None, None]
        self._share, self._goal = float(np.min(tuning.share)), optimal_acceptance(config.shape[-1])
        self._independence = (PagedIndependence if config.ahead else Independence)(config)
        self._memory = memory = config.memory or WalkMemory.blank(batch)
        memory.walks = int(np.max(memory.walks))
        memory.independents = int(np.max(memory.independents))
        if config.window != "sample" and memory.scale is None:
            memory.scale = np.ones((*batch, 1))

    def __call__(self, number: int, rng: np.random.Generator, point: Point, target: Any) -> Moved:
        memory = self._memory
        if self._share and rng.random() < self._share:
            point, accepted = self._independence(memory.independents, rng, point, target)
            memory.independents += 1
            memory.independents_accepted = memory.independents_accepted + accepted
            return point, accepted
        point, accepted = random_walk(rng, point, target, self._factor, memory.scale)
        self._independence.forget()
        memory.walks += 1
        memory.walks_accepted = memory.walks_accepted + accepted
        if memory.scale is not None:
            memory.scale[..., 0] *= np.exp(gain(memory.walks) * (accepted - self._goal))
        return point, accepted

    def memory(self) -> WalkMemory:
        return replace(self._memory, log_proposal=self._independence.memory())


class WalkKernel(Kernel):
    label = "metropolis"

    def __init__(
        self, names: list[str], coordinates: np.ndarray, independence: bool = False
    ) -> None:
        super().__init__(names, coordinates)
        self.independence = independence

    def warmup(self, chains: int) -> int:
        """A covariance takes some 3,200 draws a coordinate, which the chains pool."""
        return max(1000, self.size * min(400, max(100, 3200 // chains)))

    def move(self, config: MoveConfig) -> Move:
        return (
            AxisSearch(config.tuning.factor, config) if config.window in SEARCHING else Walk(config)
        )

    def first_tuning(self, scales: np.ndarray) -> WalkTuning:
        size, scale = self.size, OPTIMAL_STEP / math.sqrt(self.size)
        unfitted = np.zeros(size), np.eye(size), np.eye(size), HEAVY, no_skew(size)
        return WalkTuning(np.diag(scales), scale, *unfitted)

    def learn(self, tuning: WalkTuning, window: str, after: str, seen: Trace, memory: Any) -> Any:
        if window in SEARCHING:
            factor = tuning.factor * axis_lengths(memory)
            factor = principal_axes(factor, seen) if after == "search" else factor
            return replace(tuning, factor=usable(factor))
        if window == "step_size":
            return self._rescaled(tuning, memory)
        tuning = fit_proposals(tuning, seen, self.independence)
        if after == "covariance":  # heavy tails fetch the chains that are still far out
            return replace(tuning, degrees=HEAVY, skew=no_skew(self.size))
        return tuning

    def inherit(self, tuning: Any, seen: Trace, step_size: float | None, diverged: float) -> Any:
        return fit_proposals(tuning, seen, self.independence)

    def _rescaled(self, tuning: WalkTuning, memory: WalkMemory) -> WalkTuning:
        """One step size for all chains, and each proposal's share by how far it moves them."""
        scale, share = tuning.scale * float(np.exp(np.median(np.log(memory.scale)))), tuning.share
        if proposed := memory.independents.sum():
            # Mean squared moves of a coordinate, in variances, for a normal posterior.
            independent = 2 * memory.independents_accepted.sum() / proposed
            share = independence_share(independent, 1.3 / (self.size + 0.75))
        return replace(tuning, scale=scale, share=share)

    def report(self, memory: WalkMemory) -> dict[str, np.ndarray]:
        return memory.report()
