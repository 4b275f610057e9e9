"""What the engine asks of a method, and what it offers one.

A method works in *rounds* of *blocks*. A block is the unit of randomness: its stream depends on the
seed, the round, the lane and the block's number, and on nothing else. The engine cuts a round into
tasks by the clock, so **nothing that a method stores may depend on where those cuts fall**. Summing
floats over a task breaks that rule; counts, minima and rows do not.

The method's *state* is all that the engine remembers. It is a `record`, and whatever `advance`
returns must be fit for a record's field too. Resuming is `plan` of the stored state. Extending is
the same, by a method that was built with larger counts.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from compstat_dist.models.axes import Labelling
from compstat_dist.models.remarks import Remarks
from compstat_dist.records import from_dicts, record

Rows = dict[str, Any]  # columns by name
State = TypeVar("State")
_Function = TypeVar("_Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Round:
    """The blocks that remain of the current round.

    Without `carries` the blocks are independent, form one lane and run side by side. With them,
    each lane runs the blocks in order and hands a carry from one to the next. The engine reads
    `shared` and `carries` when it takes up a round, and again only if `blocks` does not start
    where the last results ended. `blocks.stop` may change at any time; work beyond it is dropped.
    """

    number: int  # unique within its stage
    blocks: range
    shared: Any = None  # input for every block, sent once to each worker; not to be changed there
    carries: Sequence[Any] | None = None
    phase: str = ""  # shown in progress; blocks of one phase should cost about the same
    costly: bool = False  # each block is a task of its own, and is committed as soon as it is back
    stage: int = 0  # tells apart the series of rounds of a method that has several
    # Results are merged as they come, and `blocks` starts after as many as have been. The method
    # must put them in order when it closes, and begin another round when it is reopened.
    unordered: bool = False
    checked_once: bool = False  # a resumed run repeats one stored call of each function, no more

    @property
    def address(self) -> int:
        """What the round's streams are keyed by."""
        return self.number + (self.stage << 32)


@record
class Failure:
    """Calls of the user's function that failed for one reason."""

    attempts: np.ndarray  # the method's own numbers for those calls, which grow with the block
    inputs: dict[str, np.ndarray]  # a leading axis like `attempts`
    message: str


@dataclass(frozen=True)
class BlockResults:
    """Finished blocks, which directly follow those merged before. Lists are in lane order."""

    round: Round
    blocks: range
    rows: list[Any]
    carries: list[Any]
    failures: list[Failure]
    stream: Callable[..., np.random.Generator]  # for the driver's draws: lane 0's `Work.stream`


class Progress(NamedTuple):
    done: int
    total: int
    unit: str


class Work(Protocol):
    """A worker's share of one lane."""

    lane: int
    fed: Any  # what the method's `feed` gave for these blocks
    remarks: Remarks  # which reach the driver with the rows

    def __iter__(self) -> Iterator[tuple[int, np.random.Generator]]:
        """Each block's number and its stream, which is valid until the next block."""

    def span(self) -> range:
        """All the blocks at once, in place of iterating, for a loop that has streams of its own."""

    def stream(self, *address: int) -> np.random.Generator:
        """A further stream of this lane, for draws that several small blocks share."""

    def streams(self, round_: int, lane: int, first: int) -> Iterator[np.random.Generator]:
        """The blocks' streams of any lane from `first` on, each valid until the next.

        They serve work that must draw the same wherever it is done, in place of the blocks' own.
        """

    def watch(self, function: _Function) -> _Function:
        """The user's `function`, made to raise an exception where a call hangs or crashes."""

    def fail(
        self,
        role: str,
        cause: Exception | str,
        attempts: int | np.ndarray,
        inputs: Mapping[str, Any],
        block: int | None = None,
        fatal: bool = False,
        excused: bool = False,
    ) -> None:
        """Report that the user's `role` ("simulator") raised, or did what `cause` says.

        Under `on_error="raise"`, or if the run cannot do without that call (`fatal`), this ends
        the task; otherwise, or if it is `excused`, it is recorded and the method carries on. With
        an array of `attempts`, the inputs have a leading axis to match. `block` defaults to the
        current one. A result of the wrong shape is no failure: raise `InputError`.
        """


class ReadableTables(Protocol):
    """A store's arrays. Paths are `"group/name"`."""

    def __contains__(self, path: str) -> bool: ...

    def names(self, group: str) -> list[str]: ...

    def length(self, path: str) -> int: ...

    def scan(self, path: str) -> Iterator[np.ndarray]: ...

    def read(self, path: str, step: int = 1) -> np.ndarray: ...

    def rows(self, path: str, start: int, stop: int) -> np.ndarray: ...

    def take(self, path: str, places: np.ndarray) -> np.ndarray: ...


class Tables(ReadableTables, Protocol):
    """The store, as the driver's side of a method sees it."""

    labelling: Labelling  # of the arrays that are made from now on

    def append(
        self,
        group: str,
        columns: Mapping[str, Any],
        dims: Sequence[str],
        along: str | None = None,
        length: int | None = None,
    ) -> None:
        """Add rows `along` a dimension: by default `"draw"`, or else the first of `dims`.

        Further axes are as `labelling` has them. An expected `length` keeps a short array's chunk
        small.
        """

    def put(self, group: str, columns: Mapping[str, Any], dims: Sequence[str] = ()) -> None:
        """Write whole arrays, once. One named like its only dimension is a coordinate."""

    def drop(self, group: str) -> None:
        """Withdraw a group, or the array at a path, with the next commit.

        It cannot be written again before that commit, which follows `reopen` and `close`.
        """


class Method(ABC, Generic[State]):
    """An algorithm with its inputs. `advance` runs on a copy on a worker, the rest in the driver.

    Only `advance` calls the user's functions, so that timeouts and failures are handled once.
    """

    name: ClassVar[str]
    version: ClassVar[int]  # raised whenever the same seed would give other draws
    final_groups: ClassVar[tuple[str, ...]] = ()  # those that `close` writes

    @abstractmethod
    def start(self) -> State:
        """The state of a new run."""

    def upgrade(self, saved: dict[str, Any]) -> State:
        """The state from the dict in which release 0.1.0 saved it, for the same `version`."""
        return from_dicts(type(state := self.start()), vars(state) | saved)

    def for_workers(self) -> "Method[State]":
        """This method, without the inputs that `feed` sends a piece at a time."""
        return self

    def take_up(self, tables: ReadableTables, result: Mapping[str, Any]) -> bool:
        """Compare a stored run, and its `report`, with inputs that a later call may add to.

        Say whether they ask for more than it holds, or raise `InputError` if they contradict it.
        """
        return False

    def describe(self, tables: Tables) -> None:
        """Write what a new store holds from the outset, such as the observed data."""

    def reopen(self, state: State, tables: Tables) -> None:
        """Called before a stored run goes on, to withdraw what `close` derived."""
        for group in self.final_groups:
            tables.drop(group)

    @abstractmethod
    def plan(self, state: State) -> Round | None:
        """What remains of the current round, or None at the end. Called after every merge."""

    def subdivide(self, state: State) -> Round | None:
        """The next block of all lanes as a round of smaller, independent ones, if there is such.

        The engine takes it in place of `plan` while blocks are slow, so both must store the same.
        """
        return None

    def feed(self, round_: Round, blocks: range, tables: ReadableTables) -> Any:
        """Input that only these blocks need, such as stored rows. It travels with their task."""
        return None

    @abstractmethod
    def advance(self, shared: Any, carry: Any, work: Work) -> tuple[Any, Any]:
        """Run the blocks of `work`; return the carry after the last, and their rows.

        A block must not depend on the run's counts: compute it whole and let `merge` cut it.
        """

    @abstractmethod
    def merge(self, state: State, results: BlockResults, tables: Tables) -> None:
        """Store the rows and failures that the run needs, and bring `state` up to date."""

    def close(self, state: State, tables: Tables) -> None:
        """Called whenever the run stops in good order, finished or not, to write derived groups."""

    @abstractmethod
    def progress(self, state: State) -> Progress:
        """How far the run is. One that ends short of its total is `"partial"`."""

    def report(self, state: State) -> dict[str, Any]:
        """A few facts for the summary, published as the `result` attribute."""
        return {}

    def early_warning(self, state: State) -> str | None:
        """A warning that should not wait for the end of a long run."""
        return None
