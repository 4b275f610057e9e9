"""`simulate`: every simulation's parameters and outputs go to the store, in order."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.inference.failures import require_success, store_failures
from compstat_dist.inference.method import BlockResults, Method, Progress, Round, Tables, Work
from compstat_dist.inference.rows import between, take
from compstat_dist.inference.simulation import outputs
from compstat_dist.inference.simulation.groups import (
    Group,
    Propose,
    batches,
    default_batch,
    derived,
    page_size,
    pages,
)
from compstat_dist.inference.simulation.outputs import Form
from compstat_dist.inference.simulation.running import run_group
from compstat_dist.inference.simulation.storing import (
    SimulatedRows,
    StoredOutputs,
    append_simulations,
    joined,
    output_facts,
)
from compstat_dist.models.calls import Draws, Theta, WatchedTheta
from compstat_dist.models.model import Model, parameters
from compstat_dist.records import record

# The size of a result is unknown at first, so batches start small: (largest batch, blocks).
_RAMP = ((16, 1), (256, 64))
_ENDLESS = 2**62


@record
class SimulateState(StoredOutputs):
    unread: list[str] = field(default_factory=list)  # settings that the simulator has not looked at
    done: int = 0
    round: int = 0  # which has one size of batch
    first: int = 0  # the round's first simulation
    batch: int = 1
    blocks: int = _ENDLESS


@dataclass
class Simulate(Method[SimulateState]):
    """Makes `total` calls' worth of simulations. `facts` about the job go into its report."""

    name = "simulate"
    version = 2

    model: Model | None
    simulator: Callable[..., Any]
    parameter_source: Propose
    width: int  # values in one simulation's parameters
    total: int
    batch: int | None  # the user's choice
    settings: Draws
    facts: dict[str, Any]

    @property
    def _vectorized(self) -> bool:
        return self.model is not None and self.model.vectorized

    @property
    def _watched(self) -> list[str]:
        """The settings that are no parameters, and so matter only if the simulator reads them."""
        return [name for name in self.settings if not (self.model and name in self.model.prior)]

    def start(self) -> SimulateState:
        self._begin_round(state := SimulateState(unread=self._watched), 0)
        return state

    def _begin_round(self, state: SimulateState, number: int) -> None:
        state.round, state.first, state.batch = number, state.done, self.batch or 1
        state.blocks = _ENDLESS
        if self._vectorized and self.batch is None:
            width = outputs.width_of(state.form) if state.form else 0
            state.batch = default_batch(max(self.width, width), least=1)
            if number < len(_RAMP):
                state.batch, state.blocks = min(state.batch, _RAMP[number][0]), _RAMP[number][1]

    def describe(self, tables: Tables) -> None:
        tables.put("settings", self.settings, ["setting"])
        for p in parameters(self.model) if self.model else ():
            tables.put("support", {p.name: np.stack([p.lower, p.upper])}, ["_bound"])

    def plan(self, state: SimulateState) -> Round | None:
        if state.done >= self.total:
            return None
        first, batch = state.first, state.batch
        stop = min(state.blocks, -(-(self.total - first) // batch))
        blocks = range((state.done - first) // batch, stop)
        return Round(state.round, blocks, shared=(first, batch))

    def advance(self, shared: tuple[int, int], carry: None, work: Work) -> tuple[None, Any]:
        offset, batch = shared
        pieces, common, read = [], None, set[str]()
        for group in self._groups(offset, batch, work):
            if not read.issuperset(self._watched):
                group = group._replace(simulator=partial(_noting_reads, group.simulator, read))
            first = offset + group.first
            done = run_group(group, first, work, self._vectorized, varying=True)
            if done is None:
                continue
            rows, parts, form, keys = done
            common = outputs.common_form(common, form) if common else form
            draws = take(group.draws, rows)
            if self.model is not None:
                draws |= derived(self.model, draws, work)
            pieces.append(SimulatedRows(first + rows, draws, parts, take(group.notes, rows), keys))
        return None, (joined(pieces), common, sorted(map(str, read))) if pieces else None

    def _groups(self, offset: int, batch: int, work: Work) -> Iterator[Group]:
        def propose(first: int, count: int, rng: np.random.Generator) -> tuple[Draws, Draws]:
            return self.parameter_source(offset + first, count, rng)

        if self._vectorized:
            return batches(work, propose, self.simulator, batch)
        return pages(work, propose, self.simulator, page_size(self.model, self.width))

    def merge(self, state: SimulateState, results: BlockResults, tables: Tables) -> None:
        reached = state.first + results.blocks.stop * state.batch
        kept, state.done = range(state.done, min(self.total, reached)), min(self.total, reached)
        store_failures(tables, results.failures, kept)
        if results.rows[0]:
            rows, form, read = results.rows[0]
            if len((rows := between(rows, rows.number, kept.start, kept.stop)).number):
                _refuse_batch_as_length(state, form)
                state.unread = [name for name in state.unread if name not in read]
                append_simulations(state, rows, form, tables)
        require_success(tables, kept.stop, final=kept.stop == self.total)
        if results.blocks.stop == state.blocks and kept.stop == reached:
            self._begin_round(state, state.round + 1)

    def progress(self, state: SimulateState) -> Progress:
        return Progress(state.done, self.total, "simulations")

    def report(self, state: SimulateState) -> dict[str, Any]:
        found = {"simulations": state.done, "unread": state.unread}
        return found | output_facts(state) | self.facts


def _refuse_batch_as_length(state: SimulateState, form: Form) -> None:
    """An output whose length grows with the batch is a column and a row, broadcast by mistake."""
    first = _RAMP[0][0]
    for name, shape in state.form.shapes.items() if state.form and state.batch > first else ():
        square = shape[:1] == (first,) and form.shapes.get(name, ())[:1] == (state.batch,)
        if square and name not in state.ragged:
            raise InputError(
                f"The simulator's output {name!r} is as long as its batch: {first} for a batch of "
                f"{first}, and then {state.batch} for {state.batch}. With vectorized=True only the "
                "first axis is the batch; look for a column that is broadcast against a row."
            )


def _noting_reads(simulator: Callable[..., Any], read: set[str], theta: Theta, rng: Any) -> Any:
    return simulator(WatchedTheta(theta, read), rng)
