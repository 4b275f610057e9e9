"""What the ABC samplers share: the pilot, sorting out near simulations, and storing a sample.

A distance that needs scales, or learned summaries, is fitted to a *pilot* of prior simulations.
Those then count as the run's first simulations, so none is wasted.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from itertools import compress
from typing import Any, ClassVar, TypeVar

import numpy as np

from compstat_dist.inference.failures import require_success, store_failures
from compstat_dist.inference.groups import append_sample, read_group
from compstat_dist.inference.method import (
    BlockResults,
    Method,
    ReadableTables,
    Round,
    Rows,
    Tables,
    Work,
)
from compstat_dist.inference.rows import join, take
from compstat_dist.inference.simulation.sources import target_names
from compstat_dist.inference.simulation.storing import output_facts
from compstat_dist.methods.abc.extent import Extent, TaskRows, outside
from compstat_dist.methods.abc.keeping import ATTEMPTS, PREDICTIVE, Keeper, rows_of
from compstat_dist.methods.abc.metric import digest_of, measure, size_of
from compstat_dist.methods.abc.pilot import fit_to_pilot, plan_pilot, run_pilot, store_pilot
from compstat_dist.methods.abc.problem import Problem
from compstat_dist.methods.abc.simulation import Request, Simulated
from compstat_dist.methods.abc.state import AbcState, Accepted
from compstat_dist.models.calls import Draws
from compstat_dist.stats.ties import distance_slack

UNADJUSTED = ("unadjusted", "unadjusted_stats")
_UNTELLING = 0.02  # the R² below which learned summaries say nothing of a parameter


_State = TypeVar("_State", bound=AbcState)


class AbcSampler(Method[_State]):
    """A subclass plans and absorbs the rounds after the pilot, and publishes its sample."""

    published: ClassVar[tuple[str, ...]] = ("posterior", "sample_stats")

    def __init__(self, problem: Problem) -> None:
        self.problem, self.comparison, self.draws = problem, problem.comparison, problem.draws
        self.keeping = problem.keeping

    @abstractmethod
    def sample(self, state: _State) -> Round | None:
        """As `plan`, once the pilot is done. Its `shared` is a `Request`."""

    @abstractmethod
    def absorb(self, state: _State, rows: TaskRows, stop: int, tables: Tables) -> None:
        """Take in simulations up to `stop`, or as many as are needed, and count them."""

    def describe(self, tables: Tables) -> None:
        if self.keeping is None:
            return tables.put("observed_data", self.problem.observed)
        self.keeping.describe(self.problem.observed, tables)
        tables.put(
            "support", {u.name: u.bounds for u in self.comparison.source.unknowns}, ["_bound"]
        )

    def reopen(self, state: _State, tables: Tables) -> None:
        super().reopen(state, tables)
        tables.drop(PREDICTIVE)
        self._replay(state, tables)  # more draws may now be wanted of the pilot

    def plan(self, state: _State) -> Round | None:
        if state.piloted >= self.problem.pilot:
            return self.sample(state)
        return plan_pilot(self.comparison, state.piloted, self.problem.pilot)

    def request(self, state: _State, tolerance: float) -> Request:
        tolerance += self.slack(state, tolerance)
        return Request(tolerance, state.metric, self.comparison.batch, gaps=self.problem.adjust)

    def size(self, state: _State) -> float:
        """The size of the numbers whose rounding blurs a distance. The user's has a unit of its
        own.
        """
        return size_of(state.metric) if self.comparison.distance is None else 0.0

    def slack(self, state: _State, distance: float) -> float:
        """How far from `distance` another may be, and differ by rounding alone."""
        return distance_slack(distance, self.size(state))

    def feed(self, round_: Round, blocks: range, tables: ReadableTables) -> Any:
        shared = round_.shared
        return self.comparison.feed(shared, blocks) if isinstance(shared, Request) else None

    def advance(self, shared: Request, carry: None, work: Work) -> tuple[None, Any]:
        """The rows of the pilot or the sampler; in the run's first task, draws of the prior; and
        the simulations, if they are kept.
        """
        source = self.comparison.source
        keeper = Keeper(self.keeping, source.batched) if self.keeping else None
        rows: Rows | TaskRows
        if shared.pilot:
            rows = run_pilot(self.comparison, shared, work, keeper)
        else:
            extent = Extent(self.comparison.target)
            groups = self.comparison.run(shared, work, extent.is_open, keeper)
            rows = self.gather(groups, shared, extent, lambda draws: source.derive(draws, work))
        opening = shared.pilot or not (self.problem.pilot or shared.offset)
        prior = source.fresh_prior(work) if opening else {}
        return None, (rows, prior, keeper.kept()) if keeper else (rows, prior)

    def gather(
        self,
        groups: Iterable[Simulated],
        request: Request,
        extent: Extent,
        derive: Callable[[Draws], Draws],
    ) -> TaskRows:
        """The simulations within the request's tolerance, and the extent of all."""
        pieces: list[Accepted] = []
        for one in groups:
            extent.add(one)
            near = np.flatnonzero(one.distances <= request.tolerance)
            if len(near) or not pieces:
                gaps: Any = one.gaps if request.gaps else None
                found = take(Accepted(one.draws, one.distances, gaps, **one.notes), near)
                found.number, found.draws = one.first + near, found.draws | derive(found.draws)
                pieces.append(found)
        return TaskRows(join(list(filter(len, pieces)) or pieces), extent.records, extent.sides)

    def merge(self, state: _State, results: BlockResults, tables: Tables) -> None:
        request, pilot, notes = results.round.shared, self.problem.pilot, self.notes(state)
        (rows, prior), kept = results.rows[0][:2], results.rows[0][2] if self.keeping else None
        # A first batch may be run twice, and stored simulations may have grown meanwhile.
        source = self.comparison.source
        count = tables.length(f"prior/{source.unknowns[0].name}")
        append_sample(tables, "prior", prior if prior and not count else source.stored_prior(count))
        stop = request.offset + results.blocks.stop * request.batch
        if request.pilot:
            start, state.piloted = state.piloted, (end := min(stop, pilot))
            store_pilot(rows, start, end, tables)
        else:
            start = state.simulations
            if self.keeping:
                rows.near.simulation = rows_of(rows.near.number, kept, start, tables)
            self.absorb(state, rows, stop, tables)
            end = state.simulations
        if self.keeping:
            self.keeping.store(state.kept, kept, range(start, end), notes, tables)
        store_failures(tables, results.failures, range(start, end))
        require_success(tables, end, final=end == pilot or self.plan(state) is None)
        if request.pilot and end == pilot:
            state.metric, gaps = fit_to_pilot(self.problem, tables)
            tables.append("pilot_stats", {"gaps": gaps}, ["simulation"])
            if state.metric.scale is not None:
                tables.put("distance", {"scale": state.metric.scale}, ["summary"])
            self._replay(state, tables)

    def notes(self, state: _State) -> dict[str, int]:
        """Columns of `simulation_stats` for the simulations that are merged next."""
        return {}

    def _replay(self, state: _State, tables: Tables) -> None:
        """Hand the finished pilot's simulations to the sampler, as far as it wants them."""
        while state.simulations < state.piloted == self.problem.pilot and (
            round_ := self.sample(state)
        ):
            request, start = round_.shared, state.simulations
            stop = min(self.problem.pilot, round_.blocks.stop * request.batch)
            stats = read_group(tables, "pilot_stats", start, stop)
            draws, gaps = read_group(tables, "pilot", start, stop), stats["gaps"]
            one = Simulated(start, draws, {}, measure(state.metric, gaps), stats["summaries"], gaps)
            rows = self.gather([one], request, Extent(self.comparison.target), lambda draws: {})
            if self.keeping:
                rows.near.simulation = tables.rows(ATTEMPTS, 0, stop).searchsorted(rows.near.number)
            self.absorb(state, rows, stop, tables)

    def store(self, tables: Tables, sample: Accepted) -> None:
        """Add draws to the result, or to what awaits adjustment."""
        if not self.problem.adjust:
            return self.publish(tables, sample)
        tables.append("unadjusted", sample.draws, ["sample"])
        tables.append("unadjusted_stats", sample.stats(gaps=True), ["sample"])

    def publish(self, tables: Tables, sample: Accepted) -> None:
        """Add rows to the result."""
        append_sample(tables, "posterior", sample.draws)
        append_sample(tables, "sample_stats", sample.stats())

    def finish_result(self, state: _State, tables: Tables) -> None:
        """Called once the whole result is published."""

    def close(self, state: _State, tables: Tables) -> None:
        self.predict(state, tables)

    def predict(self, state: _State, tables: Tables) -> None:
        """Store the kept simulations of the draws that are published."""
        if self.keeping:
            self.keeping.predict(state.kept, tables)

    def report(self, state: _State) -> dict[str, Any]:
        problem, source, metric = self.problem, self.comparison.source, state.metric
        found: dict[str, Any] = {
            "simulations": state.simulations,
            "nearest": state.nearest,
            "size": self.size(state),
            "dimensions": None if self.comparison.distance else len(metric.observed),
            "summarised": self.comparison.summaries is not None,
            "outside": outside(state, self.comparison.target),
            "basis": problem.basis | {"scales": digest_of(metric)},
        }
        if metric.learned is not None:
            names = target_names(source.unknowns)
            told = set(compress(names, ~(metric.learned.explained < _UNTELLING)))
            found["untold"] = [name for name in dict.fromkeys(names) if name not in told]
        if self.keeping:
            found |= self.keeping.facts | output_facts(state.kept)
        return found | source.facts(state.simulations)
