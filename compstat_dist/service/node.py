"""One machine's part of a lasting cluster: a scheduler, workers or both, until a signal."""

import asyncio
import logging
import os
import resource
import signal
import threading
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from multiprocessing import resource_tracker
from typing import Any

import dask
from dask.system import CPU_COUNT
from distributed import Nanny, Scheduler, Security
from distributed.comm.addressing import unparse_host_port
from distributed.core import rpc
from distributed.system import MEMORY_LIMIT

from compstat_dist.engine.execution import clusters, tls
from compstat_dist.errors import ClusterError, InputError
from compstat_dist.service import listening
from compstat_dist.service.listening import LOOPBACK
from compstat_dist.service.scheduler_service import JobService

LASTING_CONFIG = clusters.CLUSTER_CONFIG | {
    # A frozen worker holds up its tasks for this long. One that is silent because a call holds
    # the GIL is restarted too, and the call is made again in a sandbox, where it does no harm.
    "distributed.scheduler.worker-ttl": "2 minutes",
    # Workers keep no data that they could shed, so one that paused would never go on.
    "distributed.worker.memory.pause": False,
}
_SCHEDULER_PORT, _DASHBOARD_PORT, _WORKER_HEALTH_PORT = 8786, 8787, 8788
_ANSWER_SECONDS = 10  # for a scheduler to answer, after it has dropped a worker
_Ready = Callable[[str, str | None], None]  # takes the scheduler's address and the dashboard's


def serve(
    workers: int | None, host: str | None, port: int | None, insecure: bool, ready: _Ready
) -> int | None:
    """Run a scheduler and workers. Return the signal that ended them, if one did."""
    ip, encrypted = listening.resolve(LOOPBACK if host is None else host), tls.is_configured()
    port = _SCHEDULER_PORT if port is None else port
    count = CPU_COUNT if workers is None else workers
    listening.require_protection(ip, encrypted, insecure)
    own = tls.security_for("scheduler") if encrypted else None
    local_workers = _Workers(count, ip, tls.security_for("worker") if encrypted and count else None)
    listening.require_free(ip, port)
    # The dashboard asks for no certificate, so it is shown only to those who could do worse.
    web_ip = ip if insecure and not encrypted else LOOPBACK
    web_port = 0 if port in (0, _DASHBOARD_PORT) else listening.free_or_any(web_ip, _DASHBOARD_PORT)

    async def run(closing: AsyncExitStack) -> None:
        try:
            scheduler = Scheduler(
                host=unparse_host_port(ip),
                port=port,
                protocol="tls" if encrypted else "tcp",
                security=own,
                dashboard=True,
                dashboard_address=[(web_ip, web_port)],  # type: ignore[arg-type]
            )
            closing.push_async_callback(scheduler.close)
            await scheduler
        except (OSError, RuntimeError, ValueError) as error:
            raise ClusterError(f"The scheduler did not start: {error.__cause__ or error}") from None
        closing.push_async_callback(local_workers.kill)
        closing.push_async_callback(_let_drivers_commit, scheduler)
        await local_workers.start(scheduler.address)
        web = unparse_host_port(web_ip, scheduler.http_server.port)
        ready(scheduler.address, f"http://{web}")
        await _first_of(scheduler.finished(), *([local_workers.maintain()] if count else []))

    return _until_signalled(run)


def join(
    address: str, workers: int | None, host: str | None, insecure: bool, ready: _Ready
) -> int | None:
    """Run workers for the scheduler at `address`, for as long as it answers."""
    if workers == 0:
        raise InputError("--workers must be at least 1 with --scheduler.")
    ip = listening.facing(address) if host is None else listening.resolve(host)
    encrypted = address.startswith("tls://")
    listening.require_protection(ip, encrypted, insecure)
    security = tls.security_for("worker") if encrypted else None
    listening.require_free(ip, 0)
    with clusters.client_for(address, security):
        pass  # a nanny would take longer to fail, and say less about why
    health_port = listening.free_or_any(LOOPBACK, _WORKER_HEALTH_PORT)
    local_workers = _Workers(workers or CPU_COUNT, ip, security, health_port)

    async def run(closing: AsyncExitStack) -> None:
        closing.push_async_callback(local_workers.kill)
        await local_workers.start(address)
        ready(address, None)
        await local_workers.maintain()
        raise ClusterError(f"The scheduler at {address} is gone, so its workers have stopped.")

    return _until_signalled(run)


class _Workers:
    """Workers of one thread each, which share the machine's memory equally."""

    def __init__(self, count: int, ip: str, security: Security | None, health_port: int = 0):
        self._count, self._ip, self._health_port = count, ip, health_port
        self._security = security or Security()
        self._nannies: dict[int, Nanny] = {}

    async def start(self, address: str) -> None:
        self._address = address
        await asyncio.gather(*map(self._start_one, range(self._count)))

    async def maintain(self) -> None:
        """Replace workers that leave, as a woken machine's do, until the scheduler is gone."""
        await _first_of(*map(self._maintain_one, range(self._count)))

    async def kill(self) -> None:
        logging.disable()  # dask takes the deaths for accidents
        nannies = list(self._nannies.values())
        for nanny in nannies:
            clusters.kill_worker(nanny)
        with suppress(TimeoutError):
            closed = asyncio.gather(*(nanny.close() for nanny in nannies), return_exceptions=True)
            await asyncio.wait_for(closed, 10)

    async def _start_one(self, seat: int) -> None:
        try:
            self._nannies[seat] = Nanny(
                self._address,
                nthreads=1,
                host=unparse_host_port(self._ip),
                security=self._security,
                memory_limit=MEMORY_LIMIT // self._count,
                dashboard_address=f"{LOOPBACK}:{0 if seat else self._health_port}",
                plugins=[clusters.IgnoreInterrupts()],
            )
            await self._nannies[seat]
        except (OSError, RuntimeError, ValueError) as error:
            raise ClusterError(f"A worker did not start: {error.__cause__ or error}") from None

    async def _maintain_one(self, seat: int) -> None:
        while True:
            await self._nannies[seat].finished()
            if not await self._scheduler_answers():
                return
            await self._start_one(seat)

    async def _scheduler_answers(self) -> bool:
        await asyncio.sleep(1)  # one that is closing dismisses its workers before it hangs up
        arguments = self._security.get_connection_args("worker")
        try:
            async with rpc(self._address, connection_args=arguments) as scheduler:
                await asyncio.wait_for(scheduler.identity(n_workers=0), _ANSWER_SECONDS)
        except OSError:
            return False
        return True


def _until_signalled(run: Callable[[AsyncExitStack], Any]) -> int | None:
    """Await `run`, which a signal cancels, and then what it has left on the stack."""
    received: list[int] = []

    async def main() -> None:
        signalled = asyncio.Event()

        def note(number: int) -> None:
            received.append(number)
            signalled.set()

        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, note, number)
        async with AsyncExitStack() as closing:
            await _first_of(signalled.wait(), run(closing))

    _prepare_process()
    # Workers inherit the block. Any other thread still takes Ctrl-C and wakes the loop.
    threading.Thread(target=threading.Event().wait, daemon=True).start()
    with clusters.interrupts_blocked():
        asyncio.run(main())
    return received[0] if received else None


def _prepare_process() -> None:
    theirs, unset = dask.config.collect(), object()
    for key, value in LASTING_CONFIG.items():
        if dask.config.get(key, unset, config=theirs) is unset:
            dask.config.set({key: value})
    if "logging" not in theirs:
        logging.getLogger("distributed").setLevel(logging.WARNING)
        os.environ["DASK_LOGGING__DISTRIBUTED"] = "warning"
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):  # a scheduler holds several sockets for each worker
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 2**16)), hard))
    resource_tracker.ensure_running()  # its start would unblock Ctrl-C


async def _let_drivers_commit(scheduler: Scheduler) -> None:
    """While their workers still live, so that no task is taken for a crash."""
    if service := scheduler.plugins.get(JobService.name):
        await service.before_close()


async def _first_of(*coroutines: Any) -> None:
    tasks = [asyncio.ensure_future(coroutine) for coroutine in coroutines]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        done.pop().result()
    finally:
        for task in tasks:
            task.cancel()
