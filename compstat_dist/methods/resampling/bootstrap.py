"""The bootstrap (Efron, 1979), with the jackknife that its BCa interval needs.

The jackknife comes first, so that a run stopped among its replicates has that interval too.
"""

import math
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.methods.failures import store_failures
from compstat_dist.methods.protocol import Round, Rows, State, Stretch, Tables, Work
from compstat_dist.methods.resampling.jackknife import Jackknife
from compstat_dist.methods.resampling.replication import JACKKNIFE, Replication, append_columns
from compstat_dist.methods.resampling.sources import Source
from compstat_dist.methods.resampling.statistic import Context
from compstat_dist.methods.resampling.stored import Replicates
from compstat_dist.methods.stopping import Goal

_SURELY_CONSTANT = 100_000  # equal replicates, before their error of zero may stop a run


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
        spread = replicates.spread
        if replicates.stored < _SURELY_CONSTANT and (spread.sd <= replicates.tolerance).any():
            return math.inf
        return float(np.max(spread.mcse))

    def start(self) -> State:
        return super().start() | {"jackknife_blocks": 0}

    def plan(self, state: State) -> Round | None:
        blocks = range(state["jackknife_blocks"], self.jackknife.blocks if self.jackknife else 0)
        if state["layout"] is None or not blocks:
            return super().plan(state)
        shared = JACKKNIFE, state["layout"], state.get("keys", {})
        return Round(JACKKNIFE, blocks, shared, phase="jackknife")

    def advance(self, shared: Any, carry: None, work: Work) -> tuple[None, Rows]:
        number, layout, keys = shared
        if number != JACKKNIFE or self.jackknife is None:
            _, rows = super().advance(shared, carry, work)
            if rows.get("pairs_rows"):
                raise InputError(
                    "statistic matches its samples row by row, but the samples of a tuple, or the "
                    "groups of `by`, are drawn independently, which breaks the pairs. Give paired "
                    "columns as one table, such as np.column_stack([x, y]) or a DataFrame."
                )
            return None, rows
        context = Context(work, layout, keys, self.finite, self.goal.cap)
        return None, {"statistic": self.jackknife.values(context)}

    def merge(self, state: State, stretch: Stretch, tables: Tables) -> State:
        if stretch.round.number != JACKKNIFE or self.jackknife is None:
            return super().merge(state, stretch, tables)
        first, deletions = tables.length("jackknife/statistic"), self.jackknife.deletions
        append_columns(tables, "jackknife", "deletion", stretch.rows[0], state["layout"])
        part = slice(first, tables.length("jackknife/statistic"))
        described = {"stratum": deletions.stratum[part], "kept": deletions.kept[part]}
        tables.append("jackknife", described, ["deletion"])
        store_failures(tables, stretch.failures)
        return state | {"jackknife_blocks": stretch.blocks.stop}

    def report(self, state: State) -> dict[str, Any]:
        share = self.jackknife.deletions.share if self.jackknife else None
        return super().report(state) | {"jackknife_share": share}
