"""Independent runs of a random filter, a lane each, with a block for each `span` observations.

A lane that reaches the end begins another replicate, so cheap ones share a task, while a costly
one is saved after every block. Streams belong to the replicate and not to the lane, so the
layout changes no bit.
"""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import field
from itertools import chain
from typing import Any, Protocol

import numpy as np

from compstat_dist.inference.calls import CallError
from compstat_dist.inference.filtering.calls import halt
from compstat_dist.inference.filtering.groups import append_in_time, store_observed
from compstat_dist.inference.method import BlockResults, Method, Progress, Round, Rows, Tables, Work
from compstat_dist.models.series import Series
from compstat_dist.models.state_space import AnyStateSpace, blind_to_gaps
from compstat_dist.records import record

_LANES = 2, 64  # the least and the most
_HELD = 2**21  # particles or members, and times, over all lanes


@record
class RunningMean:
    count: int
    mean: np.ndarray
    squares: np.ndarray  # of the deviations, summed

    @property
    def sd(self) -> np.ndarray:
        """Between the replicates; NaN if there is one."""
        return np.sqrt(self.squares / (self.count - 1 or np.nan))


@record
class FilterState:
    first: int = 0  # the replicate that began in lane 0 at block 0
    done: int = 0  # replicates that are stored
    block: int = 0
    carries: list[Any] = field(default_factory=list)
    pooled: Any = None  # the states' estimates, over the stored replicates
    forecasts: list[np.ndarray] = field(default_factory=list)  # for `SpreadEnsemble`


class Replicate(Protocol):
    """One replicate on a worker."""

    def step(self, index: int, rng: np.random.Generator) -> None: ...

    def saved(self) -> Any:
        """What another task needs to go on."""

    def result(self, rng: np.random.Generator) -> Any:
        """The replicate's result. `rng` is still the stream of its last step."""


class Replicated(Method[FilterState]):
    final_groups = ("filtered", "smoothed")

    def __init__(
        self, space: AnyStateSpace, series: Series, size: int, replicates: int, span: int = 1
    ) -> None:
        self.span, self.blocks = span, -(-len(series) // span)
        self.space, self.series, self.size, self.replicates = space, series, size, replicates
        self.most_lanes = int(np.clip(_HELD // (size + len(series)), *_LANES))

    @abstractmethod
    def model(self, work: Work) -> Any:
        """What the replicates of one task share."""

    @abstractmethod
    def replicate_from(self, model: Any, saved: Any) -> Replicate:
        """A new one if nothing is `saved`."""

    @abstractmethod
    def absorb(self, state: FilterState, result: Any, tables: Tables) -> None:
        """Store one replicate, and add it to what is pooled."""

    @abstractmethod
    def groups(self, pooled: Any) -> dict[str, Rows]:
        """`filtered`, and perhaps `smoothed`."""

    def start(self) -> FilterState:
        return FilterState()

    def describe(self, tables: Tables) -> None:
        store_observed(tables, self.series)

    def plan(self, state: FilterState) -> Round | None:
        if (left := self.replicates - state.done) <= 0:
            return None
        first, block, carries = state.first, state.block, state.carries
        wanted, times = min(left, self.most_lanes), self.blocks
        if len(carries) > left or (block % times == 0 and len(carries) != wanted):
            first, block, carries = state.done, 0, [None] * wanted
        lanes = len(carries)
        blocks = range(block, (self.replicates - first) // lanes * times)
        return Round(first * (_LANES[1] + 1) + lanes, blocks, (first, lanes), carries)

    def advance(self, shared: Any, carry: Any, work: Work) -> tuple[Any, list[Any]]:
        (first, lanes), model = shared, self.model(work)
        replicate: Replicate | None = None
        streams: Iterator[np.random.Generator]
        results = []
        for block, _ in work:
            cycle, place = divmod(block, self.blocks)
            if replicate is None:
                replicate = self.replicate_from(model, carry if place else None)
                streams = work.streams(0, first + cycle * lanes + work.lane, place)
            rng, step, start = next(streams), replicate.step, place * self.span
            try:
                for index in range(start, min(start + self.span, len(self.series))):
                    step(index, rng)
            except CallError as error:
                halt(error, work, self.series, index)
            if place == self.blocks - 1:
                results.append(replicate.result(rng))
                replicate = None
        return replicate.saved() if replicate else None, results

    def merge(self, state: FilterState, results: BlockResults, tables: Tables) -> None:
        for result in chain.from_iterable(zip(*results.rows, strict=True)):
            state.done += 1
            self.absorb(state, result, tables)
        state.first, state.block = results.round.shared[0], results.blocks.stop
        state.carries = results.carries

    def close(self, state: FilterState, tables: Tables) -> None:
        for group, columns in (self.groups(state.pooled) if state.pooled else {}).items():
            append_in_time(tables, group, {"time": self.series.times} | columns)

    def progress(self, state: FilterState) -> Progress:
        times = len(self.series)
        done = state.done * times + len(state.carries) * (state.block % self.blocks) * self.span
        return Progress(min(done, self.replicates * times), self.replicates * times, "steps")

    def report(self, state: FilterState) -> dict[str, Any]:
        return {"blind_to_gaps": blind_to_gaps(self.space, self.series)}


def add_to_mean(before: RunningMean | None, values: np.ndarray) -> RunningMean:
    """Welford's (1962) update, with one more replicate."""
    if before is None:
        return RunningMean(1, values, np.zeros(values.shape))
    count, shift = before.count + 1, values - before.mean
    return RunningMean(
        count, before.mean + shift / count, before.squares + shift**2 * (1 - 1 / count)
    )
