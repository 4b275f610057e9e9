"""Adaptive Metropolis-Hastings: a random walk, perhaps mixed with an independence proposal.

A tuning holds `factor`, whose columns are about one posterior sd long; the random walk's `scale`
of it; the independence proposal's `centre`, `spread`, `whiten`, `degrees` and `skew`; and its
`share`.
"""

import math

import numpy as np

from compstat_dist.methods.mcmc import tuning as fitting
from compstat_dist.methods.mcmc.jumps import Jumps, JumpsAhead
from compstat_dist.methods.mcmc.metropolis import guided_walk, random_walk
from compstat_dist.methods.mcmc.steps import Memory, Move, Moved, Setting, Step, Trace, Tuning
from compstat_dist.methods.mcmc.target import Point, Target
from compstat_dist.methods.mcmc.windows import SEARCHING

BEST_STEP = 2.38  # in sds, over the root of the dimension (Gelman, Roberts and Gilks, 1996)
_GROW, _SHRINK = 2.0, 0.6  # they balance at 42% acceptance, near the best for one coordinate
_STRIDE_LIMIT = 1e30
_FADING, _WAKE = 0.15, 0.2
_LONGEST_CYCLE = 8
_CLIMB = 1.0  # of the log density, which tells a slope from the noise of a chain at rest
_SHARES = 0.1, 0.9  # the least and the most iterations that the independence proposal gets


class Search:
    """Steps along `axes` columns of `factor` an iteration, each with a stride of its own.

    A stride doubles on acceptance, and shrinks and turns on rejection, as in Rosenbrock's (1960)
    optimiser. So it crosses many orders of magnitude in tens of steps, even on a slope, where a
    random walk accepts half of its proposals however small they are. Some steps instead go on the
    way that the chain has lately come, which follows a narrow ridge (Hooke and Jeeves, 1961).
    """

    def __init__(self, factor: np.ndarray, setting: Setting, axes: int = 1) -> None:
        shape, memory = setting.shape, setting.memory
        self._factor, self._size, self._axes = factor, shape[-1], axes
        self._strides = memory.get("strides", np.full(shape, BEST_STEP))
        self._levels = memory.get("levels", np.log(np.full(shape, BEST_STEP)))
        self._wake = memory.get("wake")  # a fading mean of the chain's positions
        self._cycle = min(self._size, _LONGEST_CYCLE) + 1 if self._size > 1 else math.inf

    def __call__(
        self, number: int, rng: np.random.Generator, point: Point, target: Target
    ) -> Moved:
        moves, self._wake = 0, point.position if self._wake is None else self._wake
        for turn in range(number * self._axes, (number + 1) * self._axes):
            cycles, place = divmod(turn + 1, self._cycle)
            if place:
                point, accepted = self._stride(int(turn - cycles) % self._size, rng, point, target)
            else:
                point, accepted = self._go_on(rng, point, target)
            moves = moves + accepted
        return point, moves / self._axes

    def _stride(self, axis: int, rng: np.random.Generator, point: Point, target: Target) -> Moved:
        stride, level = self._strides[..., axis], self._levels[..., axis]  # views
        point, accepted = guided_walk(
            rng, point, target, self._factor[..., axis] * stride[..., None]
        )
        changed = stride * ((_GROW + _SHRINK) * accepted - _SHRINK)
        length = np.minimum(np.maximum(abs(changed), 1 / _STRIDE_LIMIT), _STRIDE_LIMIT)
        stride[...] = np.copysign(length, changed)
        level += _FADING * (np.log(length) - level)
        return point, accepted

    def _go_on(self, rng: np.random.Generator, point: Point, target: Target) -> Moved:
        """Only uphill, so that it does not drive a chain out of the posterior."""
        way = point.position - self._wake
        self._wake = self._wake + _WAKE * way
        length = 0.5 * np.exp(rng.standard_normal((*way.shape[:-1], 1)))
        proposal = target(point.position + length * way)
        accepted = target.log_density(proposal) > target.log_density(point) + _CLIMB
        return target.choose(accepted, proposal, point), accepted

    def memory(self) -> Memory:
        return {"strides": self._strides, "levels": self._levels, "wake": self._wake}


def stretch_of(seen: Trace) -> np.ndarray:
    """How much longer each axis should be, by the strides that a `Search` came to."""
    return np.exp(np.median(seen.memory["levels"], axis=0)) / BEST_STEP


def gain(steps: int) -> float:
    """Of a Robbins-Monro update."""
    return 2 * (steps + 3) ** -0.6


class Walk:
    """A block random walk, and at a `share` of the iterations an independence proposal.

    In warm-up, each chain scales its walk towards the best acceptance: 0.44 in one dimension,
    falling to 0.234.
    """

    def __init__(self, setting: Setting) -> None:
        tuning, memory, shape = setting.tuning, setting.memory, setting.shape
        self._factor = tuning["factor"] * np.asarray(tuning["scale"])[..., None, None]
        self._share = float(np.min(tuning["share"]))
        self._jump = (JumpsAhead if setting.ahead else Jumps)(setting)
        self._goal = 0.234 + 0.206 / shape[-1]
        self._scale = None
        if setting.window != "sample":
            self._scale = memory.get("scale", np.ones((*shape[:-1], 1)))
        none = np.zeros(shape[:-1], np.int64) if shape[:-1] else 0
        self._walks, self._jumps = (int(np.max(memory.get(n, 0))) for n in ("walks", "jumps"))
        self._walked, self._jumped = memory.get("walked", none), memory.get("jumped", none)

    def __call__(
        self, number: int, rng: np.random.Generator, point: Point, target: Target
    ) -> Moved:
        if self._share and rng.random() < self._share:
            point, accepted = self._jump(self._jumps, rng, point, target)
            self._jumps += 1
            self._jumped = self._jumped + accepted
            return point, accepted
        point, accepted = random_walk(rng, point, target, self._factor, self._scale)
        self._jump.leave()
        self._walks += 1
        self._walked = self._walked + accepted
        if self._scale is not None:
            self._scale[..., 0] *= np.exp(gain(self._walks) * (accepted - self._goal))
        return point, accepted

    def memory(self) -> Memory:
        """`walks` and `jumps` count the lane's proposals; `walked` and `jumped` the accepted."""
        counts = {"walks": self._walks, "walked": self._walked}
        counts |= {"jumps": self._jumps, "jumped": self._jumped} | self._jump.memory()
        return counts if self._scale is None else counts | {"scale": self._scale}


def acceptance(memory: Memory) -> dict[str, np.ndarray]:
    """By chain, the acceptance of each proposal that was made."""
    kinds = {"walk_acceptance": ("walked", "walks"), "jump_acceptance": ("jumped", "jumps")}
    rates = {
        name: memory[taken] / memory[made]
        for name, (taken, made) in kinds.items()
        if made in memory and memory[made].all()
    }
    return rates | {"walks": memory["walks"]}


class WalkStep(Step):
    kernel = "metropolis"

    def __init__(self, names: list[str], coordinates: np.ndarray, jumps: bool = False) -> None:
        super().__init__(names, coordinates)
        self.jumps = jumps

    def warmup(self, chains: int) -> int:
        return max(1000, self.size * min(400, max(100, 3200 // chains)))

    def move(self, setting: Setting) -> Move:
        if setting.window in SEARCHING:
            return Search(setting.tuning["factor"], setting)
        return Walk(setting)

    def first_tuning(self, scales: np.ndarray) -> Tuning:
        return {
            "factor": np.diag(scales),
            "scale": BEST_STEP / math.sqrt(self.size),
            "centre": np.zeros(self.size),
            "spread": np.eye(self.size),
            "whiten": np.eye(self.size),
            "degrees": fitting.HEAVY,
            "skew": fitting.no_skew(self.size),
            "share": 0.0,
        }

    def learn(self, tuning: Tuning, window: str, after: str, seen: Trace) -> Tuning:
        if window in SEARCHING:
            factor = tuning["factor"] * stretch_of(seen)
            return {"factor": fitting.turned(factor, seen) if after == "search" else factor}
        if window == "scale":
            return self._scale(tuning, seen.memory)
        changes = fitting.shape(tuning["factor"], seen, self.jumps)
        if "spread" in changes:
            changes["share"] = 0.5
            if after == "shape":  # heavy tails fetch the chains that are still far out
                changes |= {"degrees": fitting.HEAVY, "skew": fitting.no_skew(self.size)}
        return changes

    def _scale(self, tuning: Tuning, memory: Memory) -> Tuning:
        """One step size for all chains, and each proposal's share by how far it moves them."""
        changes = {"scale": tuning["scale"] * float(np.exp(np.median(np.log(memory["scale"]))))}
        if proposed := memory["jumps"].sum():
            # Mean squared moves of a coordinate, in variances, for a normal posterior.
            jump, walk = 2 * memory["jumped"].sum() / proposed, 1.3 / (self.size + 0.75)
            changes["share"] = float(np.clip(jump**2 / (jump**2 + walk**2), *_SHARES))
        return changes

    def report(self, memory: Memory) -> dict[str, np.ndarray]:
        return acceptance(memory)
