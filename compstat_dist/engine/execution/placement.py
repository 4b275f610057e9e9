"""Choosing where a run's tasks go. dask is imported only once a cluster is needed."""

import sys
import time
from queue import SimpleQueue
from typing import Any

from compstat_dist.engine.execution.pools import Inbox, Pool, SyncPool, ThreadPool
from compstat_dist.engine.execution.task import in_user_code
from compstat_dist.engine.options import Options
from compstat_dist.engine.signals import Signals
from compstat_dist.errors import warn

_IN_PROCESS_SECONDS = 1.0  # how long a run may stay in this process before we think of a cluster
_EMPTY_SECONDS = 2.0  # for which a cluster may be without workers before the user is told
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
        self._review_at = time.monotonic() + _IN_PROCESS_SECONDS + _SANDBOX_SECONDS * self.isolate
        self._started = self._waiting = False
        self._in_process: ThreadPool | None = None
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
            self.pool = self._in_process = ThreadPool(self.inbox)
        else:
            from compstat_dist.engine.execution.clusters import connect

            self.pool = connect(self.inbox, scheduler)
        self._had_workers = time.monotonic()

    def review(self, started: bool, parallel: bool, seconds_left: float | None) -> None:
        """Move to a LocalCluster if it is time.

        `started`: a task has succeeded. `parallel`: work is waiting that a second core could do.
        """
        first = self._in_process
        if first is None or self.pool is not first or self._scheduler == "thread":
            return
        if started and not self._started:  # the first task pays for imports and compilation
            self._started, self._review_at = True, time.monotonic() + _IN_PROCESS_SECONDS
        long = time.monotonic() > self._review_at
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
        from compstat_dist.engine.execution.clusters import start_local

        self.pool = start_local(self.inbox, workers)
        first.retire()

    def lacks_workers(self) -> bool:
        """Whether the cluster has had no worker for a while. It warns as such a spell begins."""
        if self.pool.slots:
            self._had_workers = time.monotonic()
        before, self._waiting = self._waiting, time.monotonic() > self._had_workers + _EMPTY_SECONDS
        if self._waiting and not before:
            warn("The cluster has no workers; the run is waiting for one to join.")
        return self._waiting

    def cancel(self) -> None:
        for pool in {self.pool, self._in_process or self.pool}:
            pool.cancel()

    def close(self) -> None:
        for pool in {self.pool, self._in_process or self.pool}:
            pool.close()


def _active_client() -> Any:
    if "distributed" not in sys.modules:
        return None
    from distributed import Client

    try:
        return Client.current()
    except ValueError:
        return None
