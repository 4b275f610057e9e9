"""The scheduler's side of submitted jobs: a plugin that starts, watches and reaps their drivers."""

import asyncio
import json
import pickle
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from functools import lru_cache
from typing import Any

from distributed import SchedulerPlugin

from compstat_dist.engine import preload  # noqa: F401
from compstat_dist.errors import CompstatError, InputError
from compstat_dist.store.log import read_log, tail
from compstat_dist.store.opening import open_backend
from compstat_dist.store.reader import Snapshot
from compstat_dist.store.status import status_report

_REMEMBERED = 1000  # jobs that have ended
_GRACE_SECONDS = 30  # for a driver to commit before it is killed
_backend = lru_cache(maxsize=64)(open_backend)  # a connection to S3 is slow to make


class _Driver:
    """One driver process. Its standard input stays open for as long as the scheduler lives."""

    def __init__(self, store: str, method: str, contact: dict[str, Any], payload: bytes) -> None:
        self.store, self.method, self.submitted = store, method, time.time()
        self.error: dict[str, str] | None = None
        self.cancelled = self.accepted = False
        self.answered, self.ended = threading.Event(), threading.Event()
        self._output = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        self._last_words = ""
        self.process = subprocess.Popen(
            [sys.executable, "-m", "compstat_dist.service.detached"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._output,
            start_new_session=True,
        )
        order = pickle.dumps((contact, payload))
        threading.Thread(target=self._follow, args=[order], daemon=True).start()

    def _follow(self, order: bytes) -> None:
        process = self.process
        assert process.stdin is not None and process.stdout is not None
        with suppress(BrokenPipeError), process:
            process.stdin.write(order)
            process.stdin.flush()
            del order
            for line in process.stdout:
                self.error = json.loads(line)
                if self.error is None:
                    self.accepted = True
                    self.answered.set()
            process.wait()
        if process.wait() and not (self.error or self.accepted or self.cancelled):
            message = f"The driver died as it started:\n{self.log()}"
            self.error = {"type": "ClusterError", "message": message}
        self._last_words = self.log()
        self.ended.set()
        self.answered.set()
        self._output.close()

    def log(self) -> str:
        return self._last_words if self.ended.is_set() else tail(self._output.fileno())

    def stop(self) -> None:
        self.cancelled = True
        self.process.terminate()
        if not self.ended.wait(_GRACE_SECONDS):
            self.process.kill()
            self.ended.wait()

    def report(self) -> dict[str, Any]:
        ended = self.ended.is_set()
        found: dict[str, Any] = {"status": "partial", "driver": "dead", "progress": None}
        with suppress(CompstatError):
            found = _stored_status(self.store)
        if not ended:
            found |= {"status": "running", "driver": "alive", "error": None, "ended": None}
        elif self.error is not None:
            found |= {"status": "failed", "driver": "ended", "error": self.error["message"]}
        elif self.process.returncode:
            found |= {"status": "partial", "driver": "cancelled" if self.cancelled else "dead"}
        ours = {"store": self.store, "method": self.method, "submitted": self.submitted}
        raised = self.error["type"] if ended and self.error else None
        return (
            {"error": None, "waiting": False, "began": None, "ended": None}
            | found
            | ours
            | {
                "pid": self.process.pid,
                "error_type": raised,
            }
        )


def _stored_status(store: str) -> dict[str, Any]:
    return status_report(Snapshot(_backend(store)))


class JobService(SchedulerPlugin):
    """Answers the scheduler's `compstat` requests, each in a thread so that none blocks it."""

    name = "compstat-jobs"
    idempotent = True

    def start(self, scheduler: Any) -> None:  # type: ignore[override]
        self._scheduler = scheduler
        self._drivers: dict[str, _Driver] = {}
        self._starting: dict[str, _Driver] = {}
        self._lock = threading.Lock()
        scheduler.handlers["compstat"] = self._handle

    async def before_close(self) -> None:
        await asyncio.gather(
            *(asyncio.to_thread(d.stop) for d in self._drivers.values() if not d.ended.is_set())
        )

    async def _handle(self, request: str, arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            return {"value": await asyncio.to_thread(getattr(self, f"on_{request}"), **arguments)}
        except CompstatError as error:
            return {"error": {"type": type(error).__name__, "message": str(error)}}

    def on_submit(self, store: str, method: str, payload: bytes) -> dict[str, str] | None:
        """Start a driver, and wait until it has the store. Return its error if it cannot."""
        with self._lock:
            rival = self._starting.get(store) or self._drivers.get(store)
            if rival is not None and not rival.ended.is_set():
                raise InputError(
                    f"store: a job is already running on {store}. Wait for it or cancel it."
                )
            driver = self._starting[store] = _Driver(store, method, self._contact(), payload)
        driver.answered.wait()
        with self._lock:
            if self._starting.get(store) is driver:
                del self._starting[store]
            if not driver.accepted:
                return driver.error
            self._drivers.pop(store, None)
            self._drivers[store] = driver
            ended = [key for key, other in self._drivers.items() if other.ended.is_set()]
            for key in ended[:-_REMEMBERED]:
                del self._drivers[key]
        return None

    def _contact(self) -> dict[str, Any]:
        """How a driver on this host reaches the scheduler: with the scheduler's own certificate."""
        security = self._scheduler.security
        tls = {
            "tls_ca_file": security.tls_ca_file,
            "tls_client_cert": security.tls_scheduler_cert,
            "tls_client_key": security.tls_scheduler_key,
        }
        address = self._scheduler.address
        return {"address": address, "tls": tls if address.startswith("tls://") else None}

    def on_jobs(self) -> list[dict[str, Any]]:
        return [driver.report() for driver in list(self._drivers.values())]

    def on_status(self, store: str) -> dict[str, Any]:
        driver = self._drivers.get(store)
        return driver.report() if driver else _stored_status(store)

    def on_log(self, store: str) -> str:
        driver = self._drivers.get(store)
        return driver.log() if driver else read_log(_backend(store))

    def on_cancel(self, store: str) -> None:
        if (driver := self._drivers.get(store)) is None:
            raise InputError(f"store: this scheduler has no job on {store}; see `compstat jobs`.")
        if not driver.ended.is_set():
            driver.stop()

    def on_read(self, store: str, action: str, keys: list[Any]) -> Any:
        assert action in ("get", "suffixes", "names", "has_writer")
        return getattr(_backend(store), action)(*keys)
