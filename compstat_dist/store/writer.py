"""The one writer of a store.

A commit writes chunks, then the numbered resume state, and last the root `zarr.json`. Nothing is
published until that root names it, and published rows never change, so a kill at any moment
leaves the last commit whole.
"""

import uuid
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.store.arrays import GrowingArrays
from compstat_dist.store.backends import PRIVATE, Backend
from compstat_dist.store.integrity import Checksum, require_whole
from compstat_dist.store.layout import (
    CHECKSUM_BYTES,
    METADATA,
    ArraySpec,
    Root,
    encode_chunk,
    encode_json,
    read_root,
)
from compstat_dist.store.state import STATE, encode


class Writer(GrowingArrays):
    """A context manager that holds the store's lock. `root` is the last commit, if any."""

    backend: Backend

    def __init__(self, backend: Backend) -> None:
        super().__init__(backend, {})
        self.root: Root | None = None
        self._epoch = uuid.uuid4().hex  # changes whenever published rows are withdrawn
        self._tails: dict[str, np.ndarray] = {}  # the last, unfilled chunk of each growing array
        self._unflushed: set[str] = set()
        self._checksums: dict[str, Checksum] = {}
        self._folded: dict[str, str] = {}  # the paths, by their lower case
        self._withdrawn: set[str] = set()  # groups and arrays whose files go after the next commit
        self._described: Mapping[str, ArraySpec] = {}  # what the arrays' own zarr.json files say

    def __enter__(self) -> Self:
        backend = self.backend
        names = backend.names()
        if names and PRIVATE not in names and read_root(backend) is None:
            raise InputError(
                f"store: the folder {backend.location} holds files that are not a compstat store. "
                "Name a new or empty folder."
            )
        if not backend.acquire():
            raise InputError(
                f"store: another run is writing to {backend.location}. "
                "Wait for it, stop it, or name another store."
            )
        return self

    def __exit__(self, *exception: object) -> None:
        self.backend.release()

    def load(self) -> None:
        """Take up the last commit."""
        self.root = read_root(self.backend)
        if self.root is not None:
            self.specs = dict(self.root.arrays)
            self._epoch = self.root.attributes["epoch"]

    def take_up(self) -> None:
        """Go on from the loaded commit, unless its chunks are not those that it published."""
        assert self.root is not None
        self._checksums = require_whole(self.backend, self.root)
        self._folded = {path.casefold(): path for path in self.specs}

    def clear(self) -> None:
        """Remove the stored run. Files that the user put beside it stay."""
        groups = self.root.groups if self.root else []
        self.backend.delete(METADATA)
        self.backend.barrier()
        for key in (*groups, STATE):
            self.backend.delete(key)
        self.root, self.specs, self._epoch = None, {}, uuid.uuid4().hex
        self._checksums, self._folded = {}, {}

    def drop(self, group: str) -> None:
        paths = self._dropped_with(group)
        for path in paths:
            del self.specs[path], self._checksums[path]
            self._folded.pop(path.casefold(), None)
            self._tails.pop(path, None)
            self._unflushed.discard(path)
        if paths:
            self._withdrawn.update(paths if group in paths else [group])
        if self.root is not None and not self.root.arrays.keys().isdisjoint(paths):
            self._epoch = uuid.uuid4().hex

    def save(self, name: str, value: Any) -> None:
        """Write resume state, which counts once a commit lists its name."""
        self.backend.put(f"{STATE}/{name}", encode(value))

    def commit(self, attributes: dict[str, Any], saved: Iterable[str]) -> None:
        """Publish all rows so far, with `attributes` and the resume state named in `saved`."""
        for path in sorted(self._unflushed):
            spec = self.specs[path]
            self._write_chunk(spec, last := spec.length // spec.chunk_length)
            self._checksums[path] = self._checksums[path].with_tail(spec, self._chunk(spec, last))
        self._unflushed.clear()
        self.backend.barrier()
        checksums = {path: checksum.value for path, checksum in self._checksums.items()}
        ours = {"epoch": self._epoch, "checksums": checksums}
        self._publish(Root(attributes | ours, dict(self.specs)))
        while self._withdrawn:
            self.backend.delete(self._withdrawn.pop())
        for name in set(self.backend.names(STATE)) - set(saved):
            self.backend.delete(f"{STATE}/{name}")

    def amend(self, changes: dict[str, Any]) -> None:
        """Change the last commit's attributes, and publish nothing else."""
        assert self.root is not None
        self._publish(Root(self.root.attributes | changes, self.root.arrays))

    def _publish(self, root: Root) -> None:
        self.backend.put(METADATA, root.encode())
        self.backend.barrier()
        self.root = root
        # For readers that open one group or array. They follow the root, so they are never ahead.
        changed = [spec for path, spec in root.arrays.items() if self._described.get(path) != spec]
        for spec in changed:
            self.backend.put(f"{spec.path}/{METADATA}", encode_json(spec.metadata()))
        for group in sorted({spec.path.partition("/")[0] for spec in changed}):
            self.backend.put(f"{group}/{METADATA}", root.encode_group(group))
        self._described = root.arrays

    def _create(self, path: str) -> None:
        assert self._withdrawn.isdisjoint([path, path.partition("/")[0]]), "it is still published"
        self._refuse_case_clash(path)
        self._checksums[path] = Checksum()

    def _extend(self, spec: ArraySpec, values: np.ndarray) -> None:
        path, count = spec.path, values.shape[spec.axis]
        if path not in self._tails:
            tail = spec.padding()
            if filled := spec.length % spec.chunk_length:
                tail[spec.along(slice(filled))] = self._chunk(spec, spec.chunk_count - 1)
            self._tails[path] = tail
        tail, taken = self._tails[path], 0
        while taken < count:
            number, filled = divmod(spec.length + taken, spec.chunk_length)
            size = min(count - taken, spec.chunk_length - filled)
            rows = values[spec.along(slice(taken, taken + size))]
            np.copyto(tail[spec.along(slice(filled, filled + size))], rows)
            taken += size
            self._unflushed.add(path)
            if filled + size == spec.chunk_length:
                data = self._write_chunk(spec, number)
                self._checksums[path] = self._checksums[path].with_chunks(data[-CHECKSUM_BYTES:])
                self._unflushed.discard(path)
                tail[...] = spec.padding()

    def _write_chunk(self, spec: ArraySpec, number: int) -> bytes:
        data = encode_chunk(spec, self._tails[spec.path])
        self.backend.put(spec.chunk_key(number), data)
        return data

    def _chunk(self, spec: ArraySpec, number: int) -> np.ndarray:
        full, filled = divmod(spec.length, spec.chunk_length)
        if number == full and spec.path in self._tails:
            return self._tails[spec.path][spec.along(slice(filled))].copy()
        return super()._chunk(spec, number)

    def _refuse_case_clash(self, path: str) -> None:
        twin = self._folded.setdefault(path.casefold(), path)
        if twin != path and self.backend.is_folder(PRIVATE.upper()):
            raise InputError(
                f"{path} and {twin} differ only in letter case, which the file system of "
                f"{self.backend.location} ignores. Rename one of them."
            )
