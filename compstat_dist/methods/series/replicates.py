"""Independent runs of a random filter, a lane each, with a block for each `span` observations.

A lane that reaches the end begins another replicate, so cheap ones share a task, while a costly
one is saved after every block. Streams belong to the replicate and not to the lane, so the
layout changes no bit.
"""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np

from compstat_dist.methods.protocol import (
    Method,
    Progress,
    Round,
    Rows,
    State,
    Stretch,
    Tables,
    Work,
)
from compstat_dist.methods.series.calls import CallError
from compstat_dist.methods.series.groups import append_in_time, store_observed
from compstat_dist.models.series import Series
from compstat_dist.models.state_space import AnyStateSpace, blind_to_gaps

_LANES = 2, 64
_HELD = 2**21  # particles or members, and times, over all lanes


class Runner(Protocol):
    """One replicate on a worker."""

    def step(self, index: int, rng: np.random.Generator) -> None: ...

    def kept(self) -> State:
        """What another task needs to go on."""

    def result(self, rng: np.random.Generator) -> Rows:
        """After the last step, whose stream `rng` still is."""


class Replicated(Method):
    """The state's `first` replicate began in lane 0 at block 0, and `done` are stored."""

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
    def runner(self, model: Any, kept: State) -> Runner:
        """A new one if nothing is `kept`."""

    @abstractmethod
    def absorb(self, pooled: State, result: Rows, tables: Tables) -> State:
        """Store one replicate, and return what is `pooled` over all so far."""

    @abstractmethod
    def groups(self, pooled: State) -> dict[str, Rows]:
        """`filtered`, and perhaps `smoothed`."""

    def start(self) -> State:
        return {"first": 0, "done": 0, "block": 0, "carries": [], "pooled": {}}

    def describe(self, tables: Tables) -> None:
        store_observed(tables, self.series)

    def reopen(self, state: State, tables: Tables) -> State:
        tables.drop("filtered")
        tables.drop("smoothed")
        return state

    def plan(self, state: State) -> Round | None:
        if (left := self.replicates - state["done"]) <= 0:
            return None
        first, block, carries = state["first"], state["block"], state["carries"]
        wanted, times = min(left, self.most_lanes), self.blocks
        if len(carries) > left or (block % times == 0 and len(carries) != wanted):
            first, block, carries = state["done"], 0, [{}] * wanted
        lanes = len(carries)
        blocks = range(block, (self.replicates - first) // lanes * times)
        return Round(first * (_LANES[1] + 1) + lanes, blocks, (first, lanes), carries)

    def advance(self, shared: Any, carry: State, work: Work) -> tuple[State, Rows]:
        (first, lanes), model = shared, self.model(work)
        runner: Runner | None = None
        streams: Iterator[np.random.Generator]
        results = []
        for block, _ in work:
            cycle, place = divmod(block, self.blocks)
            if runner is None:
                runner = self.runner(model, carry if place else {})
                streams = work.streams(0, first + cycle * lanes + work.lane, place)
            rng, step, start = next(streams), runner.step, place * self.span
            try:
                for index in range(start, min(start + self.span, len(self.series))):
                    step(index, rng)
            except CallError as error:
                error.halt(work, self.series, index)
            if place == self.blocks - 1:
                results.append(runner.result(rng))
                runner = None
        return runner.kept() if runner else {}, {"results": results}

    def merge(self, state: State, stretch: Stretch, tables: Tables) -> State:
        cycles = zip(*(rows["results"] for rows in stretch.rows), strict=True)
        state = self.with_results(state, [one for cycle in cycles for one in cycle], tables)
        first, _ = stretch.round.shared
        return state | {"first": first, "block": stretch.blocks.stop, "carries": stretch.carries}

    def with_results(self, state: State, results: list[Rows], tables: Tables) -> State:
        pooled = state["pooled"]
        for result in results:
            pooled = self.absorb(pooled, result, tables)
        return state | {"pooled": pooled, "done": state["done"] + len(results)}

    def close(self, state: State, tables: Tables) -> None:
        for group, columns in (self.groups(state["pooled"]) if state["done"] else {}).items():
            append_in_time(tables, group, {"time": self.series.times} | columns)

    def progress(self, state: State) -> Progress:
        times = len(self.series)
        done = (
            state["done"] * times
            + len(state["carries"]) * (state["block"] % self.blocks) * self.span
        )
        return Progress(min(done, self.replicates * times), self.replicates * times, "steps")

    def report(self, state: State) -> dict[str, Any]:
        return {"blind_to_gaps": blind_to_gaps(self.space, self.series)}


def tally(before: State | None, values: np.ndarray) -> State:
    """The `count`, `mean` and summed `squares` of deviations, with one more array (Welford)."""
    if before is None:
        return {"count": 1, "mean": values, "squares": np.zeros(values.shape)}
    count, shift = before["count"] + 1, values - before["mean"]
    squares = before["squares"] + shift**2 * (1 - 1 / count)
    return {"count": count, "mean": before["mean"] + shift / count, "squares": squares}


def spread_of(tallied: State) -> np.ndarray:
    """The sd between replicates; NaN if there is one."""
    return np.sqrt(tallied["squares"] / (tallied["count"] - 1 or np.nan))
