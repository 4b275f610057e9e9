"""Permutation tests (Fisher, 1935; Pitman, 1937) and Monte Carlo tests (Barnard, 1963)."""

from typing import Any

from compstat_dist.inference.method import Progress, Round, Tables
from compstat_dist.inference.stopping import Goal
from compstat_dist.methods.resampling.arrangements import Arrangements
from compstat_dist.methods.resampling.pvalues import cautious_error
from compstat_dist.methods.resampling.replication import (
    ENUMERATION,
    SAMPLING,
    ReplicateState,
    Replication,
)
from compstat_dist.methods.resampling.sources import Resamples, Source
from compstat_dist.methods.resampling.statistic import Statistic
from compstat_dist.methods.resampling.stored import Replicates


class MonteCarloTest(Replication):
    name = "monte_carlo_test"
    version = 1
    finite = False  # a perfect separation may well give an infinite statistic

    def __init__(self, source: Source, alternative: str, goal: Goal, facts: dict[str, Any]) -> None:
        super().__init__(source, goal, facts)
        self.alternative = alternative

    def error(self, replicates: Replicates) -> float:
        count, tails = replicates.tails(self.alternative)
        return cautious_error(tails, count)

    def report(self, state: ReplicateState) -> dict[str, Any]:
        return super().report(state) | {"exact": state.round == ENUMERATION}


class PermutationTest(MonteCarloTest):
    """Enumerates the arrangements if there are at most `exact_within`, and else samples them."""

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
    ) -> None:
        total = arrangements.count
        if total is not None and total <= exact_within:
            self._round, scheme, goal = ENUMERATION, arrangements.enumerated(), Goal(total)
        else:
            self._round, scheme = SAMPLING, arrangements.sampled(statistic.symmetric)
        facts = facts | {"arrangements": total}
        super().__init__(Resamples(statistic, scheme), alternative, goal, facts)

    def start(self) -> ReplicateState:
        return ReplicateState(self._round)

    def plan(self, state: ReplicateState) -> Round | None:
        if state.round == self._round:
            return super().plan(state)
        if state.round == ENUMERATION:  # a smaller count never replaces an enumeration
            return None
        return super().plan(self._afresh(state))

    def reopen(self, state: ReplicateState, tables: Tables) -> None:
        if state.round not in (self._round, ENUMERATION):
            tables.drop("replicates")
            tables.drop("failures")
            vars(state).update(vars(self._afresh(state)))

    def _afresh(self, state: ReplicateState) -> ReplicateState:
        """A sampled run, turned into an enumeration that has not begun."""
        return ReplicateState(self._round, state.layout, state.keys, state.pairs_rows)

    def progress(self, state: ReplicateState) -> Progress:
        if ENUMERATION not in (self._round, state.round):
            return super().progress(state)
        done = state.done if state.round == ENUMERATION else 0
        return Progress(done, self.facts["arrangements"], "arrangements")
