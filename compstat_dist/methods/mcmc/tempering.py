"""Non-reversible parallel tempering. Each lane is one ladder, and its top rung is one chain.

In an iteration, every rung above the prior takes one step of the kernel, and then the even or the
odd pairs may swap. The prior's rung gets an exact draw before each of its own swaps.
"""

from typing import Any

import numpy as np

from compstat_dist.methods.mcmc import ladder
from compstat_dist.methods.mcmc.likelihood import Likelihood
from compstat_dist.methods.mcmc.moves import Memory, build_move
from compstat_dist.methods.mcmc.sampler import (
    DRAW_DIMS,
    Sampler,
    Settings,
    acceptance,
    by_row,
    draw_rows,
    trace_rows,
)
from compstat_dist.methods.mcmc.target import BatchTarget, Point, join, take
from compstat_dist.methods.mcmc.tuning import Trace, first_tuning, retune
from compstat_dist.methods.protocol import Rows, State, Stretch, Tables, Work
from compstat_dist.models.model import Model, sample_prior

_PRIOR, _TEMPERED = slice(1), slice(1, None)


class Tempering(Sampler):
    """The shared input holds `betas`, their `knee`, and a tuning for each rung above the prior."""

    name = "parallel_tempering"
    version = 1

    def __init__(self, model: Model, settings: Settings, rungs: int) -> None:
        super().__init__(model, settings, {}, settings.chains * rungs)
        self.rungs = rungs

    def begin(self, starts: Point, scales: np.ndarray) -> tuple[State, list[State]]:
        knee = ladder.knee_of(starts.log_likelihood)
        shared = {
            "betas": ladder.first_ladder(self.rungs, knee),
            "knee": knee,
            "tunings": [first_tuning(scales) for _ in range(self.rungs - 1)],
        }
        ladders = np.arange(self.width).reshape(-1, self.rungs)
        return shared, [self._carry(tuple(take(starts, rows))) for rows in ladders]

    def _carry(self, point: tuple[np.ndarray, ...]) -> State:
        """`chances` sums the pairs' chances of a swap over the round's iterations."""
        return {
            "point": point,
            "memory": {},
            "chances": np.zeros(self.rungs - 1),
            "possible": 0,  # iterations at which the prior's rung had a positive likelihood
            "headings": np.zeros(self.rungs, np.int8),
            "round_trips": 0,
        }

    def run(self, shared: State, carry: State, work: Work) -> tuple[State, Rows]:
        window, betas, tunings = self.windows[shared["window"]], shared["betas"], shared["tunings"]
        likelihood = Likelihood(self.model, self.space, work)
        target = BatchTarget(self.space, likelihood, betas[_TEMPERED])
        point, snapshots = Point(*carry["point"]), self.snapshots(window)
        tuning = {name: np.array([one[name] for one in tunings]) for name in tunings[0]}
        move = build_move(window.kind, tuning, carry["memory"], point.position[_TEMPERED].shape)
        draws, trace, log_likelihoods = [], [], []
        for number, rng in work:
            likelihood.attempt = shared["attempts"] + number * self.width + work.lane * self.rungs
            if number % 2:
                bottom = take(point, _PRIOR)
            else:
                bottom = target(self.space.locate(sample_prior(self.model, 1, rng), rng))
            likelihood.attempt += 1
            tempered, accepted = move(number, rng, take(point, _TEMPERED), target)
            point = join([bottom, tempered])
            log_likelihoods.append(point.log_likelihood)
            if number in snapshots:
                trace.append((tempered.position, target.log_density(tempered)))

            order, chances = ladder.swap(rng, betas, point.log_likelihood, number % 2)
            carry["chances"] += chances
            carry["possible"] += bool(point.log_likelihood[0] > -np.inf)
            carry["headings"], returned = ladder.follow(carry["headings"], order)
            carry["round_trips"] += returned
            point = take(point, order)
            draws.append((*[field[-1].tolist() for field in point[1:]], accepted[-1]))
        rows = {"draws": draw_rows(draws, False), "trace": trace_rows(trace, False)}
        if window.kind == "sample":
            rows["draws"]["log_likelihood"] = np.array(log_likelihoods)[:, None]
        return carry | {"point": tuple(point), "memory": move.memory()}, rows

    def merge(self, state: State, stretch: Stretch, tables: Tables) -> State:
        if state["round"] == len(self.windows) and "ladder/beta" not in tables:
            tables.put("ladder", {"chain": np.arange(self.settings.chains)}, ["chain"])
            tables.put("ladder", {"beta": state["shared"]["betas"]}, ["rung"])
        return super().merge(state, stretch, tables)

    def store(self, tables: Tables, prefix: str, draws: Rows) -> None:
        super().store(tables, prefix, draws)
        if "log_likelihood" in draws:
            column = {"log_likelihood": draws["log_likelihood"].swapaxes(0, 1)}
            tables.append("ladder", column, [*DRAW_DIMS, "rung"])

    def adapt(self, state: State, kind: str, after: str) -> tuple[State, list[State]]:
        shared, trace, carries = state["shared"], state["trace"], state["carries"]
        tunings = []
        for rung, tuning in enumerate(shared["tunings"]):
            positions, log_density = (trace[n][:, :, rung] for n in ("positions", "log_density"))
            seen = Trace(positions.copy(), log_density.copy(), _memory(carries, rung))
            tunings.append(retune(tuning, kind, after, seen, self.settings.kernel == "auto"))
        betas, knee = shared["betas"], shared["knee"]
        if after != "sample":  # the last window tunes step sizes for the final ladder
            iterations = len(self.windows[state["round"] - 1].iterations)
            betas = ladder.respace(betas, _rejection(carries, iterations), knee)
            old, new = (ladder.heights(b[_TEMPERED], knee) for b in (shared["betas"], betas))
            tunings = [tunings[np.abs(old - height).argmin()] for height in new]
        shared = {"betas": betas, "knee": knee, "tunings": tunings}
        return shared, [self._carry(carry["point"]) for carry in carries]

    def report(self, state: State) -> dict[str, Any]:
        facts, carries = super().report(state), state["carries"]
        if not self.sampling(state):
            return facts
        iterations = state["done"] - self.settings.warmup
        rates = sum(carry["chances"] for carry in carries) / (iterations * len(carries))
        return {
            **facts,
            **acceptance(_memory(carries, -1)),
            "swap_rates": rates,
            "barrier": float((1 - rates).sum()),
            "possible": sum(carry["possible"] for carry in carries) / (iterations * len(carries)),
            "round_trips": [carry["round_trips"] for carry in carries],
        }


def _memory(carries: list[State], rung: int) -> Memory:
    """The memory of one rung above the prior, by ladder."""
    lanes = [by_row(carry["memory"], len(carry["chances"])) for carry in carries]
    return {name: np.array([lane[name][rung] for lane in lanes]) for name in lanes[0]}


def _rejection(carries: list[State], iterations: int) -> np.ndarray:
    """Each pair's rate, without the prior draws of zero likelihood, which no spacing would help."""
    chances = np.sum([carry["chances"] for carry in carries], axis=0)
    counts = np.full(len(chances), iterations * len(carries))
    counts[0] = max(1, sum(carry["possible"] for carry in carries))
    return 1 - chances / counts
