"""Independent chains: a lane each for a scalar model, stepping together for a vectorised one."""

import numpy as np

from compstat_dist.methods.mcmc.sampler import Sampler, Settings
from compstat_dist.methods.mcmc.starts import Initial
from compstat_dist.methods.mcmc.steps import Memory, Tuning
from compstat_dist.methods.mcmc.target import Point, take
from compstat_dist.methods.mcmc.walker import Course, Walker, resting
from compstat_dist.methods.protocol import Rows, State, Work

LANE_CHAINS = 128  # the most chains in one vectorised call


class Chains(Sampler):
    name = "mcmc"
    version = 4

    def __init__(self, course: Course, settings: Settings, initial: Initial) -> None:
        super().__init__(course, settings, initial, settings.chains)
        count = -(-settings.chains // LANE_CHAINS) if self.model.vectorized else settings.chains
        self.lanes = np.array_split(np.arange(settings.chains), count)

    def begin(self, starts: Point, tunings: list[Tuning]) -> tuple[State, list[State]]:
        carries = [resting(take(starts, chains), len(tunings)) for chains in self.lanes]
        return {"tunings": tunings}, carries

    def run(self, shared: State, carry: State, work: Work) -> tuple[State, Rows]:
        course, leg, first = self.course, self.leg(shared), int(self.lanes[work.lane][0])
        ahead = course.can_look_ahead
        walker = Walker(course, leg, carry, shared["tunings"], work, first, ahead=ahead)
        for number, rng in work:
            walker.step(number, rng)
        return walker.kept(), {"draws": walker.draws(), "trace": walker.trace()}

    def adapt(self, state: State, kind: str, after: str) -> tuple[State, list[State]]:
        tunings, memory = state["shared"]["tunings"], self.posterior_memory(state)
        carries = [resting(carry["point"], len(tunings)) for carry in state["carries"]]
        if after != "sample":  # a thinned draw of warm-up may span two windows
            for new, old in zip(carries, state["carries"], strict=True):
                new["sums"] = old["sums"]
        return {"tunings": self.retuned(tunings, kind, after, state["trace"], memory)}, carries

    def posterior_memory(self, state: State) -> list[list[Memory]]:
        return [carry["memory"] for carry in state["carries"]]
