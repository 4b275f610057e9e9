"""How resampling grows with the rows: each job in a fresh process, with its summary."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.report import Comparison, Reading

JOBS = {
    'Bootstrap "mean"': 'cs.bootstrap(x, "mean", **options)',
    "Bootstrap of a function": "cs.bootstrap(x, lambda x: x.mean(), **options)",
    "Bootstrap of clusters of 10": 'cs.bootstrap(x, "var", clusters=rows // 10, **options)',
    "Bootstrap in strata of 10": "cs.bootstrap(x, np.mean, strata=rows // 10, **options)",
    "Permutation test": "cs.permutation_test((x[::2], x[1::2]), **options)",
    "SciPy's bootstrap of a mean": (
        'stats.bootstrap((x,), np.mean, n_resamples=2000, batch=2, method="percentile", rng=1)'
    ),
}
SCRIPT = """
import resource, sys, time, warnings
import numpy as np
from scipy import stats
import compstat_dist as cs
warnings.simplefilter("ignore")
options = dict(n_resamples=2000, seed=1, scheduler="sync", store=sys.argv[1], overwrite=True)
for count in (1000, {rows}):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    x, rows = np.random.default_rng(0).normal(size=count), np.arange(count)
    began = time.perf_counter()
    result = {job}
    if isinstance(result, cs.Run):
        result.summary()
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
"""


def run(folder: Path) -> Iterator[Comparison | Reading]:
    for name, job in JOBS.items():
        scripts = (SCRIPT.format(rows=rows, job=job) for rows in (10**4, 10**5, 10**6))
        printed = (subprocess.check_output([sys.executable, "-c", s, folder]) for s in scripts)
        (small, _), (middle, _), (large, kilobytes) = (map(float, p.split()) for p in printed)
        assert kilobytes, "the peak of this process hides the child's"
        yield Comparison(f"{name}, time of 10⁵ rows over 10⁴", small, "10⁵", middle, "s", None)
        yield Comparison("  of 10⁶ over 10⁵", middle, "10⁶", large, "s", None)
        yield Reading(
            "  peak memory for 10⁶ rows (8 MB) and 2,000 resamples", kilobytes / 1e3, "MB"
        )
