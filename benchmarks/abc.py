"""The cubic ABC problem on one core, beside pyABC and a bare NumPy loop."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import stats

import compstat_dist as cs
from benchmarks.report import Comparison, timed


def simulate(theta, rng):
    t = theta["t"]
    return rng.normal(2 * (t + 2) * t * (t - 2), (0.1 + t**2) ** 0.5)


def ours(store: Path, vectorized: bool, draws: int) -> float:
    model = cs.Model({"t": stats.uniform(-10, 20)}, simulator=simulate, vectorized=vectorized)
    options = {"seed": 1, "scheduler": "sync", "store": store, "overwrite": True}
    seconds, run = timed(lambda: cs.abc_rejection(model, 2.0, epsilon=1, draws=draws, **options))
    return seconds / run.tree.attrs["result"]["simulations"]


def with_pyabc(folder: Path, draws: int) -> float:
    import pyabc

    logging.getLogger("ABC").setLevel(logging.ERROR)
    rng = np.random.default_rng(1)
    sampler = pyabc.ABCSMC(
        lambda theta: {"x": simulate(theta, rng)},
        pyabc.Distribution(t=pyabc.RV("uniform", -10, 20)),
        lambda simulated, observed: abs(simulated["x"] - observed["x"]),
        population_size=draws,
        eps=pyabc.ListEpsilon([1.0]),
        sampler=pyabc.SingleCoreSampler(),
    )
    sampler.new(f"sqlite:///{folder / 'pyabc.db'}", {"x": 2.0})
    seconds, history = timed(lambda: sampler.run(max_nr_populations=1))
    return seconds / history.total_nr_simulations


def bare_loop(batch: int, simulations: int = 50_000_000) -> float:
    rng = np.random.default_rng(1)

    def loop():
        kept = []
        for _ in range(simulations // batch):
            t = rng.uniform(-10, 10, batch)
            kept.append(t[np.abs(simulate({"t": t}, rng) - 2.0) <= 1])
        return np.concatenate(kept)

    return timed(loop)[0] / (simulations // batch * batch)


def run(folder: Path) -> Iterator[Comparison]:
    store = folder / "cubic.zarr"
    scalar, peer = ours(store, False, 100_000), with_pyabc(folder, 2000)
    yield Comparison("Cubic ABC, scalar", scalar * 1e6, "pyABC", peer * 1e6, "µs a simulation", 25)
    vectorized = ours(store, True, 5_000_000)
    peer, batch = min((bare_loop(batch), batch) for batch in (4096, 16384, 65536, 2**20))
    yield Comparison(
        "Cubic ABC, vectorised",
        vectorized * 1e9,
        f"a bare NumPy loop at its best batch, {batch}",
        peer * 1e9,
        "ns a simulation",
        0.7,
    )
