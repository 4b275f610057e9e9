"""SLURM's own commands."""

import subprocess
from collections.abc import Collection

from compstat_dist.errors import ClusterError

_SECONDS = 45  # for an answer from a busy controller


def ask(*command: str, script: str = "") -> str:
    try:
        done = subprocess.run(
            command, input=script, capture_output=True, text=True, timeout=_SECONDS
        )
    except FileNotFoundError:
        raise ClusterError(
            f"{command[0]} is not on the PATH. Run this on a login node of a SLURM cluster."
        ) from None
    except subprocess.TimeoutExpired:
        raise ClusterError(f"{command[0]} gave no answer in {_SECONDS} s.") from None
    if done.returncode:
        raise ClusterError(f"{command[0]} failed: {' '.join(done.stderr.split())}")
    return done.stdout


def sbatch(script: str, *options: str) -> str:
    """The new job's number."""
    return ask("sbatch", "--parsable", *options, script=script).strip().partition(";")[0]


def running(name: str) -> dict[str, bool]:
    """This user's unfinished jobs of that name, and whether each has started."""
    lines = ask("squeue", "--me", "--noheader", f"--name={name}", "--format=%i %T").splitlines()
    states = dict(map(str.split, lines))
    return {job: state == "RUNNING" for job, state in states.items() if state != "COMPLETING"}


def scancel(jobs: Collection[str]) -> None:
    if jobs:
        ask("scancel", *jobs)
