"""A stored run that the driver of another run reads as its input."""

import os
from functools import cached_property
from typing import Any

from compstat_dist.errors import InputError
from compstat_dist.store.backends import Memory
from compstat_dist.store.opening import open_backend
from compstat_dist.store.reader import Snapshot


class LinkedRun:
    """It pickles as its location, which no worker opens, but a submitted job's driver does.

    Errors name the `argument` that gave it, and call what it holds its `contents`.
    """

    def __init__(self, snapshot: Snapshot, argument: str, contents: str) -> None:
        self._argument, self._contents = argument, contents
        self._location = None if isinstance(snapshot.backend, Memory) else snapshot.backend.location
        self._epoch = snapshot.attributes["epoch"]
        self.snapshot = snapshot

    def __getstate__(self) -> dict[str, Any]:
        kind = type(self)
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(kind, name, None), cached_property)
        }

    @cached_property
    def snapshot(self) -> Snapshot:
        if self._location is None:
            raise InputError(
                f"{self._argument}: a submitted job cannot read {self._contents} that are in this "
                "process's memory. Give that run a store that the scheduler's host can reach."
            )
        snapshot = Snapshot(open_backend(self._location))
        if snapshot.attributes["epoch"] != self._epoch:
            raise InputError(
                f"{self._argument}: {self._location} holds another run on the scheduler's host."
            )
        return snapshot

    def require_apart(self, store: Any) -> None:
        """`overwrite` must not destroy what the run is to read."""
        if isinstance(store, str | os.PathLike) and open_backend(store).location == self._location:
            raise InputError(
                f"store: {self._location} holds the {self._contents}. Name another for the results."
            )
