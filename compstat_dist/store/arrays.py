"""Reading arrays chunk by chunk, for the writer and for readers alike; and adding rows."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.models.axes import Axes, Axis, Labelling, default_dim
from compstat_dist.models.labels import as_coordinate
from compstat_dist.store.backends import Readable
from compstat_dist.store.layout import ArraySpec, empty_spec, read_chunk, storable, usual_axis

SHORT_AXIS = 10**5  # elements, up to which an axis without labels has its positions as coordinate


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

    def keys(self, path: str, first: int | None = None) -> list[np.ndarray]:
        """The coordinate, or else the positions, of each axis from the `first` on.

        By default those are the axes of an element: all after the growing one.
        """
        spec, group = self.specs[path], path.partition("/")[0]
        axes = list(zip(spec.dims, spec.shape, strict=True))
        return [
            self.read(f"{group}/{dim}") if f"{group}/{dim}" in self else np.arange(size)
            for dim, size in axes[spec.axis + 1 if first is None else first :]
        ]

    def labelled_axes(self, group: str) -> dict[str, Axes]:
        """Those of the elements of a group's variables, where any has a name or labels."""
        found = {}
        for name in self.names(group):
            spec, axes = self.specs[f"{group}/{name}"], []
            for number, keys in enumerate(self.keys(spec.path)):
                dim, labels = spec.dims[spec.axis + 1 + number], keys.tolist()
                named, plain = dim != default_dim(name, number), labels == list(range(len(keys)))
                axes.append(Axis(dim if named else None, None if plain else labels))
            if any(map(any, axes)):
                found[name] = tuple(axes)
        return found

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

    labelling = Labelling()

    def append(
        self,
        group: str,
        columns: Mapping[str, Any],
        dims: Sequence[str],
        along: str | None = None,
        length: int | None = None,
    ) -> None:
        for name, values in columns.items():
            self._add(f"{group}/{name}", storable(values), tuple(dims), columns, along, length)

    def put(self, group: str, columns: Mapping[str, Any], dims: Sequence[str] = ()) -> None:
        for name, given in columns.items():
            values = np.atleast_1d(storable(given))
            length = values.shape[usual_axis(tuple(dims))]
            self._add(f"{group}/{name}", values, tuple(dims), columns, None, length)

    def _add(
        self,
        path: str,
        values: np.ndarray,
        dims: tuple[str, ...],
        siblings: Collection[str],
        *layout: Any,
    ) -> None:
        """The `layout` of a new array is as `empty_spec` takes it."""
        if (spec := self.specs.get(path)) is None:
            if further := values.shape[len(dims) :]:
                dims = self._with_further_axes(path, dims, further, siblings)
            self._create(path)
            spec = self.specs[path] = empty_spec(path, values, dims, len(siblings), *layout)
        elif spec.dims[: len(dims)] != dims:
            name = path.partition("/")[2]
            raise InputError(f"dims: the results use the name {name!r}; rename that dimension.")
        count = values.shape[spec.axis]
        if values.shape != spec.shape_at(count):
            raise ValueError(f"rows of shape {values.shape} do not fit {path} {spec.shape}")
        self._extend(spec, values)
        self.specs[path] = spec.grown(spec.length + count)

    def _with_further_axes(
        self, path: str, dims: tuple[str, ...], shape: tuple[int, ...], taken: Collection[str]
    ) -> tuple[str, ...]:
        """Name them, and write their coordinates. One whose name is taken gets ArviZ's default."""
        group, _, name = path.partition("/")
        for number, axis in enumerate(self.labelling.axes(name, shape)):
            size, dim = shape[number], axis.dim
            if dim is None or dim in taken or dim in dims or not self._can_share(group, axis, size):
                dim = default_dim(name, number)
            if f"{group}/{dim}" not in self and (axis.labels or axis.dim or 0 < size <= SHORT_AXIS):
                labels = as_coordinate(axis.labels) if axis.labels else np.arange(size)
                self.put(group, {dim: labels}, [dim])
            dims += (dim,)
        return dims

    def _can_share(self, group: str, axis: Axis, size: int) -> bool:
        """Whether the group lacks a dimension of that name, or has the very same."""
        if (known := self.specs.get(path := f"{group}/{axis.dim}")) is None:
            return True
        if (known.dims, known.shape) != ((axis.dim,), (size,)):
            return False
        return not axis.labels or self.read(path).tolist() == as_coordinate(axis.labels).tolist()

    def _dropped_with(self, name: str) -> list[str]:
        """The paths of a group's arrays; or of one array, and the coordinates that only it has."""
        if name not in self:
            return [path for path in self.specs if path.startswith(f"{name}/")]
        group = name.partition("/")[0]
        others = (path for one in self.names(group) if (path := f"{group}/{one}") != name)
        used = {dim for path in others for dim in self.specs[path].dims}
        own = (f"{group}/{dim}" for dim in self.specs[name].dims if dim not in used)
        return [name, *filter(self.__contains__, own)]

    @abstractmethod
    def _create(self, path: str) -> None: ...

    @abstractmethod
    def _extend(self, spec: ArraySpec, values: np.ndarray) -> None:
        """Add rows after the `spec`'s last."""
