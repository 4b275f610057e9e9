"""Kernels whose chains need different numbers of calls.

Such a kernel is a generator for one chain, which yields a position and is sent the `Probe` of it.
The chains of a batch advance together, so that a vectorised model gets one call for all.
"""

from collections.abc import Generator, Sequence
from typing import Any, NamedTuple

import numpy as np

from compstat_dist.methods.mcmc.target import BatchTarget, Point


class Probe(NamedTuple):
    position: np.ndarray
    log_density: float
    gradient: Any
    batch: Point  # of which this is the chain's row


Journey = Generator[np.ndarray, Probe, Probe]


def probes_of(batch: Point, target: BatchTarget, gradient: np.ndarray | None) -> list[Probe]:
    densities = target.log_density(batch).tolist()
    gradients = [None] * len(densities) if gradient is None else gradient
    rows = zip(batch.position, densities, gradients, strict=True)
    return [Probe(*row, batch) for row in rows]


def travel(
    journeys: Sequence[Journey], target: BatchTarget, size: int, gradients: bool
) -> tuple[Point, list[Probe]]:
    """Run each chain's journey. Return where they end, as a batch and one by one."""
    probes: list[Any] = [None] * len(journeys)
    ends, going = probes.copy(), list(range(len(journeys)))
    while True:
        positions, asking = np.full((len(journeys), size), np.nan), []
        for row in going:
            try:
                positions[row] = journeys[row].send(probes[row])
                asking.append(row)
            except StopIteration as stop:
                ends[row] = stop.value
        if not (going := asking):
            break
        batch = target(positions)
        probes = probes_of(batch, target, target.gradient(batch) if gradients else None)
    fields = ([end.batch[field][row] for row, end in enumerate(ends)] for field in range(6))
    return Point(*map(np.array, fields)), ends
