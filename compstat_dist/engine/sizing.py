"""How many blocks make a task, from measured time and bytes. It never changes a result."""

import math
from dataclasses import dataclass

from compstat_dist.engine.block_queue import weight
from compstat_dist.engine.execution.task import Result
from compstat_dist.inference.method import Round

_TASK_SECONDS = 0.25  # dask spends a few milliseconds on each task
_TASK_BYTES = 2 * 2**20  # of input and results, so that the driver's memory stays flat
_FADE = 0.7  # the weight that earlier tasks keep at each new one, since costs drift
_GROWTH = 4  # the most by which a task may exceed the largest that has been timed
_SAFE_SHARE = 1 / 8  # of a task's time, which it may be expected to take however few were timed
SUBDIVIDE_SECONDS = 0.08  # of a lane's block, which then dwarfs a round trip to the scheduler


def task_seconds(slots: int, seconds_left: float = math.inf) -> float:
    """How long a task should take.

    On several threads that is a second, or as long as keeps the scheduler at 16 tasks a second;
    from 4 s, tasks lengthen only enough to keep it at 100. They shorten near the end, so that
    the workers finish together.
    """
    if slots == 1:
        return _TASK_SECONDS
    ideal = max(4 * _TASK_SECONDS, min(slots / 16, 4.0), slots / 100)
    return max(_TASK_SECONDS, min(ideal, seconds_left / 8))


@dataclass
class Sizer:
    """Running totals for one phase, in which old tasks fade."""

    blocks: float = 0.0
    seconds: float = 0.0
    bytes: float = 0.0
    largest: int = 0

    def observe(self, result: Result, fed: float = 0.0) -> None:
        """`fed` is the bytes that each block was sent. A carry costs the same in any task."""
        count = result.stop - result.start
        self.blocks = _FADE * self.blocks + count
        self.seconds = _FADE * self.seconds + result.seconds
        self.bytes = _FADE * self.bytes + weight([result.rows, result.failures]) + fed * count
        self.largest = max(self.largest, count)

    def size(self, seconds: float) -> int:
        if not self.blocks:
            return 1
        by_time = seconds * self.blocks / max(self.seconds, 1e-6)
        by_bytes = _TASK_BYTES * self.blocks / self.bytes
        by_experience = max(_GROWTH * self.largest, _SAFE_SHARE * by_time)
        return max(1, int(min(by_time, by_bytes, by_experience)))


@dataclass
class Subdivision:
    """Whether the lanes' blocks are so slow that `Method.subdivide` `pays`."""

    pays: bool = False
    lanes: int = 1
    seconds: float = 0.0  # so far, of a subdivided round

    def observe(self, round_: Round, results: list[Result]) -> None:
        if round_.carries:
            fastest = min(result.seconds / (result.stop - result.start) for result in results)
            self.pays, self.lanes = fastest >= SUBDIVIDE_SECONDS, len(results)
        elif self.pays:
            self.seconds += results[0].seconds
            if results[0].stop == round_.blocks.stop:  # half the bar, so that it does not flicker
                self.pays, self.seconds = self.seconds >= self.lanes * SUBDIVIDE_SECONDS / 2, 0.0
