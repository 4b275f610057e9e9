"""SMC² (Chopin, Jacob and Papaspiliopoulos, 2013), with waste-free moves.

The parts of the data are the observations. One that would leave too few particles is tempered.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from compstat_dist.errors import InputError
from compstat_dist.inference.filtering.estimates import Filtering
from compstat_dist.inference.filtering.groups import store_observed
from compstat_dist.inference.groups import append_row
from compstat_dist.inference.levels import Level
from compstat_dist.inference.method import BlockResults, Rows, Tables, Work
from compstat_dist.methods.smc.filters import FilterLane
from compstat_dist.methods.smc.lane import LaneCarry
from compstat_dist.methods.smc.population import Generation, Particles
from compstat_dist.methods.smc.sampler import Smc, SmcState
from compstat_dist.models.space import Space

MOST_GROWTH = 64  # of the state particles, over the whole run
_GROWTH = 8  # at once
_NOISY = 2.0  # the log-likelihood's variance, beyond which the filters grow to make it 1
_BURN = 20  # steps in which a chain forgets that its filter was exchanged
_HORIZON, _AHEAD_VALUES = 4, 2**21  # the least observations ahead, and the most for all particles


class Smc2(Smc):
    name = "smc2"
    version = 4
    excuses_failures = False  # a filter that fails at one time would read as impossible data
    most_thin = 4

    def __init__(self, space: Space, draws: int, filtering: Filtering) -> None:
        super().__init__(space, draws, 1, False)
        self.filtering, self.series = filtering, filtering.series
        self.parts = len(self.series)

    def start(self) -> SmcState:
        state = super().start()
        state.generation.state_particles = self.filtering.design.particles
        state.generation.horizon = min(_HORIZON, self.parts - 1)
        return state

    def describe(self, tables: Tables) -> None:
        store_observed(tables, self.series)

    def lane(self, generation: Generation, carry: LaneCarry, work: Work) -> FilterLane:
        design = replace(self.filtering.design, particles=generation.state_particles)
        return FilterLane(self.space, Filtering(self.series, design), generation, carry, work)

    def merge(self, state: SmcState, results: BlockResults, tables: Tables) -> None:
        if results.rows[0].gap is not None:  # the median gap between two estimates gives their sd
            gap = float(np.median([lane.gap for lane in results.rows]))
            state.noise = min(gap / math.sqrt(2) / float(ndtri(0.75)), 1e6)
        blind = {name for lane in results.rows for name in lane.blind_to_gaps}
        state.blind_to_gaps = sorted({*blind, *state.blind_to_gaps})
        super().merge(state, results, tables)

    def following(self, state: SmcState, level: Level, persistence: float) -> Generation:
        old, new = state.generation.level, super().following(state, level, persistence)
        wanted = max(_HORIZON, 2 * (level.part - old.part), level.part // 2)
        new.horizon = min(wanted, max(1, _AHEAD_VALUES // self.size), self.parts - 1 - level.part)
        new.marks, new.burn = [*new.marks, level.part + 1], 0
        # The variance grows with the observations, and falls with the particles.
        variance = state.noise**2 * sum(level) / max(sum(old), 1)
        count = math.ceil(new.state_particles * min(variance, _GROWTH))
        count = min(count, MOST_GROWTH * self.filtering.design.particles)
        if variance > _NOISY and count > new.state_particles:
            new.state_particles, new.burn = count, _BURN
        return new

    def carry(self, generation: Generation, starts: Particles) -> LaneCarry:
        return LaneCarry(1, starts.point, None if generation.burn else starts.keys[0].tolist())

    def ceiling(self, state: SmcState) -> float:
        return max(0.05, 2 * float(ndtr(-state.noise / math.sqrt(2))))

    def described(self, state: SmcState) -> Rows:
        generation = state.generation
        return {
            "observation": generation.level.part,
            "beta": generation.level.beta,
            "particles": generation.state_particles,
            "log_likelihood_sd": state.noise if generation.number else math.nan,
        }

    def passed(self, part: int, log_evidence: float, error: float, tables: Tables) -> None:
        found = {"time": self.series.times[part], "log_evidence": log_evidence, "mcse": error}
        append_row(tables, "evidence", "time", found)

    def impossible(self, part: int) -> InputError:
        return InputError(
            f"Every particle had weight zero at {self.series.label(part)}, in the filters of all "
            f"{self.size:,} parameter values. Check that value and the model's density for it; if "
            "it is only unlikely, raise particles or draws."
        )

    def left(self, before: Level, now: Level) -> int:
        """The effective size tends to halve as the observations double."""
        return 1 + math.ceil(math.log2(self.parts / (now.part + 1)))

    def report(self, state: SmcState) -> dict[str, Any]:
        return super().report(state) | {"blind_to_gaps": state.blind_to_gaps}
