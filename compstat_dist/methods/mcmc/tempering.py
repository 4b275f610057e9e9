"""Non-reversible parallel tempering (Syed, Bouchard-Côté, Deligiannidis and Doucet, 2022).

A ladder is a lane. While a scalar likelihood proves costly, each iteration is instead a round whose
blocks are the rungs of all ladders, and the driver makes the swaps. A rung draws from the same
stream either way, so the clock decides only where the work is done.
"""

import time
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import numpy as np

from compstat_dist.methods.failures import store_failures
from compstat_dist.methods.mcmc import ladder
from compstat_dist.methods.mcmc.rungs import Crew
from compstat_dist.methods.mcmc.sampler import Sampler, Settings, side_by_side
from compstat_dist.methods.mcmc.steps import Memory, Tuning
from compstat_dist.methods.mcmc.target import Point, join, take
from compstat_dist.methods.mcmc.walker import Course, Walker
from compstat_dist.methods.protocol import Round, Rows, State, Stretch, Tables, Work

SPREAD_SECONDS = 0.08  # of a ladder's iteration, which then dwarfs a round trip to the scheduler
_SPREAD_ROUNDS = 1000  # their first number, beyond those of the windows
_LADDER = "ladder/log_likelihood"


class Tempering(Sampler):
    """The shared input holds `betas`, their `knee`, and `tunings` for each rung above the prior."""

    name = "parallel_tempering"
    version = 4

    def __init__(self, course: Course, settings: Settings, rungs: int) -> None:
        super().__init__(course, settings, {}, settings.chains * rungs)
        self.rungs, self.crew = rungs, Crew(course, rungs)

    def start(self) -> State:
        """`moved` has the results of a spread iteration's first blocks."""
        return super().start() | {"spread": False, "moved": []}

    def begin(self, starts: Point, tunings: list[Tuning]) -> tuple[State, list[State]]:
        knee = ladder.knee_of(starts.log_likelihood)
        betas = ladder.first_ladder(self.rungs, knee)
        shared = {"betas": betas, "knee": knee, "tunings": [tunings] * (self.rungs - 1)}
        ladders = np.arange(self.width).reshape(-1, self.rungs)
        return shared, [self._carry(take(starts, rows)) for rows in ladders]

    def _carry(self, points: Point) -> State:
        return {"members": self.crew.resting(points), "tally": ladder.first_tally(self.rungs)}

    def plan(self, state: State) -> Round | None:
        round_ = super().plan(state)
        if round_ is None or not state["spread"]:
            return round_
        shared = round_.shared | {"carries": state["carries"], "iteration": state["done"]}
        number, blocks = _SPREAD_ROUNDS + state["done"], range(len(state["moved"]), self.width)
        return Round(number, blocks, shared, None, f"{round_.phase}, by rung")

    def run(self, shared: State, carry: State | None, work: Work) -> tuple[Any, Rows]:
        if carry is None:
            return None, {"moved": [self._move_rung(shared, block, work) for block, _ in work]}
        began, leg, crew, tally = time.perf_counter(), self.leg(shared), self.crew, carry["tally"]
        walkers = [
            crew.walker(member, kept, shared, leg, work, work.lane)
            for member, kept in enumerate(carry["members"])
        ]
        log_likelihoods, streams = [], None
        for number, _ in work:
            streams = streams or self._streams(shared, work.lane, number, 0, work)
            lots = self._step(walkers[0], 0, number, next(streams))
            for walker in walkers[1:]:
                walker.step(number, next(streams))
            points = [walker.point for walker in walkers]
            log_likelihoods.append(_log_likelihoods(points))
            order = ladder.communicate(tally, shared["betas"], log_likelihoods[-1], lots, number)
            for walker, point in zip(walkers, crew.reorder(points, order), strict=True):
                walker.point = point
        rows = self._rows([_results(walker) for walker in walkers], log_likelihoods, shared)
        rows["seconds"] = (time.perf_counter() - began) / len(log_likelihoods)
        return {"members": [walker.kept() for walker in walkers], "tally": tally}, rows

    def _streams(
        self, shared: State, lane: int, number: int, member: int, work: Work
    ) -> Iterator[np.random.Generator]:
        """From this walker of this iteration on."""
        return work.streams(shared["round"], lane, number * len(self.crew.spans) + member)

    def _step(self, walker: Walker, member: int, number: int, rng: np.random.Generator) -> Any:
        """The prior's walker also draws the lots for the swaps."""
        walker.step(number, rng)
        return None if member else rng.random(self.rungs - 1)

    def _move_rung(self, shared: State, block: int, work: Work) -> Rows:
        began, number = time.perf_counter(), shared["iteration"]
        lane, rung = divmod(block, self.rungs)
        kept = deepcopy(shared["carries"][lane]["members"][rung])
        walker = self.crew.walker(rung, kept, shared, self.leg(shared), work, lane)
        rng = next(self._streams(shared, lane, number, rung, work))
        moved = {"lots": self._step(walker, rung, number, rng), "kept": walker.kept()}
        return moved | _results(walker) | {"seconds": time.perf_counter() - began}

    def _rows(self, members: list[Rows], log_likelihoods: list[np.ndarray], shared: State) -> Rows:
        draws = dict(members[-1]["draws"])
        if self.window(shared).kind == "sample":
            draws[_LADDER] = np.array(log_likelihoods)[:, None]
        trace = side_by_side([member["trace"] for member in members[1:]])
        return {"draws": draws, "trace": {name: rows[:, None] for name, rows in trace.items()}}

    def merge(self, state: State, stretch: Stretch, tables: Tables) -> State:
        if state["round"] and self.window(state).kind == "sample" and "ladder/beta" not in tables:
            tables.put("ladder", {"chain": np.arange(self.settings.chains)}, ["chain"])
            tables.put("ladder", {"beta": state["shared"]["betas"]}, ["rung"])
        if not state["spread"]:
            seconds = min(rows.get("seconds", 0) for rows in stretch.rows)
            spread = seconds >= SPREAD_SECONDS and not self.model.vectorized
            return super().merge(state, stretch, tables) | {"spread": spread and state["round"] > 0}
        store_failures(tables, stretch.failures)
        moved = [*state["moved"], *stretch.rows[0]["moved"]]
        if len(moved) < self.width:
            return state | {"moved": moved}
        ladders = [moved[first : first + self.rungs] for first in range(0, self.width, self.rungs)]
        swapped = map(self._swapped, ladders, state["carries"], [stretch.round.shared] * self.width)
        carries, lanes = map(list, zip(*swapped, strict=True))
        seconds = sum(one["seconds"] for one in moved) / len(ladders)
        state = state | {"moved": [], "spread": seconds >= SPREAD_SECONDS / 2}
        return self.absorb(state, state["done"] + 1, carries, lanes, tables)

    def _swapped(self, moved: list[Rows], carry: State, shared: State) -> tuple[State, Rows]:
        """A ladder's carry and rows, from its rungs' moves."""
        points = [Point(*one["kept"]["point"]) for one in moved]
        log_likelihood, tally = _log_likelihoods(points), deepcopy(carry["tally"])
        lots, number = moved[0]["lots"], shared["iteration"]
        order = ladder.communicate(tally, shared["betas"], log_likelihood, lots, number)
        pairs = zip(moved, self.crew.reorder(points, order), strict=True)
        members = [one["kept"] | {"point": tuple(point)} for one, point in pairs]
        return {"members": members, "tally": tally}, self._rows(moved, [log_likelihood], shared)

    def adapt(self, state: State, kind: str, after: str) -> tuple[State, list[State]]:
        shared, carries, tunings = state["shared"], state["carries"], []
        for index, old in enumerate(shared["tunings"]):
            trace = {name: series[:, :, index] for name, series in state["trace"].items()}
            tunings.append(self.retuned(old, kind, after, trace, self._memory(state, index + 1)))
        betas, knee = shared["betas"], shared["knee"]
        if after != "sample":  # the last window tunes step sizes for the final ladder
            betas = ladder.respace(betas, ladder.rejection([c["tally"] for c in carries]), knee)
            old, new = (ladder.heights(b[1:], knee) for b in (shared["betas"], betas))
            tunings = [tunings[np.abs(old - height).argmin()] for height in new]
        points = (join([Point(*kept["point"]) for kept in carry["members"]]) for carry in carries)
        return {"betas": betas, "knee": knee, "tunings": tunings}, list(map(self._carry, points))

    def _memory(self, state: State, rung: int) -> list[list[Memory]]:
        return [self.crew.memory(carry["members"], rung) for carry in state["carries"]]

    def posterior_memory(self, state: State) -> list[list[Memory]]:
        return self._memory(state, self.rungs - 1)

    def report(self, state: State) -> dict[str, Any]:
        tallies = [carry["tally"] for carry in state["carries"]]
        return super().report(state) | (ladder.report(tallies) if self.sampling(state) else {})


def _results(walker: Walker) -> Rows:
    return {"draws": walker.draws(), "trace": walker.trace()}


def _log_likelihoods(points: list[Point]) -> np.ndarray:
    found = [point.log_likelihood for point in points]
    return np.concatenate(found) if np.ndim(found[0]) else np.array(found)
