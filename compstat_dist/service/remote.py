"""The client's side of submitted jobs; `service` is the scheduler's."""

import os
import pickle
import weakref
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from compstat_dist import errors
from compstat_dist.engine.execution.clusters import client_for
from compstat_dist.engine.execution.task import NEEDS
from compstat_dist.engine.job import Job
from compstat_dist.engine.options import Options
from compstat_dist.errors import ClusterError, CompstatError, InputError
from compstat_dist.service.scheduler_service import JobService
from compstat_dist.store.address import checked_url

_LARGEST_JOB = 2 * 10**9  # bytes; one message to the scheduler cannot hold more than 2 GiB


def remote_location(store: Any) -> str:
    """`store` as the scheduler's host knows it."""
    location = os.fspath(store) if isinstance(store, str | os.PathLike) else ""
    if "://" in location:
        return checked_url(location)
    if not location.startswith("/"):
        raise InputError(
            f"store must be an absolute path on the scheduler's host, or a URL, not {store!r}."
        )
    return os.path.normpath(location)


def as_error(kind: str, message: str) -> CompstatError:
    """An error that was raised in another process."""
    ours = getattr(errors, kind, None)
    return ours(message) if ours else CompstatError(f"The driver failed with {kind}: {message}")


class Service:
    """A connection to a scheduler's jobs, which lasts until it is closed or dropped."""

    def __init__(self, scheduler: Any) -> None:
        if scheduler in (None, "sync", "local"):
            raise InputError(
                "scheduler must be the address, Client or cluster of a scheduler that outlives "
                f"this call, not {scheduler!r}. `compstat cluster up` starts one."
            )
        resources = ExitStack()
        self.close = weakref.finalize(self, resources.close)
        self._client: Any = resources.enter_context(client_for(scheduler))
        try:
            self._client.register_plugin(JobService())
        except Exception as error:
            raise ClusterError(
                f"The scheduler cannot take jobs ({type(error).__name__}: {error}). "
                "Install the same version of compstat-dist on its host."
            ) from None

    def ask(self, request: str, **arguments: Any) -> Any:
        """The answer of `JobService.on_<request>`."""
        client = self._client
        try:
            reply = client.sync(client.scheduler.compstat, request=request, arguments=arguments)
        except (OSError, AttributeError) as error:  # a closed client has no `scheduler`
            raise ClusterError(
                "The connection to the scheduler was lost. Finished work is kept: submit the job "
                "again once a scheduler is up."
            ) from error
        if "error" in reply:
            raise as_error(reply["error"]["type"], reply["error"]["message"])
        return reply["value"]

    def submit(self, job: Job, options: Options, store: str) -> None:
        pickled = pickle.dumps((job, replace(options, scheduler=None, store=store)))
        if len(pickled) > _LARGEST_JOB:
            raise InputError(
                f"The job's code and data take {len(pickled) / 1e9:.1f} GB, and at most 2 GB can "
                "be submitted. Let your functions read the data from files on the workers."
            )
        payload = pickle.dumps((NEEDS, pickled))
        if refusal := self.ask("submit", store=store, method=job.method.name, payload=payload):
            raise as_error(refusal["type"], refusal["message"])


class StoreBehindScheduler:
    """A read-only backend for a store that only the scheduler's host can reach."""

    def __init__(self, service: Service, location: str) -> None:
        self._service, self.location = service, location

    def _read(self, action: str, *keys: Any) -> Any:
        return self._service.ask("read", store=self.location, action=action, keys=keys)

    def get(self, key: str) -> bytes | None:
        data = self._read("get", key)
        return None if data is None else bytes(data)

    def suffixes(self, keys: list[str], size: int) -> list[bytes]:
        return list(map(bytes, self._read("suffixes", keys, size)))

    def names(self, folder: str = "") -> list[str]:
        return list(self._read("names", folder))

    def has_writer(self) -> bool:
        return bool(self._read("has_writer"))
