"""A simulator that is an external program, with files for its input and output."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
from scipy import stats

import compstat_dist as cs

# Read here, so that it travels with the job and an edit to it is noticed on resuming.
# A compiled program must instead be installed on every worker.
PROGRAM = Path(__file__).with_name("external.awk").read_text()


def run_program(theta, rng):
    # The seed comes from `rng`, so that the run repeats. Calls run side by side, so each has a
    # folder of its own. A failure raises, and shows what the program said.
    settings = {"hazard": theta["hazard"], "animals": 20, "seed": rng.integers(1, 2**31 - 1)}
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "input.txt").write_text("".join(f"{k} {v}\n" for k, v in settings.items()))
        command = ["awk", PROGRAM, "input.txt"]
        finished = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
        if finished.returncode:
            raise RuntimeError(f"exit code {finished.returncode}: {finished.stderr}")
        return int(Path(scratch, "survivors.txt").read_text())


model = cs.Model(
    {"hazard": stats.expon()},
    simulator=run_program,
    derived=lambda theta: {"survival": np.exp(-theta["hazard"])},
)
