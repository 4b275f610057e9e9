"""The ensemble filter for a costly forecast: one replicate at a time, its members side by side.

Each observation has a round with a block for each batch of members, and then a round of one block
for the analysis. The state's `block` is that observation, and its one carry is the ensemble.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from compstat_dist.inference.calls import CallError
from compstat_dist.inference.filtering.calls import halt
from compstat_dist.inference.method import BlockResults, Round, Tables, Work
from compstat_dist.methods.filters.ensemble import Ensemble, SavedEnsemble, first_members
from compstat_dist.methods.filters.replicates import FilterState


class SpreadEnsemble(Ensemble):
    def start(self) -> FilterState:
        return FilterState(carries=[SavedEnsemble()])

    def plan(self, state: FilterState) -> Round | None:
        if state.done >= self.replicates:
            return None
        index, (saved,), forecasts = state.block, state.carries, state.forecasts
        number, shared = state.done * len(self.series) + index, (state.done, index)
        count = len(self._batches()) if self.series.step(index).dt else 0
        if blocks := range(len(forecasts), count):
            return Round(number, blocks, (*shared, saved.x, None), phase="forecast")
        x = np.concatenate(forecasts) if forecasts else None
        return Round(number, range(1), (*shared, x, saved), phase="analysis", stage=1)

    def _batches(self) -> list[slice]:
        size = self.design.batch or self.design.members
        return [slice(first, first + size) for first in range(0, self.design.members, size)]

    def advance(self, shared: Any, carry: Any, work: Work) -> tuple[Any, Any]:
        (replicate, index, x, saved), model = shared, self.model(work)
        rng, step = next(work.streams(0, replicate, index)), self.series.step(index)
        x = first_members(model[0], self.design, rng) if x is None else x
        try:
            if saved is None:
                batches = self._batches()
                return None, [model[0].forecast(x[batches[b]], step) for b, _ in work]
            ensemble = self.replicate_from(model, replace(saved, x=x))
            ensemble.assimilate(index, rng)
        except CallError as error:
            halt(error, work, self.series, index)
        return None, ensemble.result(rng) if index == len(self.series) - 1 else ensemble.saved()

    def merge(self, state: FilterState, results: BlockResults, tables: Tables) -> None:
        (found,) = results.rows
        if not results.round.stage:
            state.forecasts += found
        elif isinstance(found, SavedEnsemble):
            state.block, state.carries, state.forecasts = state.block + 1, [found], []
        else:
            self.absorb(state, found, tables)
            state.done, state.block = state.done + 1, 0
            state.carries, state.forecasts = [SavedEnsemble()], []
