"""Slice sampling (Neal, 2003) along the posterior's axes (Tibbits and others, 2014)."""

import numpy as np

from compstat_dist.methods.mcmc.lockstep import Journey, Probe, probes_of, travel
from compstat_dist.methods.mcmc.steps import Memory, Move, Moved, Setting, Trace, Tuning
from compstat_dist.methods.mcmc.target import BatchTarget, Point
from compstat_dist.methods.mcmc.walks import Search, WalkStep
from compstat_dist.methods.mcmc.windows import SEARCHING

_WIDTH = 4.0  # of the first bracket, in sds
_WIDEST = 64  # widths to which a bracket may step out
_NARROWEST = 1e-12  # of a width; a chain that has found nothing by then stays


def slice_along(rng: np.random.Generator, here: Probe, width: np.ndarray) -> Journey:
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
    rng: np.random.Generator, point: Point, target: BatchTarget, factor: np.ndarray
) -> Moved:
    """Along each column of `factor`, which is shared or has a leading axis by row."""

    def journey(here: Probe, widths: np.ndarray) -> Journey:
        for width in widths:
            here = yield from slice_along(rng, here, width)
        return here

    rows, size = point.position.shape
    widths = np.broadcast_to(_WIDTH * factor.mT, (rows, size, size))
    journeys = list(map(journey, probes_of(point, target, None), widths))
    end, _ = travel(journeys, target, size, gradients=False)
    return end, (end.position != point.position).any(axis=1)


class _Slices:
    def __init__(self, factor: np.ndarray) -> None:
        self._factor = factor

    def __call__(
        self, number: int, rng: np.random.Generator, point: Point, target: BatchTarget
    ) -> Moved:
        return slice_sweep(rng, point, target, self._factor)

    def memory(self) -> Memory:
        return {}


class SliceStep(WalkStep):
    """Its axes are learnt as a walk's are."""

    kernel = "slice"
    draws = 1000

    def warmup(self, chains: int) -> int:
        return 1000

    def move(self, setting: Setting) -> Move:
        factor = setting.tuning["factor"]
        return (
            Search(factor, setting, self.size) if setting.window in SEARCHING else _Slices(factor)
        )

    def learn(self, tuning: Tuning, window: str, after: str, seen: Trace) -> Tuning:
        return {} if window == "scale" else super().learn(tuning, window, after, seen)

    def report(self, memory: Memory) -> dict[str, np.ndarray]:
        return {}
