"""Run every suite, or those named: `python -m benchmarks abc scaling`.

Each has a process of its own. On Linux a child's peak memory starts from its parent's, so an
earlier suite's would hide a later one's.
"""

import platform
import subprocess
import sys
import tempfile
import warnings
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import psutil

import compstat_dist as cs

SUITES = (
    "resampling",
    "rows",
    "abc",
    "abc_smc",
    "accuracy",
    "neural",
    "coverage",
    "mcmc",
    "stan",
    "imported",
    "gradient",
    "evidence",
    "filters",
    "fitting",
    "inla",
    "inla_models",
    "optimisation",
    "studies",
    "outcomes",
    "partitioned",
    "scaling",
    "footprint",
    "summaries",
    "cluster",
)


def show(suite: str) -> None:
    warnings.simplefilter("ignore", cs.DiagnosticWarning)
    with tempfile.TemporaryDirectory() as folder:
        for row in import_module(f"benchmarks.{suite}").run(Path(folder)):
            print(row, flush=True)


if len(sys.argv) == 2:
    show(sys.argv[1])
else:
    versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "distributed"))
    print(f"{psutil.cpu_count()} cores, Python {platform.python_version()}, {versions}", flush=True)
    for suite in sys.argv[1:] or SUITES:
        subprocess.run([sys.executable, "-m", "benchmarks", suite], check=True)
