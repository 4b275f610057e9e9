"""Slice sampling (Neal, 2003) along the posterior's axes (Tibbits and others, 2014)."""

from typing import Any

import numpy as np

from compstat_dist.inference.density import LogDensity, Moved, Point
from compstat_dist.methods.mcmc.kernels.base import Move, MoveConfig, Trace
from compstat_dist.methods.mcmc.kernels.covariance import WalkTuning
from compstat_dist.methods.mcmc.kernels.lockstep import (
    Evaluation,
    Trajectory,
    evaluations_of,
    in_lockstep,
)
from compstat_dist.methods.mcmc.kernels.search import AxisSearch
from compstat_dist.methods.mcmc.kernels.walks import WalkKernel
from compstat_dist.methods.mcmc.windows import SEARCHING

_WIDTH = 4.0  # of the first bracket, in sds
_WIDEST = 64  # widths to which a bracket may step out
_NARROWEST = 1e-12  # of a width; a chain that has found nothing by then stays


def slice_along(rng: np.random.Generator, here: Evaluation, width: np.ndarray) -> Trajectory:
    """Step out by the vector `width`, then shrink."""
    origin, level = here.position, here.log_density - rng.standard_exponential()
    left = -rng.random()
    right, spare = left + 1, int(_WIDEST * rng.random())
    for _ in range(spare):
        if not (yield origin + left * width).log_density > level:
            break
        left -= 1
    for _ in range(_WIDEST - 1 - spare):
        if not (yield origin + right * width).log_density > level:
            break
        right += 1
    while right - left > _NARROWEST:
        place = left + (right - left) * rng.random()
        if (there := (yield origin + place * width)).log_density > level:
            return there
        left, right = (place, right) if place < 0 else (left, place)
    return here


def slice_sweep(
    rng: np.random.Generator, point: Point, target: LogDensity, factor: np.ndarray
) -> Moved:
    """A slice step along each column of `factor`, which is shared or has a leading axis."""

    def along_each(here: Evaluation, widths: np.ndarray) -> Trajectory:
        for width in widths:
            here = yield from slice_along(rng, here, width)
        return here

    rows, size = point.position.shape
    widths = np.broadcast_to(_WIDTH * factor.mT, (rows, size, size))
    chains = list(map(along_each, evaluations_of(point, target), widths))
    end = in_lockstep(chains, target)
    return end, (end.position != point.position).any(axis=1)


class _Slices:
    def __init__(self, factor: np.ndarray) -> None:
        self._factor = factor

    def __call__(
        self, number: int, rng: np.random.Generator, point: Point, target: LogDensity
    ) -> Moved:
        return slice_sweep(rng, point, target, self._factor)

    def memory(self) -> None:
        return None


class SliceKernel(WalkKernel):
    """Slice sampling along axes that are learnt as a random walk's are."""

    label = "slice"
    draws = 1000

    def warmup(self, chains: int) -> int:
        return 1000

    def move(self, config: MoveConfig) -> Move:
        factor = config.tuning.factor
        return (
            AxisSearch(factor, config, self.size) if config.window in SEARCHING else _Slices(factor)
        )

    def learn(self, tuning: WalkTuning, window: str, after: str, seen: Trace, memory: Any) -> Any:
        sized = window == "step_size"  # which a slice does not have
        return tuning if sized else super().learn(tuning, window, after, seen, memory)

    def report(self, memory: Any) -> dict[str, np.ndarray]:
        return {}
