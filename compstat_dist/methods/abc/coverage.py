"""The coverage check of Prangle, Blum, Popovic and Sisson (2014).

Each of the simulations nearest to the observed data is taken for the data in turn, and fitted from
all the others. If ABC is right there, its true parameters have uniform ranks among the draws.
Simulations from anywhere would not do, for the prior itself would pass.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.inference.calls import call_or_report
from compstat_dist.inference.failures import require_success, store_failures
from compstat_dist.inference.groups import read_group
from compstat_dist.inference.method import (
    BlockResults,
    Method,
    Progress,
    ReadableTables,
    Round,
    Rows,
    Tables,
    Work,
)
from compstat_dist.inference.rows import join, take
from compstat_dist.methods.abc.adjusted import Adjuster
from compstat_dist.methods.abc.metric import DistanceMetric, gaps_of, measure, size_of
from compstat_dist.methods.abc.pilot import fit_to_pilot, plan_pilot, run_pilot, store_pilot
from compstat_dist.methods.abc.problem import Problem
from compstat_dist.methods.abc.simulation import Request, checked_distances
from compstat_dist.methods.abc.state import Accepted
from compstat_dist.records import record
from compstat_dist.stats.ties import distance_slack


@record
class CoverageState:
    simulations: int = 0
    done: int = 0  # replicates


class _Table(NamedTuple):
    """All usable simulations, which are too large for the state and so are read from the store."""

    rows: Accepted
    raw: Any  # their summaries, for a distance of the user's
    metric: DistanceMetric
    order: np.ndarray  # the rows that stand for the data


class Coverage(Method[CoverageState]):
    """A block is one pseudo-observed data set. Every worker holds the summaries of all."""

    name = "abc_coverage"
    version = 2

    def __init__(
        self, problem: Problem, epsilon: float | None, simulations: int, replicates: int
    ) -> None:
        self.problem, self.comparison = problem, problem.comparison
        self.epsilon, self.simulations, self.replicates = epsilon, simulations, replicates
        self._table: _Table | None = None

    def start(self) -> CoverageState:
        return CoverageState()

    def describe(self, tables: Tables) -> None:
        tables.put("observed_data", self.problem.observed)

    def reopen(self, state: CoverageState, tables: Tables) -> None:
        if state.simulations == self.simulations:
            self._table = self._read_table(tables)

    def _read_table(self, tables: ReadableTables) -> _Table:
        stats = read_group(tables, "pilot_stats")
        metric = DistanceMetric(self.comparison.target.flat)
        raw, distances = stats["summaries"], stats["unscaled_distance"]
        gaps = gaps_of(metric, raw)
        if self.problem.pilot:
            metric, fitted = fit_to_pilot(self.problem, tables)
            gaps = gaps_of(metric, raw)
            gaps[: len(fitted)] = fitted
            distances = measure(metric, gaps)
        usable = np.isfinite(distances)
        if usable.sum() <= self.replicates:
            raise InputError(
                f"Only {usable.sum():,} simulations have a finite distance, too few for "
                f"replicates={self.replicates}. Raise simulations."
            )
        rows = Accepted(read_group(tables, "pilot"), distances, gaps)
        order = np.argsort(distances[usable], kind="stable")[: self.replicates]
        return _Table(
            take(rows, usable), raw[usable] if self.comparison.distance else None, metric, order
        )

    def plan(self, state: CoverageState) -> Round | None:
        if state.simulations < self.simulations:
            return plan_pilot(self.comparison, state.simulations, self.simulations)
        if state.done >= self.replicates:
            return None
        return Round(0, range(state.done, self.replicates), self._table, phase="fitting")

    def feed(self, round_: Round, blocks: range, tables: ReadableTables) -> Any:
        return self.comparison.feed(round_.shared, blocks) if round_.stage else None

    def advance(self, shared: Any, carry: None, work: Work) -> tuple[None, Rows]:
        if isinstance(shared, Request):
            return None, run_pilot(self.comparison, shared, work)
        return None, join([self._rank(shared, shared.order[b], rng, work) for b, rng in work])

    def _rank(self, table: _Table, case: int, rng: np.random.Generator, work: Work) -> Rows:
        source, gaps = self.comparison.source, table.rows.gaps - table.rows.gaps[case]
        if self.comparison.distance is None:
            distances, size = measure(table.metric, gaps), size_of(table.metric)
        else:
            distances, size = self._users_distances(table, case, work), 0.0
        others = np.flatnonzero(~np.isnan(distances) & (np.arange(len(gaps)) != case))
        if self.epsilon is None:
            others = others[np.argsort(distances[others], kind="stable")]
        else:
            others = others[distances[others] <= self.epsilon + distance_slack(self.epsilon, size)]
            others = rng.permutation(others)  # the earliest would be shared, and so their errors
        kept = others[: self.problem.draws]
        draws = take(table.rows.draws, kept)
        if self.problem.adjust and len(kept):
            sample = Accepted(draws, distances[kept], gaps[kept])
            adjuster = Adjuster(source)
            draws = adjuster.move(adjuster.fit(sample, np.ones(len(kept)), len(kept)), sample)[0]
        ranks, truths = {}, take(table.rows.draws, [case])
        for name in (unknown.name for unknown in source.unknowns):
            below, equal = (
                side(draws[name], truths[name]).sum(axis=0) for side in (np.less, np.equal)
            )
            ranks[name] = (below + rng.random(truths[name].shape) * (equal + 1)) / (len(kept) + 1)
        stats = {"draws": [len(kept)], "distance": table.rows.distance[[case]]}
        return {"ranks": ranks, "truths": truths, "stats": stats}

    def _users_distances(self, table: _Table, case: int, work: Work) -> np.ndarray:
        comparison, raw = self.comparison, table.raw
        assert comparison.distance is not None
        distance, unflatten = work.watch(comparison.distance), comparison.target.unflatten
        pieces, observed = [], unflatten(raw[case])
        for start in range(0, len(raw), comparison.batch):
            rows = (
                raw[start : start + comparison.batch] if comparison.source.batched else raw[start]
            )
            call = partial(distance, unflatten(rows), observed)
            measured = call_or_report(work, "distance function", call, case, {}, fatal=True)
            pieces.append(checked_distances(measured, rows.shape[:-1]))
        return np.hstack(pieces)

    def merge(self, state: CoverageState, results: BlockResults, tables: Tables) -> None:
        if results.round.stage:
            end = min(results.blocks.stop * results.round.shared.batch, self.simulations)
            store_pilot(results.rows[0], state.simulations, end, tables)
            store_failures(tables, results.failures, range(state.simulations, end))
            require_success(tables, end, final=end == self.simulations)
            state.simulations = end
            return self.reopen(state, tables)
        (rows,) = results.rows
        for group, key in (("ranks", "ranks"), ("truths", "truths"), ("replicate_stats", "stats")):
            tables.append(group, rows[key], ["replicate"])
        state.done = results.blocks.stop

    def progress(self, state: CoverageState) -> Progress:
        return Progress(state.done, self.replicates, "replicates")

    def report(self, state: CoverageState) -> dict[str, Any]:
        summarised = self.comparison.summaries is not None
        return {"simulations": state.simulations, "summarised": summarised}
