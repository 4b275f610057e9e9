"""The nonparametric bootstrap (Efron, 1979), with the jackknife that its BCa interval needs.

The jackknife comes first, so that a run stopped among its replicates has that interval too.
"""

from compstat_dist.methods.failures import store_failures
from compstat_dist.methods.protocol import Round, State, Stretch, Tables
from compstat_dist.methods.resampling.replication import JACKKNIFE, Replication, append_values


class Bootstrap(Replication):
    name = "bootstrap"
    version = 1
    finite = True

    def start(self) -> State:
        return super().start() | {"jackknife_blocks": 0}

    def plan(self, state: State) -> Round | None:
        blocks = range(state["jackknife_blocks"], self.statistic.jackknife_blocks())
        if state["layout"] is None or not blocks:
            return super().plan(state)
        return Round(JACKKNIFE, blocks, (JACKKNIFE, state["layout"]), phase="jackknife")

    def merge(self, state: State, stretch: Stretch, tables: Tables) -> State:
        if stretch.round.number != JACKKNIFE:
            return super().merge(state, stretch, tables)
        values, first = stretch.rows[0]["values"], tables.length("jackknife/statistic")
        append_values(tables, "jackknife", "deletion", values, state["layout"])
        described = self.statistic.deletions.describe()
        columns = {name: column[first : first + len(values)] for name, column in described.items()}
        tables.append("jackknife", columns, ["deletion"])
        store_failures(tables, stretch.failures)
        return state | {"jackknife_blocks": stretch.blocks.stop}
