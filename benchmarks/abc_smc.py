"""ABC-SMC on the scalar cubic, beside pyABC with its defaults, to the same final tolerance.

pyABC runs in one process, where its default would fork, and its median schedule is kept from
going below the final tolerance.
"""

import logging
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import stats

import compstat_dist as cs
from benchmarks.abc import simulate
from benchmarks.report import Comparison

POPULATION, EPSILON, SEEDS = 1000, 1.0, (1, 2)


def ours(folder: Path, seed: int) -> tuple[float, float, float]:
    """CPU seconds, simulations and effective draws."""
    model = cs.Model({"t": stats.uniform(-10, 20)}, simulator=simulate)
    options = {"seed": seed, "scheduler": "sync", "store": folder / f"{seed}.zarr"}
    began = time.process_time()
    run = cs.abc_smc(model, 2.0, draws=POPULATION, epsilon=EPSILON, **options)
    seconds = time.process_time() - began
    return seconds, run.tree.attrs["result"]["simulations"], run.summary().loc["t", "ess"]


def with_pyabc(folder: Path, seed: int) -> tuple[float, float, float]:
    import pyabc

    class Floored(pyabc.MedianEpsilon):
        def __call__(self, t):
            return max(EPSILON, super().__call__(t))

    logging.getLogger("ABC").setLevel(logging.ERROR)
    rng = np.random.default_rng(seed)
    sampler = pyabc.ABCSMC(
        lambda theta: {"x": simulate(theta, rng)},
        pyabc.Distribution(t=pyabc.RV("uniform", -10, 20)),
        lambda simulated, observed: abs(simulated["x"] - observed["x"]),
        population_size=POPULATION,
        eps=Floored(),
        sampler=pyabc.SingleCoreSampler(),
    )
    began = time.process_time()
    sampler.new(f"sqlite:///{folder / f'{seed}.db'}", {"x": 2.0})
    history = sampler.run(minimum_epsilon=EPSILON)
    seconds, weights = time.process_time() - began, history.get_distribution()[1]
    return seconds, history.total_nr_simulations, weights.sum() ** 2 / np.square(weights).sum()


def run(folder: Path) -> Iterator[Comparison]:
    ours(folder, 0)  # which pays for imports, as pyABC does outside its timing
    mine, peer = (np.mean([one(folder, s) for s in SEEDS], axis=0) for one in (ours, with_pyabc))
    costs = mine[1] / mine[2], "pyABC", peer[1] / peer[2]
    yield Comparison("Cubic ABC-SMC, simulations", *costs, "for each effective draw", 1)
    yield Comparison("Cubic ABC-SMC, CPU time", mine[0], "pyABC", peer[0], "s", 20)
