"""Looking at a large run: time as the outputs grow, and memory as the draws do."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from scipy import stats

import compstat_dist as cs
from benchmarks.report import Reading, timed

_OPTIONS = {"seed": 1, "scheduler": "sync", "overwrite": True}
# Linux's high-water mark, which can be reset, unlike the one that `resource` gives.
_SCRIPT = """
import re, sys, time, warnings
from pathlib import Path
import numpy as np, pandas
import compstat_dist as cs

def megabytes(field):
    return int(re.search(field + r":\\s+(\\d+)", Path("/proc/self/status").read_text())[1]) / 1e3

warnings.simplefilter("ignore")
{prepare}
Path("/proc/self/clear_refs").write_text("5")
before, began = megabytes("VmRSS"), time.perf_counter()
{work}
print(time.perf_counter() - began, megabytes("VmHWM") - before)
"""


def _in_a_new_process(prepare: str, work: str) -> tuple[float, float]:
    """The seconds that `work` takes, and the megabytes that it adds at its peak."""
    script = _SCRIPT.format(prepare=prepare, work=work)
    seconds, megabytes = map(float, subprocess.check_output([sys.executable, "-c", script]).split())
    return seconds, megabytes


def _simulate(store: Path, simulator: Callable, draws: int, vectorized: bool = False) -> cs.Run:
    model = cs.Model({"m": stats.norm()}, simulator=simulator, vectorized=vectorized)
    return cs.simulate(model, draws=draws, store=store, **_OPTIONS)


def _columns(outputs: int) -> np.ndarray:
    return np.random.default_rng(0).normal(size=(20, outputs))


_WIDE: dict[str, Callable[[Path, int], cs.Run]] = {
    "bootstrap": lambda store, outputs: cs.bootstrap(
        _columns(outputs), lambda x: x.mean(axis=0), n_resamples=1000, store=store, **_OPTIONS
    ),
    "permutation_test": lambda store, outputs: cs.permutation_test(
        tuple(np.split(_columns(outputs), 2)),
        lambda a, b: a.mean(axis=0) - b.mean(axis=0),
        n_resamples=1000,
        store=store,
        **_OPTIONS,
    ),
    "simulate": lambda store, outputs: _simulate(store, lambda t, rng: rng.random(outputs), 1000),
}


def _whole(job: Callable[[Path, int], cs.Run], store: Path, outputs: int) -> float:
    """The best of three, of the run with its warnings, summary and default plot."""
    from matplotlib import pyplot

    def everything() -> None:
        run = job(store, outputs)
        run.summary()
        pyplot.close(run.plot())

    return min(timed(everything)[0] for _ in range(3))


def _looking(name: str, store: Path, limit: float | None = None) -> Iterator[Reading]:
    opening = f"run = cs.open_run({str(store)!r})"
    seconds, megabytes = _in_a_new_process(opening, "run.summary()")
    yield Reading(f"summary() of {name}, memory", megabytes, "MB", limit)
    yield Reading("  time", seconds, "s")
    yield Reading(
        "  repr, of a run just opened", _in_a_new_process(opening, "repr(run)")[0], "s", 1
    )


def run(folder: Path) -> Iterator[Reading]:
    store = folder / "run"
    for name, job in _WIDE.items():
        few, many = (_whole(job, store, outputs) for outputs in (2000, 20_000))
        yield Reading(f"{name} with its summary and plot, 20,000 outputs", many, "s")
        yield Reading("  over the time of 2,000", many / few, "times", 12)
        yield from _looking(name, store)
    _simulate(store, lambda t, rng: rng.normal(t["m"]), 10**8, vectorized=True)
    yield from _looking("10⁸ simulations", store, 300)
    _simulate(store, lambda t, rng: rng.random(1_250_000), 20)
    yield from _looking("20 simulations of 10 MB", store)
    _simulate(store, lambda t, rng: {f"y{j}": rng.random() for j in range(200)}, 1000)
    yield from _looking("200 named outputs", store)
    rows = "x = np.random.default_rng(0).normal(size=4 * 10**6); cs.bootstrap(x[:9000], 'mean')"
    _, megabytes = _in_a_new_process(rows, "cs.bootstrap(x, 'mean', n_resamples=200).summary()")
    yield Reading('Bootstrap "mean" of 32 MB, in memory, with its summary', megabytes, "MB")
