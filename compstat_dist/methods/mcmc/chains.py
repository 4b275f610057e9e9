"""Independent chains: a lane each for a scalar model, stepping together for a vectorised one."""

from typing import Any

import numpy as np

from compstat_dist.inference.density import Point
from compstat_dist.inference.groups import store_own_data
from compstat_dist.inference.method import Tables, Work
from compstat_dist.inference.rows import take
from compstat_dist.methods.mcmc.config import ChainConfig
from compstat_dist.methods.mcmc.imported_starts import start_imported
from compstat_dist.methods.mcmc.nuts_runner import NutsRunner
from compstat_dist.methods.mcmc.runner import ChainCarry, ChainRows, ChainRunner
from compstat_dist.methods.mcmc.sampler import ChainSampler, ChainSettings, ChainState, joint_memory
from compstat_dist.methods.mcmc.starts import Initial, Starts
from compstat_dist.methods.mcmc.warm_start import EarlierDraws, warm_tuning
from compstat_dist.models.imported.jax_likelihood import JAX_ROWS, JaxLikelihood
from compstat_dist.models.imported.model import ImportedModel
from compstat_dist.models.imported.space import ImportedSpace

LANE_CHAINS = 128  # the most chains in one vectorised call


class Chains(ChainSampler):
    name = "mcmc"
    version = 7
    earlier: EarlierDraws | None = None  # of a run whose tuning is taken over

    def __init__(self, config: ChainConfig, settings: ChainSettings, initial: Initial) -> None:
        super().__init__(config, settings, initial, settings.chains)
        together = LANE_CHAINS if self.model.vectorized else 1
        if config.is_nuts and isinstance(self.model, ImportedModel):
            together = self.model.program.together
        elif config.is_nuts and isinstance(self.model.log_likelihood, JaxLikelihood):
            together = JAX_ROWS
        self.lanes = np.array_split(np.arange(settings.chains), -(-settings.chains // together))

    def describe(self, tables: Tables) -> None:
        super().describe(tables)
        if self.settings.pointwise:
            store_own_data(tables, self.model)

    def advance(self, shared: ChainState | None, carry: Any, work: Work) -> tuple[Any, Any]:
        carry, rows = super().advance(shared, carry, work)
        if shared is None and rows is not None and self.earlier is not None:
            rows.warm = warm_tuning(
                self.earlier, self.config, rows.scales, len(self.lanes[0]), work
            )
        return carry, rows

    def starts(self, work: Work) -> Starts | None:
        if self.config.is_nuts and isinstance(self.space, ImportedSpace):
            together, pointwise = len(self.lanes[0]), self.settings.pointwise
            return start_imported(self.space, self.initial, self.width, together, pointwise, work)
        return super().starts(work)

    def begin(self, starts: Point, tunings: list[Any]) -> tuple[list[Any], list[ChainCarry]]:
        return tunings, [ChainCarry(take(starts, chains)) for chains in self.lanes]

    def run(
        self, shared: ChainState, carry: ChainCarry, work: Work
    ) -> tuple[ChainCarry, ChainRows]:
        config, window = self.config, self.window_config(shared)
        first = int(self.lanes[work.lane][0])
        if config.is_nuts:
            return NutsRunner(config, window, carry, shared.tuning[0], work, first).run()
        ahead = config.can_look_ahead
        runner = ChainRunner(config, window, carry, shared.tuning, work, first, ahead=ahead)
        for number, rng in work:
            runner.step(number, rng)
        return runner.carry(), runner.rows()

    def adapt(self, state: ChainState, kind: str, after: str) -> tuple[list[Any], list[ChainCarry]]:
        tunings = self.retuned(state.tuning, kind, after, state.trace, joint_memory(state.carries))
        keep = after != "sample"  # a thinned draw of warm-up may span two windows
        return tunings, [ChainCarry(c.point, None, c.sums if keep else {}) for c in state.carries]

    def posterior_memory(self, state: ChainState) -> list[Any]:
        return joint_memory(state.carries)
