"""Permutation tests (Fisher, 1935; Pitman, 1937) and Monte Carlo tests (Barnard, 1963)."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from compstat_dist.inference.failures import store_failures
from compstat_dist.inference.method import (
    BlockResults,
    Progress,
    ReadableTables,
    Round,
    Tables,
    Work,
)
from compstat_dist.inference.stopping import Goal
from compstat_dist.methods.resampling.arrangements import Arrangements
from compstat_dist.methods.resampling.multiplicity import ExtremeTally
from compstat_dist.methods.resampling.outputs import width_of
from compstat_dist.methods.resampling.pvalues import cautious_error
from compstat_dist.methods.resampling.replication import (
    ENUMERATION,
    SAMPLING,
    ReplicateState,
    Replication,
)
from compstat_dist.methods.resampling.sources import Resamples, Source
from compstat_dist.methods.resampling.statistic import Context, Statistic
from compstat_dist.methods.resampling.stored import Replicates
from compstat_dist.records import tuple_record

_ALWAYS_STORED = 128  # outputs
# The most values stored of more outputs than that. A function's are costly to make again.
_STORED_VALUES, _STORED_OF_FUNCTION, _LEAST_STORED = 2**21, 2**27, 100
_COUNTING = 1  # the stage after those


@tuple_record
class Stretch(NamedTuple):
    """The replicates from number `start` on, one for each of the `maxima`."""

    start: int
    tally: ExtremeTally
    maxima: np.ndarray


class MonteCarloTest(Replication):
    """Of very many outputs, it stores the first replicates, and then keeps counts and maxima."""

    name = "monte_carlo_test"
    version = 1
    finite = False  # a perfect separation may well give an infinite statistic
    final_groups = ("counts",)

    def __init__(self, source: Source, alternative: str, goal: Goal, facts: dict[str, Any]) -> None:
        own = {"alternative": alternative, "centre": source.statistic.centre}
        super().__init__(source, goal, own | facts)
        self.alternative = alternative

    def error(self, replicates: Replicates) -> float:
        count, tails = replicates.tails(self.alternative)
        return cautious_error(tails, count)

    def _stored_blocks(self, state: ReplicateState) -> int | None:
        if state.layout is None or (width := width_of(state.layout)) <= _ALWAYS_STORED:
            return None
        room = _STORED_OF_FUNCTION if self.source.statistic.names is None else _STORED_VALUES
        return -(-max(_LEAST_STORED, room // width) // self.source.batch)

    def plan(self, state: ReplicateState) -> Round | None:
        if (round_ := super().plan(state)) is None or (
            stored := self._stored_blocks(state)
        ) is None:
            return round_
        if (blocks := round_.blocks).start < stored:
            return replace(round_, blocks=range(blocks.start, min(blocks.stop, stored)))
        return replace(round_, shared=(round_.shared, state.ranking, state.done), stage=_COUNTING)

    def feed(self, round_: Round, blocks: range, tables: ReadableTables) -> int | None:
        return blocks.start * self.source.batch if round_.stage == _COUNTING else None

    def advance(self, shared: Any, carry: None, work: Work) -> tuple[None, Any]:
        if work.fed is None:
            return super().advance(shared, carry, work)
        (_, layout, keys), ranking, done = shared
        context, first = Context(work, layout, dict(keys), self.finite, self.goal.cap), work.fed
        stretches: list[Stretch] = []
        pieces, tally = self.source.counting(context, ranking)
        for values in pieces:
            end = min(first + len(values), self.goal.cap)
            for start, stop, _ in self.goal.stretches(max(first, done), end):
                new = Stretch(start, *tally(values[start - first : stop - first]))
                if stretches and start not in self.goal.checks(start - 1, start):
                    old = stretches.pop()
                    maxima = np.append(old.maxima, new.maxima)
                    new = Stretch(old.start, old.tally.plus(new.tally), maxima)
                stretches.append(new)
            first += len(values)
        return None, (stretches, self._terms())

    def _terms(self) -> list[Any]:
        """What decides where a stretch ends."""
        return [self.goal.cap, self.goal.mcse is None]

    def merge(self, state: ReplicateState, results: BlockResults, tables: Tables) -> None:
        if results.round.stage != _COUNTING:
            super().merge(state, results, tables)
            return self._count_if_full(state, tables)
        stretches, terms = results.rows[0]
        for start, tally, maxima in stretches if list(terms) == self._terms() else ():
            if start != state.done:  # an earlier call left it waiting, so it is made again
                return
            state.done, state.error = start + len(maxima), None
            store_failures(tables, results.failures, range(start, state.done))
            self._add(state, tally, maxima, tables)
            if state.done in self.goal.checks(start, state.done) and self.judge(state, tables):
                return

    def _count_if_full(self, state: ReplicateState, tables: Tables) -> None:
        """Once no more replicates are to be stored, begin the tally with those that are."""
        stored = self._stored_blocks(state)
        if not stored or state.tally is not None or state.done < stored * self.source.batch:
            return
        replicates = Replicates(tables, self.facts | self._known_centre(state))
        state.ranking = ranking = replicates.ranking(self.alternative)
        for values in replicates.pages():
            self._add(state, *ranking.tally(values), tables)

    def _known_centre(self, state: ReplicateState) -> dict[str, float]:
        """The first arrangements of an enumeration are no fair sample, from which to judge it."""
        unknown = self.facts["centre"] is None and state.round == ENUMERATION
        return {"centre": 0.0} if unknown else {}

    def _add(
        self, state: ReplicateState, tally: ExtremeTally, maxima: np.ndarray, tables: Tables
    ) -> None:
        state.tally = tally if state.tally is None else state.tally.plus(tally)
        tables.append("maxima", {"score": maxima}, ["replicate"])

    def reopen(self, state: ReplicateState, tables: Tables) -> None:
        super().reopen(state, tables)
        self._count_if_full(state, tables)  # release 0.1.0 stored them all

    def close(self, state: ReplicateState, tables: Tables) -> None:
        if state.tally is not None:
            names = {"output": tables.read("original/output")}
            tables.put("counts", names | state.tally.counts._asdict(), ["output"])

    def report(self, state: ReplicateState) -> dict[str, Any]:
        found = super().report(state) | {"exact": state.round == ENUMERATION}
        if state.tally is None:
            return found
        return found | self._known_centre(state) | {"counted": state.tally.replicates}


class PermutationTest(MonteCarloTest):
    """Enumerates the arrangements if there are at most `exact_within`, and else samples them.

    `coefficients` are those of a regression's tested column.
    """

    name = "permutation_test"
    version = 2

    def __init__(
        self,
        statistic: Statistic,
        arrangements: Arrangements,
        exact_within: int,
        alternative: str,
        goal: Goal,
        facts: dict[str, Any],
        coefficients: np.ndarray | None = None,
    ) -> None:
        total, self._coefficients = arrangements.count, coefficients
        if total is not None and total <= exact_within:
            self._round, scheme, goal = ENUMERATION, arrangements.enumerated(), Goal(total)
        else:
            self._round, scheme = SAMPLING, arrangements.sampled(statistic.symmetric)
        facts = facts | {"arrangements": total}
        super().__init__(Resamples(statistic, scheme), alternative, goal, facts)

    def start(self) -> ReplicateState:
        return ReplicateState(self._round)

    def describe(self, tables: Tables) -> None:
        if self._coefficients is not None:
            tables.put("coefficients", {"coefficient": self._coefficients}, ["output"])

    def plan(self, state: ReplicateState) -> Round | None:
        if state.round == self._round:
            return super().plan(state)
        if state.round == ENUMERATION:  # a smaller count never replaces an enumeration
            return None
        return super().plan(self._afresh(state))

    def reopen(self, state: ReplicateState, tables: Tables) -> None:
        if state.round not in (self._round, ENUMERATION):
            for group in ("replicates", "maxima", "failures"):
                tables.drop(group)
            vars(state).update(vars(self._afresh(state)))
        super().reopen(state, tables)

    def _afresh(self, state: ReplicateState) -> ReplicateState:
        """A sampled run, turned into an enumeration that has not begun."""
        return ReplicateState(self._round, state.layout, state.keys, state.pairs_rows)

    def progress(self, state: ReplicateState) -> Progress:
        if ENUMERATION not in (self._round, state.round):
            return super().progress(state)
        done = state.done if state.round == ENUMERATION else 0
        return Progress(done, self.facts["arrangements"], "arrangements")
