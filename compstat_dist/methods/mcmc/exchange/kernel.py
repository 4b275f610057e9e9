"""The adaptive walk of `mcmc`, with each proposal accepted or rejected by an exchange."""

from dataclasses import replace
from typing import Any

import numpy as np

from compstat_dist.inference.density import Moved, Point
from compstat_dist.methods.mcmc.exchange.agreement import FACTORS, log_likelihood_ratios
from compstat_dist.methods.mcmc.kernels.base import Move, MoveConfig, Trace
from compstat_dist.methods.mcmc.kernels.covariance import WalkTuning
from compstat_dist.methods.mcmc.kernels.walks import WalkKernel
from compstat_dist.records import record

_PROBED = 10  # iterations between the pairs of simulations that test the simulator


@record
class ExchangeMemory:
    """By chain. In sampling, data are at times simulated at its point as well as its proposal."""

    walk: Any  # the inner move's
    pairs: np.ndarray  # of simulations
    evidence: np.ndarray  # by factor, the sum of their `log_likelihood_ratios`


class _ExchangeMove:
    """A chain's point has a log-likelihood of 0, and a proposal's is relative to that."""

    def __init__(self, inner: Move, config: MoveConfig) -> None:
        self._inner, self._sampling, chains = inner, config.window == "sample", config.shape[0]
        self._memory = config.memory or ExchangeMemory(
            None, np.zeros(chains, np.int64), np.zeros((chains, len(FACTORS)))
        )

    def __call__(self, number: int, rng: np.random.Generator, point: Point, target: Any) -> Moved:
        ratio = target.likelihood
        ratio.rng, ratio.current = rng, point.values
        ratio.probing = self._sampling and number % _PROBED == 0
        point, accepted = self._inner(number, rng, point, target)
        if ratio.probing:
            probed = np.isfinite(ratio.gaps)
            self._memory.pairs += probed
            self._memory.evidence[probed] += log_likelihood_ratios(ratio.gaps[probed])
        return point._replace(log_likelihood=np.zeros(len(point.values))), accepted

    def memory(self) -> ExchangeMemory:
        return replace(self._memory, walk=self._inner.memory())


class ExchangeWalk(WalkKernel):
    def move(self, config: MoveConfig) -> Move:
        inner = config._replace(memory=config.memory and config.memory.walk)
        return _ExchangeMove(super().move(inner), config)

    def learn(self, tuning: WalkTuning, window: str, after: str, seen: Trace, memory: Any) -> Any:
        """The posterior's density is not known, so it cannot say which chains have settled."""
        seen = seen._replace(log_density=np.zeros_like(seen.log_density))
        return super().learn(tuning, window, after, seen, memory.walk)

    def report(self, memory: Any) -> dict[str, np.ndarray]:
        return super().report(memory.walk)
