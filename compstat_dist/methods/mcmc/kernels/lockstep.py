"""Running kernels whose chains need different numbers of calls, as slice sampling does.

Such a kernel is written for one chain, as a generator: `there = yield position` evaluates the
density. The chains of a batch advance together, so that a vectorised model gets one call for all.
"""

from collections.abc import Generator, Sequence
from typing import Any, NamedTuple

import numpy as np

from compstat_dist.inference.density import LogDensity, Point


class Evaluation(NamedTuple):
    """What one chain knows at a position."""

    position: np.ndarray
    log_density: float
    batch: Point  # of which this is the chain's row


Trajectory = Generator[np.ndarray, Evaluation, Evaluation]


def evaluations_of(batch: Point, target: LogDensity) -> list[Evaluation]:
    rows = zip(batch.position, target.log_density(batch).tolist(), strict=True)
    return [Evaluation(*row, batch) for row in rows]


def in_lockstep(chains: Sequence[Trajectory], target: LogDensity) -> Point:
    """Run each chain's generator to its end, and return where they end."""
    latest: list[Any] = [None] * len(chains)
    ends, going = latest.copy(), list(range(len(chains)))
    while True:
        positions, asking = np.full((len(chains), target.size), np.nan), []
        for row in going:
            try:
                positions[row] = chains[row].send(latest[row])
                asking.append(row)
            except StopIteration as stop:
                ends[row] = stop.value
        if not (going := asking):
            break
        latest = evaluations_of(target(positions), target)
    fields = ([end.batch[field][row] for row, end in enumerate(ends)] for field in range(6))
    return Point(*map(np.array, fields))
