"""Choosing where a run's tasks go. dask is imported only once a cluster is needed."""

import sys
import time
from queue import SimpleQueue
from typing import Any

from compstat_dist.engine.options import Options
from compstat_dist.engine.pools import Inbox, Pool, SyncPool, ThreadPool
from compstat_dist.engine.signals import Signals
from compstat_dist.engine.task import in_user_code

_TRIAL_SECONDS = 1.0  # how long a run may stay in this process before we think of a cluster
_SANDBOX_SECONDS = 2.0  # to start one
_WORTHWHILE_SECONDS = 4.0  # with less than this left, starting one would cost more than it saves


class Placement:
    """The current `pool`. A run that may need a LocalCluster begins in this process.

    So a function that fails at once does so before any cluster starts, and the work is kept.
    `isolate` says whether the user's code runs in sandboxes.
    """

    def __init__(self, options: Options, signals: Signals) -> None:
        self.inbox: Inbox = SimpleQueue()
        self._workers = options.workers
        guarded = options.on_error == "record" or options.timeout is not None
        self.isolate = guarded and options.scheduler != "sync"
        self._trial_ends = time.monotonic() + _TRIAL_SECONDS + _SANDBOX_SECONDS * self.isolate
        self._started = False
        self._trial: ThreadPool | None = None
        scheduler = options.scheduler
        if scheduler is None and in_user_code.get():
            scheduler = "sync" if options.timeout is None else "thread"
            self.isolate = scheduler == "thread"
        elif scheduler is None:
            scheduler = _active_client()
        self._scheduler = scheduler
        self.pool: Pool
        if scheduler == "sync":
            self.pool = SyncPool(self.inbox, signals)
        elif scheduler in (None, "local", "thread"):
            self.pool = self._trial = ThreadPool(self.inbox)
        else:
            from compstat_dist.engine.clusters import connect

            self.pool = connect(self.inbox, scheduler)

    def review(self, started: bool, parallel: bool, seconds_left: float | None) -> None:
        """Move to a LocalCluster if it is time.

        `started`: a task has succeeded. `parallel`: work is waiting that a second core could do.
        """
        if self.pool is not self._trial or self._trial is None or self._scheduler == "thread":
            return
        if started and not self._started:  # the first task pays for imports and compilation
            self._started, self._trial_ends = True, time.monotonic() + _TRIAL_SECONDS
        long = time.monotonic() > self._trial_ends
        if self._scheduler == "local":
            due = started or (long and parallel)
        else:
            due = long and parallel and (seconds_left is None or seconds_left > _WORTHWHILE_SECONDS)
        if not due:
            return
        from dask.system import CPU_COUNT

        workers = self._workers or CPU_COUNT
        if self._scheduler is None and workers == 1:
            self._scheduler = "thread"
            return
        from compstat_dist.engine.clusters import start_local

        self.pool = start_local(self.inbox, workers)
        self._trial.retire()

    def cancel(self) -> None:
        for pool in {self.pool, self._trial or self.pool}:
            pool.cancel()

    def close(self) -> None:
        for pool in {self.pool, self._trial or self.pool}:
            pool.close()


def _active_client() -> Any:
    if "distributed" not in sys.modules:
        return None
    from distributed import Client

    try:
        return Client.current()
    except ValueError:
        return None
