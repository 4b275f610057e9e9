"""The move that begins warm-up: it finds the posterior, and the scale of each axis.

It is a search, and does not leave the posterior invariant.
"""

import math

import numpy as np

from compstat_dist.inference.density import LogDensity, Moved, Point
from compstat_dist.inference.kernels.metropolis import OPTIMAL_STEP, guided_walk
from compstat_dist.methods.mcmc.kernels.base import MoveConfig
from compstat_dist.records import UNSET, record

_GROW, _SHRINK = 2.0, 0.6  # they balance at 42% acceptance, near the best for one coordinate
_STRIDE_LIMIT = 1e30  # on its growth or shrinking in one window
_FADING, _WAKE = 0.15, 0.2  # the weight of the latest value in `log_lengths` and in `wake`
_LONGEST_CYCLE = 8  # of strides, between two steps along the way that the chain has come
_CLIMB = 1.0  # of the log density, which tells a slope from the noise of a chain at rest


@record
class SearchMemory:
    strides: np.ndarray  # by axis, with their signs
    log_lengths: np.ndarray  # a fading mean of the log of each stride's length
    wake: np.ndarray = UNSET  # a fading mean of the chain's positions


class AxisSearch:
    """Steps along `axes` columns of `factor` an iteration, each with a stride of its own.

    A stride doubles on acceptance, and shrinks and turns on rejection, as in Rosenbrock's (1960)
    optimiser. So it crosses many orders of magnitude in tens of steps, even on a slope, where a
    random walk accepts half of its proposals however small they are. Some steps instead go on the
    way that the chain has lately come, which follows a narrow ridge (Hooke and Jeeves, 1961).
    """

    def __init__(self, factor: np.ndarray, config: MoveConfig, axes: int = 1) -> None:
        self._factor, self._size, self._axes = factor, config.shape[-1], axes
        first = np.full(config.shape, OPTIMAL_STEP)
        self._memory = config.memory or SearchMemory(first, np.log(first))
        self._cycle = min(self._size, _LONGEST_CYCLE) + 1 if self._size > 1 else math.inf

    def __call__(
        self, number: int, rng: np.random.Generator, point: Point, target: LogDensity
    ) -> Moved:
        moves = 0
        if self._memory.wake is None:
            self._memory.wake = point.position
        for turn in range(number * self._axes, (number + 1) * self._axes):
            cycles, place = divmod(turn + 1, self._cycle)
            if place:
                point, accepted = self._stride(int(turn - cycles) % self._size, rng, point, target)
            else:
                point, accepted = self._pattern_move(rng, point, target)
            moves = moves + accepted
        return point, moves / self._axes

    def _stride(
        self, axis: int, rng: np.random.Generator, point: Point, target: LogDensity
    ) -> Moved:
        memory = self._memory
        stride, level = memory.strides[..., axis], memory.log_lengths[..., axis]  # views
        point, accepted = guided_walk(
            rng, point, target, self._factor[..., axis] * stride[..., None]
        )
        changed = stride * ((_GROW + _SHRINK) * accepted - _SHRINK)
        length = np.minimum(np.maximum(abs(changed), 1 / _STRIDE_LIMIT), _STRIDE_LIMIT)
        stride[...] = np.copysign(length, changed)
        level += _FADING * (np.log(length) - level)
        return point, accepted

    def _pattern_move(self, rng: np.random.Generator, point: Point, target: LogDensity) -> Moved:
        """Only uphill, so that it does not drive a chain out of the posterior."""
        way = point.position - self._memory.wake
        self._memory.wake = self._memory.wake + _WAKE * way
        length = 0.5 * np.exp(rng.standard_normal((*way.shape[:-1], 1)))
        proposal = target(point.position + length * way)
        accepted = target.log_density(proposal) > target.log_density(point) + _CLIMB
        return target.choose(accepted, proposal, point), accepted

    def memory(self) -> SearchMemory:
        return self._memory


def axis_lengths(memory: SearchMemory) -> np.ndarray:
    """How much longer each axis should be, by the strides that a `AxisSearch` came to."""
    return np.exp(np.median(memory.log_lengths, axis=0)) / OPTIMAL_STEP
