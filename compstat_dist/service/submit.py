"""`submit`, and the handle on a submitted job."""

import math
import os
import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

from compstat_dist.errors import CompstatError, UserCodeError, warn, with_source_lines
from compstat_dist.launch import find_method, prepare
from compstat_dist.results.run import Run, checked_run
from compstat_dist.service.remote import Service, StoreBehindScheduler, as_error, remote_location
from compstat_dist.store.layout import METADATA
from compstat_dist.store.opening import open_backend

_POLL_SECONDS = 0.25


class Submission:
    """A job on a cluster. It goes on whether or not this handle, or this process, does."""

    def __init__(self, scheduler: Any, store: str) -> None:
        self._scheduler, self.store = scheduler, store

    def _ask(self, request: str) -> Any:
        with closing(Service(self._scheduler)) as service:
            return service.ask(request, store=self.store)

    def status(self) -> str:
        """As `Run.status`. A job that was cancelled, killed or out of time is `"partial"`."""
        return str(self._ask("status")["status"])

    def log(self) -> str:
        """What the job's driver has logged."""
        return str(self._ask("log"))

    def cancel(self) -> None:
        """Stop the job once it has committed. Submitting it again resumes it."""
        self._ask("cancel")

    def wait(self, timeout: float | None = None) -> Run:
        """The run, once the job has ended; or else its error, or `TimeoutError` after `timeout`.

        A store that this machine cannot reach is read through the scheduler.
        """
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        with closing(Service(self._scheduler)) as service:
            while (report := service.ask("status", store=self.store))["status"] == "running":
                if time.monotonic() > deadline:
                    raise TimeoutError(f"The job on {self.store} is still running.")
                time.sleep(_POLL_SECONDS)
        if report["status"] == "failed":
            kind = report.get("error_type") or UserCodeError.__name__
            raise as_error(kind, with_source_lines(report["error"]))
        run = open_submitted(self._scheduler, self.store)
        for sentence in run.warnings:
            warn(sentence)
        return run

    def __repr__(self) -> str:
        return f"<Submission to {self.store}>"


def open_submitted(scheduler: Any, store: str) -> Run:
    """The run in `store` on the scheduler's host, read directly if this machine has it too."""
    service = Service(scheduler)
    remote = StoreBehindScheduler(service, remote_location(store))
    if "://" not in store:  # we would not know which credentials to look for
        with suppress(CompstatError):
            local = open_backend(store)
            if local.get(METADATA) == remote.get(METADATA) is not None:
                service.close()
                return checked_run(local)
    return checked_run(remote)


def submit(
    method: Callable[..., Run] | str,
    /,
    *args: Any,
    scheduler: Any,
    store: str | os.PathLike[str],
    **options: Any,
) -> Submission:
    """Start `method(*args, **options)` on a cluster, and return once the job has its store.

    `method` is one of this package's functions, or its name. The driver runs on the scheduler's
    host, so this process may exit, and `store` is an absolute path there or a URL. Bad input and a
    store of another job are refused here. Submitting the same job again resumes or extends it.

    >>> import compstat_dist as cs
    >>> from distributed import LocalCluster
    >>> store = getfixture("tmp_path") / "mean.zarr"
    >>> with LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as up:
    ...     job = cs.submit(cs.bootstrap, range(30), "mean", seed=1, scheduler=up, store=store)
    ...     job.wait().status
    'complete'
    """
    function = find_method(getattr(method, "__name__", method))
    location = remote_location(store)
    job, checked = prepare(function, *args, scheduler=scheduler, store=location, **options)
    with closing(Service(scheduler)) as service:
        service.submit(job, checked, location)
    return Submission(scheduler, location)
