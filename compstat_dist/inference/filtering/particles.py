"""One particle filter (Gordon, Salmond and Smith, 1993), with resampling when the ESS falls."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from compstat_dist.inference.filtering.genealogy import Genealogy
from compstat_dist.inference.filtering.propagation import Propagation
from compstat_dist.records import record
from compstat_dist.stats.ancestors import resample


@dataclass(frozen=True)
class FilterDesign:
    """The arguments of `particle_filter` that shape one filter."""

    particles: int
    proposal: str
    resampling: str
    ess_threshold: float


@record
class SavedCloud:
    x: np.ndarray
    log_weights: np.ndarray


class Cloud:
    """Particles `x` and their `weights`. Once all of those are zero, it must not step again."""

    def __init__(
        self,
        model: Propagation,
        design: FilterDesign,
        saved: SavedCloud | None = None,
        genealogy: Genealogy | None = None,
    ) -> None:
        from compstat_dist.inference.filtering import weight_kernels

        self._add_gains, self._normalise = weight_kernels.add_gains, weight_kernels.normalise
        self.model, self._design, self.genealogy = model, design, genealogy
        self._count, self._least = design.particles, design.ess_threshold * design.particles
        self.x: Any = saved.x.copy() if saved else None
        self._log_weights = saved.log_weights.copy() if saved else np.zeros(self._count)
        self.weights = np.exp(self._log_weights)
        self._log_total, self.ess = self._normalise(self.weights)

    def step(self, index: int, rng: np.random.Generator) -> float:
        """Take in an observation, and return the log of its estimated density given the earlier.

        The product of those densities is an unbiased estimate of the likelihood.
        """
        x, count, parents, before = self.x, self._count, None, self._log_total
        if index and self.ess < self._least:
            parents = resample(self.weights, count, rng, self._design.resampling)
            x, before = x.take(parents, axis=0), math.log(count)
            self._log_weights.fill(0)
        self.x, gains = self.model(x, count, index, rng)
        if self.genealogy:
            self.genealogy.add(self.x, parents)
        if gains is None and parents is None:
            return 0.0
        largest = 0.0 if gains is None else self._add_gains(self._log_weights, gains)
        if largest != largest:
            raise self.model.blame(self.x, np.asarray(gains), index)
        self._log_total, self.ess = self._normalise(np.exp(self._log_weights, self.weights))
        return largest + self._log_total - before

    def trajectories(self, count: int, rng: np.random.Generator) -> np.ndarray:
        assert self.genealogy is not None
        return self.genealogy.trajectories(rng.permutation(resample(self.weights, count, rng)))

    def saved(self) -> SavedCloud:
        return SavedCloud(self.x.copy(), self._log_weights.copy())
