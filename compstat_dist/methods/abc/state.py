"""What the ABC samplers remember, and the rows in which they pass simulations on."""

import math
from dataclasses import field
from typing import Any

import numpy as np

from compstat_dist.inference.simulation.storing import StoredOutputs
from compstat_dist.methods.abc.metric import DistanceMetric
from compstat_dist.methods.abc.regression import Adjustment
from compstat_dist.models.calls import Draws
from compstat_dist.records import UNSET, record


@record
class Accepted:
    """Simulations that came near the observed data, by row."""

    draws: Draws
    distance: np.ndarray
    gaps: np.ndarray = UNSET  # if an adjustment or an adaptive distance needs them
    number: np.ndarray = UNSET  # among all the run's simulations
    simulation: np.ndarray = UNSET  # its row of the group `simulations`, if those are kept
    # For ABC-SMC alone:
    z: np.ndarray = UNSET  # the parameters, in the coordinates of the `Frame`
    log_prior: np.ndarray = UNSET  # the prior's density there
    log_weight: np.ndarray = UNSET
    born: np.ndarray = UNSET  # the generation that simulated it

    def __len__(self) -> int:
        return len(self.distance)

    def stats(self, gaps: bool = False) -> Draws:
        """The columns that are stored beside the draws."""
        columns = {"distance": self.distance} | ({"gaps": self.gaps} if gaps else {})
        return columns if self.simulation is None else columns | {"simulation": self.simulation}


@record
class Adjusting:
    """How far the regression adjustment of `count` draws has come."""

    count: int
    done: int = 0
    held_back: int = 0  # draws that a full move would have taken out of the support
    fit: Adjustment | None = None


@record
class AbcState:
    metric: DistanceMetric
    simulations: int = 0  # that the sampler has counted
    piloted: int = 0
    nearest: float = math.inf  # the least distance so far
    sides: Any = False  # for each summary, whether one was simulated below, and above, the observed
    adjusting: Adjusting | None = None
    kept: StoredOutputs = field(default_factory=StoredOutputs)
