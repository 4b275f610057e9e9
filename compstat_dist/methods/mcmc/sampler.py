"""The rounds that every Markov chain method goes through, and what it stores.

Round 0 is one block that finds every start. Each warm-up window is a round, and sampling is the
last. A block is one iteration, so that a costly likelihood loses a single step to a kill.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from compstat_dist.errors import UserCodeError
from compstat_dist.methods.failures import store_failures
from compstat_dist.methods.mcmc.goal import EffectiveGoal
from compstat_dist.methods.mcmc.likelihood import EVERYWHERE, box_around
from compstat_dist.methods.mcmc.starts import Initial, prepare
from compstat_dist.methods.mcmc.steps import Memory, Trace, Tuning
from compstat_dist.methods.mcmc.target import Point
from compstat_dist.methods.mcmc.tuning import retune
from compstat_dist.methods.mcmc.walker import Course, Leg
from compstat_dist.methods.mcmc.windows import REPEATS, Window, is_climbing, schedule
from compstat_dist.methods.protocol import (
    Method,
    Progress,
    Round,
    Rows,
    State,
    Stretch,
    Tables,
    Work,
)

DRAW_DIMS = ("chain", "draw")
_SNAPSHOTS = 2**14  # positions kept of a window, over all chains, for the tuning at its end
_SNAPSHOT_VALUES = 2**19
_SNAPSHOTS_A_CHAIN = 32, 512
_SHARED = "round", "window", "delay", "attempts", "layout", "bulk"


@dataclass(frozen=True)
class Settings:
    """A `patient` warm-up may take longer than `warmup`."""

    chains: int
    warmup: int
    patient: bool
    goal: EffectiveGoal
    pointwise: bool


class Sampler(Method):
    """`width` points move in each iteration, over all lanes.

    A lane's rows are its walkers' `draws` and `trace`. The state's `shared` has their tunings.
    """

    def __init__(self, course: Course, settings: Settings, initial: Initial, width: int) -> None:
        self.course, self.settings, self.initial, self.width = course, settings, initial, width
        self.space, self.model, warmup = course.space, course.space.model, settings.warmup
        end = warmup + settings.goal.cap * course.thin
        self._windows = [*schedule(warmup), Window("sample", range(warmup, end))]

    @abstractmethod
    def begin(self, starts: Point, tunings: list[Tuning]) -> tuple[State, list[State]]:
        """The first window's shared input and carries."""

    @abstractmethod
    def run(self, shared: State, carry: Any, work: Work) -> tuple[Any, Rows]:
        """`advance`, for any round but the first."""

    @abstractmethod
    def adapt(self, state: State, kind: str, after: str) -> tuple[State, list[State]]:
        """The next window's shared input and carries, at the end of a window of this `kind`."""

    @abstractmethod
    def posterior_memory(self, state: State) -> list[list[Memory]]:
        """By lane and step, the memory of the chains whose draws are stored."""

    def start(self) -> State:
        """`window` is a place in the schedule, which its `repeats` and others' have `delay`ed."""
        place = {"round": 0, "window": -1, "repeats": 0, "delay": 0, "done": 0}
        return place | {"carries": [], "copies": 0, "verdict": None, "bulk": EVERYWHERE}

    def window(self, state: State) -> Window:
        """The current one, by a state or a round's shared input."""
        return self._windows[state["window"]].delayed(state["delay"])

    def describe(self, tables: Tables) -> None:
        course, chains = self.course, self.settings.chains
        values = self.space.name(np.empty((chains, 0, self.space.width)))
        kinds = {"lp": float, "acceptance_rate": float} | course.statistics
        statistics = {name: np.empty((chains, 0), kind) for name, kind in kinds.items()}
        for prefix in ("", "warmup_") if self.settings.warmup >= course.thin else ("",):
            for group, columns in (("posterior", values), ("sample_stats", statistics)):
                tables.put(prefix + group, {"chain": np.arange(chains)}, ["chain"])
                tables.append(prefix + group, columns, DRAW_DIMS)

    def plan(self, state: State) -> Round | None:
        if not state["round"]:
            return Round(0, range(1), phase="starts")
        (kind, iterations), goal = self.window(state), self.settings.goal
        stop, draws = iterations.stop, self._draws(state)
        if kind == "sample":
            if state["done"] >= stop or goal.is_met(state["verdict"], draws):
                return None
            stop = iterations.start + goal.next_stop(draws) * self.course.thin
        shared = state["shared"] | {name: state[name] for name in _SHARED}
        # A sweep's cost changes most where the search ends.
        phase = {"sample": "sampling", "reach": "search", "search": "search"}.get(kind, "warm-up")
        return Round(state["round"], range(state["done"], stop), shared, state["carries"], phase)

    def leg(self, shared: State) -> Leg:
        """The snapshots end with a window's last iteration."""
        window, snapshots = self.window(shared), range(0)
        if window.kind != "sample":
            room = min(_SNAPSHOTS, _SNAPSHOT_VALUES // self.space.size) // self.settings.chains
            wanted = int(np.clip(room, *_SNAPSHOTS_A_CHAIN))
            snapshots = window.iterations[:: -len(window.iterations) // wanted]
        layout, attempts = shared["layout"], shared["attempts"]
        return Leg(window, snapshots, layout, attempts, self.width, shared["bulk"])

    def advance(self, shared: Any, carry: Any, work: Work) -> tuple[Any, Rows]:
        if shared is not None:
            return self.run(shared, carry, work)
        return None, prepare(self.course, self.initial, self.width, self.settings.pointwise, work)

    def merge(self, state: State, stretch: Stretch, tables: Tables) -> State:
        store_failures(tables, stretch.failures)
        if state["round"]:
            return self.absorb(state, stretch.blocks.stop, stretch.carries, stretch.rows, tables)
        (rows,) = stretch.rows
        if rows["starts"] is None:
            raise UserCodeError(
                f"The first {tables.length('failures/attempt')} calls all failed, so no chain can "
                f"start. The first: {stretch.failures[0]['message']}. "
                'Run with on_error="raise" to see its inputs and traceback.'
            )
        if rows["prior"]:
            tables.put("prior", {"chain": np.arange(1)}, ["chain"])
            tables.append("prior", {n: v[None] for n, v in rows["prior"].items()}, DRAW_DIMS)
        if self.settings.pointwise:
            tables.put("log_likelihood", {"chain": np.arange(self.settings.chains)}, ["chain"])
        state = state | {name: rows[name] for name in ("attempts", "copies", "layout")}
        scales = rows["scales"]
        tunings = [step.first_tuning(scales[step.coordinates]) for step in self.course.steps]
        return _next_round(state | {"window": 0}, *self.begin(Point(*rows["starts"]), tunings))

    def absorb(
        self, state: State, done: int, carries: list[State], lanes: list[Rows], tables: Tables
    ) -> State:
        """The state once every lane has reached iteration `done`."""
        kind, iterations = self.window(state)
        state = state | {"done": done, "carries": carries}
        for path, column in side_by_side([rows["draws"] for rows in lanes]).items():
            group, _, name = path.partition("/")
            dims = [*DRAW_DIMS, "rung"] if group == "ladder" else DRAW_DIMS
            tables.append(group, {name: column.swapaxes(0, 1)}, dims)
        if trace := side_by_side([rows["trace"] for rows in lanes]):
            state["trace"] = {
                name: np.concatenate([state["trace"].get(name, new[:0]), new])
                for name, new in trace.items()
            }
        if kind != "sample":
            return state if done < iterations.stop else self._next_window(state)
        goal, draws = self.settings.goal, self._draws(state)
        if done == iterations.start + draws * self.course.thin and goal.is_due(draws):
            derived = state["layout"]["derived"]
            state["verdict"] = goal.judge(tables, self.model.prior, derived, state["verdict"])
        return state

    def _next_window(self, state: State) -> State:
        (kind, iterations), heights = self.window(state), state["trace"]["log_density"]
        place = {"window": state["window"] + 1, "repeats": 0}
        if self.settings.patient and state["repeats"] < REPEATS.get(kind, 0):
            posterior = heights.reshape(*heights.shape[:2], -1)[..., -1]  # a ladder's last rung
            if is_climbing(posterior, self.space.size):
                place = {"repeats": state["repeats"] + 1, "delay": state["delay"] + len(iterations)}
        positions = state["trace"]["positions"].reshape(*heights.shape[:2], -1, self.space.size)
        state = state | {
            "bulk": box_around(np.concatenate(positions[len(positions) // 2 :, :, -1]))
        }
        return _next_round(state | place, *self.adapt(state, kind, self.window(state | place).kind))

    def retuned(
        self, tunings: list[Tuning], kind: str, after: str, trace: Rows, memory: list[list[Memory]]
    ) -> list[Tuning]:
        """Each step's next tuning, from the `trace` and `memory` of the chains with one target."""
        steps, learnt = self.course.steps, []
        for step, tuning, own in zip(steps, tunings, _by_step(memory), strict=True):
            if step.coordinates is not None:
                positions, gradients = (
                    np.ascontiguousarray(series[..., step.coordinates] if series.size else series)
                    for series in (trace["positions"], trace["gradients"])
                )
                seen = Trace(positions, trace["log_density"].copy(), gradients, own)
                tuning = retune(step, tuning, kind, after, seen)
            learnt.append(tuning)
        return learnt

    def _warmup(self, state: State) -> int:
        return self.settings.warmup + state["delay"]

    def _draws(self, state: State) -> int:
        return max(0, state["done"] - self._warmup(state)) // self.course.thin

    def sampling(self, state: State) -> bool:
        """Whether the carries' counts are of iterations after warm-up."""
        return bool(state["done"] > self._warmup(state))

    def progress(self, state: State) -> Progress:
        draws = self.settings.goal.expected(state["verdict"], self._draws(state))
        return Progress(state["done"], self._warmup(state) + draws * self.course.thin, "iterations")

    def report(self, state: State) -> dict[str, Any]:
        """`kernels` has each figure's least, mean and greatest over chains and lone elements."""
        facts = {"parameters": list(self.model.prior), "copied_starts": state["copies"]}
        facts["warmup"] = self._warmup(state)
        facts["reached"] = self.settings.goal.is_met(state["verdict"], self._draws(state))
        groups: dict[tuple[str, ...], list[dict[str, np.ndarray]]] = {}
        if self.sampling(state):
            memories = _by_step(self.posterior_memory(state))
            for step, memory in zip(self.course.steps, memories, strict=True):
                groups.setdefault((step.kernel, *step.names), []).append(step.report(memory))
        kernels = [
            {"kernel": kernel, "names": names}
            | {name: _spread([one[name] for one in reports if name in one]) for name in reports[0]}
            for (kernel, *names), reports in groups.items()
        ]
        return facts | {"kernels": kernels}


def _spread(figures: list[np.ndarray]) -> list[float]:
    return [float(function(figures)) for function in (np.min, np.mean, np.max)]


def _next_round(state: State, shared: State, carries: list[State]) -> State:
    return state | {"round": state["round"] + 1, "shared": shared, "carries": carries, "trace": {}}


def _by_step(lanes: list[list[Memory]]) -> list[Memory]:
    return [side_by_side(memories, axis=0) for memories in zip(*lanes, strict=True)]


def side_by_side(lanes: Sequence[Rows], axis: int = 1) -> Rows:
    if len(lanes) == 1:
        return lanes[0]
    return {name: np.concatenate([lane[name] for lane in lanes], axis) for name in lanes[0]}
