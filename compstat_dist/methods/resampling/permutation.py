"""The permutation test of independent samples (Fisher, 1935; Pitman, 1937)."""

from typing import Any

from compstat_dist.methods.protocol import Progress, Round, State, Tables
from compstat_dist.methods.resampling.replication import ENUMERATION, SAMPLING, Replication
from compstat_dist.methods.resampling.schemes import EverySplit, Shuffle, count_splits
from compstat_dist.methods.resampling.statistic import Statistic


class PermutationTest(Replication):
    """Enumerates the arrangements if there are at most `n_resamples`, and else samples them."""

    name = "permutation_test"
    version = 1
    finite = False  # a perfect separation may well give an infinite statistic

    def __init__(self, statistic: Statistic, n_resamples: int, facts: dict[str, Any]) -> None:
        sizes = statistic.data.sizes
        total = count_splits(sizes)
        facts = facts | {"arrangements": total}
        if total is not None and total <= n_resamples:
            self._round = ENUMERATION
            super().__init__(statistic, EverySplit(sizes, total), total, facts)
        else:
            self._round = SAMPLING
            super().__init__(statistic, Shuffle(sizes, statistic.symmetric), n_resamples, facts)

    def start(self) -> State:
        return super().start() | {"round": self._round}

    def plan(self, state: State) -> Round | None:
        if state["round"] == self._round:
            return super().plan(state)
        if state["round"] == ENUMERATION:  # a smaller count never replaces an enumeration
            return None
        return super().plan(self._afresh(state))

    def reopen(self, state: State, tables: Tables) -> State:
        if state["round"] == self._round:
            return state
        tables.drop("replicates")
        tables.drop("failures")
        return self._afresh(state)

    def _afresh(self, state: State) -> State:
        return self.start() | {"layout": state["layout"]}

    def progress(self, state: State) -> Progress:
        if self._round == SAMPLING:
            return super().progress(state)
        done = state["done"] if state["round"] == ENUMERATION else 0
        return Progress(done, self.count, "arrangements")

    def report(self, state: State) -> dict[str, Any]:
        return self.facts | {"exact": state["round"] == ENUMERATION}
