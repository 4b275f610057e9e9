"""An array's elements, a few at a time, each with all of its rows.

Chunks hold whole rows, so this is a transposition. It takes bounded memory and linear time.
"""

import math
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, NamedTuple

import numpy as np

from compstat_dist.errors import StoreError
from compstat_dist.store.arrays import Arrays

SLAB_VALUES = 2**22  # in memory at once
_PIECE_VALUES = 2**19  # of an element that has more than a slab's
_RESCANS = 8  # slabs that are each read from the store; more go through a temporary file


class Slab(NamedTuple):
    """Some elements, by their `places` in a flattened row.

    `scan()` gives their values as `(elements, chains, rows)`: in one piece, unless there is one
    element with more than `SLAB_VALUES`. An array without chains has one.
    """

    places: np.ndarray
    chains: int
    rows: int
    scan: Callable[[], Iterator[np.ndarray]]
    path: str  # of their array

    def pooled(self) -> Iterator[np.ndarray]:
        """The pieces as `(elements, values)`."""
        return (piece.reshape(len(piece), -1) for piece in self.scan())


def width_of(arrays: Arrays, path: str) -> int:
    spec = arrays.specs[path]
    return math.prod(spec.shape[spec.axis + 1 :])


def slabs(arrays: Arrays, path: str, places: np.ndarray | None = None) -> Iterator[Slab]:
    """Slabs of the elements at `places`, or of all. Each is valid until the next is asked for."""
    spec = arrays.specs[path]
    places = np.arange(width_of(arrays, path)) if places is None else places
    chains = math.prod(spec.shape[: spec.axis])
    if spec.chunk_count == 1 and 0 < len(places) * chains * spec.length <= SLAB_VALUES:
        table = next(arrays.scan(path)).reshape(chains, spec.length, -1)
        whole = [table.transpose(2, 0, 1)[places].copy()]
        yield Slab(places, chains, spec.length, whole.__iter__, path)
        return
    step = max(1, SLAB_VALUES // max(1, chains * spec.length))
    parts = [slice(start, start + step) for start in range(0, len(places), step)]
    with tempfile.SpooledTemporaryFile(1) as file:
        read: Callable[[slice], Iterator[np.ndarray]] = partial(_gather, arrays, path, places)
        if len(parts) > _RESCANS:
            read = _spilled(_gather(arrays, path, places, slice(None), SLAB_VALUES), file)
        for part in parts:
            scan = partial(read, part)
            if chains * spec.length <= SLAB_VALUES:
                empty = np.empty((len(places[part]), chains, 0), spec.blank(0).dtype)
                scan = [np.concatenate([empty, *scan()], axis=2)].__iter__  # type: ignore[assignment]
            yield Slab(places[part], chains, spec.length, scan, path)


def _gather(
    arrays: Arrays, path: str, places: np.ndarray, part: slice, least: int = _PIECE_VALUES
) -> Iterator[np.ndarray]:
    """Those elements of the chunks, in pieces of at `least` so many values."""
    spec, own, held, count = arrays.specs[path], places[part], [], 0
    run = own[-1] - own[0] == len(own) - 1
    columns = slice(own[0], own[-1] + 1) if run else own
    for chunk in arrays.scan(path):
        table = chunk.reshape(math.prod(spec.shape[: spec.axis]), chunk.shape[spec.axis], -1)
        held.append(table[..., columns].copy())
        if (count := count + held[-1].size) >= least:
            yield _transposed(held)
            held, count = [], 0
    if held:
        yield _transposed(held)


def _transposed(tables: list[np.ndarray]) -> np.ndarray:
    return np.ascontiguousarray(np.concatenate(tables, axis=1).transpose(2, 0, 1))


def _spilled(
    blocks: Iterator[np.ndarray], file: IO[bytes]
) -> Callable[[slice], Iterator[np.ndarray]]:
    """Write the `blocks` to `file`, where the rows of neighbouring elements lie side by side."""
    layout = []
    try:
        for block in blocks:
            layout.append((file.tell(), block.shape, block.dtype))
            file.write(block.data)
    except OSError as error:
        raise StoreError(
            f"A summary this large needs a temporary file as large as its array ({error.strerror} "
            f"in {tempfile.gettempdir()}). Set TMPDIR to a folder that has the room."
        ) from None

    def read(part: slice) -> Iterator[np.ndarray]:
        for offset, (width, *shape), dtype in layout:
            start, stop, _ = part.indices(width)
            each = math.prod(shape) * dtype.itemsize
            file.seek(offset + start * each)
            yield np.frombuffer(file.read((stop - start) * each), dtype).reshape(-1, *shape)

    return read
