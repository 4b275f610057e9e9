"""`for_each` on many small data sets, beside the loops that people write, summary included.

CmdStanPy needs the CmdStan that CMDSTAN names. Both sides have compiled the program beforehand, and
have their default four chains of 1,000 draws. The loop reads the draws and gives their means and
intervals, which is far quicker than its `summary`; ours has R-hat and effective sizes too.
"""

import logging
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

import compstat_dist as cs
from benchmarks.report import Comparison, Reading, timed

GROUPS, ROWS, RESAMPLES, DATA_SETS = 10_000, 100, 999, 500
REGRESSION = Path(__file__).with_name("regression.stan")
_GROWTH = """
import resource, sys, time
import numpy as np, pandas as pd
import compstat_dist as cs

def analyse(rows, rng):
    return {"mean": rows["y"].to_numpy().mean(), "noise": rng.normal()}

count = int(sys.argv[1])
table = pd.DataFrame({"id": np.arange(count).repeat(10), "y": np.arange(10.0 * count)})
inherited, began = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
run = cs.for_each(analyse, table, by="id", seed=1, scheduler="sync", store=sys.argv[2])
assert len(run.summary()) == 2 * count
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
assert peak > inherited, "the peak of the parent process hides this one"
print(time.perf_counter() - began, peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6)
"""


def growth(folder: Path) -> Iterator[Reading]:
    def cost(count: int) -> np.ndarray:
        command = [sys.executable, "-c", _GROWTH, str(count), folder / f"{count}.zarr"]
        return np.array(subprocess.check_output(command).split(), float)

    small, large = cost(10**4), cost(10**5)
    yield Reading("An item that returns two numbers, of 1e5", 10 * large[0], "µs")
    yield Reading("Time of 1e5 items over that of 1e4", large[0] / small[0], "times", 12)
    yield Reading("Growth of the driver's peak memory", large[1] - small[1], "MB", 200)


def bootstrap_ours(rows: pd.DataFrame, rng: np.random.Generator) -> cs.Run:
    return cs.bootstrap(rows["y"].to_numpy(), "mean", n_resamples=RESAMPLES)


def bootstraps(folder: Path) -> Comparison:
    """Both sides give their default interval, which is BCa."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"id": np.arange(GROUPS).repeat(ROWS), "y": rng.normal(size=GROUPS * ROWS)}
    )
    options = {"seed": 1, "scheduler": "sync", "store": folder / "bootstraps.zarr"}

    def loop() -> pd.DataFrame:
        by_scipy = partial(stats.bootstrap, statistic=np.mean, n_resamples=RESAMPLES, rng=rng)
        groups = table.groupby("id")["y"]
        return pd.DataFrame([by_scipy((y.to_numpy(),)).confidence_interval for _, y in groups])

    ours, _ = timed(lambda: cs.for_each(bootstrap_ours, table, by="id", **options).summary())
    costs = (1e3 * seconds / GROUPS for seconds in (ours, timed(loop)[0]))
    work = f"{GROUPS:,} bootstraps of a mean"
    return Comparison(work, next(costs), "a loop over SciPy", next(costs), "ms a group", 2)


def regression_ours(data: dict[str, Any], rng: np.random.Generator) -> cs.Run:
    return cs.mcmc(cs.Model.from_stan(REGRESSION, data), chains=4)


def regressions(folder: Path) -> Iterator[Comparison]:
    from cmdstanpy import CmdStanModel

    rng = np.random.default_rng(0)
    sets = [
        {"N": ROWS, "x": x, "y": rng.normal(1 + 2 * x)} for x in rng.normal(size=(DATA_SETS, ROWS))
    ]
    regression_ours(sets[0], rng)
    logging.getLogger("cmdstanpy").disabled = True
    program = CmdStanModel(stan_file=shutil.copy(REGRESSION, folder))

    def by_cmdstan(data: dict[str, Any]) -> np.ndarray:
        fit = program.sample(data, parallel_chains=1, seed=1, show_progress=False)
        draws = fit.draws(concat_chains=True)[:, -3:]
        return np.vstack([draws.mean(axis=0), np.quantile(draws, [0.025, 0.975], axis=0)])

    def cost(scheduler: str) -> float:
        options = {"seed": 1, "scheduler": scheduler, "workers": 2, "store": folder / scheduler}
        seconds, _ = timed(lambda: cs.for_each(regression_ours, sets, **options).summary())
        return 1e3 * seconds / DATA_SETS

    alone, peer = cost("sync"), 1e3 * timed(lambda: list(map(by_cmdstan, sets)))[0] / DATA_SETS
    work, unit = f"A Stan regression on {DATA_SETS} data sets", "ms a data set"
    yield Comparison(work, alone, "a loop over CmdStanPy", peer, unit, 5)
    work = "The same on 2 workers, cluster start included"
    yield Comparison(work, cost("local"), '"sync"', alone, unit, 1.7)


def run(folder: Path) -> Iterator[Comparison | Reading | str]:
    yield from growth(folder)
    yield bootstraps(folder)
    if os.environ.get("CMDSTAN"):
        yield from regressions(folder)
    else:
        yield "The regressions need CMDSTAN."
