"""Simulations as they are stored, and as the networks learn from them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from compstat_dist.inference.simulation.sources import Unknown, learning_targets
from compstat_dist.methods.neural.architecture import Architecture
from compstat_dist.methods.neural.redundancy import Redundancy
from compstat_dist.methods.neural.scaling import ParameterScaling, SummaryScaling
from compstat_dist.models.calls import Draws
from compstat_dist.records import record, tuple_record

MEMBERS, _FOLDS = 4, 10  # networks in the ensemble; each holds out another fold
_ZOOM, _LEAVING = 6, 0.05  # a ratio of spreads; and a share of a round that is outside the box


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
    """How simulations become examples. Networks trained under one are of no use under another."""

    parameters: ParameterScaling
    summaries: SummaryScaling
    redundancy: Redundancy

    @classmethod
    def of(cls, unknowns: list[Unknown], sample: Summarised, boxed: bool = False) -> "Scalings":
        bounds = learning_targets(unknowns, {one.name: one.bounds for one in unknowns})
        parameters = ParameterScaling.of(learning_targets(unknowns, sample.draws), bounds, boxed)
        summaries = sample.summaries[sample.succeeded]
        return cls(parameters, SummaryScaling.of(summaries), Redundancy.of(summaries))

    def refocused(self, unknowns: list[Unknown], latest: Summarised) -> "Scalings":
        """New ones if the `latest` round is far narrower than these suit, or is leaving the box."""
        new = Scalings.of(unknowns, latest, boxed=True)
        narrower = _ZOOM * new.parameters.spread < self.parameters.spread
        leaving = (self.inputs(unknowns, latest.draws)[1] > 0).mean() > _LEAVING
        refocus = leaving or (narrower & np.isfinite(new.parameters.low)).any()
        return new if refocus else self.suiting(latest)

    def suiting(self, simulations: Summarised) -> "Scalings":
        """These, unless the summaries have shown something that their scaling did not foresee."""
        values = simulations.summaries[simulations.succeeded]
        if self.summaries.suits(values):
            return self
        return replace(self, summaries=SummaryScaling.of(values))

    @property
    def shape(self) -> Architecture:
        sizes = len(self.parameters.bound), int(self.redundancy.needed.sum())
        return Architecture(*sizes, self.summaries.has_intervals)

    def inputs(self, unknowns: list[Unknown], draws: Draws) -> tuple[np.ndarray, np.ndarray]:
        """As `ParameterScaling` gives them."""
        return self.parameters(learning_targets(unknowns, draws))

    def ends(self, summaries: np.ndarray) -> np.ndarray:
        return self.summaries(summaries)[..., self.redundancy.needed]

    def examples(self, unknowns: list[Unknown], simulations: Summarised) -> Examples:
        good = simulations.succeeded
        ends = self.ends(np.where(good[:, None], simulations.summaries, 0))
        ends[~good] = 0
        return Examples(self.inputs(unknowns, simulations.draws)[0], ends, good)
