"""One commit of a store, as a reader sees it."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from compstat_dist.errors import InputError, StoreError
from compstat_dist.store.arrays import Arrays
from compstat_dist.store.backends import Readable
from compstat_dist.store.layout import Root, read_root

Value = TypeVar("Value")


class Snapshot(Arrays):
    """The rows that were committed when it was opened, however the store grows afterwards."""

    def __init__(self, backend: Readable) -> None:
        root = read_root(backend)
        if root is None:
            raise InputError(f"store: there is no run at {backend.location}.")
        super().__init__(backend, root.arrays)
        self.root: Root = root
        self._depth = 0  # of `reading`

    @property
    def attributes(self) -> dict[str, Any]:
        return self.root.attributes

    @property
    def settings(self) -> dict[str, Any]:
        """The call's settings and counts."""
        return self.attributes["settings"]

    @property
    def result(self) -> dict[str, Any]:
        """What the method's `report` said; a number that was not finite is None."""
        return self.attributes["result"]

    def remembered(self, key: Hashable, analyse: Callable[["Snapshot"], Value]) -> Value:
        """`analyse(self)`, for work that a summary and its warnings share.

        Only a run that is held in memory keeps the result, under the `key`.
        """
        return analyse(self)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Reads that are checked together, as they end: the check costs as much as the root."""
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1
            if not self._depth:
                self.require_current()

    def scan(self, path: str) -> Iterator[np.ndarray]:
        if not self._depth:
            self.require_current()
        yield from super().scan(path)
        if not self._depth:
            self.require_current()

    def rows(self, path: str, start: int, stop: int) -> np.ndarray:
        with self.reading():
            return super().rows(path, start, stop)

    def require_current(self) -> None:
        """Fail if rows of this commit have since been withdrawn, so that runs are never mixed."""
        latest = read_root(self.backend)
        if latest is None or latest.attributes["epoch"] != self.attributes["epoch"]:
            raise StoreError(
                f"The run in {self.backend.location} was replaced after it was opened. "
                "Open it again with open_run."
            )
