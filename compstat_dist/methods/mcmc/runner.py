"""Run a group of chains through one warm-up or sampling window, and return their draws."""

from dataclasses import field
from typing import Any

import numpy as np

from compstat_dist.inference.density import (
    ConditionalDensity,
    ModelDensity,
    Moved,
    Point,
    ScalarDensity,
)
from compstat_dist.inference.method import Rows, Work
from compstat_dist.inference.rows import map_arrays
from compstat_dist.methods.mcmc.config import ChainConfig, WindowConfig
from compstat_dist.methods.mcmc.kernels.base import Kernel, Move, MoveConfig, Trace
from compstat_dist.methods.mcmc.recording import StoredDraws, stored_rows
from compstat_dist.records import record

_SUMMED = ("diverging", "n_steps")  # between draws; the other statistics are the last iteration's


@record
class ChainCarry:
    """What a `ChainRunner` keeps between tasks."""

    point: Point
    memory: list[Any] | None = None  # by kernel; None at the start of a window
    sums: Rows = field(default_factory=dict)  # of `sample_stats`, since the last thinned draw


@record
class ChainRows:
    """What chains did in some iterations. Each array has time first and chains second."""

    draws: Rows  # by their path in the store
    trace: Trace | None


class ChainRunner:
    """A batch of chains, numbered from `first`. It records the draws of any rows `shown`."""

    def __init__(
        self,
        config: ChainConfig,
        window: WindowConfig,
        carry: ChainCarry,
        tunings: list[Any],
        work: Work,
        first: int,
        beta: Any = 1.0,
        shown: slice | None = slice(None),
        kernels: list[Kernel] | None = None,
        ahead: bool = False,
    ) -> None:
        space, self._simple, kind = config.space, config.is_simple, window.window.kind
        self._config, self._window, self._work, self._shown = config, window, work, shown
        self._attempts, self._sums = window.attempts + first, dict(carry.sums)
        self._origin = window.origin
        self._likelihood = window.likelihood(config, work, pointwise=True)
        self._target: Any = ModelDensity(space, self._likelihood, beta)
        self.point, memories = carry.point, carry.memory or [None] * len(tunings)
        self._rows = len(self.point.position)
        if self._simple:
            self._target = ScalarDensity(space, self._likelihood, beta)
            self.point = Point(*(f[0].copy() if f.ndim > 1 else f.item() for f in self.point))
            memories = [map_arrays(lambda rows: rows[0].copy(), one) for one in memories]
        self._moves: list[tuple[Move, np.ndarray | None]] = []
        for kernel, tuning, memory in zip(
            kernels or config.kernels, tunings, memories, strict=True
        ):
            shape = (*self.point.position.shape[:-1], kernel.size)
            move = kernel.move(MoveConfig(kind, tuning, memory, shape, work, ahead))
            self._moves.append((move, kernel.coordinates if kernel.size < space.size else None))
        (move, coordinates), *others = self._moves
        self._sweep = move if coordinates is None and not others else self._each_move
        self._hamiltonian: list[Any] = [pair for pair in self._moves if hasattr(pair[0], "info")]
        self._draws: list[tuple[Any, ...]] = []
        self._infos: list[dict[str, Any]] = []
        self._trace: list[tuple[Any, ...]] = []

    def step(self, number: int, rng: np.random.Generator) -> None:
        """Iteration `number`: one sweep of the kernels, and its record."""
        self._likelihood.attempt = self._attempts + number * self._window.width
        point, accepted = self._sweep(number, rng, self.point, self._target)
        self.point, sums = point, self._sums
        if self._shown is not None:
            sums["accepted"] = sums.get("accepted", 0) + accepted
            for move, _ in self._hamiltonian:
                sums |= move.info | {name: sums.get(name, 0) + move.info[name] for name in _SUMMED}
            if (number + 1 - self._origin) % self._config.thin == 0:
                self._draws.append((*point[1:], sums.pop("accepted")))
                if sums:
                    self._infos.append(sums)
                    self._sums = {}
        if number in self._window.snapshots:
            self._trace.append((point.position, self._target.log_density(point), self._gradient()))

    def _each_move(self, number: int, rng: Any, point: Point, target: ModelDensity) -> Moved:
        total: Any = 0.0
        for move, coordinates in self._moves:
            if coordinates is None:
                point, accepted = move(number, rng, point, target)
            else:
                part = ConditionalDensity(target, point.position, coordinates)
                point, accepted = move(number, rng, part.narrow(point), part)
                point = part.widen(point)
            total = total + accepted
        return point, total / len(self._moves)

    def _gradient(self) -> np.ndarray:
        position = self.point.position
        gradient = np.zeros((*position.shape[:-1], position.shape[-1] if self._hamiltonian else 0))
        for move, coordinates in self._hamiltonian:
            gradient[:, slice(None) if coordinates is None else coordinates] = move.gradient
        return gradient

    def carry(self) -> ChainCarry:
        point = Point(*(column[0] for column in self._columns([self.point])))
        memory = [map_arrays(self._by_row, move.memory()) for move, _ in self._moves]
        return ChainCarry(point, memory, self._sums)

    def _by_row(self, value: Any) -> np.ndarray:
        if self._simple:
            return np.array([value])
        return value if np.ndim(value) else np.full(self._rows, value)

    def rows(self) -> ChainRows:
        return ChainRows(
            self._named_draws(), Trace(*self._columns(self._trace)) if self._trace else None
        )

    def _named_draws(self) -> Rows:
        if not self._draws:
            return {}
        config, shown = self._config, self._shown
        columns = (c[:, shown] for c in self._columns(self._draws))
        values, prior, jacobian, likelihood, terms, accepted = columns
        lp = prior - jacobian + (likelihood if config.knows_density else np.nan)
        statistics = {"lp": lp, "acceptance_rate": accepted / config.thin}
        for name, kind in config.statistics.items():
            known = [info[name][shown] for info in self._infos if name in info]
            unknown = np.full(lp.shape, np.nan if kind is float else 0)  # before any trajectory
            statistics[name] = np.array(known or unknown, kind)
        draws = StoredDraws(values, terms, statistics)
        return stored_rows(config.space, self._window, draws, self._work)

    def _columns(self, records: list[Any]) -> list[np.ndarray]:
        columns = [np.array(column, float) for column in zip(*records, strict=True)]
        return [column[:, None] for column in columns] if self._simple else columns
