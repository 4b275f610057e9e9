"""Adaptive Metropolis-Hastings on a likelihood that is only estimated.

A chain that has drawn a lucky estimate rejects every step, however small, and tuning would take
that for a narrow posterior. So for most of warm-up the estimate is drawn anew before each step.
That is not exact, and therefore stops a window before sampling begins.
"""

from typing import Any

import numpy as np

from compstat_dist.methods.mcmc.steps import Memory, Move, Moved, Setting, Tuning
from compstat_dist.methods.mcmc.target import Point
from compstat_dist.methods.mcmc.walks import WalkStep
from compstat_dist.methods.mcmc.windows import SETTLED

_PROBED = 40  # iterations between the pairs of filters that measure the noise
_SHARES = 0.1, 0.9


class _NoisyMove:
    """Of one chain. In sampling it counts `pairs`, those `lost`, and the others' `squares`."""

    def __init__(self, inner: Move, setting: Setting) -> None:
        self._inner, self._window = inner, setting.window
        self._noise = {n: setting.memory.get(n, np.zeros(1)) for n in ("pairs", "lost", "squares")}

    def __call__(self, number: int, rng: np.random.Generator, point: Point, target: Any) -> Moved:
        target.likelihood.rng = rng
        if self._window not in SETTLED:
            again = target.complete(point)
            point = target.choose(again.log_likelihood > -np.inf, again, point)
        elif self._window == "sample" and number % _PROBED == 0:
            a, b = (target.complete(point).log_likelihood.item() for _ in range(2))
            self._noise["pairs"] += 1
            if min(a, b) == -np.inf:
                self._noise["lost"] += 1
            else:
                self._noise["squares"] += min(abs(a - b), 1e100) ** 2
        return self._inner(number, rng, point, target)

    def memory(self) -> Memory:
        return self._inner.memory() | self._noise


class NoisyWalk(WalkStep):
    """The walk keeps the scale that suits a normal posterior, as noise hardly changes the best one
    (Sherlock, Thiery, Roberts and Rosenthal, 2015) but lowers every acceptance.
    """

    kernel = "particle metropolis"
    draws = 2000

    def warmup(self, chains: int) -> int:
        return max(500, 100 * self.size)

    def move(self, setting: Setting) -> Move:
        fixed = setting._replace(window="sample") if setting.window == "scale" else setting
        return _NoisyMove(super().move(fixed), setting)

    def _scale(self, tuning: Tuning, memory: Memory) -> Tuning:
        if not (memory["jumps"].sum() and memory["walked"].sum()):
            return {}
        # Mean squared moves of a coordinate, in variances.
        jump = 2 * memory["jumped"].sum() / memory["jumps"].sum()
        walk = 0.6 * min(tuning["scale"] ** 2, 2) * memory["walked"].sum() / memory["walks"].sum()
        return {"share": float(np.clip(jump**2 / (jump**2 + walk**2), *_SHARES))}

    def report(self, memory: Memory) -> dict[str, np.ndarray]:
        made = memory["walks"] + memory["jumps"]
        return {"acceptance": (memory["walked"] + memory["jumped"]) / made}
