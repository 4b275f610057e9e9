"""SMC² (Chopin, Jacob and Papaspiliopoulos, 2013), with waste-free moves.

The parts of the data are the observations. One that would leave too few particles is tempered.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from compstat_dist.errors import InputError
from compstat_dist.methods.protocol import Rows, State, Tables, Work
from compstat_dist.methods.series.estimates import Filtering
from compstat_dist.methods.series.groups import append_in_time, store_observed
from compstat_dist.methods.smc.filters import FilterLane
from compstat_dist.methods.smc.levels import Level
from compstat_dist.methods.smc.sampler import Smc
from compstat_dist.models.space import Space

MOST_GROWTH = 64  # of the state particles, over the whole run
_GROWTH = 8  # at once
_NOISY = 2.0  # the log-likelihood's variance, beyond which the filters grow to make it 1
_BURN = 20  # steps in which a chain forgets that its filter was exchanged
_HORIZON, _AHEAD_VALUES = 4, 2**21  # the least observations ahead, and the most for all particles


class Smc2(Smc):
    """A stage also has the filters' `particles`, `marks` and `horizon`, as `filters` says."""

    name = "smc2"
    version = 3
    excuses_failures = False  # a filter that fails at one time would read as impossible data
    most_thin = 4

    def __init__(self, space: Space, draws: int, filtering: Filtering) -> None:
        super().__init__(space, draws, 1, [])
        self.filtering, self.series = filtering, filtering.series
        self.parts = len(self.series)

    def start(self) -> State:
        state = super().start()
        state["stage"] |= {"particles": self.filtering.design.particles, "marks": [1]}
        state["stage"]["horizon"] = min(_HORIZON, self.parts - 1)
        return state | {"left": self.left(Level(0, 0), Level(0, 0)), "noise": 0.0, "blind": []}

    def describe(self, tables: Tables) -> None:
        store_observed(tables, self.series)

    def lane(self, stage: State, carry: State, work: Work) -> FilterLane:
        design = replace(self.filtering.design, particles=stage["particles"])
        return FilterLane(self.space, Filtering(self.series, design), stage, carry, work)

    def absorb(self, state: State, lanes: list[Rows]) -> State:
        """`noise` is the sd of the log-likelihood's estimate, from the median gap of two."""
        if "gap" in lanes[0]:
            gap = float(np.median([rows["gap"] for rows in lanes]))
            state = state | {"noise": min(gap / math.sqrt(2) / float(ndtri(0.75)), 1e6)}
        blind = {name for rows in lanes for name in rows["blind_to_gaps"]}
        return state | {"blind": sorted({*blind, *state["blind"]})}

    def staged(self, state: State, stage: State) -> State:
        (before, begun), (part, beta) = state["stage"]["level"], stage["level"]
        wanted = max(_HORIZON, 2 * (part - before), part // 2)
        horizon = min(wanted, max(1, _AHEAD_VALUES // self.size), self.parts - 1 - part)
        stage = stage | {"marks": [*stage["marks"], part + 1], "horizon": horizon, "burn": 0}
        # The variance grows with the observations, and falls with the particles.
        variance = state["noise"] ** 2 * (part + beta) / max(before + begun, 1)
        count = math.ceil(stage["particles"] * min(variance, _GROWTH))
        count = min(count, MOST_GROWTH * self.filtering.design.particles)
        if variance > _NOISY and count > stage["particles"]:
            stage |= {"particles": count, "burn": _BURN}
        return stage

    def carry(self, stage: State, found: Rows, picks: np.ndarray) -> State:
        keys = None if stage["burn"] else found["keys"][picks[0]].tolist()
        return super().carry(stage, found, picks) | {"keys": keys}

    def ceiling(self, state: State) -> float:
        return max(0.05, 2 * float(ndtr(-state["noise"] / math.sqrt(2))))

    def described(self, state: State) -> Rows:
        stage = state["stage"]
        found = {"observation": stage["level"][0], "beta": stage["level"][1]}
        noise = state["noise"] if stage["generation"] else math.nan
        return found | {"particles": stage["particles"], "log_likelihood_sd": noise}

    def passed(self, part: int, log_evidence: float, error: float, tables: Tables) -> None:
        found = {"time": self.series.times[part], "log_evidence": log_evidence, "mcse": error}
        append_in_time(tables, "evidence", {name: np.array([v]) for name, v in found.items()})

    def impossible(self, part: int) -> InputError:
        return InputError(
            f"Every particle had weight zero at {self.series.label(part)}, in the filters of all "
            f"{self.size:,} parameter values. Check that value and the model's density for it; if "
            "it is only unlikely, raise particles or draws."
        )

    def left(self, before: Level, now: Level) -> int:
        """The effective size tends to halve as the observations double."""
        return 1 + math.ceil(math.log2(self.parts / (now.part + 1)))

    def report(self, state: State) -> dict[str, Any]:
        return super().report(state) | {"blind_to_gaps": state["blind"]}
