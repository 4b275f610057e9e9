"""Reading arrays chunk by chunk, for the writer and for readers alike."""

from collections.abc import Iterator, Mapping

import numpy as np

from compstat_dist.store.backends import Readable
from compstat_dist.store.layout import ArraySpec, read_chunk


class Arrays:
    """A store's arrays by path, such as `"posterior/mu"`."""

    def __init__(self, backend: Readable, specs: Mapping[str, ArraySpec]) -> None:
        self.backend = backend
        self.specs = dict(specs)

    def __contains__(self, path: str) -> bool:
        return path in self.specs

    def names(self, group: str) -> list[str]:
        """The group's variables in the order written, without its coordinates."""
        members = ((path.partition("/"), spec) for path, spec in self.specs.items())
        return [name for (top, _, name), spec in members if top == group and spec.dims != (name,)]

    def groups(self) -> list[str]:
        return list(dict.fromkeys(path.partition("/")[0] for path in self.specs))

    def length(self, path: str) -> int:
        """Rows along the growing axis; 0 for an array not yet written."""
        return self.specs[path].length if path in self.specs else 0

    def scan(self, path: str) -> Iterator[np.ndarray]:
        """The array in read-only pieces along its growing axis, so that memory stays bounded."""
        spec = self.specs[path]
        for number in range(spec.chunk_count):
            yield self._chunk(spec, number)

    def read(self, path: str, step: int = 1) -> np.ndarray:
        """The whole array, or every `step`-th row along its growing axis."""
        spec = self.specs[path]
        values, filled = spec.blank(-(-spec.length // step)), 0
        for number, chunk in enumerate(self.scan(path)):
            rows = chunk[spec.along(slice(-number * spec.chunk_length % step, None, step))]
            count = rows.shape[spec.axis]
            values[spec.along(slice(filled, filled + count))] = rows
            filled += count
        return values

    def rows(self, path: str, start: int, stop: int) -> np.ndarray:
        """The rows from `start` to `stop` along the growing axis, as far as there are any."""
        spec = self.specs[path]
        stop, size = min(stop, spec.length), spec.chunk_length
        pieces = [
            self._chunk(spec, first // size)[spec.along(slice(max(0, start - first), stop - first))]
            for first in range(start - start % size, stop, size)
        ]
        return np.concatenate([spec.blank(0), *pieces], axis=spec.axis)

    def take(self, path: str, places: np.ndarray) -> np.ndarray:
        """The rows at these rising `places`, from only the chunks that hold them."""
        spec = self.specs[path]
        groups = np.split(places, np.flatnonzero(np.diff(places // spec.chunk_length)) + 1)
        pieces = [
            self.rows(path, own[0], own[-1] + 1).take(own - own[0], spec.axis)
            for own in filter(len, groups)
        ]
        return np.concatenate([spec.blank(0), *pieces], axis=spec.axis)

    def _chunk(self, spec: ArraySpec, number: int) -> np.ndarray:
        return read_chunk(self.backend, spec, number)
