"""Independent chains: a lane each for a scalar model, stepping together for a vectorised one."""

from typing import Any

import numpy as np

from compstat_dist.methods.mcmc.likelihood import Likelihood
from compstat_dist.methods.mcmc.moves import Memory, build_move
from compstat_dist.methods.mcmc.sampler import (
    Sampler,
    Settings,
    acceptance,
    by_row,
    draw_rows,
    trace_rows,
)
from compstat_dist.methods.mcmc.starts import Initial
from compstat_dist.methods.mcmc.target import BatchTarget, ChainTarget, Point, Target, take
from compstat_dist.methods.mcmc.tuning import Trace, first_tuning, retune
from compstat_dist.methods.protocol import Rows, State, Work
from compstat_dist.models.model import Model

LANE_CHAINS = 128  # the most chains in one vectorised call


class Chains(Sampler):
    name = "mcmc"
    version = 1

    def __init__(self, model: Model, settings: Settings, initial: Initial) -> None:
        super().__init__(model, settings, initial, settings.chains)
        count = -(-settings.chains // LANE_CHAINS) if model.vectorized else settings.chains
        self.lanes = np.array_split(np.arange(settings.chains), count)

    def begin(self, starts: Point, scales: np.ndarray) -> tuple[State, list[State]]:
        if self.model.vectorized:
            points = [tuple(take(starts, chains)) for chains in self.lanes]
        else:
            points = [
                (position.copy(), *(field.tolist() for field in rest))
                for position, *rest in zip(*starts, strict=True)
            ]
        carries = [{"point": point, "memory": {}, "accepted": 0} for point in points]
        return {"tuning": first_tuning(scales)}, carries

    def run(self, shared: State, carry: State, work: Work) -> tuple[State, Rows]:
        window, batched = self.windows[shared["window"]], self.model.vectorized
        likelihood = Likelihood(self.model, self.space, work)
        target: Target = (BatchTarget if batched else ChainTarget)(self.space, likelihood)
        point, accepted = Point(*carry["point"]), carry["accepted"]
        move = build_move(window.kind, shared["tuning"], carry["memory"], point.position.shape)
        snapshots, thin, width = self.snapshots(window), self.settings.thin, self.width
        origin = self.settings.warmup if window.kind == "sample" else 0
        first_attempt = shared["attempts"] + int(self.lanes[work.lane][0])
        draws, trace = [], []
        for number, rng in work:
            likelihood.attempt = first_attempt + number * width
            point, moved = move(number, rng, point, target)
            accepted = accepted + moved
            if (number + 1 - origin) % thin == 0:
                draws.append((*point[1:], accepted / thin))
                accepted = 0
            if number in snapshots:
                trace.append((point.position, target.log_density(point)))
        carry = {"point": tuple(point), "memory": move.memory(), "accepted": accepted}
        return carry, {"draws": draw_rows(draws, batched), "trace": trace_rows(trace, batched)}

    def adapt(self, state: State, kind: str, after: str) -> tuple[State, list[State]]:
        seen = Trace(**state["trace"], memory=self._memory(state))
        tuning = retune(
            state["shared"]["tuning"], kind, after, seen, self.settings.kernel == "auto"
        )
        fresh: State = {"memory": {}, "accepted": 0} if after == "sample" else {"memory": {}}
        return {"tuning": tuning}, [carry | fresh for carry in state["carries"]]

    def report(self, state: State) -> dict[str, Any]:
        rates = acceptance(self._memory(state)) if self.sampling(state) else {}
        return super().report(state) | rates

    def _memory(self, state: State) -> Memory:
        lanes = [
            by_row(carry["memory"], len(chains) if self.model.vectorized else None)
            for carry, chains in zip(state["carries"], self.lanes, strict=True)
        ]
        return {name: np.concatenate([lane[name] for lane in lanes]) for name in lanes[0]}
