"""Showing an adaptive cluster the work that a driver holds back.

dask sizes such a cluster by the seconds of work on its scheduler, and a driver keeps only two
short tasks a thread there. So a driver that could use more threads adds tasks that stand for its
backlog. They ask for a resource that no worker has, and never run.
"""

import math
import uuid
from typing import Any

from compstat_dist.engine.sizing import task_seconds

_TARGET_SECONDS = 5.0  # dask's default: it wants a thread for each this much of work
_MOST = 2000  # placeholder tasks, each of which costs the scheduler a little
_HUNGRY_UPDATES = 4  # updates in a row with tasks waiting, before we ask for more threads


class Backlog:
    def __init__(self, client: Any) -> None:
        self._client = client
        self._stand_ins: list[Any] = []
        self._hungry = 0

    def update(self, prefix: str, slots: int, used: int, seconds: float) -> None:
        """`used` tasks of about `seconds` were out at once; dask knows their length by `prefix`."""
        self._hungry = self._hungry + 1 if used >= slots > 0 else 0
        count = 0
        if self._hungry >= _HUNGRY_UPDATES:
            each = max(1.0, _TARGET_SECONDS / max(seconds, task_seconds(slots) / 4))
            count = min(_MOST, math.floor((used - 0.5) * each) + 1 - used)
        if count > 1.3 * len(self._stand_ins) or count < 0.7 * len(self._stand_ins):
            keys = [f"{prefix}-{uuid.uuid4().hex}" for _ in range(count - len(self._stand_ins))]
            if keys:
                nobody = {"compstat-backlog": 1}
                self._stand_ins += self._client.map(str, keys, key=keys, resources=nobody)
            del self._stand_ins[count:]

    def close(self) -> None:
        self._stand_ins.clear()
