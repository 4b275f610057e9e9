"""How many blocks make a task, from measured time and bytes. It never changes a result."""

from dataclasses import dataclass

from compstat_dist.engine.task import Result
from compstat_dist.engine.window import result_weight

_TASK_SECONDS = 0.25  # dask spends a few milliseconds on each task
_SECONDS_PER_SLOT = 0.01  # keeps the driver near 100 tasks a second, however large the cluster
_TASK_BYTES = 2 * 2**20


def task_seconds(slots: int) -> float:
    return max(_TASK_SECONDS, slots * _SECONDS_PER_SLOT)


@dataclass
class Sizer:
    """Running totals for one phase, in which old tasks fade."""

    blocks: float = 0.0
    seconds: float = 0.0
    bytes: float = 0.0
    largest: int = 0

    def observe(self, result: Result) -> None:
        count = result.stop - result.start
        self.blocks = 0.7 * self.blocks + count
        self.seconds = 0.7 * self.seconds + result.seconds
        self.bytes = 0.7 * self.bytes + result_weight(result)
        self.largest = max(self.largest, count)

    def size(self, slots: int) -> int:
        if not self.blocks:
            return 1
        by_time = task_seconds(slots) * self.blocks / max(self.seconds, 1e-6)
        by_bytes = _TASK_BYTES * self.blocks / self.bytes
        return max(1, int(min(by_time, by_bytes, 4 * self.largest)))
