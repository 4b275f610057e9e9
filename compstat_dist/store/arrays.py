"""Reading arrays chunk by chunk, for the writer and for readers alike; and adding rows."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from compstat_dist.store.backends import Readable
from compstat_dist.store.layout import ArraySpec, empty_spec, read_chunk, storable, usual_axis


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


class GrowingArrays(Arrays, ABC):
    """Arrays as the `Tables` that a method writes to."""

    def append(
        self,
        group: str,
        columns: Mapping[str, Any],
        dims: Sequence[str],
        along: str | None = None,
        length: int | None = None,
    ) -> None:
        for name, values in columns.items():
            self._add(f"{group}/{name}", storable(values), tuple(dims), len(columns), along, length)

    def put(self, group: str, columns: Mapping[str, Any], dims: Sequence[str] = ()) -> None:
        for name, given in columns.items():
            values = np.atleast_1d(storable(given))
            length = values.shape[usual_axis(tuple(dims))]
            self._add(f"{group}/{name}", values, tuple(dims), len(columns), None, length)

    def _add(self, path: str, values: np.ndarray, *layout: Any) -> None:
        """The `layout` of a new array is as `empty_spec` takes it."""
        if (spec := self.specs.get(path)) is None:
            self._create(path)
            spec = self.specs[path] = empty_spec(path, values, *layout)
        count = values.shape[spec.axis]
        if values.shape != spec.shape_at(count):
            raise ValueError(f"rows of shape {values.shape} do not fit {path} {spec.shape}")
        self._extend(spec, values)
        self.specs[path] = spec.grown(spec.length + count)

    @abstractmethod
    def _create(self, path: str) -> None: ...

    @abstractmethod
    def _extend(self, spec: ArraySpec, values: np.ndarray) -> None:
        """Add rows after the `spec`'s last."""
