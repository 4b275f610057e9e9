"""How near the simulations came to the observed data: overall, and summary by summary.

A task notes *when* each record fell, so that a run can count exactly its own simulations.
"""

import math
from typing import Any

import numpy as np

from compstat_dist.methods.abc.simulation import Simulated
from compstat_dist.methods.abc.target import Target
from compstat_dist.methods.protocol import Rows, State

_NEVER = 2**62
_MOST_SUMMARIES = 4096  # with more, some lie outside by chance alone
_FALSE_ALARMS = 0.02


class Extent:
    """Collects from one task."""

    def __init__(self, target: Target) -> None:
        observed = target.flat if target.flat.size <= _MOST_SUMMARIES else np.empty(0)
        self._limits = observed + 1e-12 * np.abs(observed) * [[1], [-1]]
        self._records: list[tuple[int, float]] = []  # each new least distance, and its simulation
        self._least = math.inf
        # The first simulation at or below each observed summary, and the first at or above it.
        self._sides = np.full(self._limits.shape, _NEVER)
        self._open = bool(observed.size)

    def is_open(self) -> bool:
        return self._open

    def add(self, simulated: Simulated) -> None:
        first, distances = simulated.first, simulated.distances
        if np.fmin.reduce(distances) < self._least:
            running = np.fmin.accumulate(np.append(self._least, distances))
            falls = np.flatnonzero(running[1:] < running[:-1])
            self._records += zip((first + falls).tolist(), distances[falls].tolist(), strict=True)
            self._least = running[-1]
        if self._open and simulated.raw is not None:
            for side, compare in enumerate((np.less_equal, np.greater_equal)):
                unseen = np.flatnonzero(self._sides[side] == _NEVER)
                hits = compare(simulated.raw[:, unseen], self._limits[side, unseen])
                seen = hits.any(axis=0)
                self._sides[side, unseen[seen]] = first + hits.argmax(axis=0)[seen]
            self._open = bool((self._sides == _NEVER).any())

    def rows(self) -> Rows:
        return {"records": self._records, "sides": self._sides}


def counted(state: State, rows: Rows, end: int) -> State:
    """The state once the simulations before `end` are counted."""
    seen = [distance for number, distance in rows["records"] if number < end]
    nearest, sides = min([state["nearest"], *seen]), state["sides"] | (rows["sides"] < end)
    return state | {"simulations": end, "nearest": nearest, "sides": sides}


def outside(state: State, target: Target) -> dict[str, Any] | None:
    """The observed summaries beyond all simulated ones, unless chance would explain so many."""
    if state["sides"] is False:
        return None
    below, above = state["sides"]
    beyond = np.flatnonzero(below != above)
    if not len(beyond) or 2 * len(below) / len(beyond) > _FALSE_ALARMS * state["simulations"]:
        return None
    examples = [
        f"{target.label(j)} = {target.flat[j]:.4g} is {'above' if below[j] else 'below'}"
        for j in beyond[:3].tolist()
    ]
    return {"count": len(beyond), "examples": examples}
