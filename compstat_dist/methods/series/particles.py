"""One particle filter (Gordon, Salmond and Smith, 1993), with resampling when the ESS falls."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from compstat_dist.methods.protocol import State
from compstat_dist.methods.series.genealogy import Genealogy
from compstat_dist.methods.series.propagation import Propagation
from compstat_dist.stats.ancestors import resample
from compstat_dist.stats.weights import normalise


@dataclass(frozen=True)
class Design:
    """The user's keywords."""

    particles: int
    proposal: str
    resampling: str
    ess_threshold: float


class Cloud:
    """Particles `x` and their `weights`. Once all of those are zero, it must not step again."""

    def __init__(
        self,
        model: Propagation,
        design: Design,
        kept: State | None = None,
        genealogy: Genealogy | None = None,
    ) -> None:
        self._model, self._design, self.genealogy = model, design, genealogy
        self._count, self._least = design.particles, design.ess_threshold * design.particles
        self.x: Any = kept["x"].copy() if kept else None
        self._weigh(kept["log_weights"] if kept else np.zeros(self._count))

    def _weigh(self, log_weights: np.ndarray) -> None:
        self._log_weights = log_weights
        self.weights, self._log_total = normalise(log_weights)
        self.ess = 1 / float(self.weights.dot(self.weights)) if self._log_total > -math.inf else 0.0

    def step(self, index: int, rng: np.random.Generator) -> float:
        """Take in an observation, and return the log of its estimated density given the earlier.

        The product of those densities is an unbiased estimate of the likelihood.
        """
        x, count, parents, before = self.x, self._count, None, self._log_total
        if index and self.ess < self._least:
            parents = resample(self.weights, count, rng, self._design.resampling)
            x, before = x.take(parents, axis=0), math.log(count)
        self.x, gains = self._model(x, count, index, rng)
        if self.genealogy:
            self.genealogy.add(self.x, parents)
        if gains is None:
            if parents is not None:
                self._weigh(np.zeros(count))
            return 0.0
        if not gains[gains.argmax()] < math.inf:
            raise self._model.blame(self.x, gains, index)
        self._weigh(gains + self._log_weights if parents is None else gains.copy())
        return self._log_total - before

    def trajectories(self, count: int, rng: np.random.Generator) -> np.ndarray:
        assert self.genealogy is not None
        return self.genealogy.trajectories(rng.permutation(resample(self.weights, count, rng)))

    def kept(self) -> State:
        return {"x": self.x.copy(), "log_weights": self._log_weights}
