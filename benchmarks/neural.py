"""The CPU time of `neural_inference` beside `sbi`'s, on sbibm's SLCP with 1,000 simulations.

`sbi` has an environment of its own, which `SBI_PYTHON` names. Each side's time runs from after its
imports to its 10,000 draws, with compiling.
"""

import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import compstat_dist as cs
from benchmarks import sbibm
from benchmarks.report import Comparison

SIMULATIONS = 1000


def run(folder: Path) -> Iterator[Comparison]:
    if (data := sbibm.folder()) is None:
        return
    if not (python := os.environ.get("SBI_PYTHON")):
        raise SystemExit("Set SBI_PYTHON to a Python that has `sbi`, or use make bench.")
    import compstat_dist.methods.neural.tasks  # noqa: F401

    observed, reference = sbibm.observations("slcp", data)[0]
    options = {"seed": 1, "scheduler": "sync", "store": folder / "run"}
    began = time.process_time()
    fit = cs.neural_inference(sbibm.TASKS["slcp"], observed, simulations=SIMULATIONS, **options)
    ours, score = time.process_time() - began, sbibm.c2st(fit.posterior["theta"][0], reference)
    np.save(folder / "observed.npy", observed)
    for method in ("NLE", "NPE"):
        script = Path(__file__).with_name("sbi_peer.py")
        command = [python, "-I", script, method, str(SIMULATIONS)]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        peer = np.load(folder / "peer.npz")
        name = f"sbi's sequential {method}, which scores {sbibm.c2st(peer['draws'], reference):.3f}"
        work = f"SLCP, on which ours scores {score:.3f}"
        yield Comparison(work, ours, name, float(peer["seconds"]), "CPU seconds", 3)
