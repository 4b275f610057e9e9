"""The trained networks, with all that is needed to serve an observation, and their stored form."""

from dataclasses import replace
from typing import Self

import numpy as np

from compstat_dist.inference.groups import read_group
from compstat_dist.inference.method import ReadableTables, Tables
from compstat_dist.inference.rows import join
from compstat_dist.methods.neural.examples import Scalings
from compstat_dist.methods.neural.redundancy import Redundancy
from compstat_dist.methods.neural.scaling import ParameterScaling, SummaryScaling
from compstat_dist.models.calls import Draws
from compstat_dist.records import record
from compstat_dist.stats.mixtures import Mixture

ENSEMBLE_GROUPS = (
    "networks",
    "parameter_scaling",
    "summary_scaling",
    "redundancy",
    "summary_range",
    "fitted_prior",
    "ranks",
)
_PRIOR_DIMS = {"shares": [], "means": ["_coordinate"], "factors": ["_coordinate", "_column"]}


@record
class Ensemble:
    """Arrays are by member, but for those that are said to be otherwise."""

    scalings: Scalings
    weights: np.ndarray
    usual_misfit: np.ndarray  # which few held-out simulations exceed
    ranks: Draws  # by held-out simulation: of its parameters, in the posterior given its summaries
    least: np.ndarray  # by summary: the extremes that were simulated
    most: np.ndarray
    fitted_prior: Mixture | None  # of stored simulations

    def joined(self, other: "Ensemble") -> "Ensemble":
        """With the members of `other`, which learnt from the same simulations."""
        return replace(
            self,
            weights=join([self.weights, other.weights]),
            usual_misfit=join([self.usual_misfit, other.usual_misfit]),
            ranks=join([self.ranks, other.ranks]),
        )

    def store(self, tables: Tables) -> None:
        tables.put("networks", {"weights": self.weights}, ["network", "_weight"])
        tables.put("networks", {"usual_misfit": self.usual_misfit}, ["network"])
        tables.put("parameter_scaling", vars(self.scalings.parameters), ["_input"])
        tables.put("summary_scaling", vars(self.scalings.summaries), ["summary"])
        tables.put("redundancy", vars(self.scalings.redundancy), ["summary"])
        tables.put("summary_range", {"least": self.least, "most": self.most}, ["summary"])
        tables.put("ranks", self.ranks, ["replicate"])
        for name, dims in _PRIOR_DIMS.items() if self.fitted_prior else ():
            column = {name: getattr(self.fitted_prior, name)}
            tables.put("fitted_prior", column, ["_component", *dims])

    @classmethod
    def stored(cls, tables: ReadableTables) -> Self:
        networks, parameters, summaries, redundancy, extremes, prior, ranks = (
            read_group(tables, group) for group in ENSEMBLE_GROUPS
        )
        scalings = Scalings(
            ParameterScaling(**parameters), SummaryScaling(**summaries), Redundancy(**redundancy)
        )
        fitted_prior = Mixture(**prior) if prior else None
        return cls(scalings, ranks=ranks, fitted_prior=fitted_prior, **networks, **extremes)
