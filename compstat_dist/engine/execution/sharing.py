"""Sharing a cluster fairly: each driver keeps no more tasks on it than its part of the threads.

Queueing alone would share out tasks, not time, so a job of long tasks would starve the others.
Drivers post what they could use in the scheduler's metadata, and each works out its own part.
"""

import math
import time
from collections.abc import Iterable
from typing import Any

DEMANDS = "compstat-demands"
_SILENCE_SECONDS = 3.0  # a driver that has not posted for this long is dead or frozen


def fair_part(slots: int, others: Iterable[float]) -> float:
    """The threads due to a job when jobs that want less than an equal part leave it the rest.

    >>> fair_part(12, [2, math.inf])
    5.0
    """
    demands = sorted(others)
    left = float(slots)
    while demands and demands[0] < left / (len(demands) + 1):
        left -= demands.pop(0)
    return left / (len(demands) + 1)


class Share:
    """`tasks` is how many this driver may have on the cluster."""

    def __init__(self, client: Any, name: str) -> None:
        self._scheduler, self._name = client.scheduler, name
        self._beat = 0
        self._heard: dict[str, tuple[int, float]] = {}  # each driver's last beat, and when it came
        self.tasks = 0

    async def update(self, slots: int, used: int) -> None:
        """Post our demand, given the most tasks that we had out since the last update."""
        self._beat += 1
        demand = math.inf if used >= self.tasks else used
        await self._scheduler.set_metadata(keys=[DEMANDS, self._name], value=[self._beat, demand])
        posts = await self._scheduler.get_metadata(keys=[DEMANDS], default={})
        now, others = time.monotonic(), []
        for name, (beat, wanted) in posts.items():
            if self._heard.get(name, (None,))[0] != beat:
                self._heard[name] = beat, now
            if name != self._name and now - self._heard[name][1] < _SILENCE_SECONDS:
                others.append(wanted)
        if any(others) and slots:
            self.tasks = math.ceil(fair_part(slots, others))
        else:
            # Alone, a second task for each thread hides the round trip, and the queue is what
            # makes an adaptive cluster grow.
            self.tasks = max(2 * slots + 1, 4)
