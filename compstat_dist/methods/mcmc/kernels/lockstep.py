"""Running kernels whose chains need different numbers of calls, as NUTS and slice sampling do.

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
    gradient: Any
    batch: Point  # of which this is the chain's row


Trajectory = Generator[np.ndarray, Evaluation, Evaluation]


def evaluations_of(
    batch: Point, target: LogDensity, gradient: np.ndarray | None
) -> list[Evaluation]:
    densities = target.log_density(batch).tolist()
    gradients = [None] * len(densities) if gradient is None else gradient
    rows = zip(batch.position, densities, gradients, strict=True)
    return [Evaluation(*row, batch) for row in rows]


def in_lockstep(
    chains: Sequence[Trajectory], target: LogDensity, gradients: bool
) -> tuple[Point, list[Evaluation]]:
    """Run each chain's generator to its end. Return where they end, as a batch and one by one."""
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
        batch = target(positions)
        latest = evaluations_of(batch, target, target.gradient(batch) if gradients else None)
    fields = ([end.batch[field][row] for row, end in enumerate(ends)] for field in range(6))
    return Point(*map(np.array, fields)), ends
