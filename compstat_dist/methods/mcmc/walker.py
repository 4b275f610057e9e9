"""Some chains' sweeps through a window, and the rows that they leave."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from compstat_dist.methods.mcmc.likelihood import EVERYWHERE, NOWHERE, Box, Likelihood
from compstat_dist.methods.mcmc.steps import Memory, Move, Moved, Setting, Step, Tuning
from compstat_dist.methods.mcmc.target import BatchTarget, ChainTarget, Point, Restricted
from compstat_dist.methods.mcmc.walks import WalkStep
from compstat_dist.methods.mcmc.windows import SETTLED, Window
from compstat_dist.methods.protocol import Rows, State, Work
from compstat_dist.models.model import derive, layout_of, require_layout
from compstat_dist.models.space import Space

POINTWISE = "log_likelihood/y"
_SUMMED = ("diverging", "n_steps")  # between draws; the other statistics are the last iteration's


@dataclass(frozen=True)
class Course:
    """What all chains of a run share. `moved` are the parameters that need a gradient."""

    space: Space
    steps: list[Step]
    moved: list[str]
    thin: int

    def likelihood(self, work: Work, observations: int = 0) -> Likelihood:
        return Likelihood(self.space, work, observations, self.moved)

    @property
    def statistics(self) -> dict[str, type]:
        return {name: kind for step in self.steps for name, kind in step.statistics.items()}

    @property
    def is_simple(self) -> bool:
        """One walk of a scalar model, which then runs on floats, several times faster."""
        return not self.space.model.vectorized and self._is_one_walk

    @property
    def can_look_ahead(self) -> bool:
        """Whether a proposal's prior needs neither the chain's place nor the user's code."""
        own_code = self.space.model.constraint or any(p.chart is None for p in self.space.parts)
        return self._is_one_walk and not own_code

    @property
    def _is_one_walk(self) -> bool:
        return list(map(type, self.steps)) == [WalkStep]


@dataclass(frozen=True)
class Leg:
    """A window as a worker sees it. `layout` has the `observations` and the `derived` shapes."""

    window: Window
    snapshots: range
    layout: State
    attempts: int  # the number of the first chain's calls at iteration 0
    width: int  # by which each iteration raises it
    bulk: Box = EVERYWHERE  # where the window before found the posterior


def resting(point: Point, steps: int) -> State:
    """What a `Walker` keeps between tasks, at the start of a window."""
    return {"point": tuple(point), "memory": [{} for _ in range(steps)], "sums": {}}


class Walker:
    """A batch of chains. It records the draws of the rows `shown`, if any.

    Rows have time first and chains second: `draws` by their path in the store, and a `trace` of
    `positions`, `log_density` and `gradients` at the window's snapshots.
    """

    def __init__(
        self,
        course: Course,
        leg: Leg,
        kept: State,
        tunings: list[Tuning],
        work: Work,
        first: int,
        beta: Any = 1.0,
        shown: slice | None = slice(None),
        steps: list[Step] | None = None,
        ahead: bool = False,
    ) -> None:
        space, self._simple = course.space, course.is_simple
        self._course, self._leg, self._work, self._shown = course, leg, work, shown
        self._attempts, self._sums = leg.attempts + first, dict(kept["sums"])
        self._origin = leg.window.iterations.start if leg.window.kind == "sample" else 0
        self._likelihood = course.likelihood(work, leg.layout["observations"])
        self._likelihood.searching = leg.window.kind not in SETTLED
        self._likelihood.bulk = NOWHERE if self._likelihood.searching else leg.bulk
        self._target: Any = BatchTarget(space, self._likelihood, beta)
        self.point, memories = Point(*kept["point"]), kept["memory"]
        self._rows = len(self.point.position)
        if self._simple:
            self._target = ChainTarget(space, self._likelihood, beta)
            self.point = Point(*(f[0].copy() if f.ndim > 1 else f.item() for f in self.point))
            memories = [{name: v[0].copy() for name, v in one.items()} for one in memories]
        self._moves: list[tuple[Move, np.ndarray | None]] = []
        for step, tuning, memory in zip(steps or course.steps, tunings, memories, strict=True):
            shape = (*self.point.position.shape[:-1], step.size)
            move = step.move(Setting(leg.window.kind, tuning, memory, shape, work, ahead))
            self._moves.append((move, step.coordinates if step.size < space.size else None))
        (move, coordinates), *others = self._moves
        self._sweep = move if coordinates is None and not others else self._each_move
        self._flying: list[Any] = [pair for pair in self._moves if hasattr(pair[0], "info")]
        self._draws: list[tuple[Any, ...]] = []
        self._infos: list[dict[str, Any]] = []
        self._trace: list[tuple[Any, ...]] = []

    def step(self, number: int, rng: np.random.Generator) -> None:
        self._likelihood.attempt = self._attempts + number * self._leg.width
        point, accepted = self._sweep(number, rng, self.point, self._target)
        self.point, sums = point, self._sums
        if self._shown is not None:
            sums["accepted"] = sums.get("accepted", 0) + accepted
            for move, _ in self._flying:
                sums |= move.info | {name: sums.get(name, 0) + move.info[name] for name in _SUMMED}
            if (number + 1 - self._origin) % self._course.thin == 0:
                self._draws.append((*point[1:], sums.pop("accepted")))
                if sums:
                    self._infos.append(sums)
                    self._sums = {}
        if number in self._leg.snapshots:
            self._trace.append((point.position, self._target.log_density(point), self._gradient()))

    def _each_move(self, number: int, rng: Any, point: Point, target: BatchTarget) -> Moved:
        total: Any = 0.0
        for move, coordinates in self._moves:
            if coordinates is None:
                point, accepted = move(number, rng, point, target)
            else:
                part = Restricted(target, point.position, coordinates)
                point, accepted = move(number, rng, part.narrow(point), part)
                point = part.widen(point)
            total = total + accepted
        return point, total / len(self._moves)

    def _gradient(self) -> np.ndarray:
        position = self.point.position
        gradient = np.zeros((*position.shape[:-1], position.shape[-1] if self._flying else 0))
        for move, coordinates in self._flying:
            gradient[:, slice(None) if coordinates is None else coordinates] = move.gradient
        return gradient

    def kept(self) -> State:
        point = tuple(self._columns([self.point], batched=not self._simple))
        memory = [self._by_row(move.memory()) for move, _ in self._moves]
        return {"point": tuple(field[0] for field in point), "memory": memory, "sums": self._sums}

    def _by_row(self, memory: Memory) -> Memory:
        if self._simple:
            return {name: np.array([value]) for name, value in memory.items()}
        return {name: v if np.ndim(v) else np.full(self._rows, v) for name, v in memory.items()}

    def trace(self) -> Rows:
        columns = self._columns(self._trace, batched=not self._simple)
        return dict(zip(("positions", "log_density", "gradients"), columns, strict=False))

    def draws(self) -> Rows:
        if not self._draws:
            return {}
        course, shown, sampling = self._course, self._shown, self._leg.window.kind == "sample"
        columns = (c[:, shown] for c in self._columns(self._draws, batched=not self._simple))
        values, prior, jacobian, likelihood, terms, accepted = columns
        named = course.space.name(values) | (self._derived(values) if sampling else {})
        lp = prior - jacobian + (likelihood if course.space.model.log_likelihood else np.nan)
        statistics = {"lp": lp, "acceptance_rate": accepted / course.thin}
        for name, kind in course.statistics.items():
            known = [info[name][shown] for info in self._infos if name in info]
            unknown = np.full(lp.shape, np.nan if kind is float else 0)  # before any trajectory
            statistics[name] = np.array(known or unknown, kind)
        prefix = "" if sampling else "warmup_"
        rows = {f"{prefix}posterior/{name}": column for name, column in named.items()}
        rows |= {f"{prefix}sample_stats/{name}": column for name, column in statistics.items()}
        return rows | ({POINTWISE: terms} if sampling and terms.size else {})

    def _derived(self, values: np.ndarray) -> Rows:
        """A vectorised function gets one iteration a call, so that no batch depends on the task."""
        space, layout = self._course.space, self._leg.layout["derived"]
        if not layout:
            return {}
        batches = values if space.model.vectorized else values.swapaxes(0, 1)
        found = [derive(space.model, space.name(batch), self._work.watch) for batch in batches]
        for quantities in found:
            require_layout(layout_of(quantities, 1), layout)
        axis = 0 if space.model.vectorized else 1
        return {name: np.stack([one[name] for one in found], axis) for name in layout}

    @staticmethod
    def _columns(records: list[Any], batched: bool) -> list[np.ndarray]:
        columns = [np.array(column, float) for column in zip(*records, strict=True)]
        return columns if batched else [column[:, None] for column in columns]
