"""A run whose arrays stay NumPy arrays in this process, for one that is too brief for a store."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any
from weakref import proxy

import numpy as np

from compstat_dist.store.arrays import GrowingArrays
from compstat_dist.store.backends import Memory
from compstat_dist.store.layout import METADATA, ArraySpec, Root, encode_chunk
from compstat_dist.store.reader import Snapshot, Value


class _Contents(Memory):
    """It composes a store's bytes only if they are asked for, as by xarray."""

    def __init__(self) -> None:
        super().__init__()
        self.specs: dict[str, ArraySpec] = {}
        self.root = Root({"epoch": "", "format_version": 1}, self.specs)
        self.pieces: dict[str, list[np.ndarray]] = {}

    def whole(self, spec: ArraySpec) -> np.ndarray:
        if len(pieces := self.pieces[spec.path]) > 1:
            pieces[:] = [np.concatenate(pieces, spec.axis)]
        pieces[0].flags.writeable = False
        return pieces[0]

    def chunk(self, spec: ArraySpec, number: int) -> np.ndarray:
        values, size = self.whole(spec), spec.chunk_length
        if spec.length <= size:
            return values
        return np.ascontiguousarray(values[spec.along(slice(number * size, (number + 1) * size))])

    def get(self, key: str) -> bytes | None:
        if key == METADATA:
            return self.root.encode()
        path, _, name = key.rpartition("/")
        spec = self.specs[path]
        rows, values = self.chunk(spec, int(name.split(".")[1 + spec.axis])), spec.padding()
        values[spec.along(slice(rows.shape[spec.axis]))] = rows
        return encode_chunk(spec, values)


class HeldRun(Snapshot, GrowingArrays):
    """Both the tables that a method writes, and the snapshot that its summary reads.

    It has the chunks that a store would have, so that sums over them come out the same.
    """

    def __init__(self) -> None:
        self.backend = self._contents = contents = _Contents()
        self.specs, self.root, self._depth = contents.specs, contents.root, 1
        self._remembered: dict[Any, Any] = {}

    def whole(self, path: str) -> np.ndarray:
        """The array itself, read-only."""
        return self._contents.whole(self.specs[path])

    def read(self, path: str, step: int = 1) -> np.ndarray:
        values = self.whole(path)
        return (
            values if step == 1 else values[self.specs[path].along(slice(0, None, step))]
        ).copy()

    def scan(self, path: str) -> Iterator[np.ndarray]:
        spec = self.specs[path]
        return (self._contents.chunk(spec, number) for number in range(spec.chunk_count))

    def remembered(self, key: Hashable, analyse: Callable[[Snapshot], Value]) -> Value:
        if key not in self._remembered:
            self._remembered[key] = analyse(proxy(self))  # so that it is freed at once
        return self._remembered[key]

    def drop(self, group: str) -> None:
        for path in self._dropped_with(group):
            del self.specs[path], self._contents.pieces[path]

    def reading(self) -> AbstractContextManager[None]:  # type: ignore[override]
        return nullcontext()

    def require_current(self) -> None:
        """No other run can replace it."""

    def _create(self, path: str) -> None:
        self._contents.pieces[path] = []

    def _extend(self, spec: ArraySpec, values: np.ndarray) -> None:
        kind: Any = object if spec.dtype == "string" else spec.dtype
        self._contents.pieces[spec.path].append(values.astype(kind, "C", "same_kind"))

    def _chunk(self, spec: ArraySpec, number: int) -> np.ndarray:
        return self._contents.chunk(spec, number)
