"""Adaptive Metropolis-Hastings on a likelihood that is only estimated.

A chain that has drawn a lucky estimate rejects every step, however small, and tuning would take
that for a narrow posterior. So for most of warm-up the estimate is drawn anew before each step.
That is not exact, and therefore stops a window before sampling begins.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from compstat_dist.inference.density import Moved, Point
from compstat_dist.inference.kernels.metropolis import independence_share, walk_travel
from compstat_dist.methods.mcmc.kernels.base import Move, MoveConfig, Trace
from compstat_dist.methods.mcmc.kernels.covariance import WalkTuning
from compstat_dist.methods.mcmc.kernels.walks import WalkKernel, WalkMemory
from compstat_dist.methods.mcmc.windows import FINAL_WINDOWS
from compstat_dist.records import record

_PROBED = 40  # iterations between the pairs of filters that measure the noise


@record
class NoisyMemory:
    """One chain's memory. In sampling, the likelihood is at times estimated twice at its point."""

    walk: Any  # the inner move's
    pairs: np.ndarray
    lost: np.ndarray  # pairs in which a filter's weights all became zero
    squares: np.ndarray  # the other pairs' squared differences, summed


class _NoisyMove:
    def __init__(self, inner: Move, config: MoveConfig) -> None:
        self._inner, self._window = inner, config.window
        self._memory = config.memory or NoisyMemory(None, *np.zeros((3, 1)))

    def __call__(self, number: int, rng: np.random.Generator, point: Point, target: Any) -> Moved:
        target.likelihood.rng = rng
        if self._window not in FINAL_WINDOWS:
            again = target.add_likelihood(point)
            point = target.choose(again.log_likelihood > -np.inf, again, point)
        elif self._window == "sample" and number % _PROBED == 0:
            a, b = (target.add_likelihood(point).log_likelihood.item() for _ in range(2))
            self._memory.pairs += 1
            if min(a, b) == -np.inf:
                self._memory.lost += 1
            else:
                self._memory.squares += min(abs(a - b), 1e100) ** 2
        return self._inner(number, rng, point, target)

    def memory(self) -> NoisyMemory:
        return replace(self._memory, walk=self._inner.memory())


class NoisyWalk(WalkKernel):
    """The walk keeps the scale that suits a normal posterior, as noise hardly changes the best one
    (Sherlock, Thiery, Roberts and Rosenthal, 2015) but lowers every acceptance.
    """

    label = "particle metropolis"
    draws = 2000

    def warmup(self, chains: int) -> int:
        return max(500, 100 * self.size)

    def move(self, config: MoveConfig) -> Move:
        window = "sample" if config.window == "step_size" else config.window
        inner = config._replace(window=window, memory=config.memory and config.memory.walk)
        return _NoisyMove(super().move(inner), config)

    def learn(self, tuning: WalkTuning, window: str, after: str, seen: Trace, memory: Any) -> Any:
        return super().learn(tuning, window, after, seen, memory.walk)

    def _rescaled(self, tuning: WalkTuning, memory: WalkMemory) -> WalkTuning:
        if not (memory.independents.sum() and memory.walks_accepted.sum()):
            return tuning
        independent = 2 * memory.independents_accepted.sum() / memory.independents.sum()
        local = walk_travel(tuning.scale) * memory.walks_accepted.sum() / memory.walks.sum()
        return replace(tuning, share=independence_share(independent, local))

    def report(self, memory: Any) -> dict[str, np.ndarray]:
        accepted = memory.walk.walks_accepted + memory.walk.independents_accepted
        return {"acceptance": accepted / (memory.walk.walks + memory.walk.independents)}
