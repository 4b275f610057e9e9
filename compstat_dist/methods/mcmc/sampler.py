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
from compstat_dist.methods.mcmc.likelihood import Likelihood
from compstat_dist.methods.mcmc.moves import Memory
from compstat_dist.methods.mcmc.starts import Initial, find_starts, prior_scales
from compstat_dist.methods.mcmc.target import Point
from compstat_dist.methods.mcmc.tuning import Window, schedule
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
from compstat_dist.models.model import Model
from compstat_dist.models.space import Space

DRAW_DIMS = ("chain", "draw")
_SNAPSHOTS = 2**14  # positions kept of a window, over all chains, for the tuning at its end
_SNAPSHOTS_A_CHAIN = 32, 512
_FIRST_STEP = 0.1  # of the prior's scale: small, so that chains settle in the modes nearest them


@dataclass(frozen=True)
class Settings:
    draws: int
    chains: int
    warmup: int
    thin: int
    kernel: str


class Sampler(Method):
    """`width` points move in each iteration, over all lanes.

    A lane's rows are arrays with time first and chains second: `draws` holds `values`, `lp` and
    `acceptance_rate`, and `trace` the `positions` and `log_density` of a window's snapshots.
    """

    def __init__(self, model: Model, settings: Settings, initial: Initial, width: int) -> None:
        self.model, self.settings, self.initial, self.width = model, settings, initial, width
        self.space = Space(model)
        end = settings.warmup + settings.draws * settings.thin
        self.windows = [*schedule(settings.warmup), Window("sample", range(settings.warmup, end))]

    @abstractmethod
    def begin(self, starts: Point, scales: np.ndarray) -> tuple[State, list[State]]:
        """The first window's shared input and carries, from the starts and the first step sizes."""

    @abstractmethod
    def run(self, shared: State, carry: State, work: Work) -> tuple[State, Rows]:
        """`advance`, for any round but the first."""

    @abstractmethod
    def adapt(self, state: State, kind: str, after: str) -> tuple[State, list[State]]:
        """The next window's shared input and carries, at the end of a window of this `kind`."""

    def start(self) -> State:
        return {"round": 0, "done": 0, "carries": [], "copies": 0}

    def describe(self, tables: Tables) -> None:
        nothing = np.empty((0, self.settings.chains))
        values = np.empty((*nothing.shape, self.space.width))
        for prefix in ("", "warmup_") if self.settings.warmup >= self.settings.thin else ("",):
            for group in (f"{prefix}posterior", f"{prefix}sample_stats"):
                tables.put(group, {"chain": np.arange(self.settings.chains)}, ["chain"])
            self.store(
                tables, prefix, {"values": values, "lp": nothing, "acceptance_rate": nothing}
            )

    def plan(self, state: State) -> Round | None:
        if not state["round"]:
            return Round(0, range(1), phase="starts")
        kind, iterations = self.windows[state["round"] - 1]
        if state["done"] >= iterations.stop:
            return None
        shared = state["shared"] | {"window": state["round"] - 1, "attempts": state["attempts"]}
        phase = "sampling" if kind == "sample" else "warm-up"
        blocks = range(state["done"], iterations.stop)
        return Round(state["round"], blocks, shared, state["carries"], phase)

    def advance(self, shared: Any, carry: Any, work: Work) -> tuple[Any, Rows]:
        if shared is not None:
            return self.run(shared, carry, work)
        ((_, rng),) = list(work)
        likelihood = Likelihood(self.model, self.space, work)
        starts, copies = find_starts(self.space, likelihood, self.initial, self.width, rng)
        return None, {
            "starts": starts and tuple(starts),
            "scales": _FIRST_STEP * prior_scales(self.space, rng),
            "attempts": likelihood.attempt,
            "copies": copies,
        }

    def merge(self, state: State, stretch: Stretch, tables: Tables) -> State:
        failed = store_failures(tables, stretch.failures)
        if not state["round"]:
            (rows,) = stretch.rows
            if rows["starts"] is None:
                raise UserCodeError(
                    f"The first {failed} calls all failed, so no chain can start. The first: "
                    f"{stretch.failures[0]['message']}. "
                    'Run with on_error="raise" to see its inputs and traceback.'
                )
            state = state | {"attempts": rows["attempts"], "copies": rows["copies"]}
            return _next_round(state, *self.begin(Point(*rows["starts"]), rows["scales"]))
        kind, iterations = self.windows[state["round"] - 1]
        state = state | {"done": stretch.blocks.stop, "carries": stretch.carries}
        if draws := _side_by_side([rows["draws"] for rows in stretch.rows]):
            self.store(tables, "" if kind == "sample" else "warmup_", draws)
        if trace := _side_by_side([rows["trace"] for rows in stretch.rows]):
            state["trace"] = {
                name: np.concatenate([state["trace"].get(name, new[:0]), new])
                for name, new in trace.items()
            }
        if kind != "sample" and state["done"] == iterations.stop:
            return _next_round(state, *self.adapt(state, kind, self.windows[state["round"]].kind))
        return state

    def store(self, tables: Tables, prefix: str, draws: Rows) -> None:
        values = self.space.name(draws["values"].swapaxes(0, 1))
        tables.append(f"{prefix}posterior", values, DRAW_DIMS)
        statistics = {name: draws[name].T for name in ("lp", "acceptance_rate")}
        tables.append(f"{prefix}sample_stats", statistics, DRAW_DIMS)

    def snapshots(self, window: Window) -> range:
        """The iterations whose positions tune the next window; the last is always one."""
        if window.kind == "sample":
            return range(0)
        least, most = _SNAPSHOTS_A_CHAIN
        wanted = min(max(least, _SNAPSHOTS // self.settings.chains), most)
        return window.iterations[:: -len(window.iterations) // wanted]

    def sampling(self, state: State) -> bool:
        """Whether the carries' counts are of iterations after warm-up."""
        return bool(state["done"] > self.settings.warmup)

    def progress(self, state: State) -> Progress:
        return Progress(state["done"], self.windows[-1].iterations.stop, "iterations")

    def report(self, state: State) -> dict[str, Any]:
        return {"copied_starts": state["copies"]}


def _next_round(state: State, shared: State, carries: list[State]) -> State:
    return state | {"round": state["round"] + 1, "shared": shared, "carries": carries, "trace": {}}


def _side_by_side(lanes: Sequence[Rows]) -> Rows:
    return {name: np.concatenate([lane[name] for lane in lanes], axis=1) for name in lanes[0]}


def draw_rows(records: Sequence[tuple[Any, ...]], batched: bool) -> Rows:
    """A lane's `draws`, from records of a point's fields after its position, and the acceptance."""
    if not records:
        return {}
    values, prior, jacobian, likelihood, rate = _columns(records, batched)
    return {"values": values, "lp": prior - jacobian + likelihood, "acceptance_rate": rate}


def trace_rows(records: Sequence[tuple[Any, Any]], batched: bool) -> Rows:
    """A lane's `trace`, from records of a position and its log density."""
    if not records:
        return {}
    return dict(zip(("positions", "log_density"), _columns(records, batched), strict=True))


def _columns(records: Sequence[tuple[Any, ...]], batched: bool) -> list[np.ndarray]:
    columns = [np.array(column, float) for column in zip(*records, strict=True)]
    return columns if batched else [column[:, None] for column in columns]


def by_row(memory: Memory, rows: int | None) -> Memory:
    """A lane's memory by each of its `rows`, lane-wide counts too. None is one unbatched chain."""
    if rows is None:
        return {name: np.asarray(value)[None] for name, value in memory.items()}
    return {name: v if np.ndim(v) else np.full(rows, v) for name, v in memory.items()}


def acceptance(memory: Memory) -> dict[str, Any]:
    """By chain, the acceptance of each proposal that was made."""
    kinds = {"walk_acceptance": ("walked", "walks"), "jump_acceptance": ("jumped", "jumps")}
    rates = {
        name: memory[taken] / memory[made]
        for name, (taken, made) in kinds.items()
        if memory[made].all()
    }
    return rates | {"walks": int(memory["walks"].min())}
