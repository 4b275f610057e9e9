"""What ABC-SMC remembers between tasks."""

from dataclasses import field

import numpy as np

from compstat_dist.methods.abc.smc.frame import Frame
from compstat_dist.methods.abc.smc.proposal import Proposal
from compstat_dist.methods.abc.state import AbcState, Accepted
from compstat_dist.records import UNSET, record

_FINITE = float(np.finfo(float).max)  # the first tolerance, which admits any finite distance


@record
class AbcGeneration:
    """The generation in hand."""

    first: int  # the number of its first simulation
    batch: int  # simulations in a block
    review_at: int  # the run's simulations at which it is next judged
    proposals: int = 0  # including those outside the prior, which are not simulated
    accepted: int = 0  # simulations within its tolerance
    within_epsilon: int = 0  # and within the final one
    particles: Accepted | None = None  # the accepted
    early_gaps: np.ndarray = UNSET  # of its first simulations, which scale an adaptive distance


@record
class AbcSmcState(AbcState):
    generation: AbcGeneration = UNSET
    tolerance: float = _FINITE  # that a simulation of this generation must meet
    size: int = 0  # the particles that a population is expected to need
    within_tolerance: int = 0  # particles of all generations within `tolerance`
    within_epsilon: int = 0  # and within the final one
    survivors: Accepted = UNSET  # the last population
    pooling_terms: list[tuple[float, int]] = field(default_factory=list)  # past log c and n
    frame: Frame | None = None
    proposal: Proposal | None = None  # None for the prior
    resampling_seed: int | None = None
    stop: str | None = None  # why it has ended within its budget

    @property
    def generation_simulations(self) -> int:
        return self.simulations - self.generation.first
