"""What a sweep asks of each of its kernels.

A `Kernel` updates some of the parameters. Its *tuning*, such as a window's first step size, is
shared by all chains and changes only between windows. For each window it builds a `Move`, which a
lane (a group of chains that run in one task) calls at every iteration. A move's *memory*, such as
its acceptance counts, lasts for that window. Each kernel has its own records for both.
"""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from compstat_dist.inference.density import Moved, Point
from compstat_dist.inference.method import Work
from compstat_dist.records import tuple_record


class Move(Protocol):
    def __call__(self, number: int, rng: np.random.Generator, point: Point, target: Any) -> Moved:
        """Iteration `number` of the run."""

    def memory(self) -> Any:
        """What the next task needs to go on. Its arrays have the points' leading axis."""


class MoveConfig(NamedTuple):
    """What a move is built from."""

    window: str  # its kind
    tuning: Any  # on a ladder, its arrays may have a leading axis, by rung
    memory: Any  # None at the start of a window
    shape: tuple[int, ...]  # of the positions that it moves
    work: Work
    ahead: bool = False  # whether proposals may be made before their iteration


@tuple_record
class Trace(NamedTuple):
    """Snapshots of the chains in a window of warm-up, from which kernels are tuned."""

    positions: np.ndarray  # (snapshot, chain, coordinate)
    log_density: np.ndarray  # (snapshot, chain)
    gradients: np.ndarray  # like `positions`; empty unless some kernel follows them

    def along(self, coordinates: np.ndarray) -> "Trace":
        """A copy with only those coordinates."""
        positions, gradients = (
            np.ascontiguousarray(series[..., coordinates] if series.size else series)
            for series in (self.positions, self.gradients)
        )
        return Trace(positions, self.log_density.copy(), gradients)


class Kernel(ABC):
    """An update of some `coordinates`; those are None for a kernel on the natural scale.

    The moves of a kernel with `statistics` have a dict `info` of those, and a `gradient`, by chain.
    """

    label: ClassVar[str]
    draws: ClassVar[int] = 4000  # that a chain keeps by default
    statistics: ClassVar[dict[str, type]] = {}  # its further columns of `sample_stats`

    def __init__(self, names: list[str], coordinates: np.ndarray | None = None) -> None:
        self.names, self.coordinates = names, coordinates
        self.size = 0 if coordinates is None else len(coordinates)

    def warmup(self, chains: int) -> int:
        """The iterations that it needs by default, when that many chains pool what they see."""
        return 1000

    @abstractmethod
    def move(self, config: MoveConfig) -> Move: ...

    def first_tuning(self, scales: np.ndarray) -> Any:
        """The tuning before warm-up, from a small step for each coordinate."""
        return None

    def learn(self, tuning: Any, window: str, after: str, seen: Trace, memory: Any) -> Any:
        """The tuning for a window of kind `after`, from all chains in the `window` before it."""
        return tuning

    def inherit(self, tuning: Any, seen: Trace, step_size: float | None, diverged: float) -> Any:
        """A `first_tuning` fitted to another run's draws, with its step size if it had one."""
        return tuning

    def report(self, memory: Any) -> dict[str, np.ndarray]:
        """Figures by chain, from the memory of sampling."""
        return {}
