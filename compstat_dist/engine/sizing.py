"""How many blocks make a task, from measured time and bytes. It never changes a result."""

import math
from dataclasses import dataclass

from compstat_dist.engine.task import Result
from compstat_dist.engine.window import weight

_TASK_SECONDS = 0.25  # dask spends a few milliseconds on each task
_TASK_BYTES = 2 * 2**20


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
        self.blocks = 0.7 * self.blocks + count
        self.seconds = 0.7 * self.seconds + result.seconds
        self.bytes = 0.7 * self.bytes + weight([result.rows, result.failures]) + fed * count
        self.largest = max(self.largest, count)

    def size(self, seconds: float) -> int:
        if not self.blocks:
            return 1
        by_time = seconds * self.blocks / max(self.seconds, 1e-6)
        by_bytes = _TASK_BYTES * self.blocks / self.bytes
        return max(1, int(min(by_time, by_bytes, 4 * self.largest)))
