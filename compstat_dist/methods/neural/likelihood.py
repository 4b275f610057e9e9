"""The learnt likelihood of some summaries, and the posterior that it gives."""

from dataclasses import dataclass

import numpy as np

from compstat_dist.inference.simulation.sources import Unknown
from compstat_dist.methods.neural.examples import Scalings
from compstat_dist.methods.neural.network import Assessed, assess
from compstat_dist.models.calls import Draws


@dataclass
class LearntLikelihood:
    """Of the flat `summaries`, by the networks whose `weights` are its rows."""

    unknowns: list[Unknown]
    scalings: Scalings
    weights: np.ndarray
    summaries: np.ndarray

    def assess(self, draws: Draws) -> Assessed:
        """Arrays by network and draw. Outside the networks' box it falls as a normal tail does."""
        scalings = self.scalings
        (inputs, beyond), ends = (
            scalings.inputs(self.unknowns, draws),
            scalings.ends(self.summaries),
        )
        each = [assess(scalings.shape, one, inputs, ends) for one in self.weights]
        success, density, pruned, misfit = np.stack(each, axis=1)
        return Assessed(success, density - beyond / 2, pruned - beyond / 2, misfit + beyond)

    def __call__(self, draws: Draws) -> np.ndarray:
        return self.assess(draws).log_likelihood.mean(axis=0)
