"""A costly simulator on two workers, beside the same job in one process."""

import time
from collections.abc import Iterator
from pathlib import Path

from scipy import stats

import compstat_dist as cs
from benchmarks.report import Comparison, timed

SIMULATIONS = 16_000


def simulate(theta, rng):
    """Keeps a core busy for 5 ms of its own time, so the driver's share of the cores counts."""
    until = time.thread_time() + 0.005
    while time.thread_time() < until:
        sum(range(500))
    return rng.normal(theta["x"])


def run(folder: Path) -> Iterator[Comparison]:
    model = cs.Model({"x": stats.norm()}, simulator=simulate)

    def cost(scheduler: str) -> float:
        options = {"seed": 1, "scheduler": scheduler, "workers": 2, "store": folder / scheduler}
        seconds, _ = timed(lambda: cs.abc_rejection(model, 0, simulations=SIMULATIONS, **options))
        return 1e3 * seconds / SIMULATIONS

    work = "A 5 ms simulator on 2 workers, cluster start included"
    yield Comparison(work, cost("local"), '"sync"', cost("sync"), "ms a simulation", 1.8)
