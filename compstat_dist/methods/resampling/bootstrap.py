"""The bootstrap (Efron, 1979), with the jackknife that its BCa interval needs.

The jackknife comes first, so that a run stopped among its replicates has that interval too.
"""

import math
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.inference.failures import store_failures
from compstat_dist.inference.method import BlockResults, Round, Tables
from compstat_dist.inference.stopping import Goal
from compstat_dist.methods.resampling.jackknife import Jackknife
from compstat_dist.methods.resampling.replication import (
    JACKKNIFE,
    ReplicateState,
    Replication,
    append_columns,
)
from compstat_dist.methods.resampling.sources import Source
from compstat_dist.methods.resampling.statistic import Context
from compstat_dist.methods.resampling.stored import Replicates

_SURELY_CONSTANT = 100_000  # equal replicates, before their error of zero may stop a run


def error_of_sd(replicates: Replicates) -> float:
    spread = replicates.spread
    if replicates.stored < _SURELY_CONSTANT and (spread.sd <= replicates.tolerance).any():
        return math.inf
    return float(np.fmax.reduce(spread.mcse))


class Bootstrap(Replication):
    name = "bootstrap"
    version = 2
    finite = True

    def __init__(
        self, source: Source, jackknife: Jackknife | None, goal: Goal, facts: dict[str, Any]
    ) -> None:
        super().__init__(source, goal, facts)
        self.jackknife = jackknife

    def error(self, replicates: Replicates) -> float:
        return error_of_sd(replicates)

    def plan(self, state: ReplicateState) -> Round | None:
        blocks = range(state.jackknife_blocks, self.jackknife.blocks if self.jackknife else 0)
        if state.layout is None or not blocks:
            return super().plan(state)
        return state.round_of(JACKKNIFE, blocks, "jackknife")

    def compute(self, number: int, context: Context) -> Any:
        if number != JACKKNIFE or self.jackknife is None:
            return super().compute(number, context)
        return {"statistic": self.jackknife.values(context)}

    def refuse_paired_rows(self) -> None:
        raise InputError(
            "statistic matches its samples row by row, but the samples of a tuple, or the groups "
            "of `by`, are drawn independently, which breaks the pairs. Give paired columns as one "
            "table, such as np.column_stack([x, y]) or a DataFrame."
        )

    def merge(self, state: ReplicateState, results: BlockResults, tables: Tables) -> None:
        if results.round.number != JACKKNIFE or self.jackknife is None:
            return super().merge(state, results, tables)
        first, deletions = tables.length("jackknife/statistic"), self.jackknife.deletions
        append_columns(tables, "jackknife", "deletion", results.rows[0])
        part = slice(first, tables.length("jackknife/statistic"))
        described = {"stratum": deletions.stratum[part], "kept": deletions.kept[part]}
        tables.append("jackknife", described, ["deletion"])
        store_failures(tables, results.failures)
        state.jackknife_blocks = results.blocks.stop

    def report(self, state: ReplicateState) -> dict[str, Any]:
        share = self.jackknife.deletions.share if self.jackknife else None
        return super().report(state) | {"jackknife_share": share}
