"""Whether a store's chunks are those that its root published.

A chunk's own checksum cannot tell. A copy that was made while the store grew has sound chunks of
an earlier commit, and one on a disk that ignores case has another array's. So the root holds a
checksum of each array, which is checked without reading its full chunks.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

import google_crc32c
import numpy as np

from compstat_dist.errors import DamageError
from compstat_dist.store.backends import Readable
from compstat_dist.store.layout import (
    CHECKSUM_BYTES,
    METADATA,
    ArraySpec,
    Root,
    encode_chunk,
    read_chunk,
)

_WHILE_GROWING = "as when a store is copied while its run goes on"
_ONTO_CASELESS = "as when a store is copied onto a disk that ignores the case of letters"


class Checksum(NamedTuple):
    """A CRC-32C of those of an array's full chunks; and its `value`, with the rows after them."""

    full: int = 0
    value: int = 0

    def with_chunks(self, checksums: bytes) -> "Checksum":
        full = int(google_crc32c.extend(self.full, checksums))
        return Checksum(full, full)

    def with_tail(self, spec: ArraySpec, rows: np.ndarray) -> "Checksum":
        own = encode_chunk(spec, rows)[-CHECKSUM_BYTES:]
        return Checksum(self.full, int(google_crc32c.extend(self.full, own)))


def _checksum_of(backend: Readable, spec: ArraySpec) -> Checksum:
    keys = [spec.chunk_key(number) for number in range(spec.length // spec.chunk_length)]
    found = backend.suffixes(keys, CHECKSUM_BYTES) if keys else []
    if not all(found):  # which plain zarr would read as fill values
        raise DamageError(backend.location, f"its chunk {keys[found.index(b'')]} is missing")
    checksum = Checksum().with_chunks(b"".join(found))
    if len(keys) == spec.chunk_count:
        return checksum
    return checksum.with_tail(spec, read_chunk(backend, spec, len(keys)))


def require_whole(backend: Readable, root: Root) -> dict[str, Checksum]:
    """Each array's checksum, unless a chunk is missing or is not that commit's."""
    found = {path: _checksum_of(backend, spec) for path, spec in root.arrays.items()}
    for fault in _faults(backend, root, found):
        raise DamageError(backend.location, fault)
    return found


def mixtures(backend: Readable, root: Root, skip: Collection[str]) -> Iterator[str]:
    """A phrase for each array, but those to `skip`, whose chunks are not that commit's."""
    paths = [path for path in root.arrays if path not in skip]
    return _faults(
        backend, root, {path: _checksum_of(backend, root.arrays[path]) for path in paths}
    )


def _faults(backend: Readable, root: Root, found: dict[str, Checksum]) -> Iterator[str]:
    twins = defaultdict(list)
    for path in found:
        twins[path.casefold()].append(path)
    if (published := root.attributes.get("checksums")) is None:
        yield from _faults_without_checksums(backend, root, found, list(twins.values()))
        return
    for path, checksum in found.items():
        if checksum.value != published[path]:
            cause = _ONTO_CASELESS if twins[path.casefold()][1:] else _WHILE_GROWING
            yield f"the chunks of {path} are not those that its last commit wrote, {cause}"


def _faults_without_checksums(
    backend: Readable, root: Root, found: dict[str, Checksum], twins: list[list[str]]
) -> Iterator[str]:
    """The signs that remain in a store of version 0.1.0."""
    pairs = [own for own in twins if own[1:] and any(root.arrays[path].length for path in own)]
    if pairs and all(len({found[path] for path in own}) == 1 for own in pairs):
        yield f"{' and '.join(pairs[0])} hold the same chunks, {_ONTO_CASELESS}"
    if root.attributes["status"] in ("running", "failed"):  # its arrays' own files may lag
        return
    for path in found:
        with suppress(TypeError, ValueError, KeyError):  # readers can do without that file
            if tuple(json.loads(backend.get(f"{path}/{METADATA}") or b"")["shape"]) < (
                root.arrays[path].shape
            ):
                yield f"the files of {path} are from before its last commit, {_WHILE_GROWING}"
