"""The ensemble filter for a costly forecast: one replicate at a time, its members side by side.

Each observation has a round with a block for each batch of members, and then a round of one block
for the analysis. The state's `block` is that observation, and its one carry is the ensemble.
"""

from typing import Any

import numpy as np

from compstat_dist.methods.protocol import Round, Rows, State, Stretch, Tables, Work
from compstat_dist.methods.series.calls import CallError
from compstat_dist.methods.series.ensemble import Ensemble, first_members


class SpreadEnsemble(Ensemble):
    def start(self) -> State:
        return super().start() | {"carries": [{}], "forecasts": []}

    def plan(self, state: State) -> Round | None:
        if state["done"] >= self.replicates:
            return None
        index, (kept,), forecasts = state["block"], state["carries"], state["forecasts"]
        number, shared = 2 * (state["done"] * len(self.series) + index), (state["done"], index)
        count = len(self._batches()) if self.series.step(index).dt else 0
        if len(forecasts) < count:
            blocks = range(len(forecasts), count)
            return Round(number, blocks, (*shared, kept.get("x"), None), phase="forecast")
        x = np.concatenate(forecasts) if forecasts else None
        return Round(number + 1, range(1), (*shared, x, kept), phase="analysis")

    def _batches(self) -> list[slice]:
        size = self.design.batch or self.design.members
        return [slice(first, first + size) for first in range(0, self.design.members, size)]

    def advance(self, shared: Any, carry: Any, work: Work) -> tuple[Any, Rows]:
        (replicate, index, x, kept), model = shared, self.model(work)
        rng, step = next(work.streams(0, replicate, index)), self.series.step(index)
        x = first_members(model[0], self.design, rng) if x is None else x
        try:
            if kept is None:
                batches = self._batches()
                return None, {"x": [model[0].forecast(x[batches[b]], step) for b, _ in work]}
            runner = self.runner(model, kept | {"x": x})
            runner.assimilate(index, rng)
        except CallError as error:
            error.halt(work, self.series, index)
        last = index == len(self.series) - 1
        return None, {"result": runner.result(rng)} if last else {"kept": runner.kept()}

    def merge(self, state: State, stretch: Stretch, tables: Tables) -> State:
        (rows,) = stretch.rows
        if "x" in rows:
            return state | {"forecasts": [*state["forecasts"], *rows["x"]]}
        if "kept" in rows:
            return state | {"block": state["block"] + 1, "carries": [rows["kept"]], "forecasts": []}
        state = self.with_results(state, [rows["result"]], tables)
        return state | {"block": 0, "carries": [{}], "forecasts": []}
