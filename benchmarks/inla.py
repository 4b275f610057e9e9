"""INLA on a long second-order walk, with 1,000 joint draws. Each job has a fresh process."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.report import Reading

_SCRIPT = """
import sys, time
import numpy as np
import compstat_dist as cs

def fit(n, **options):
    t, rng = np.arange(n), np.random.default_rng(0)
    curve = np.sin(12 * t / n)
    y = rng.normal(curve, 0.3) if sys.argv[1] == "gaussian" else rng.poisson(np.exp(1 + curve))
    began = time.perf_counter()
    walk = cs.latent.RW2("t")
    run = cs.inla("y ~ 1", dict(y=y, t=t), family=sys.argv[1], effects=[walk], seed=1, **options)
    run.summary()
    seconds, found = time.perf_counter() - began, run.tree["effects"]
    assert not run.warnings and (abs(found.t_mean - curve + curve.mean()) < 6 * found.t_sd).all()
    return seconds

fit(300, draws=1, scheduler="sync")  # loads the compiled kernels
print(fit(int(sys.argv[2]), store=sys.argv[3], overwrite=True, scheduler=sys.argv[4]))
"""


def measure(family: str, nodes: int, scheduler: str, folder: Path) -> tuple[float, float]:
    """Seconds, and the peak megabytes of the process and its workers together."""
    command = [sys.executable, "-c", _SCRIPT, family, str(nodes), folder / "run", scheduler]
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        while child.poll() is None:
            with suppress(psutil.Error):
                top = psutil.Process(child.pid)
                tree = [top, *top.children(recursive=True)]
                peak = max(peak, sum(process.memory_info().rss for process in tree))
            time.sleep(0.05)
        return float(child.stdout.read()), peak / 1e6


def run(folder: Path) -> Iterator[Reading]:
    times = []
    for family, scheduler in (("gaussian", "sync"), ("poisson", "sync"), ("gaussian", "local")):
        seconds, megabytes = measure(family, 10_000, scheduler, folder)
        times.append(seconds)
        yield Reading(f"RW2 of 10,000 nodes, {family}, {scheduler}", seconds, "s", 60)
        yield Reading("    peak memory", megabytes, "MB", 1000)
    seconds, megabytes = measure("gaussian", 100_000, "sync", folder)
    yield Reading("RW2 of 100,000 nodes over 10,000, gaussian, sync", seconds / times[0], "x", 15)
    yield Reading("    peak memory", megabytes, "MB")
