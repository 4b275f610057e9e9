"""The two layouts of a study's results in its store, and reading either.

While it runs, outcomes come in any order and any length, so each path is *stacked*: one flat array
in the group `running`, and an index of items, replicates and shapes in `running_index`. When it
stops, `arrangement` lays them out by item. Those that differ in length stay stacked too, in the
groups `stacked` and `stacked_index`, which is where they are read from.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from compstat_dist.errors import InputError, suggestion
from compstat_dist.inference.method import ReadableTables, Tables
from compstat_dist.methods.studies.entries import Entry, read_entries
from compstat_dist.methods.studies.labels import name_of
from compstat_dist.methods.studies.outcomes import (
    RUNS,
    STATUS,
    TEXT,
    Column,
    Stack,
    edges_of,
    places_of,
)
from compstat_dist.models.labels import Label, as_label

RUNNING, STACKED, REPLICATE = "running", "stacked", "replicate"
PAGE_VALUES = 2**19  # in memory at once
_SEARCHED = 50_000  # labels, for one that is like a mistyped one


@dataclass(frozen=True)
class Grid:
    """The cells. They are computed and stored a *row* at a time, along the longer side."""

    dimension: str  # of the items
    items: int
    replicates: int | None

    @property
    def width(self) -> int:
        return self.replicates or 1

    @property
    def dims(self) -> tuple[str, ...]:
        return (self.dimension, REPLICATE) if self.replicates else (self.dimension,)

    @property
    def by_replicate(self) -> bool:
        return self.width > self.items

    @property
    def row_length(self) -> int:
        return min(self.items, self.width)

    def rows(self) -> np.ndarray:
        cells = np.arange(self.items * self.width).reshape(self.items, self.width)
        return cells.T if self.by_replicate else cells

    def locate(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's row, and its place in that."""
        items, replicates = np.divmod(cells, self.width)
        return (replicates, items) if self.by_replicate else (items, replicates)

    def in_order(self, cells: np.ndarray) -> np.ndarray:
        return cells[np.lexsort(self.locate(cells)[::-1])]

    def inner(self, name: str) -> str:
        """The stored name of an outcome's array or axis, which may clash with the grid's own."""
        return f"inner_{name}" if name in self.dims else name


def append_stack(tables: Tables, home: str, path: str, stack: Stack, grid: Grid) -> None:
    name, cells = path.replace("/", ".", 1), grid.items * grid.width
    index = np.column_stack([*np.divmod(stack.cells, grid.width), stack.shapes])
    each = math.ceil(len(stack.values) / len(index)) or 1
    tables.append(home, {name: stack.values}, [f"{name}_value"], length=each * cells)
    tables.append(f"{home}_index", {name: index}, [f"{name}_cell", f"{name}_field"], length=cells)


class Source(ABC):
    """One path's arrays. `cells` are those that have it, rising; `shapes` has a row for each."""

    cells: np.ndarray
    shapes: np.ndarray

    def take(self, cells: np.ndarray) -> Stack:
        """Those of the `cells` that have it, in that order."""
        return self._stack(self._rows(cells))

    def pages(self, cells: np.ndarray) -> Iterator[Stack]:
        """The same in pieces of bounded size, none empty."""
        rows = self._rows(cells)
        pages = (self.shapes[rows].prod(axis=1) + 1).cumsum() // PAGE_VALUES
        return map(self._stack, filter(len, np.split(rows, np.flatnonzero(np.diff(pages)) + 1)))

    def _rows(self, cells: np.ndarray) -> np.ndarray:
        rows = self.cells.searchsorted(cells)
        inside = rows < len(self.cells)
        return rows[inside][self.cells[rows[inside]] == cells[inside]]

    def _stack(self, rows: np.ndarray) -> Stack:
        return Stack(self.cells[rows], self.shapes[rows], self._values(rows))

    @abstractmethod
    def _values(self, rows: np.ndarray) -> np.ndarray: ...


class _Stacked(Source):
    def __init__(self, tables: ReadableTables, home: str, name: str, grid: Grid) -> None:
        self._tables, self._path = tables, f"{home}/{name}"
        index = tables.read(f"{home}_index/{name}")
        cells, self._edges = index[:, 0] * grid.width + index[:, 1], edges_of(index[:, 2:])
        self.cells, from_end = np.unique(cells[::-1], return_index=True)
        self._entries = len(cells) - 1 - from_end  # a cell that was tried again has several
        self.shapes = index[self._entries, 2:]

    def _values(self, rows: np.ndarray) -> np.ndarray:
        entries = self._entries[rows]
        if len(entries) and (np.diff(entries) == 1).all():
            return self._tables.rows(self._path, *self._edges[[entries[0], entries[-1] + 1]])
        rising = np.sort(entries)
        values = self._tables.take(self._path, places_of(self._edges, rising))
        edges = np.r_[0, (self._edges[rising + 1] - self._edges[rising]).cumsum()]
        return values[places_of(edges, rising.searchsorted(entries))]


class _Arranged(Source):
    """An array that has the grid's dimensions, and the same shape in all the `cells`."""

    def __init__(self, study: "StoredStudy", path: str, column: Column, cells: np.ndarray) -> None:
        self._tables, self._grid, self._path, self.cells = study.tables, study.grid, path, cells
        self._dtype = object if column.dtype == "string" else column.dtype
        self._shape = self._tables.rows(path, 0, 0).shape[len(self._grid.dims) :]
        self.shapes = np.broadcast_to(np.array(self._shape, int), (len(cells), len(self._shape)))

    def _values(self, rows: np.ndarray) -> np.ndarray:
        lines, places = self._grid.locate(self.cells[rows])
        size = math.prod(self._shape)
        values = np.empty((len(rows), size), self._dtype)
        wanted, step = np.unique(lines), max(1, PAGE_VALUES // (size * self._grid.row_length))
        for first in range(0, len(wanted), step):
            part = self._tables.take(self._path, own := wanted[first : first + step])
            part = part.swapaxes(0, 1) if self._grid.by_replicate else part
            here = (own[0] <= lines) & (lines <= own[-1])
            table = part.reshape(len(own), self._grid.row_length, size)
            values[here] = table[own.searchsorted(lines[here]), places[here]]
        return values.ravel()


class _Shared(Source):
    """A coordinate that all the `cells` have alike."""

    def __init__(self, labels: np.ndarray, cells: np.ndarray) -> None:
        self._labels, self.cells = labels, cells
        self.shapes = np.broadcast_to(len(labels), (len(cells), 1))

    def _values(self, rows: np.ndarray) -> np.ndarray:
        return np.tile(self._labels, len(rows))


class StoredStudy:
    """A study's results in either layout, from its tables and its `report`."""

    def __init__(self, tables: ReadableTables, report: Mapping[str, Any]) -> None:
        self.tables, self.kind, self.flags = tables, report["kind"], report["flags"]
        self.grid = Grid(report["dimension"], report["items"], report["replicates"])
        self.columns = {
            path: Column(tuple(dims), dtype) for path, (dims, dtype) in report["columns"].items()
        }
        self.is_arranged = STATUS in tables

    @cached_property
    def entries(self) -> list[Entry]:
        return read_entries(self.tables)

    @cached_property
    def labels(self) -> list[Label]:
        return [entry.label for entry in self.entries]

    def item_of(self, label: Any) -> int:
        keys = [entry.key for entry in self.entries]
        if (key := str(as_label(label))) not in keys:
            raise InputError(
                f"The run has no {name_of(self.grid.dimension, as_label(label))}. "
                f"{suggestion(key, keys[:_SEARCHED])}"
            )
        return keys.index(key)

    def name_of(self, cell: int) -> str:
        item, replicate = divmod(int(cell), self.grid.width)
        number = replicate if self.grid.replicates else None
        return name_of(self.grid.dimension, self.labels[item], number)

    @cached_property
    def statuses(self) -> dict[str, np.ndarray]:
        """The cells that are "complete", "partial" and "failed", rising."""
        found = {name: [np.empty(0, int)] for name in ("complete", "partial", "failed")}
        for stack in self.texts(STATUS):
            for name, cells in found.items():
                cells.append(stack.cells[stack.values == name])
        return {name: np.sort(np.concatenate(cells)) for name, cells in found.items()}

    @cached_property
    def answered(self) -> np.ndarray:
        """The cells that have results."""
        return np.union1d(self.statuses["complete"], self.statuses["partial"])

    @cached_property
    def finished(self) -> np.ndarray:
        return np.union1d(self.answered, self.statuses["failed"])

    def paths(self, group: str) -> list[str]:
        """Of a group's variables, without its coordinates."""
        own = ((path, *path.split("/", 1)) for path in self.columns)
        return [p for p, top, name in own if top == group and self.columns[p].dims != (name,)]

    def texts(self, path: str, cells: np.ndarray | None = None) -> Iterator[Stack]:
        """Those of a path in `runs` that are not empty, for the `cells` or for all."""
        if (source := self.source(path)) is not None:
            for stack in source.pages(self.grid.in_order(source.cells) if cells is None else cells):
                if len(rows := np.flatnonzero(stack.values != "")):
                    yield stack.take(rows)

    def source(self, path: str) -> Source | None:
        """None if no cell has it."""
        group, _, name = path.partition("/")
        home = STACKED if self.is_arranged else RUNNING
        if f"{home}/{group}.{name}" in self.tables:
            return _Stacked(self.tables, home, f"{group}.{name}", self.grid)
        if (stored := f"{group}/{self.grid.inner(name)}") not in self.tables:
            return None
        if group == RUNS:
            cells = self.grid.rows()[: self.tables.length(stored)]
            return _Arranged(self, stored, TEXT, np.sort(cells, axis=None))
        if self.columns[path].dims == (name,):
            return _Shared(self.tables.read(stored), self.answered)
        return _Arranged(self, stored, self.columns[path], self.answered)
