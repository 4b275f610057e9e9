"""Starting a LocalCluster, and connecting to any other."""

import asyncio
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.machinery import ModuleSpec
from typing import Any

import dask
import psutil
from distributed import Client, LocalCluster, Nanny, WorkerPlugin
from distributed.comm.core import CommClosedError
from distributed.core import Status

from compstat_dist.engine import preload  # noqa: F401
from compstat_dist.engine.execution.dask_pool import DaskPool
from compstat_dist.engine.execution.pools import Inbox
from compstat_dist.engine.execution.tls import VARIABLE, client_security
from compstat_dist.errors import ClusterError
from compstat_dist.system import block_signals, unblock_signals

# For clusters that we start. A user's function may hold the GIL for long, and may start
# processes of its own. A task whose worker died is not retried by dask but by us, in a sandbox.
CLUSTER_CONFIG = {
    "distributed.scheduler.worker-ttl": "1 hour",
    "distributed.scheduler.allowed-failures": 0,
    "distributed.deploy.lost-worker-timeout": "365 days",
    "distributed.worker.daemon": False,
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500 ms",
    "distributed.admin.tick.limit": "365 days",
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    "distributed.nanny.pre-spawn-environ.VECLIB_MAXIMUM_THREADS": 1,  # Apple's BLAS
}
_CONNECT_SECONDS = 10  # after which a wrong address is likelier than a slow host


class _Client(Client):
    async def _ensure_connected(self, timeout: float | None = None) -> None:
        """dask would wait for ever on a port that accepts and is silent, as a dashboard's is."""
        await asyncio.wait_for(super()._ensure_connected(timeout), 1.5 * _CONNECT_SECONDS)


@contextmanager
def client_for(scheduler: Any, security: Any = None) -> Iterator[Client]:
    """The user's Client, or one of our own on their cluster object or address."""
    if isinstance(scheduler, Client):
        if scheduler.status != "running" or scheduler.asynchronous:
            raise ClusterError("scheduler: that Client is closed or asynchronous.")
        yield scheduler
        return
    if security is None and isinstance(scheduler, str):
        security = client_security(scheduler)
    try:
        client = _Client(
            scheduler, set_as_default=False, timeout=_CONNECT_SECONDS, security=security
        )
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise ClusterError(_why_not_connected(scheduler, error)) from None
    try:
        yield client
    finally:
        with suppress(OSError):  # the scheduler may be gone
            client.close(timeout=2)


def _why_not_connected(scheduler: Any, error: Exception) -> str:
    encrypted = str(scheduler).startswith("tls://")
    if not isinstance(error, CommClosedError):
        # A plain scheduler takes the handshake for the start of a long message, and may wait.
        hint = " Both ends must use TLS, or neither." if encrypted else ""
        cause = str(error).rstrip(".") or "the port is silent"
        return f"No dask scheduler answers at {scheduler}: {cause}.{hint}"
    if not encrypted:
        return (
            f"No dask scheduler answers at {scheduler}: the connection was closed at once. "
            "If the scheduler uses TLS, its address begins with tls://."
        )
    return (
        f"The TLS handshake with {scheduler} failed ({error.__cause__ or error}). Both ends must "
        f"use TLS, with certificates of the same authority: check {VARIABLE}."
    )


def connect(inbox: Inbox, scheduler: Any) -> DaskPool:
    """A pool on a scheduler that is already up."""
    with ExitStack() as resources:
        client = resources.enter_context(client_for(scheduler))
        return DaskPool(inbox, client, resources.pop_all())


def start_local(inbox: Inbox, workers: int) -> DaskPool:
    """A pool on this process's LocalCluster, which ends with its last pool.

    Runs in several threads share it, since each would otherwise take all the cores.
    """
    with ExitStack() as resources:
        cluster = resources.enter_context(_shared.use(workers))
        client = Client(cluster, set_as_default=False)
        resources.callback(client.close)
        return DaskPool(inbox, client, resources.pop_all())


class _SharedCluster:
    def __init__(self) -> None:
        self._lock, self._users, self._resources = threading.Lock(), 0, ExitStack()

    @contextmanager
    def use(self, workers: int) -> Iterator[LocalCluster]:
        with self._lock:
            if not self._users:
                self._cluster = self._resources.enter_context(_local_cluster(workers))
            self._users += 1
        try:
            yield self._cluster
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    del self._cluster
                    self._resources.close()


_shared = _SharedCluster()


@contextmanager
def _local_cluster(workers: int) -> Iterator[LocalCluster]:
    with ExitStack() as resources:
        resources.enter_context(dask.config.set(CLUSTER_CONFIG))
        resources.enter_context(_quiet())
        resources.enter_context(_main_hidden())
        resources.enter_context(_environment_kept())
        with interrupts_blocked():
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                memory_limit=0,
                silence_logs=logging.CRITICAL,
                preload=[__name__],
            )
            resources.callback(_stop, cluster)
        yield cluster


def dask_setup(worker: Any) -> None:
    """Runs in each local worker, which Ctrl-C reaches too, though it is the driver's to handle."""
    # Not SIG_IGN, which the programs that a simulator starts would inherit.
    signal.signal(signal.SIGINT, lambda number, frame: None)
    unblock_signals(but=set(block_signals([])) - {signal.SIGINT})


class IgnoreInterrupts(WorkerPlugin):
    """`dask_setup` for workers whose preloads are the user's to choose."""

    def setup(self, worker: Any) -> None:
        dask_setup(worker)


def kill_worker(nanny: Nanny) -> None:
    """End it now: dask would wait for running tasks, and leave their child processes behind."""
    if nanny.status not in (Status.closing, Status.closed):
        nanny.status = Status.closing_gracefully  # so that it starts no replacement
    with suppress(psutil.Error):
        if nanny.pid:
            process = psutil.Process(nanny.pid)
            for member in (*process.children(recursive=True), process):
                with suppress(psutil.Error):
                    member.kill()


def _stop(cluster: LocalCluster) -> None:
    async def kill_workers() -> None:
        for nanny in cluster.workers.values():
            kill_worker(nanny)

    cluster.sync(kill_workers)
    cluster.close()


@contextmanager
def _quiet() -> Iterator[None]:
    """`silence_logs` ends a moment before the cluster does, and its last words are tracebacks."""
    logger = logging.getLogger("distributed")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)


@contextmanager
def _main_hidden() -> Iterator[None]:
    """Keep new workers from importing the user's script, which may have no `__main__` guard."""
    main = sys.modules["__main__"]
    spec = getattr(main, "__spec__", None)
    main.__spec__ = ModuleSpec(
        "__main__", None
    )  # multiprocessing leaves a package's __main__ alone
    try:
        yield
    finally:
        main.__spec__ = spec


@contextmanager
def _environment_kept() -> Iterator[None]:
    """Nannies set their workers' variables in our own environment."""
    names = dask.config.get("distributed.nanny.pre-spawn-environ")
    names = [*names, "PYTHONHASHSEED", "__DASK_PARENT_PID"]
    unset = [name for name in names if name not in os.environ]
    try:
        yield
    finally:
        for name in unset:
            os.environ.pop(name, None)


@contextmanager
def interrupts_blocked() -> Iterator[None]:
    """Workers inherit the block, and so ignore Ctrl-C until `dask_setup` has run."""
    before = block_signals([signal.SIGINT])
    try:
        yield
    finally:
        unblock_signals(but=before)
