"""The dask worker's side: the function that every task calls, and what it keeps between tasks."""

import asyncio
import threading
import time
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from distributed import get_worker

from compstat_dist.engine import preload  # noqa: F401
from compstat_dist.engine.code.shipping import Payload
from compstat_dist.engine.execution.sandbox import Sandbox
from compstat_dist.engine.execution.task import Result, Runner, Task
from compstat_dist.system import can_isolate

PAYLOAD_CACHE = "compstat-payloads"  # where in the scheduler's metadata large payloads wait
_IDLE_SECONDS = 600  # a job unused for this long is forgotten: its driver may have been killed


@dataclass
class _Resident:
    """What this process holds for one job."""

    payloads: dict[str, bytes] = field(default_factory=dict)
    runners: list[Runner] = field(default_factory=list)
    sandboxes: list[Sandbox] = field(default_factory=list)
    fetching: threading.Lock = field(default_factory=threading.Lock)
    busy: int = 0
    used: float = 0.0
    forgotten: bool = False

    def close(self) -> None:
        for sandbox in self.sandboxes:
            sandbox.close()


_residents: defaultdict[str, _Resident] = defaultdict(_Resident)
_lock = threading.Lock()


def run_task(task: Task, cache_key: str) -> Result:
    """Run `task` on a copy of its job that no other thread is using."""
    worker: Any = get_worker()
    key, isolate = worker.get_current_task(), task.isolate and can_isolate(task.timeout)
    with _lock:
        resident = _residents[task.job.key]
        new = not resident.used
        resident.busy, resident.used = resident.busy + 1, time.monotonic()
        if new:  # only now, or the event loop could find it idle since time began
            worker.loop.add_callback(_expire, task.job.key)
        idle: list[Any] = resident.sandboxes if isolate else resident.runners
        seat = idle.pop() if idle else None

    def fetch(payload: Payload) -> bytes:
        with resident.fetching:
            if payload.key not in resident.payloads:
                download = _download(worker, cache_key, payload.key)
                data = asyncio.run_coroutine_threadsafe(download, worker.loop.asyncio_loop).result()
                kept = {k: v for k, v in resident.payloads.items() if k == task.job.key}
                resident.payloads = kept | {payload.key: data}
            return resident.payloads[payload.key]

    def wanted() -> bool:
        state = worker.state.tasks.get(key)
        return state is not None and state.state != "cancelled" and not resident.forgotten

    try:
        if isolate:
            seat = seat or Sandbox(worker.memory_manager.memory_limit)
            result = seat.run(task, fetch, wanted)
        else:
            seat = seat or Runner()
            result = seat.run(task, fetch)
        with _lock:
            idle.append(seat)
        if resident.forgotten:
            resident.close()
        return result
    finally:
        with _lock:
            resident.busy, resident.used = resident.busy - 1, time.monotonic()


async def _download(worker: Any, cache_key: str, key: str) -> bytes:
    read = worker.scheduler.get_metadata
    count = await read(keys=[PAYLOAD_CACHE, cache_key, key, "count"])
    pieces = [
        await read(keys=[PAYLOAD_CACHE, cache_key, key, str(number)]) for number in range(count)
    ]
    data = b"".join(pieces)
    worker.log_event("compstat-payloads", {"key": key, "bytes": len(data)})
    return data


async def _expire(job_key: str) -> None:
    while (resident := _residents.get(job_key)) is not None:
        if not resident.busy and time.monotonic() - resident.used > _IDLE_SECONDS:
            await forget(job_key)
        await asyncio.sleep(30)


async def forget(job_key: str) -> None:
    """Free what this process holds for a job that has ended."""
    with _lock:
        resident = _residents.pop(job_key, None)
    if resident is not None:
        resident.forgotten = True
        await asyncio.to_thread(resident.close)
