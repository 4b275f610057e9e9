"""Simulations as they are stored, and as the networks learn from them."""

from typing import NamedTuple

import numpy as np

from compstat_dist.inference.simulation.sources import Unknown, learning_targets
from compstat_dist.methods.neural.architecture import Architecture
from compstat_dist.methods.neural.scaling import ParameterScaling, SummaryScaling
from compstat_dist.models.calls import Draws
from compstat_dist.records import record, tuple_record

MEMBERS, _FOLDS = 4, 10  # networks in the ensemble; each holds out another fold


@record
class Summarised:
    """Simulations' parameters and flat summaries. Those of one that failed are not finite."""

    draws: Draws
    summaries: np.ndarray

    @property
    def succeeded(self) -> np.ndarray:
        return np.isfinite(self.summaries).all(axis=1)

    def held_out(self, member: int) -> np.ndarray:
        """Every tenth success and every tenth failure, the same ones however many follow."""
        good = self.succeeded
        return (np.where(good, good.cumsum(), (~good).cumsum()) - 1) % _FOLDS == member


@tuple_record
class Examples(NamedTuple):
    inputs: np.ndarray
    ends: np.ndarray  # of the summaries' intervals
    succeeded: np.ndarray


@record
class Scalings:
    parameters: ParameterScaling
    summaries: SummaryScaling

    @classmethod
    def of(cls, unknowns: list[Unknown], simulations: Summarised) -> "Scalings":
        bounds = learning_targets(unknowns, {one.name: one.bounds for one in unknowns})
        parameters = ParameterScaling.of(learning_targets(unknowns, simulations.draws), *bounds)
        return cls(parameters, SummaryScaling.of(simulations.summaries[simulations.succeeded]))

    @property
    def shape(self) -> Architecture:
        sizes = len(self.parameters.bound), len(self.summaries.maps)
        return Architecture(*sizes, self.summaries.has_intervals)

    def inputs(self, unknowns: list[Unknown], draws: Draws) -> np.ndarray:
        return self.parameters(learning_targets(unknowns, draws))

    def examples(self, unknowns: list[Unknown], simulations: Summarised) -> Examples:
        good = simulations.succeeded
        ends = self.summaries(np.where(good[:, None], simulations.summaries, 0))
        ends[~good] = 0
        return Examples(self.inputs(unknowns, simulations.draws), ends, good)
