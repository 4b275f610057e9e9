"""Tasks on a dask scheduler."""

import asyncio
import secrets
import uuid
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

from distributed import Future, KilledWorker

from compstat_dist.engine.code.shipping import Payload
from compstat_dist.engine.execution.backlog import Backlog
from compstat_dist.engine.execution.pools import Inbox
from compstat_dist.engine.execution.sandbox import SandboxLostError
from compstat_dist.engine.execution.sharing import DEMANDS, Share
from compstat_dist.engine.execution.task import Result, Task
from compstat_dist.engine.execution.worker import PAYLOAD_CACHE, forget, run_task
from compstat_dist.errors import ClusterError

_INLINE_BYTES = 32 * 1024  # a larger payload waits on the scheduler, for each worker to fetch once
_PIECE_BYTES = 16 * 2**20  # of a payload in one message, so the scheduler stays responsive


class DaskPool:
    """`resources` holds whatever we started or connected to, and is closed with the pool."""

    def __init__(self, inbox: Inbox, client: Any, resources: ExitStack) -> None:
        self._inbox, self._client, self._resources = inbox, client, resources
        self._cache_key = f"{client.id} {uuid.uuid4().hex}"
        # dask estimates durations by the key's prefix, which must be letters only.
        self._prefix = "compstat" + "".join(
            secrets.choice("ghijklmnopqrstuvwxyz") for _ in range(6)
        )
        self._backlog = Backlog(client)
        self._seconds = 0.0  # that a task has lately taken
        self._shelved: set[str] = set()
        self._job_key: str | None = None
        self._pending: dict[str, Future] = {}
        self._closed = False
        self._longest = 0  # the most tasks pending since stock was last taken
        self.slots = 0
        self._share = Share(client, self._cache_key)
        self._wait(self._take_stock())
        self._watcher = self._start(self._watch())

    def room(self) -> int:
        if self._client.status != "running":
            raise self._lost()
        return self._share.tasks - len(self._pending) - self._inbox.qsize()

    def submit(self, task: Task) -> None:
        self._job_key = task.job.key
        key = f"{self._prefix}-{uuid.uuid4().hex}"
        try:
            light = replace(task, job=self._shelve(task.job), shared=self._shelve(task.shared))
            call = _Call(light, self._cache_key)
            future = self._client.submit(call, key=key, pure=False, fifo_timeout="0 ms")
        except Exception as error:
            raise self._lost() from error
        self._pending[key] = future
        self._longest = max(self._longest, len(self._pending))
        self._start(self._collect(task, future))

    def cancel(self) -> None:
        pending, self._pending = self._pending, {}
        for future in list(pending.values()):
            future.release()
        for key in self._shelved - {self._job_key}:
            self._start(self._set([key], None))
        self._shelved &= {self._job_key}

    def close(self) -> None:
        self._closed = True
        with self._resources, suppress(Exception):  # the scheduler may be gone
            self._watcher.cancel()
            self._backlog.close()
            self.cancel()
            if self._client.status == "running":
                self._wait(asyncio.wait_for(self._tidy(), 2))

    def _lost(self) -> ClusterError:
        return ClusterError(
            "The connection to the scheduler was lost. What had finished is committed; "
            "the same call carries on once a scheduler is up."
        )

    def _start(self, coroutine: Any) -> Any:
        return asyncio.run_coroutine_threadsafe(coroutine, self._client.loop.asyncio_loop)

    def _wait(self, coroutine: Any) -> Any:
        return self._start(coroutine).result()

    def _shelve(self, payload: Payload) -> Payload:
        if payload.data is None or len(payload.data) <= _INLINE_BYTES:
            return payload
        if payload.key not in self._shelved:
            self._client.run_on_scheduler(_clear, None)
            starts = range(0, len(payload.data), _PIECE_BYTES)
            for number, start in enumerate(starts):
                piece = payload.data[start : start + _PIECE_BYTES]
                self._wait(self._set([payload.key, str(number)], piece))
            self._wait(self._set([payload.key, "count"], len(starts)))
            self._shelved.add(payload.key)
        return Payload(payload.key, None)

    async def _set(self, keys: list[str], value: Any) -> None:
        await self._client.scheduler.set_metadata(
            keys=[PAYLOAD_CACHE, self._cache_key, *keys], value=value
        )

    async def _tidy(self) -> None:
        await self._client.run_on_scheduler(_clear, self._cache_key)
        if self._job_key is not None:
            await self._client.run(forget, self._job_key, on_error="ignore")

    async def _take_stock(self) -> None:
        used, self._longest = self._longest, len(self._pending)
        self.slots = (await self._client.scheduler.identity(n_workers=0))["total_threads"]
        await self._share.update(self.slots, used)
        self._backlog.update(self._prefix, self.slots, used, self._seconds)

    async def _watch(self) -> None:
        while not self._closed:
            await asyncio.sleep(0.5)
            with suppress(Exception):  # `room` reports a lost scheduler
                await self._take_stock()

    async def _collect(self, task: Task, future: Future) -> None:
        outcome: Result | Exception | None
        try:
            outcome = await future
        except (KilledWorker, SandboxLostError):
            outcome = None
        except asyncio.CancelledError:
            outcome = self._lost()
        except Exception as error:
            cancelled = future.status in ("cancelled", "lost") or self._client.status != "running"
            outcome = self._lost() if cancelled else _refused(error)
        if isinstance(outcome, Result):
            self._seconds += 0.2 * (outcome.seconds - self._seconds)
        if future.key in self._pending:
            self._inbox.put((task, outcome))
            self._pending.pop(future.key, None)
            future.release()


class _Call:
    """Hides a task's fields from dask, which would search them for futures and collections."""

    def __init__(self, task: Task, cache_key: str) -> None:
        self.task, self.cache_key = task, cache_key

    def __call__(self) -> Result:
        return run_task(self.task, self.cache_key)


def _refused(error: Exception) -> ClusterError:
    return ClusterError(
        f"The cluster cannot run a task ({type(error).__name__}: {error}). The scheduler and "
        "every worker need the same version of compstat-dist as this process."
    )


def _clear(ours: str | None, dask_scheduler: Any) -> None:
    """Drop our own entries from the scheduler's metadata, and those of drivers that are gone."""
    for topic in (PAYLOAD_CACHE, DEMANDS):
        entries = dask_scheduler.task_metadata.get(topic, {})
        for name in list(entries):
            if name == ours or name.partition(" ")[0] not in dask_scheduler.clients:
                del entries[name]
