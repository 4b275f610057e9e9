"""Which kernel a lane takes at each iteration, and the step sizes that it learns as it goes.

A move is built from the round's tuning and from the lane's `memory`, which it hands back for the
carry. Memory lasts one round, and has the leading axis of the lane's points, if they have one.
"""

from typing import Any, Protocol

import numpy as np

from compstat_dist.methods.mcmc.kernels import (
    Step,
    Student,
    guided_walk,
    independence,
    random_walk,
)
from compstat_dist.methods.mcmc.target import Point, Target

Tuning = dict[str, Any]
Memory = dict[str, Any]
BEST_STEP = 2.38  # in sds, over the root of the dimension (Gelman, Roberts and Gilks, 1996)
_GROW, _SHRINK = 2.0, 0.6  # they balance at 42% acceptance, near the best for one coordinate
_STRIDE_LIMIT = 1e30
_FADING = 0.15


class Move(Protocol):
    def __call__(self, number: int, rng: np.random.Generator, point: Point, target: Target) -> Step:
        """Iteration `number` of the run."""

    def memory(self) -> Memory: ...


def best_acceptance(size: int) -> float:
    """A random walk's best rate: 0.44 in one dimension, falling to 0.234."""
    return 0.234 + 0.206 / size


class Search:
    """Steps along one column of `factor` at a time, each with a stride of its own.

    A stride doubles on acceptance, and shrinks and turns on rejection, as in Rosenbrock's (1960)
    optimiser. So it crosses many orders of magnitude in tens of steps, even on a slope, where a
    random walk accepts half of its proposals however small they are.
    """

    def __init__(self, tuning: Tuning, memory: Memory, shape: tuple[int, ...]) -> None:
        self._axes, self._size = tuning["factor"], shape[-1]
        self._strides = memory.get("strides", np.full(shape, BEST_STEP))
        self._levels = memory.get("levels", np.log(np.full(shape, BEST_STEP)))

    def __call__(self, number: int, rng: np.random.Generator, point: Point, target: Target) -> Step:
        axis = number % self._size
        stride, level = self._strides[..., axis], self._levels[..., axis]  # views
        point, accepted = guided_walk(rng, point, target, self._axes[..., axis] * stride[..., None])
        changed = stride * ((_GROW + _SHRINK) * accepted - _SHRINK)
        length = np.minimum(np.maximum(abs(changed), 1 / _STRIDE_LIMIT), _STRIDE_LIMIT)
        stride[...] = np.copysign(length, changed)
        level += _FADING * (np.log(length) - level)
        return point, accepted

    def memory(self) -> Memory:
        return {"strides": self._strides, "levels": self._levels}


class Walk:
    """A block random walk, and at a `share` of the iterations an independence proposal.

    While `adapting`, each chain scales its walk towards the best acceptance, by Robbins-Monro.
    """

    def __init__(
        self, tuning: Tuning, memory: Memory, shape: tuple[int, ...], adapting: bool
    ) -> None:
        self._factor = tuning["factor"] * np.asarray(tuning["scale"])[..., None, None]
        self._share = float(np.mean(tuning["share"]))
        self._fit = Student(tuning["centre"], tuning["spread"], tuning["whiten"])
        self._goal = best_acceptance(shape[-1])
        self._scale = memory.get("scale", np.ones((*shape[:-1], 1))) if adapting else None
        none = np.zeros(shape[:-1], np.int64) if shape[:-1] else 0
        self._walks, self._walked = memory.get("walks", 0), memory.get("walked", none)
        self._jumps, self._jumped = memory.get("jumps", 0), memory.get("jumped", none)

    def __call__(self, number: int, rng: np.random.Generator, point: Point, target: Target) -> Step:
        if self._share and rng.random() < self._share:
            point, accepted = independence(rng, point, target, self._fit)
            self._jumps += 1
            self._jumped = self._jumped + accepted
            return point, accepted
        point, accepted = random_walk(rng, point, target, self._factor, self._scale)
        self._walks += 1
        self._walked = self._walked + accepted
        if self._scale is not None:
            gain = 2 * (self._walks + 3) ** -0.6
            self._scale[..., 0] *= np.exp(gain * (accepted - self._goal))
        return point, accepted

    def memory(self) -> Memory:
        """`walks` and `jumps` count the lane's proposals; `walked` and `jumped` the accepted."""
        counts = {"walks": self._walks, "walked": self._walked}
        counts |= {"jumps": self._jumps, "jumped": self._jumped}
        return counts if self._scale is None else counts | {"scale": self._scale}


def build_move(kind: str, tuning: Tuning, memory: Memory, shape: tuple[int, ...]) -> Move:
    """The move for a window of this `kind`, and for positions of this `shape`."""
    if kind == "search":
        return Search(tuning, memory, shape)
    return Walk(tuning, memory, shape, adapting=kind != "sample")
