"""`for_each` as a method: a block is one cell, and so one whole call of the user's function."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from copy import copy
from dataclasses import field
from typing import Any, NamedTuple

import numpy as np

from compstat_dist.errors import InputError, UserCodeError
from compstat_dist.inference.method import (
    BlockResults,
    Method,
    Progress,
    ReadableTables,
    Round,
    Tables,
    Work,
)
from compstat_dist.methods.studies.arrangement import Arrangement, Uneven, stack_again
from compstat_dist.methods.studies.captured import capturing, heard
from compstat_dist.methods.studies.changes import cells_to_retry
from compstat_dist.methods.studies.entries import Items, Part, append_entries
from compstat_dist.methods.studies.files import describe_files, paths_in
from compstat_dist.methods.studies.labels import name_of
from compstat_dist.methods.studies.outcomes import (
    ERROR,
    FILES,
    STATUS,
    TEXTS,
    WARNINGS,
    Collector,
    CommonForm,
    Outcome,
    Outcomes,
    UnusableResult,
    stack_of_texts,
)
from compstat_dist.methods.studies.stored import RUNNING, Grid, StoredStudy, append_stack
from compstat_dist.models.labels import Label
from compstat_dist.models.scope import item_stream
from compstat_dist.records import record

MOST_CELLS = 10**7
_ALARMING = 100  # failures before any success, at which the user is told


class Fed(NamedTuple):
    """A task's input. Its blocks' cells are of the items at `numbers`, in `labels` and `part`."""

    cells: list[int]
    numbers: list[int]
    labels: list[Label]
    part: Part


@record
class StudyState:
    items: int
    replicates: int | None
    todo: np.ndarray  # a bit for each cell, set if it is one of this round's blocks
    total: int  # such cells
    round: int = 0
    done: int = 0  # of those
    earlier: int = 0  # cells that other rounds finished
    unasked: int = 0  # items that the store holds, but that the last call did not give
    form: CommonForm | None = None
    uneven: Uneven = field(default_factory=Uneven)


class ForEach(Method[StudyState]):
    """`call(item, rng)` runs the user's function, and gives its result as an `Outcome`."""

    name = "for_each"
    version = 1
    role, unit = "function", "items"

    def __init__(
        self, call: Callable[[Any, np.random.Generator], Outcome], items: Items, count: int | None
    ) -> None:
        self._call, self._items, self._code = call, items, items.code
        self._dimension, self._replicates = items.dimension, count
        self._stored: StoredStudy | None = None
        self._places = np.arange(len(items.entries))  # in the call, of the store's items; or -1
        self._retried = np.empty(0, int)  # stored cells that failed, on data that have changed
        self._order = -1, self._places  # a round, and the cells of its blocks

    def for_workers(self) -> "ForEach":
        light = copy(self)
        del light._items, light._stored, light._places, light._retried, light._order
        return light

    def _grid(self, state: StudyState) -> Grid:
        return Grid(self._dimension, state.items, state.replicates)

    def start(self) -> StudyState:
        return StudyState(*self._next_round())

    def _next_round(self) -> tuple[int, int | None, np.ndarray, int]:
        """The first four fields of the state, for the cells that are asked for and not stored."""
        stored, before = self._stored, self._stored and self._stored.grid.replicates
        grid = Grid(
            self._dimension, len(self._places), max(self._replicates or 0, before or 0) or None
        )
        if grid.items * grid.width > MOST_CELLS:
            raise InputError(
                f"{grid.items:,} items times {grid.width:,} replicates are more than the limit of "
                f"{MOST_CELLS:,}. Split the study, or use simulate."
            )
        todo = np.zeros((grid.items, grid.width), bool)
        todo[self._places >= 0] = True
        if stored is not None:
            todo[np.divmod(np.setdiff1d(stored.finished, self._retried), stored.grid.width)] = False
        return grid.items, grid.replicates, np.packbits(todo), int(todo.sum())

    def describe(self, tables: Tables) -> None:
        append_entries(tables, self._items.entries)

    def take_up(self, tables: ReadableTables, result: Mapping[str, Any]) -> bool:
        stored = self._stored = StoredStudy(tables, result)
        given = {entry.key: place for place, entry in enumerate(self._items.entries)}
        places = [given.pop(entry.key, -1) for entry in stored.entries]
        self._places = np.array([*places, *given.values()], int)
        self._retried = cells_to_retry(stored, self._items, self._places)
        _, replicates, _, cells = self._next_round()
        return cells > 0 or replicates != stored.grid.replicates

    def reopen(self, state: StudyState, tables: Tables) -> None:
        stored = self._stored
        assert stored is not None
        entries, known = self._items.entries, dict(enumerate(stored.entries))
        given = [(item, entries[at]) for item, at in enumerate(self._places.tolist()) if at >= 0]
        state.items, state.replicates, state.todo, state.total = self._next_round()
        state.round, state.done, state.earlier = (
            state.round + 1,
            0,
            len(stored.finished) - len(self._retried),
        )
        state.unasked, state.uneven = state.items - len(given), Uneven()
        texts = list(filter(stored.source, TEXTS))
        if stored.is_arranged:
            stack_again(stored, tables)
        if count := len(self._retried):
            blanks = stack_of_texts(self._retried.tolist(), [""] * count)
            for path in texts:
                append_stack(tables, RUNNING, path, blanks, stored.grid)
        append_entries(tables, [entry for item, entry in given if entry != known.get(item)])

    def plan(self, state: StudyState) -> Round | None:
        if state.done >= state.total:
            return None
        if self._order[0] != state.round:
            self._order = (
                state.round,
                self._grid(state).in_order(np.unpackbits(state.todo).nonzero()[0]),
            )
        blocks = range(state.done, state.total)
        return Round(state.round, blocks, state.replicates, unordered=True, checked_once=True)

    def feed(self, round_: Round, blocks: range, tables: ReadableTables) -> Fed | None:
        cells = self._order[1][blocks.start : blocks.stop]
        places, numbers = np.unique(
            self._places[cells // (round_.shared or 1)], return_inverse=True
        )
        if places[0] < 0:  # a stored call is to be repeated, but its item is not given
            return None
        labels = [self._items.entries[place].label for place in places.tolist()]
        return Fed(cells.tolist(), numbers.tolist(), labels, self._items.part(places))

    def advance(self, shared: int | None, carry: None, work: Work) -> tuple[None, Outcomes]:
        fed, call, collector = work.fed, work.watch(self._call), Collector()
        streams = _ItemStreams(work)
        with capturing():
            for _, cell, number in zip(work, fed.cells, fed.numbers, strict=False):
                label, replicate = fed.labels[number], cell % (shared or 1)
                who = name_of(self._dimension, label, replicate if shared else None)
                item, said = fed.part.get(number, self._code), list[str]()
                paths, rng = dict(paths_in(item)), streams.get(label, replicate)
                scopes = item_stream.set(rng), heard.set(said)
                try:
                    outcome = call(item, rng)
                except UnusableResult as why:
                    raise InputError(
                        f"The result of {self.role} for {who} cannot be used: {why}"
                    ) from None
                except Exception as error:
                    work.fail(f"{self.role}, for {who},", error, cell, {})
                    collector.note(cell, {STATUS: "failed", ERROR: _said(error)})
                else:
                    said += outcome.texts.get(WARNINGS, "").splitlines()
                    collector.add(cell, who, outcome)
                finally:
                    item_stream.reset(scopes[0])
                    heard.reset(scopes[1])
                if said or paths:
                    sentences = "\n".join(dict.fromkeys(said))
                    collector.note(cell, {WARNINGS: sentences, FILES: describe_files(paths)})
        return None, collector.outcomes()

    def merge(self, state: StudyState, results: BlockResults, tables: Tables) -> None:
        (found,), done = results.rows, state.done + len(results.blocks)
        if found.form is not None:
            state.form = state.form or found.form
            state.form.include(found.form.first, found.form)
        elif state.form is None and done == state.total:
            raise UserCodeError(
                f"Every call failed. One of them: {results.failures[0].message}. "
                'Run with on_error="raise" to see the traceback.'
            )
        for path, stack in found.stacks.items():
            append_stack(tables, RUNNING, path, stack, self._grid(state))
        state.done = done

    def close(self, state: StudyState, tables: Tables) -> None:
        arrangement = Arrangement(StoredStudy(tables, self.report(state)), tables)
        arrangement.write()
        state.uneven = arrangement.uneven
        for group in (RUNNING, f"{RUNNING}_index"):
            tables.drop(group)

    def progress(self, state: StudyState) -> Progress:
        unit = "replicates" if state.replicates else self.unit
        return Progress(state.earlier + state.done, state.earlier + state.total, unit)

    def report(self, state: StudyState) -> dict[str, Any]:
        form = state.form or CommonForm("", "", (), {}, ())
        grid = {"dimension": self._dimension, "items": state.items, "replicates": state.replicates}
        shared = {"kind": form.kind, "columns": form.columns, "flags": form.flags}
        return grid | shared | {"unasked": state.unasked} | vars(state.uneven)

    def early_warning(self, state: StudyState) -> str | None:
        if state.form is None and state.done >= _ALARMING:
            return f'All {state.done:,} calls so far have failed. on_error="raise" shows why.'
        return None


class _ItemStreams:
    """An item's lane of streams is named by its label, and has a block for each replicate."""

    def __init__(self, work: Work) -> None:
        self._work = work
        self._open: dict[str, tuple[int, Iterator[np.random.Generator]]] = {}

    def get(self, label: Label, replicate: int) -> np.random.Generator:
        following, streams = self._open.get(key := str(label), (None, None))
        if streams is None or following != replicate:
            lane = int.from_bytes(hashlib.sha256(key.encode()).digest()[:16]) | 1 << 127
            streams = self._work.streams(0, lane, replicate)
        self._open[key] = replicate + 1, streams
        return next(streams)


def _said(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"[:1000]
