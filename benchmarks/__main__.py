"""Run every suite, or those named: `python -m benchmarks abc scaling`."""

import platform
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
    "abc_accuracy",
    "mcmc",
    "evidence",
    "filters",
    "fitting",
    "inla",
    "optimisation",
    "scaling",
    "footprint",
    "cluster",
)

warnings.simplefilter("ignore", cs.DiagnosticWarning)
versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "distributed"))
print(f"{psutil.cpu_count()} cores, Python {platform.python_version()}, {versions}")
for suite in sys.argv[1:] or SUITES:
    with tempfile.TemporaryDirectory() as folder:
        for row in import_module(f"benchmarks.{suite}").run(Path(folder)):
            print(row, flush=True)
