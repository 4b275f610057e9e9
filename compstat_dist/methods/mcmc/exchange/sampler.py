"""The chains of `exchange`."""

from dataclasses import dataclass
from typing import Any

from compstat_dist.inference.method import Tables, Work
from compstat_dist.methods.mcmc.chains import Chains
from compstat_dist.methods.mcmc.config import ChainConfig
from compstat_dist.methods.mcmc.exchange.agreement import disagreement
from compstat_dist.methods.mcmc.exchange.ratio import ExchangeRatio, Unnormalised
from compstat_dist.methods.mcmc.exchange.shapes import TRIALS, ShapeCheck
from compstat_dist.methods.mcmc.sampler import ChainSettings, ChainState
from compstat_dist.methods.mcmc.starts import Initial, Starts, start_chains
from compstat_dist.models.calls import Draws
from compstat_dist.models.imported.program import Shapes


@dataclass(frozen=True)
class ExchangeConfig(ChainConfig):
    unnormalised: Unnormalised

    def likelihood(self, work: Work, pointwise: Shapes | None = None) -> ExchangeRatio:
        return ExchangeRatio(self.space, work, self.unnormalised)

    @property
    def knows_density(self) -> bool:
        return False


class Exchange(Chains):
    """`observed` has the data as they are stored."""

    name = "exchange"
    version = 1
    config: ExchangeConfig

    def __init__(
        self, config: ExchangeConfig, settings: ChainSettings, initial: Initial, observed: Draws
    ) -> None:
        super().__init__(config, settings, initial)
        self.observed = observed

    def describe(self, tables: Tables) -> None:
        super().describe(tables)
        tables.put("observed_data", self.observed)

    def starts(self, work: Work) -> Starts | None:
        """Points where the data are possible and the simulator works, and draws data like them."""
        ratio = self.config.likelihood(work)
        check = ShapeCheck(self.config.unnormalised.observed, self.model.vectorized)
        ratio.rng, ratio.watcher = work.stream(0), check
        starts = start_chains(self.config, self.initial, self.width, False, work, ratio)
        for _ in range(TRIALS):
            if starts is None or check.satisfied:
                break
            ratio.attempt = starts.attempts
            ratio.batch(starts.points.values, starts.points.log_likelihood == 0)
            starts.attempts += self.width
        return starts

    def report(self, state: ChainState) -> dict[str, Any]:
        """Adds the test of the simulator, and the numbers of the attempts after warm-up."""
        facts = super().report(state) | {"pairs": 0}
        if self.sampling(state):
            (memory,) = self.posterior_memory(state)
            pvalue, factor = disagreement(memory.evidence.sum(axis=0))
            first, stop = (state.attempts + n * self.width for n in (facts["warmup"], state.done))
            facts |= {"pairs": int(memory.pairs.sum()), "attempts": [first, stop]}
            facts |= {"agreement_pvalue": pvalue, "likeliest_factor": factor}
        return facts
