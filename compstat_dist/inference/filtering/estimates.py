"""A likelihood that a particle filter estimates, for the state space that `build` makes."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.inference.calls import CallError, call_or_raise
from compstat_dist.inference.filtering.calls import dated
from compstat_dist.inference.filtering.genealogy import Genealogy
from compstat_dist.inference.filtering.particles import Cloud, FilterDesign
from compstat_dist.inference.filtering.propagation import Propagation, propagation
from compstat_dist.inference.likelihood import Likelihood
from compstat_dist.inference.method import Work
from compstat_dist.models.calls import Theta, each_theta
from compstat_dist.models.imported.program import Shapes
from compstat_dist.models.series import Series
from compstat_dist.models.space import Space
from compstat_dist.models.state_space import AnyStateSpace, blind_to_gaps, require_columns

BUILD = "build function"


@dataclass(frozen=True)
class Filtering:
    """The data, and the settings of the filter that is run on them."""

    series: Series
    design: FilterDesign

    @property
    def settings(self) -> dict[str, Any]:
        return {"particles": self.design.particles, "proposal": self.design.proposal}


class FilterLikelihood(Likelihood):
    """The model's `log_likelihood` is the user's `build`. Filters draw from `rng`.

    With `paths`, an estimate's terms are one trajectory of the state, as long as `pointwise`
    says. `losses` counts the filters whose weights all became zero, by observation.
    """

    def __init__(
        self,
        space: Space,
        work: Work,
        filtering: Filtering,
        pointwise: Shapes | None = None,
        paths: bool = False,
    ) -> None:
        super().__init__(space, work, pointwise)
        self._build, self._function, self._vectorized = self._function, self.estimate, False
        self.series, self.design, self._paths = filtering.series, filtering.design, paths
        self.rng: np.random.Generator
        self.losses: Counter[int] = Counter()
        self.successes = 0
        self._built: AnyStateSpace | None = None

    @property
    def blind_to_gaps(self) -> list[str]:
        return blind_to_gaps(self._built, self.series) if self._built else []

    def model(self, theta: Theta) -> Propagation:
        built = call_or_raise(BUILD, self._build, theta)
        if not isinstance(built, AnyStateSpace):
            raise InputError(
                "build must return a cs.StateSpace or a cs.GaussianStateSpace, not "
                f"{repr(built)[:80]}."
            )
        require_columns(built, self.series)
        self._built = built
        return propagation(built, self.series, self.design.proposal, self._work.watch)

    def theta(self, values: np.ndarray) -> Theta:
        return next(each_theta(self._space.name(values[None]), 1))

    def gains(self, cloud: Cloud, indices: range, rng: np.random.Generator) -> list[float]:
        """The log density of each observation given the earlier: -inf once the weights are zero."""
        gains = []
        for index in indices:
            try:
                gains.append(cloud.step(index, rng))
            except CallError as error:
                raise dated(error, self.series, index) from None
            if not cloud.ess:
                self.losses[index] += 1
                return gains + [-math.inf] * (len(indices) - len(gains))
        return gains

    def estimate(self, theta: Theta) -> tuple[float, np.ndarray]:
        cloud = Cloud(self.model(theta), self.design, None, Genealogy() if self._paths else None)
        total = sum(self.gains(cloud, range(len(self.series)), self.rng))
        if not cloud.ess:
            return self.nothing
        self.successes += 1
        return total, cloud.trajectories(1, self.rng).ravel() if self._paths else self.nothing[1]

    def one(self, theta: Theta, values: Any, row: int = 0) -> tuple[float, np.ndarray]:
        try:
            total, terms = self.estimate(theta)
        except CallError as error:
            self.failed(error, values, row)
            return self.nothing
        if self._observations and len(terms) != self._observations:
            raise InputError("build must give the state the same dimension for every theta.")
        return total, terms

    def failed(self, error: CallError, values: Any, row: int = 0) -> None:
        self.fail(error.cause, np.array([row]), np.array([values], float), error.role)
