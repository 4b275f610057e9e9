"""What a run of neural inference remembers, and what passes between it and its tasks."""

import math
from dataclasses import field

import numpy as np

from compstat_dist.methods.neural.ensemble import Ensemble
from compstat_dist.methods.neural.examples import MEMBERS, Scalings
from compstat_dist.models.calls import Draws
from compstat_dist.records import record


@record
class NeuralState:
    simulations: int = 0
    successes: int = 0
    round: int = 0  # of simulations
    aimed: int = MEMBERS  # the members that have aimed it, or that need not
    scalings: Scalings | None = None  # from the first aimed round on
    weights: dict[int, np.ndarray] = field(default_factory=dict)  # by member, as it last aimed
    proposals: dict[int, Draws] = field(default_factory=dict)  # by member, for this round
    # What follows is made anew if more simulations are asked for.
    ensemble: Ensemble | None = None  # of the members that are finished
    drawn: int = 0
    misfit: float = math.inf  # of the observed summaries, at the draw that suits them best
    memory: float = 0.0  # the sampler's worst


@record
class Lesson:
    """What the members start from, to learn from so many `simulations`."""

    simulations: int
    scalings: Scalings | None  # None if no round has ended
    weights: dict[int, np.ndarray]
    aimed: bool  # whether any of the simulations were
    wanted: int = 0  # parameters for the next round; none if this training is the last


@record
class Aimed:
    weights: np.ndarray
    proposals: Draws


@record
class Sampled:
    draws: Draws
    log_likelihoods: np.ndarray  # by draw and member
    misfit: float
    memory: float
