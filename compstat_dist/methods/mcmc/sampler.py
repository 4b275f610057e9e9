"""The rounds that every Markov chain method goes through, and what it stores.

Round 0 is one block that finds every start. Each warm-up window is a round, and sampling is the
last. A block is one iteration, so that a costly likelihood loses a single step to a kill.
"""

from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from compstat_dist.errors import UserCodeError
from compstat_dist.inference.density import Point
from compstat_dist.inference.failures import store_failures
from compstat_dist.inference.groups import append_draws, append_sample
from compstat_dist.inference.likelihood import EVERYWHERE, Box, box_around
from compstat_dist.inference.method import BlockResults, Method, Progress, Round, Tables, Work
from compstat_dist.inference.rows import join
from compstat_dist.methods.mcmc.config import ChainConfig, StoredShapes, WindowConfig
from compstat_dist.methods.mcmc.goal import EffectiveGoal, EssVerdict
from compstat_dist.methods.mcmc.kernels.base import Trace
from compstat_dist.methods.mcmc.kernels.covariance import SIZES
from compstat_dist.methods.mcmc.runner import ChainRows
from compstat_dist.methods.mcmc.starts import Initial, Starts, start_chains
from compstat_dist.methods.mcmc.warm_start import WarmTuning
from compstat_dist.methods.mcmc.windows import Window, is_climbing, schedule
from compstat_dist.records import record

_SNAPSHOTS = 2**14  # positions kept of a window, over all chains, for the tuning at its end
_SNAPSHOT_VALUES = 2**19  # in those, since every checkpoint holds them
_SNAPSHOTS_A_CHAIN = 32, 512  # the least and the most
_PHASES = {"sample": "sampling", "axes": "search", "search": "search"}  # which differ in cost


@dataclass(frozen=True)
class ChainSettings:
    chains: int
    warmup: int
    extends_warmup: bool  # whether it may take longer, while chains still climb
    goal: EffectiveGoal
    pointwise: bool
    brief: int | None = None  # the warm-up of chains that take over an earlier run's tuning

    @property
    def identity(self) -> dict[str, Any]:
        return {"chains": self.chains, "warmup": None if self.extends_warmup else self.warmup}

    @property
    def counts(self) -> dict[str, Any]:
        return {"draws": self.goal.cap, "ess": self.goal.ess}


@record
class ChainState:
    round: int = 0
    done: int = 0  # iterations
    window: int = 0  # a place in the schedule
    repeats: int = 0  # of that window, so far
    delay: int = 0  # iterations that all repeats have added to warm-up
    tuning: Any = None  # what the lanes share: the kernels' tunings, or a `Ladder`
    carries: list[Any] = field(default_factory=list)
    trace: Trace | None = None  # of this window
    layout: StoredShapes = field(default_factory=StoredShapes)
    attempts: int = 0  # calls that the search for starts numbered
    copied_starts: int = 0
    bulk: Box = EVERYWHERE  # where the window before found the posterior
    verdict: EssVerdict | None = None
    pending: list[Any] = field(default_factory=list)  # the first moves of a subdivided iteration
    warm: WarmTuning | None = None  # while the chains go by an earlier run's tuning


class ChainSampler(Method[ChainState]):
    """`width` points move in each iteration, over all lanes. A lane returns `ChainRows`."""

    def __init__(
        self, config: ChainConfig, settings: ChainSettings, initial: Initial, width: int
    ) -> None:
        self.config, self.settings, self.initial, self.width = config, settings, initial, width
        self.space, self.model, brief = config.space, config.space.model, settings.brief
        self._windows = self._then_sampling(schedule(settings.warmup, config.is_nuts))
        self._warm_windows = self._then_sampling(
            [Window("step_size", range(brief))] if brief else []
        )

    def _then_sampling(self, warmup: list[Window]) -> list[Window]:
        first = warmup[-1].iterations.stop if warmup else 0
        end = first + self.settings.goal.cap * self.config.thin
        return [*warmup, Window("sample", range(first, end))]

    @abstractmethod
    def begin(self, starts: Point, tunings: list[Any]) -> tuple[Any, list[Any]]:
        """The first window's tuning and carries."""

    @abstractmethod
    def run(self, shared: ChainState, carry: Any, work: Work) -> tuple[Any, Any]:
        """`advance`, for any round but the first."""

    @abstractmethod
    def adapt(self, state: ChainState, kind: str, after: str) -> tuple[Any, list[Any]]:
        """The next window's tuning and carries, at the end of a window of this `kind`."""

    @abstractmethod
    def posterior_memory(self, state: ChainState) -> list[Any]:
        """By kernel, the memory of the chains whose draws are stored."""

    def start(self) -> ChainState:
        return ChainState()

    def window(self, state: ChainState) -> Window:
        return (self._warm_windows if state.warm else self._windows)[state.window].delayed(
            state.delay
        )

    def describe(self, tables: Tables) -> None:
        config, chains = self.config, self.settings.chains
        values = self.space.name(np.empty((chains, 0, self.space.width)))
        kinds = {"lp": float, "acceptance_rate": float} | config.statistics
        statistics = {name: np.empty((chains, 0), kind) for name, kind in kinds.items()}
        for prefix in ("", "warmup_") if self.settings.warmup >= config.thin else ("",):
            append_draws(tables, f"{prefix}posterior", values)
            append_draws(tables, f"{prefix}sample_stats", statistics)

    def plan(self, state: ChainState) -> Round | None:
        if not state.round:
            return Round(0, range(1), phase="starts")
        (kind, iterations, _), goal = self.window(state), self.settings.goal
        stop, draws = iterations.stop, self._draws(state)
        if kind == "sample":
            if state.done >= stop or goal.is_met(state.verdict, draws):
                return None
            stop = iterations.start + goal.next_stop(draws) * self.config.thin
        shared = replace(state, carries=[], trace=None, pending=[])
        phase = _PHASES.get(kind, "warm-up")
        return Round(state.round, range(state.done, stop), shared, state.carries, phase)

    def window_config(self, shared: ChainState) -> WindowConfig:
        window, snapshots = self.window(shared), range(0)
        if window.kind != "sample":  # the snapshots end with its last iteration
            room = min(_SNAPSHOTS, _SNAPSHOT_VALUES // self.space.size) // self.settings.chains
            wanted = int(np.clip(room, *_SNAPSHOTS_A_CHAIN))
            snapshots = window.iterations[:: -len(window.iterations) // wanted]
        return WindowConfig(
            window, snapshots, shared.layout, shared.attempts, self.width, shared.bulk
        )

    def advance(self, shared: ChainState | None, carry: Any, work: Work) -> tuple[Any, Any]:
        return (None, self.starts(work)) if shared is None else self.run(shared, carry, work)

    def starts(self, work: Work) -> Starts | None:
        return start_chains(self.config, self.initial, self.width, self.settings.pointwise, work)

    def merge(self, state: ChainState, results: BlockResults, tables: Tables) -> None:
        store_failures(tables, results.failures)
        if state.round:
            state.done, state.carries = results.blocks.stop, results.carries
            self.absorb(state, join(results.rows, axis=1), tables)
            return
        if (starts := results.rows[0]) is None:
            raise UserCodeError(
                f"The first {tables.length('failures/attempt')} calls all failed, so no chain can "
                f"start. The first: {results.failures[0].message}. "
                'Run with on_error="raise" to see its inputs and traceback.'
            )
        append_sample(tables, "prior", starts.prior)
        state.warm = starts.warm
        tunings = starts.warm.tunings if starts.warm else self._first_tunings(starts.scales)
        state.attempts, state.copied_starts = starts.attempts, starts.copies
        state.round, state.layout = 1, starts.layout
        state.tuning, state.carries = self.begin(starts.points, tunings)

    def _first_tunings(self, scales: np.ndarray) -> list[Any]:
        return [one.first_tuning(scales[one.coordinates]) for one in self.config.kernels]

    def absorb(self, state: ChainState, rows: ChainRows, tables: Tables) -> None:
        """Store all lanes' rows up to iteration `state.done`; then tune, or judge the goal."""
        (kind, iterations, _), goal = self.window(state), self.settings.goal
        for path, column in rows.draws.items():
            group, _, name = path.partition("/")
            append_draws(
                tables, group, {name: column.swapaxes(0, 1)}, ["rung"] * (group == "ladder")
            )
        if rows.trace:
            state.trace = join([state.trace, rows.trace] if state.trace else [rows.trace])
        if kind != "sample":
            if state.done >= iterations.stop:
                self._next_window(state)
            return
        draws = self._draws(state)
        if state.done == iterations.start + draws * self.config.thin and goal.is_due(draws):
            state.verdict = goal.judge(
                tables, self.space.parameters, state.layout.derived, state.verdict
            )

    def _next_window(self, state: ChainState) -> None:
        (kind, iterations, repeats), size, trace = self.window(state), self.space.size, state.trace
        assert trace is not None
        shape = trace.log_density.shape[:2]  # a ladder has a further axis, the posterior last
        positions = trace.positions.reshape(*shape, -1, size)[len(trace.positions) // 2 :, :, -1]
        state.bulk = box_around(np.concatenate(positions))
        may_repeat = self.settings.extends_warmup and state.repeats < repeats
        log_density = trace.log_density.reshape(*shape, -1)[..., -1]
        if state.warm and self.settings.extends_warmup and not state.warm.suits(trace):
            return self._warm_up_afresh(state, state.warm)
        if may_repeat and is_climbing(
            log_density[len(log_density) // 2 * (kind == "axes") :], size
        ):
            state.repeats, state.delay = state.repeats + 1, state.delay + len(iterations)
        else:
            state.window, state.repeats = state.window + 1, 0
        state.tuning, state.carries = self.adapt(state, kind, self.window(state).kind)
        state.round, state.trace = state.round + 1, None

    def _warm_up_afresh(self, state: ChainState, warm: WarmTuning) -> None:
        """The posterior is not the earlier run's, so the whole warm-up follows the brief one."""
        state.warm, state.window, state.delay = None, 0, state.done
        state.carries = self.adapt(state, "step_size", "axes")[1]
        state.tuning = self._first_tunings(warm.sd.clip(*SIZES))
        state.round, state.trace = state.round + 1, None

    def retuned(
        self, tunings: list[Any], kind: str, after: str, trace: Any, memory: list[Any]
    ) -> list[Any]:
        """Each kernel's next tuning; or the same again, where the window gave nothing usable."""
        learnt = tunings.copy()
        for index, kernel in enumerate(self.config.kernels):
            if kernel.coordinates is None:
                continue
            seen = trace.along(kernel.coordinates)
            # An improper posterior runs off to infinity.
            with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
                new = kernel.learn(tunings[index], kind, after, seen, memory[index])
                if all(value is None or np.isfinite(value).all() for value in vars(new).values()):
                    learnt[index] = new
        return learnt

    def _warmup(self, state: ChainState) -> int:
        return ((self.settings.brief or 0) if state.warm else self.settings.warmup) + state.delay

    def _draws(self, state: ChainState) -> int:
        return max(0, state.done - self._warmup(state)) // self.config.thin

    def sampling(self, state: ChainState) -> bool:
        """Whether the carries' counts are of iterations after warm-up."""
        return state.done > self._warmup(state)

    def progress(self, state: ChainState) -> Progress:
        draws = self.settings.goal.expected(state.verdict, self._draws(state))
        return Progress(state.done, self._warmup(state) + draws * self.config.thin, "iterations")

    def report(self, state: ChainState) -> dict[str, Any]:
        """`kernels` has each figure's least, mean and greatest over chains and lone elements."""
        groups: dict[tuple[str, ...], list[dict[str, np.ndarray]]] = {}
        if self.sampling(state):
            for kernel, memory in zip(
                self.config.kernels, self.posterior_memory(state), strict=True
            ):
                groups.setdefault((kernel.label, *kernel.names), []).append(kernel.report(memory))
        kernels = [
            {"kernel": kernel, "names": names}
            | {name: _spread([one[name] for one in reports if name in one]) for name in reports[0]}
            for (kernel, *names), reports in groups.items()
        ]
        return {
            "parameters": list(self.model.prior),
            "copied_starts": state.copied_starts,
            "warmup": self._warmup(state),
            "inherited_tuning": state.warm is not None,
            "reached": self.settings.goal.is_met(state.verdict, self._draws(state)),
            "kernels": kernels,
        }


def _spread(figures: list[np.ndarray]) -> list[float]:
    return [float(function(figures)) for function in (np.min, np.mean, np.max)]


def joint_memory(carries: Sequence[Any]) -> list[Any]:
    """By kernel, the memory of all the chains in these carries."""
    return [join(memories) for memories in zip(*(one.memory for one in carries), strict=True)]
