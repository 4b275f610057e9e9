"""What a sweep asks of each of its kernels.

A `Step` is a kernel applied to some parameters. It is tuned between windows, from all chains, and
builds the `Move` that a lane runs in a window. A move's `memory` lasts one window.
"""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from compstat_dist.methods.mcmc.target import Point
from compstat_dist.methods.protocol import Work

Tuning = dict[str, Any]  # shared by the chains; or each array has a leading axis, by row
Memory = dict[str, Any]  # each array has the leading axis of the points, if they have one
Moved = tuple[Point, Any]  # and whether, or how likely, it was accepted


class Move(Protocol):
    def __call__(self, number: int, rng: np.random.Generator, point: Point, target: Any) -> Moved:
        """Iteration `number` of the run."""

    def memory(self) -> Memory: ...


class Setting(NamedTuple):
    """What a move is built from."""

    window: str  # its kind
    tuning: Tuning
    memory: Memory
    shape: tuple[int, ...]  # of the positions that it moves
    work: Work
    ahead: bool = False  # whether proposals may be made before their iteration


class Trace(NamedTuple):
    """What the chains with one target saw in a window. `memory` has a leading chain axis."""

    positions: np.ndarray  # (snapshot, chain, coordinate)
    log_density: np.ndarray  # (snapshot, chain)
    gradients: np.ndarray  # like `positions`, if the kernel follows them
    memory: Memory


class Step(ABC):
    """It moves the `coordinates` of a position; None is for a kernel on the natural scale.

    The moves of a step with `statistics` have a dict `info` of those, and a `gradient`, by row.
    """

    kernel: ClassVar[str]
    draws: ClassVar[int] = 4000  # that a chain keeps by default
    statistics: ClassVar[dict[str, type]] = {}

    def __init__(self, names: list[str], coordinates: np.ndarray | None = None) -> None:
        self.names, self.coordinates = names, coordinates
        self.size = 0 if coordinates is None else len(coordinates)

    def warmup(self, chains: int) -> int:
        """The iterations that it needs by default, when that many chains pool what they see."""
        return 1000

    @abstractmethod
    def move(self, setting: Setting) -> Move: ...

    def first_tuning(self, scales: np.ndarray) -> Tuning:
        """From a small step for each coordinate."""
        return {}

    def learn(self, tuning: Tuning, window: str, after: str, seen: Trace) -> Tuning:
        """What changes between a `window` and the next, of kind `after`."""
        return {}

    def report(self, memory: Memory) -> dict[str, np.ndarray]:
        """Figures by chain, from the memory of sampling."""
        return {}
