"""The cost of an effective draw of the worst parameter, in CPU time, for us and for a peer."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple, TypeVar

import numpy as np

import compstat_dist as cs
from benchmarks.report import Comparison, Reading
from compstat_dist.stats.convergence import mixing

SEEDS = range(1, 4)
DRAWS = 1000  # a chain, by default, on every side
LEAST_SECONDS = 2.0
Value = TypeVar("Value")
Row = Comparison | Reading


class Outcome(NamedTuple):
    """Of one job. `gradients` includes those of warm-up, where the sampler reports them."""

    seconds: float
    ess: float
    gradients: float


class Cost(NamedTuple):
    """Of one effective draw: geometric means over the seeds."""

    microseconds: float
    gradients: float
    draws: int  # a chain


def cpu_timed(call: Callable[[], Value]) -> tuple[float, Value]:
    """The CPU seconds of all threads and of finished child processes, and the result."""
    before = sum(os.times()[:4])
    value = call()
    return sum(os.times()[:4]) - before, value


def least_ess(variables: Iterable[np.ndarray]) -> float:
    """The least bulk ESS of any element of these `(chain, draw, …)` arrays, by ArviZ."""
    elements = (np.moveaxis(one.reshape(*one.shape[:2], -1), 2, 0) for one in variables)
    return min(mixing(one, longest=2**62)["ess_bulk"] for each in elements for one in each)


def cost(job: Callable[[int, int], Outcome], seeds: range = SEEDS) -> Cost:
    """Of `job(seed, draws)`. If the default draws take under `LEAST_SECONDS`, they are raised."""
    draws = DRAWS
    while (first := job(seeds[0], draws)).seconds < LEAST_SECONDS:
        draws *= max(2, math.ceil(LEAST_SECONDS / max(first.seconds, 0.05)))
    outcomes = [first, *(job(seed, draws) for seed in seeds[1:])]
    seconds = geometric_mean(one.seconds / one.ess for one in outcomes)
    return Cost(1e6 * seconds, geometric_mean(one.gradients / one.ess for one in outcomes), draws)


def ours(model: cs.Model, store: Path, seed: int, draws: int) -> tuple[Outcome, cs.Run]:
    options = {"seed": seed, "scheduler": "sync", "store": store, "overwrite": True}
    seconds, run = cpu_timed(lambda: cs.mcmc(model, draws=draws, **options))
    steps = (run.tree[f"{group}sample_stats/n_steps"].values.sum() for group in ("", "warmup_"))
    ess = least_ess(run.tree["posterior"][name].values for name in model.prior)
    return Outcome(seconds, ess, float(sum(steps))), run


def compared(name: str, mine: Cost, peer_name: str, peer: Cost, target: float | None) -> Comparison:
    def detail(one: Cost) -> str:
        return f"({one.gradients:.3g} gradients; {one.draws:,} draws a chain)"

    unit = f"µs an effective draw {detail(mine)}"
    peer_name = f"{peer_name} {detail(peer)}"
    return Comparison(name, mine.microseconds, peer_name, peer.microseconds, unit, target)


def with_overall(reports: Iterable[Iterable[Row]], peer_name: str, target: float) -> Iterator[Row]:
    """Each model's rows, and then the geometric means.

    A model has one comparison for each setting of the peer, defaults first.
    """
    models = []
    for rows in map(list, reports):
        models.append([row for row in rows if isinstance(row, Comparison)])
        yield from rows
    if not models:
        return
    work, unit = f"Geometric mean of {len(models)} models", "µs an effective draw"
    mine = geometric_mean(rows[0].ours for rows in models)
    by_default = geometric_mean(rows[0].peer for rows in models)
    yield Comparison(work, mine, peer_name, by_default, unit, target)
    if any(len(rows) > 1 for rows in models):
        at_best = geometric_mean(min(row.peer for row in rows) for rows in models)
        yield Comparison(work, mine, f"{peer_name}, at its best for each", at_best, unit, None)


def compilation(side: str, seconds: float) -> Reading:
    return Reading(f"    compiling, {side}", seconds, "s")


def is_wanted(name: str) -> bool:
    """MODELS, if set, lists parts of the names of those to run, with commas between."""
    return any(part in name for part in os.environ.get("MODELS", "").split(","))


def load_kernels() -> None:
    """Import what a run needs, and compile our own kernels or load them from their cache."""
    from scipy import stats

    prior = {"x": stats.norm(np.zeros(40))}
    model = cs.Model(prior, log_likelihood=lambda t: 0.0, gradient=lambda t: {"x": np.zeros(40)})
    cs.mcmc(model, scheduler="sync")
