"""How near the simulations came to the observed data: overall, and summary by summary.

A task notes *when* each record fell, so that a run can count exactly its own simulations.
"""

import math
from typing import Any

import numpy as np

from compstat_dist.inference.simulation.observed import Observed
from compstat_dist.methods.abc.simulation import Simulated
from compstat_dist.methods.abc.state import AbcState, Accepted
from compstat_dist.records import UNSET, record

_NEVER = 2**62
_MOST_SUMMARIES = 4096  # with more, some lie outside by chance alone
_FALSE_ALARMS = 0.02  # the chance of a warning where nothing is wrong


@record
class TaskRows:
    """What a task of an ABC sampler returns."""

    near: Accepted
    records: list[tuple[int, float]]  # these two are its `Extent`
    sides: np.ndarray
    # For ABC-SMC alone:
    tries: np.ndarray = (
        UNSET  # for each simulation, the proposals that it took to find one in the prior
    )
    early_gaps: np.ndarray | None = (
        None  # of a generation's first simulations, for an adaptive distance
    )

    def count_into(self, state: AbcState, end: int) -> None:
        """Count the simulations before `end` as the run's."""
        seen = [distance for number, distance in self.records if number < end]
        state.simulations, state.nearest = end, min([state.nearest, *seen])
        state.sides = state.sides | (self.sides < end)


class Extent:
    """Collects from one task."""

    def __init__(self, target: Observed) -> None:
        observed = target.flat if target.flat.size <= _MOST_SUMMARIES else np.empty(0)
        self._limits = observed + 1e-12 * np.abs(observed) * [[1], [-1]]
        self.records: list[tuple[int, float]] = []  # each new least distance, and its simulation
        self._least = math.inf
        # The first simulation at or below each observed summary, and the first at or above it.
        self.sides = np.full(self._limits.shape, _NEVER)
        self._open = bool(observed.size)

    def is_open(self) -> bool:
        return self._open

    def add(self, simulated: Simulated) -> None:
        first, distances = simulated.first, simulated.distances
        if np.fmin.reduce(distances) < self._least:
            running = np.fmin.accumulate(np.append(self._least, distances))
            falls = np.flatnonzero(running[1:] < running[:-1])
            self.records += zip((first + falls).tolist(), distances[falls].tolist(), strict=True)
            self._least = running[-1]
        if self._open and simulated.raw is not None:
            for side, compare in enumerate((np.less_equal, np.greater_equal)):
                unseen = np.flatnonzero(self.sides[side] == _NEVER)
                hits = compare(simulated.raw[:, unseen], self._limits[side, unseen])
                seen = hits.any(axis=0)
                self.sides[side, unseen[seen]] = first + hits.argmax(axis=0)[seen]
            self._open = bool((self.sides == _NEVER).any())


def outside(state: AbcState, target: Observed) -> dict[str, Any] | None:
    """The observed summaries beyond all simulated ones, unless chance would explain so many."""
    if state.sides is False:
        return None
    below, above = state.sides
    beyond = np.flatnonzero(below != above)
    if not len(beyond) or 2 * len(below) / len(beyond) > _FALSE_ALARMS * state.simulations:
        return None
    examples = [
        f"{target.label(j)} = {target.flat[j]:.4g} is {'above' if below[j] else 'below'}"
        for j in beyond[:3].tolist()
    ]
    return {"count": len(beyond), "examples": examples}
