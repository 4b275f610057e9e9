"""The coverage check of Prangle, Blum, Popovic and Sisson (2014).

Each of the simulations nearest to the observed data is taken for the data in turn, and fitted from
all the others. If ABC is right there, its true parameters have uniform ranks among the draws.
Simulations from anywhere would not do, for the prior itself would pass.
"""

from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.methods.abc.adjusted import Mover
from compstat_dist.methods.abc.metric import gaps_of, measure, plain_metric, size_of
from compstat_dist.methods.abc.pilot import (
    PILOT_ROUND,
    fit_to_pilot,
    plan_pilot,
    run_pilot,
    store_pilot,
)
from compstat_dist.methods.abc.problem import Problem
from compstat_dist.methods.abc.simulation import Request, checked_distances
from compstat_dist.methods.failures import require_success, store_failures
from compstat_dist.methods.protocol import (
    Method,
    Progress,
    Readable,
    Round,
    Rows,
    State,
    Stretch,
    Tables,
    Work,
)
from compstat_dist.methods.simulation.groups import join, read_group, take
from compstat_dist.stats.ties import distance_slack


class Coverage(Method):
    """A block is one pseudo-observed data set. Every worker holds the summaries of all."""

    name = "abc_coverage"
    version = 2

    def __init__(
        self, problem: Problem, epsilon: float | None, simulations: int, replicates: int
    ) -> None:
        self.problem, self.comparison = problem, problem.comparison
        self.epsilon, self.simulations, self.replicates = epsilon, simulations, replicates
        self._table: Rows | None = None  # too large for the state, so read from the store

    def start(self) -> State:
        return {"simulations": 0, "done": 0}

    def describe(self, tables: Tables) -> None:
        tables.put("observed_data", self.problem.observed)

    def reopen(self, state: State, tables: Tables) -> State:
        if state["simulations"] == self.simulations:
            self._table = self._read_table(tables)
        return state

    def _read_table(self, tables: Readable) -> Rows:
        stats, metric = read_group(tables, "pilot_stats"), plain_metric(self.comparison.target.flat)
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
        rows = {"draws": read_group(tables, "pilot"), "gaps": gaps, "distance": distances}
        rows |= {"raw": raw} if self.comparison.distance else {}
        order = np.argsort(distances[usable], kind="stable")[: self.replicates]
        return take(rows, usable) | {"metric": metric, "order": order}

    def plan(self, state: State) -> Round | None:
        if state["simulations"] < self.simulations:
            return plan_pilot(self.comparison, state["simulations"], self.simulations)
        if state["done"] >= self.replicates:
            return None
        return Round(0, range(state["done"], self.replicates), self._table, phase="fitting")

    def feed(self, round_: Round, blocks: range, tables: Readable) -> Any:
        return self.comparison.feed(round_.shared, blocks) if round_.number == PILOT_ROUND else None

    def advance(self, shared: Any, carry: None, work: Work) -> tuple[None, Rows]:
        if isinstance(shared, Request):
            return None, run_pilot(self.comparison, shared, work)
        return None, join([self._rank(shared, shared["order"][b], rng, work) for b, rng in work])

    def _rank(self, table: Rows, case: int, rng: np.random.Generator, work: Work) -> Rows:
        origin, gaps = self.comparison.origin, table["gaps"] - table["gaps"][case]
        if self.comparison.distance is None:
            distances, size = measure(table["metric"], gaps), size_of(table["metric"])
        else:
            distances, size = self._users_distances(table, case, work), 0.0
        others = np.flatnonzero(~np.isnan(distances) & (np.arange(len(gaps)) != case))
        if self.epsilon is None:
            others = others[np.argsort(distances[others], kind="stable")]
        else:
            others = others[distances[others] <= self.epsilon + distance_slack(self.epsilon, size)]
            others = rng.permutation(others)  # the earliest would be shared, and so their errors
        kept = others[: self.problem.draws]
        draws = take(table["draws"], kept)
        if self.problem.adjust and len(kept):
            sample = {"draws": draws, "gaps": gaps[kept], "distance": distances[kept]}
            mover = Mover(origin)
            draws = mover.move(mover.fit(sample, np.ones(len(kept)), len(kept)), sample)[0]
        ranks, truths = {}, take(table["draws"], [case])
        for name in (unknown.name for unknown in origin.unknowns):
            below, equal = (
                side(draws[name], truths[name]).sum(axis=0) for side in (np.less, np.equal)
            )
            ranks[name] = (below + rng.random(truths[name].shape) * (equal + 1)) / (len(kept) + 1)
        stats = {"draws": [len(kept)], "distance": table["distance"][[case]]}
        return {"ranks": ranks, "truths": truths, "stats": stats}

    def _users_distances(self, table: Rows, case: int, work: Work) -> np.ndarray:
        comparison, raw = self.comparison, table["raw"]
        assert comparison.distance is not None
        distance, unflatten = work.watch(comparison.distance), comparison.target.unflatten
        pieces, observed = [], unflatten(raw[case])
        for start in range(0, len(raw), comparison.batch):
            rows = (
                raw[start : start + comparison.batch] if comparison.origin.batched else raw[start]
            )
            try:
                measured = distance(unflatten(rows), observed)
            except Exception as error:
                work.fail("distance function", error, case, {}, fatal=True)
            pieces.append(checked_distances(measured, rows.shape[:-1]))
        return np.hstack(pieces)

    def merge(self, state: State, stretch: Stretch, tables: Tables) -> State:
        if stretch.round.number == PILOT_ROUND:
            end = store_pilot(stretch, state["simulations"], self.simulations, tables)
            store_failures(tables, stretch.failures, range(state["simulations"], end))
            require_success(tables, end, final=end == self.simulations)
            return self.reopen(state | {"simulations": end}, tables)
        (rows,) = stretch.rows
        for group, key in (("ranks", "ranks"), ("truths", "truths"), ("replicate_stats", "stats")):
            tables.append(group, rows[key], ["replicate"])
        return state | {"done": stretch.blocks.stop}

    def progress(self, state: State) -> Progress:
        return Progress(state["done"], self.replicates, "replicates")

    def report(self, state: State) -> dict[str, Any]:
        return {"simulations": state["simulations"]}
