"""A scheduler and workers as separate processes: efficiency, data traffic and the driver's limits.

The simulators sleep, so that 64 worker threads fit on a small machine.
"""

import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
from scipy import stats

import compstat_dist as cs
from benchmarks.report import Comparison, Reading, timed
from compstat_dist.engine import sizing
from tests.processes import Cluster

PROCESSES, THREADS = 4, 16


def accept_all(simulator, draws, address, store, *, prior=None, vectorized=False, **options):
    model = cs.Model(prior or {"p": stats.uniform()}, simulator=simulator, vectorized=vectorized)
    options |= {"seed": 1, "scheduler": address, "store": store, "overwrite": True}
    return timed(lambda: cs.abc_rejection(model, 0, epsilon=1e9, draws=draws, **options))


def efficiency(address: str, store: Path, sigma: float, target: float) -> Comparison:
    """Beside the time slept in the simulations that were kept, spread evenly over the threads."""

    def simulator(theta, rng):
        pause = 0.5 * np.exp(sigma * rng.normal() - sigma**2 / 2)
        time.sleep(pause)
        return pause

    seconds, run = accept_all(simulator, 8000, address, store)
    ideal = float(run.tree["sample_stats/distance"].sum()) / (PROCESSES * THREADS)
    kind = f"log-normal (σ = {sigma:g}) with mean 0.5 s" if sigma else "of 0.5 s"
    work = f"Efficiency on {PROCESSES * THREADS} threads, 8,000 sleeps {kind}"
    return Comparison(work, seconds, "perfect scaling", ideal, "s", target)


def deliveries(cluster: Cluster, store: Path) -> Reading:
    data = np.random.default_rng(1).random(25_000_000)

    def simulator(theta, rng):
        time.sleep(0.05)
        return data[rng.integers(len(data))]

    with cluster.client() as client:
        accept_all(simulator, 1500, client, store)
        fetched = [event["bytes"] for _, event in client.get_events("compstat-payloads")]
        workers = len(client.nthreads())
    return Reading(
        "Copies of a 200 MB data set sent a worker", sum(fetched) / 2e8 / workers, "", 1.01
    )


def task_ceiling(address: str, store: Path) -> Iterator[Reading]:
    """With the sizer held to one instant simulation a task."""
    usual, sizing.Sizer.size = sizing.Sizer.size, lambda self, seconds: 1
    try:
        began = time.process_time()
        seconds, _ = accept_all(lambda theta, rng: 0, 5000, address, store)
        used = time.process_time() - began
    finally:
        sizing.Sizer.size = usual
    yield Reading(
        "Ceiling in tasks, all processes sharing this machine", 5000 / seconds, "a second"
    )
    yield Reading("  the driver's own CPU time", 1e3 * used / 5000, "ms a task")


def byte_ceiling(address: str, store: Path) -> Iterator[Reading]:
    draws, width = 2_000_000, 100
    prior = {"x": cs.Flat(0, 1, shape=width)}
    began = time.process_time()
    seconds, _ = accept_all(
        lambda theta, rng: theta["x"][:, 0], draws, address, store, prior=prior, vectorized=True
    )
    megabytes = draws * (width + 1) * 8 / 1e6
    used = time.process_time() - began
    yield Reading("Ceiling in results, synced to disk", megabytes / seconds, "MB a second")
    yield Reading("  the driver's own CPU time", 1e3 * used / megabytes, "ms a MB")


def run(folder: Path) -> Iterator[Comparison | Reading]:
    store = folder / "run.zarr"
    with closing(Cluster(folder / "wide", 0)) as cluster:
        for _ in range(PROCESSES):
            cluster.start_worker("--nthreads", THREADS)
        cluster.wait_for_workers(PROCESSES)
        accept_all(lambda theta, rng: time.sleep(0.5) or 0, 200, cluster.address, store)  # imports
        yield efficiency(cluster.address, store, 0, 0.9)
        yield efficiency(cluster.address, store, 1, 0.8)
        yield from task_ceiling(cluster.address, store)
    with closing(Cluster(folder / "narrow", 0)) as cluster:
        for _ in range(3):
            cluster.start_worker("--nthreads", 2)
        cluster.wait_for_workers(3)
        yield deliveries(cluster, store)
        yield from byte_ceiling(cluster.address, store)
