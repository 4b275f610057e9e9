"""The package on CPython for Windows, under Wine.

COMPSTAT_WINDOWS_PYTHON names a `python.exe` that has the package's dependencies.
"""

import os
import shutil
import subprocess

import numpy as np
import pytest

import compstat_dist as cs
from tests.processes import ROOT, compstat, write
from tests.service.cluster.nodes import write_job
from tests.stores import done, wait_until

# dask waits for the clock of Windows to repeat a value, which that of Wine never does.
COARSE_CLOCK = "import time; time.time = lambda: time.time_ns() // 1_000_000 / 1000"


@pytest.mark.slow
def test_a_job_is_killed_and_resumed_on_local_workers(tmp_path, processes):
    if not (python := os.environ.get("COMPSTAT_WINDOWS_PYTHON")) or not shutil.which("wine"):
        pytest.skip("COMPSTAT_WINDOWS_PYTHON is not set, or Wine is not installed")
    store = write_job(tmp_path, 600, pause=0.02).with_suffix(".zarr")
    site = write(tmp_path / "site/sitecustomize.py", COARSE_CLOCK).parent

    def start(*arguments):
        pipes = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
        }
        command, env = ("wine", python, "-m", "compstat_dist"), {"PYTHONPATH": f"Z:{ROOT};Z:{site}"}
        return processes.start(*command, *arguments, cwd=tmp_path, env=os.environ | env, **pipes)

    def ends(code, *arguments):
        process = start(*arguments)
        output = process.communicate(timeout=900)[0]
        assert process.returncode == code, output
        return output

    first = start("run", "job.toml", "--scheduler", "sync")
    wait_until(lambda: done(store) or first.poll() is not None, 600, every=0.1)
    assert "running" in ends(3, "status", "job.zarr")
    processes.kill(first)
    assert "partial" in ends(3, "status", "job.zarr")
    local = ("--scheduler", "local", "--workers", 2, "--on-error", "record")
    assert "log_evidence" in ends(0, "run", "job.toml", *local)
    assert "timeout does not work on Windows" in ends(2, "run", "job.toml", "--timeout", 1)

    write_job(tmp_path / "linux", 600)
    assert not compstat("run", "job.toml", "--scheduler", "sync", cwd=tmp_path / "linux").returncode
    theirs, ours = (cs.open_run(one).posterior["x"] for one in (store, tmp_path / "linux/job.zarr"))
    np.testing.assert_allclose(theirs, ours, rtol=1e-12)
