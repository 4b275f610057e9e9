"""Laying a study's results out by item, for xarray; and stacking them again, to carry on.

An array that differs in length between cells is padded with NaN, and matched by its labels if it
has any. Where that would multiply its size, it is left stacked alone.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from compstat_dist.inference.method import Tables
from compstat_dist.methods.studies.outcomes import ERROR, RUNS, TEXT, TEXTS, WARNINGS, Stack
from compstat_dist.methods.studies.stored import (
    PAGE_VALUES,
    REPLICATE,
    RUNNING,
    STACKED,
    Source,
    StoredStudy,
    append_stack,
)
from compstat_dist.models.labels import as_coordinate, is_name
from compstat_dist.records import record

SETTINGS = "item_settings"
_MOST_PADDING, _SMALL = 8, 2**20  # times its own size, for an array of more values than that
_MOST_JOINED = 4  # times the longest cell's labels, beyond which they are no common set


@record
class Uneven:
    """The paths of the variables whose lengths or labels differ between cells."""

    padded: list[str] = field(default_factory=list)
    stacked: list[str] = field(default_factory=list)  # and not padded as well


@dataclass
class _Axis:
    """A group's dimension. `labels` are its coordinate; `own` has each cell's, if they vary."""

    size: int
    labels: np.ndarray | None = None
    own: Source | None = None

    @property
    def is_joined(self) -> bool:
        return self.labels is not None and self.own is not None

    def places(self, cells: np.ndarray) -> list[np.ndarray]:
        """Where each cell's labels lie in the coordinate."""
        assert self.labels is not None and self.own is not None
        known = {label: place for place, label in enumerate(self.labels.tolist())}
        each = self.own.take(cells).arrays()
        return [np.array([known[label] for label in one.tolist()], int) for one in each]


class Arrangement:
    """Writes the `study` to `tables`: all of it, or one `item` or one `replicate` of that."""

    def __init__(
        self,
        study: StoredStudy,
        tables: Tables,
        item: int | None = None,
        replicate: int | None = None,
    ) -> None:
        self._study, self._tables, self.uneven = study, tables, Uneven()
        self._items = slice(None) if item is None else slice(item, item + 1)
        grid = study.grid if item is None else replace(study.grid, items=1)
        self.grid = grid = grid if replicate is None else replace(grid, replicates=None)
        self._first = (item or 0) * study.grid.width + (replicate or 0)  # the study's own number
        rows = grid.rows() + self._first
        reached = np.flatnonzero(np.isin(rows, study.finished).any(axis=1))
        self._rows = rows[: reached.max(initial=-1) + 1]
        self._answered = self._rows[np.isin(self._rows, study.answered)]  # in the rows' order

    def write(self) -> None:
        if not len(self._rows):
            return
        self._write_settings()
        groups = defaultdict(list)
        for path in self._study.columns:
            groups[path.partition("/")[0]].append(path)
        for group, paths in groups.items():
            self._write_group(group, paths)
        self._write_items(RUNS)
        for path in TEXTS:
            if (source := self._study.source(path)) or path in (WARNINGS, ERROR):
                self._write_array(path, source, {}, TEXT.dtype)

    def _write_settings(self) -> None:
        fields = [entry.fields() for entry in self._study.entries[self._items]]
        names = [name for name in fields[0] if is_name(name) and name not in self.grid.dims]
        for name in names:
            values = as_coordinate([own.get(name, math.nan) for own in fields])
            self._tables.put(SETTINGS, {name: values}, [self.grid.dimension])
        if names:
            self._write_items(SETTINGS, len(fields))

    def _write_items(self, group: str, count: int | None = None) -> None:
        grid, labels = self.grid, as_coordinate(self._study.labels)[self._items]
        count = count or (grid.items if grid.by_replicate else len(self._rows))
        self._tables.put(group, {grid.dimension: labels[:count]}, [grid.dimension])

    def _write_group(self, group: str, paths: list[str]) -> None:
        variables, axes = self._study.paths(group), self._axes(group, paths)
        written = False
        for path in variables:
            if (source := self._source(path)) is None:
                continue
            column = self._study.columns[path]
            own = {dim: axes[dim] for dim in column.dims}
            shapes = source.shapes[np.isin(source.cells, self._answered)]
            sizes = [axis.size for axis in own.values()]
            even = (shapes == sizes).all() and not any(axis.own for axis in own.values())
            whole = even and len(shapes) == len(self._answered) and all(sizes)
            if not whole:
                self._stack(path, source)
            if not (whole or _is_worth_padding(shapes, sizes)):
                self.uneven.stacked.append(path)
                continue
            if not even:
                self.uneven.padded.append(path)
            gaps = not whole or len(shapes) < self._rows.size
            promoted = gaps and column.dtype != "string" and np.dtype(column.dtype).kind != "f"
            self._write_array(path, source, own, "float64" if promoted else column.dtype)
            written = True
        for dim, axis in axes.items():
            self._write_labels(group, dim, axis)
        if written:
            self._write_items(group)

    def _source(self, path: str) -> Source | None:
        source = self._study.source(path) if path in self._study.columns else None
        return source if source and np.isin(source.cells, self._answered).any() else None

    def _axes(self, group: str, paths: list[str]) -> dict[str, _Axis]:
        sizes: dict[str, int] = {}
        users: dict[str, np.ndarray] = {}  # the cells that have the dimension
        for path in paths:
            if (source := self._source(path)) is not None:
                mine = np.isin(source.cells, self._answered)
                longest = source.shapes[mine].max(axis=0).tolist()
                for dim, size in zip(self._study.columns[path].dims, longest, strict=True):
                    sizes[dim] = max(size, sizes.get(dim, 0))
                    users[dim] = np.union1d(users.get(dim, source.cells[:0]), source.cells[mine])
        return {
            dim: self._axis(size, users[dim], self._source(f"{group}/{dim}"))
            for dim, size in sizes.items()
        }

    def _axis(self, size: int, users: np.ndarray, own: Source | None) -> _Axis:
        if own is None or not size or not np.isin(users, own.cells).all():
            return _Axis(size, None, own)
        first = next(own.pages(self._answered)).take(np.zeros(1, int)).values
        joined, alike = dict.fromkeys(first.tolist()), len(users) == len(self._answered)
        distinct = len(joined) == len(first)
        for stack in own.pages(self._answered):
            even = (stack.shapes == len(first)).all()
            if even and np.array_equal(stack.values, np.tile(first, len(stack.cells))):
                continue
            alike = False
            for labels in map(np.ndarray.tolist, stack.arrays()):
                joined |= (once := dict.fromkeys(labels))
                distinct &= len(once) == len(labels) and all(one == one for one in labels)
                if not distinct or len(joined) > _MOST_JOINED * size:
                    return _Axis(size, None, own)
        if alike:
            return _Axis(size, first)
        return _Axis(len(joined), np.array(list(joined), first.dtype), own)

    def _write_labels(self, group: str, dim: str, axis: _Axis) -> None:
        path, name = f"{group}/{dim}", self.grid.inner(dim)
        if axis.labels is not None:
            self._tables.put(group, {name: axis.labels}, [name])
        if (own := axis.own) is None:
            return
        self._stack(path, own)
        shapes = own.shapes[np.isin(own.cells, self._answered)]
        if axis.labels is None and _is_worth_padding(shapes, [axis.size]):
            text = self._study.columns[path].dtype == "string"
            self._write_array(f"{path}_label", own, {dim: axis}, "string" if text else "float64")

    def _stack(self, path: str, source: Source) -> None:
        for stack in source.pages(self._answered):
            own = replace(stack, cells=stack.cells - self._first)
            append_stack(self._tables, STACKED, path, own, self.grid)

    def _write_array(
        self, path: str, source: Source | None, axes: dict[str, _Axis], dtype: str
    ) -> None:
        grid, (group, _, name) = self.grid, path.partition("/")
        sizes = [axis.size for axis in axes.values()]
        dims = [*grid.dims, *map(grid.inner, axes)]
        along = REPLICATE if grid.by_replicate else grid.dimension
        step = max(1, PAGE_VALUES // (grid.row_length * math.prod(sizes)))
        for first in range(0, len(self._rows), step):
            rows = self._rows[first : first + step]
            values = _blank((rows.size, *sizes), dtype)
            if source is not None:
                stack = source.take(cells := rows.ravel())
                _fill(values, np.flatnonzero(np.isin(cells, stack.cells)), stack, [*axes.values()])
            values = values.reshape(*rows.shape[: len(grid.dims)], *sizes)
            values = values.swapaxes(0, 1) if grid.by_replicate else values
            self._tables.append(group, {grid.inner(name): values}, dims, along, len(self._rows))


def _is_worth_padding(shapes: np.ndarray, sizes: list[int]) -> bool:
    padded = len(shapes) * math.prod(sizes)
    return 0 < padded <= max(_SMALL, _MOST_PADDING * shapes.prod(axis=1).sum())


def _blank(shape: tuple[int, ...], dtype: str) -> np.ndarray:
    if dtype == "string":
        return np.full(shape, "", object)
    return np.full(shape, np.nan if np.dtype(dtype).kind == "f" else 0, dtype)


def _fill(values: np.ndarray, rows: np.ndarray, stack: Stack, axes: list[_Axis]) -> None:
    joined = {
        number: axis.places(stack.cells) for number, axis in enumerate(axes) if axis.is_joined
    }
    if not joined and (stack.shapes == values.shape[1:]).all():
        values[rows] = stack.values.reshape(len(rows), *values.shape[1:])
        return
    for number, (row, array) in enumerate(zip(rows, stack.arrays(), strict=True)):
        index: Any = tuple(map(slice, array.shape))
        if joined:
            sizes = enumerate(array.shape)
            index = np.ix_(*(joined[k][number] if k in joined else range(n) for k, n in sizes))
        values[row][index] = array


def stack_again(study: StoredStudy, tables: Tables) -> None:
    """Move an arranged study back to the group `running`, to which more can be added."""
    cells = study.grid.in_order(study.answered)
    for path in study.columns:
        for stack in source.pages(cells) if (source := study.source(path)) else ():
            append_stack(tables, RUNNING, path, stack, study.grid)
    for path in TEXTS:
        for stack in study.texts(path):
            append_stack(tables, RUNNING, path, stack, study.grid)
    inner = {path.partition("/")[0] for path in study.columns}
    for group in (*inner, RUNS, SETTINGS, STACKED, f"{STACKED}_index"):
        tables.drop(group)
