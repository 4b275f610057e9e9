"""The bootstrap filter on 200 days of stochastic volatility, beside the `particles` package.

That package pins an old NumPy, so it has its own environment; `PARTICLES_PYTHON` names it.
"""

import json
import os
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import compstat_dist as cs
from benchmarks.report import Comparison, timed
from examples import volatility

_TURNS = 5
_SIZES = (100, 512, 5), (100_000, 2, 2)  # particles, replicates, and the target


def _ask(peer: subprocess.Popen, **job: object) -> tuple[float, list[float]]:
    job |= {"theta": volatility.true, "observed": volatility.observed.tolist()}
    print(json.dumps(job), file=peer.stdin, flush=True)
    return json.loads(peer.stdout.readline())


def _filters(peer: subprocess.Popen, options: dict) -> Iterator[Comparison]:
    ours = partial(cs.particle_filter, volatility.space, volatility.observed, **options)
    ours(particles=10, replicates=1)  # each side loads its compiled kernels
    _ask(peer, particles=10, replicates=1)
    for particles, replicates, target in _SIZES:
        own, theirs, logs = [], [], []
        for _ in range(_TURNS):
            seconds, run = timed(partial(ours, particles=particles, replicates=replicates))
            own.append(seconds / replicates)
            seconds, found = _ask(peer, particles=particles, replicates=-(-replicates // 5))
            theirs.append(seconds / len(found))
            logs += found
        gap = np.mean(logs) - run.tree["replicates/statistic"].values.mean()
        assert abs(gap) < 0.2, "the two sides should estimate one likelihood"
        unit = 1e9 / particles / len(volatility.observed)
        work, costs = f"particle_filter, {particles:,} particles", (min(own), min(theirs))
        yield Comparison(work, unit * costs[0], "particles", unit * costs[1], "ns a step", target)


def _chains(peer: subprocess.Popen, options: dict) -> Comparison:
    """Without warm-up on either side, so that an iteration is one filter."""
    job = {"particles": 100, "chains": 1, "warmup": 0, "initial": volatility.true} | options
    ours = partial(cs.pmmh, volatility.prior, volatility.build, volatility.observed, **job)
    ours(draws=10)
    own, theirs = [], []
    for _ in range(_TURNS):
        own.append(timed(partial(ours, draws=500))[0] / 500)
        theirs.append(_ask(peer, particles=100, iterations=100)[0] / 100)
    costs = 1e3 * min(own), 1e3 * min(theirs)
    return Comparison("pmmh, 100 particles", costs[0], "particles", costs[1], "ms an iteration", 5)


def run(folder: Path) -> Iterator[Comparison]:
    if not (python := os.environ.get("PARTICLES_PYTHON")):
        raise SystemExit(
            "Set PARTICLES_PYTHON to a Python that has `particles`, or use make bench."
        )
    options = {"seed": 1, "scheduler": "sync", "store": folder / "run", "overwrite": True}
    command = [python, "-I", Path(__file__).with_name("particles_peer.py")]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as peer:
        yield from _filters(peer, options)
        yield _chains(peer, options)
