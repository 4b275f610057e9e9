"""The driver's peak memory as the draws grow, and the command's start-up time."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.report import Reading, timed

_SCRIPT = """
import resource, sys, warnings
import numpy as np
from scipy import stats
import compstat_dist as cs

warnings.simplefilter("ignore")
n, options = int(sys.argv[1]), dict(store=sys.argv[2], scheduler=sys.argv[3], overwrite=True)
model = cs.Model(
    dict(x=stats.norm()),
    simulator=lambda theta, rng: rng.normal(theta["x"]),
    log_likelihood=lambda theta: -theta["x"] ** 2 / 2,
    vectorized=True,
)
inherited = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
assert cs.{call}.status == "complete"
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
assert peak > inherited, "the peak of the parent process hides this one"
print(peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6)
"""
_CALLS = {
    "ABC by epsilon": "abc_rejection(model, 0, epsilon=1, draws=n, **options)",
    "ABC by nearest": "abc_rejection(model, 0, draws=n, simulations=4 * n, **options)",
    "bootstrap": "bootstrap(np.arange(20.0) ** 2, 'mean', n_resamples=n, **options)",
    "permutation": "permutation_test((np.arange(20), np.arange(30)), n_resamples=n, **options)",
    "MCMC": "mcmc(model, chains=100, draws=n // 100, **options)",
}


def peak(call: str, draws: int, folder: Path) -> float:
    command = [sys.executable, "-c", _SCRIPT.format(call=call), str(draws), folder / "run", "local"]
    return float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def run(folder: Path) -> Iterator[Reading]:
    for name, call in _CALLS.items():
        growth = peak(call, 10**7, folder) - peak(call, 10**6, folder)
        yield Reading(f"Growth of peak memory from 1e6 to 1e7 draws, {name}", growth, "MB", 100)
    command = [Path(sys.executable).with_name("compstat"), "--help"]
    times = [timed(lambda: subprocess.run(command, capture_output=True))[0] for _ in range(5)]
    yield Reading("compstat --help, median of 5", sorted(times)[2], "s", 0.3)
