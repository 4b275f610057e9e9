"""The driver of a submitted job, as a process on the scheduler's host.

It reads its order from standard input, and logs to standard error. On standard output it answers
in JSON lines: null once it has the store, and its error if it fails.
"""

import json
import logging
import os
import pickle
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, NoReturn

from distributed import Security

from compstat_dist.engine.driver import execute
from compstat_dist.engine.execution.clusters import client_for
from compstat_dist.engine.execution.task import require_versions
from compstat_dist.errors import ClusterError, CompstatError, StoreError
from compstat_dist.store.backends import Backend
from compstat_dist.store.log import extend_log, tail
from compstat_dist.store.reader import Snapshot
from compstat_dist.store.status import extent_of

log = logging.getLogger("compstat")


def main() -> NoReturn:
    answers = os.dup(1)
    os.dup2(2, 1)
    logging.basicConfig(format="%(asctime)s %(message)s", level=logging.WARNING)
    log.setLevel(logging.INFO)
    warnings.showwarning = lambda message, *rest, **named: log.warning("Warning: %s", message)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    signal.signal(signal.SIGTERM, lambda number, frame: os._exit(128 + number))

    def answer(message: dict[str, str] | None) -> None:
        with suppress(BrokenPipeError):
            os.write(answers, json.dumps(message).encode() + b"\n")

    @contextmanager
    def attend(backend: Backend) -> Iterator[None]:
        log.info("Driver %d started on %s.", os.getpid(), backend.location)
        answer(None)
        try:
            yield
            snapshot = Snapshot(backend)
            log.info("Ended: %s, %s.", snapshot.attributes["status"], extent_of(snapshot))
        except Exception as error:
            log.error("Failed: %s", error, exc_info=not isinstance(error, CompstatError))
            raise
        finally:
            with suppress(StoreError):
                extend_log(backend, tail(2))

    try:
        contact, payload = pickle.load(sys.stdin.buffer)
        threading.Thread(target=_stop_with_the_scheduler, daemon=True).start()
        job, options = _load(payload)
        security = contact["tls"] and Security(require_encryption=True, **contact["tls"])
        with client_for(contact["address"], security) as client:
            execute(job, replace(options, scheduler=client, progress=False), attend)
    except Exception as error:
        answer({"type": type(error).__name__, "message": str(error)})
        os._exit(1)
    os._exit(0)  # a thread is still reading standard input


def _load(payload: bytes) -> Any:
    needs, pickled = pickle.loads(payload)
    require_versions(needs, "The scheduler's host")
    try:
        return pickle.loads(pickled)
    except Exception as error:
        raise ClusterError(
            f"The scheduler's host cannot load the job ({type(error).__name__}: {error}). It runs "
            "the driver, and so needs the same installed packages as the workers."
        ) from None


def _stop_with_the_scheduler() -> None:
    os.read(0, 1)
    log.info("The scheduler is gone. Submit the job again to carry on.")
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    main()
