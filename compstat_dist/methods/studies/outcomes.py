"""What one call gave, as arrays for the store; and those arrays for many calls, end to end."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.records import record, tuple_record

NUMBERS = "numbers"  # the kind of an outcome that is no run
LEVEL = 0.95  # of the stored summaries
OUTPUTS, SUMMARY, RUNS = "outputs", "summary", "runs"  # the groups that a study adds
TEXTS = [f"{RUNS}/{name}" for name in ("status", "warnings", "error", "attributes", "files")]
STATUS, WARNINGS, ERROR, ATTRIBUTES, FILES = TEXTS


@tuple_record
class Column(NamedTuple):
    """What the arrays of one path have in common, in every cell."""

    dims: tuple[str, ...]
    dtype: str  # a NumPy name, or "string"


TEXT = Column((), "string")


class Outcome(NamedTuple):
    """`kind` is the method of a run, or `NUMBERS`. It and the sorted `names` must never vary."""

    kind: str
    names: tuple[str, ...]
    arrays: dict[str, np.ndarray]  # by path
    columns: dict[str, Column]
    texts: dict[str, str]  # by path in `RUNS`; the status is "complete" unless it is here
    flags: tuple[str, ...] = ()  # the outputs that were true or false


class UnusableResult(Exception):
    """A call gave what cannot be stored. That is a fault of the program, and not of one item."""


@record
class Stack:
    """The arrays of one path in some cells, each flattened, end to end."""

    cells: np.ndarray
    shapes: np.ndarray  # a row a cell
    values: np.ndarray

    @property
    def edges(self) -> np.ndarray:
        return edges_of(self.shapes)

    @property
    def is_even(self) -> bool:
        return bool((self.shapes == self.shapes[:1]).all())

    def take(self, rows: np.ndarray) -> Self:
        values = self.values[places_of(self.edges, rows)]
        return type(self)(self.cells[rows], self.shapes[rows], values)

    def arrays(self) -> Iterator[np.ndarray]:
        edges = self.edges.tolist()
        for start, stop, shape in zip(edges, edges[1:], self.shapes.tolist(), strict=False):
            yield self.values[start:stop].reshape(shape)


def stack_of_texts(cells: Sequence[int], texts: Sequence[str]) -> Stack:
    return Stack(np.array(cells), np.empty((len(cells), 0), np.int64), np.array(texts, object))


def edges_of(shapes: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], shapes.prod(axis=1).cumsum()])


def places_of(edges: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Of all the values of those rows."""
    sizes = edges[rows + 1] - edges[rows]
    return np.arange(sizes.sum()) + (edges[rows] - sizes.cumsum() + sizes).repeat(sizes)


@record
class CommonForm:
    """What all outcomes share, as far as they have been seen. `first` names the one that set it."""

    first: str
    kind: str
    names: tuple[str, ...]
    columns: dict[str, Column]
    flags: tuple[str, ...]

    def include(self, who: str, other: "CommonForm | Outcome") -> None:
        """Take in an outcome, or another form, unless it disagrees."""
        if other.kind != self.kind:
            mine, theirs = (k if k == NUMBERS else f"a run of {k}" for k in (self.kind, other.kind))
            raise InputError(f"function returned {theirs} for {who}, but {mine} for {self.first}.")
        if other.names != self.names:
            odd = min(set(other.names) ^ set(self.names))
            has, lacks = (who, self.first) if odd in other.names else (self.first, who)
            raise InputError(
                f"function returned {odd!r} for {has}, but not for {lacks}. It must always return "
                "the same names; give NaN for one that does not apply."
            )
        for path, column in () if other.columns == self.columns else other.columns.items():
            if (known := self.columns.setdefault(path, column)) != column:
                raise InputError(
                    f"function gave {path} the axes {column.dims} and type {column.dtype} for "
                    f"{who}, but {known.dims} and {known.dtype} for {self.first}. Lengths may "
                    "differ, but these may not."
                )
        if other.flags != self.flags:
            self.flags = tuple(sorted({*self.flags, *other.flags}))


@record
class Outcomes:
    """Those of one task. Without a `form`, all failed."""

    form: CommonForm | None
    stacks: dict[str, Stack]


class Collector:
    """Gathers a task's outcomes."""

    def __init__(self) -> None:
        self._form: CommonForm | None = None
        self._arrays: defaultdict[str, dict[int, np.ndarray]] = defaultdict(dict)
        self._texts: defaultdict[str, dict[int, str]] = defaultdict(dict)

    def add(self, cell: int, who: str, outcome: Outcome) -> None:
        if self._form is None:
            self._form = CommonForm(who, outcome.kind, outcome.names, dict(outcome.columns), ())
        self._form.include(who, outcome)
        for path, values in outcome.arrays.items():
            self._arrays[path][cell] = values
        self.note(cell, {STATUS: "complete"} | outcome.texts)

    def note(self, cell: int, texts: dict[str, str]) -> None:
        for path, text in texts.items():
            if text:
                self._texts[path][cell] = text.encode(errors="replace").decode()

    def outcomes(self) -> Outcomes:
        stacks = {}
        for path, by_cell in self._arrays.items():
            shapes = np.array([one.shape for one in by_cell.values()], np.int64)
            values = np.concatenate(list(by_cell.values()), axis=None)
            stacks[path] = Stack(np.array(list(by_cell)), shapes, values)
        for path, texts in self._texts.items():
            stacks[path] = stack_of_texts(list(texts), list(texts.values()))
        return Outcomes(self._form, stacks)
