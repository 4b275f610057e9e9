"""Putting a job's first allocation in the queue."""

import shlex
import sys

import dask

from compstat_dist.service.slurm.commands import sbatch
from compstat_dist.service.slurm.sizes import Sizes

# SLURM's variables, such as SBATCH_TIMELIMIT, override these.
_DIRECTIVES = (
    "--job-name=compstat",
    "--time=12:00:00",
    "--cpus-per-task=2",
    "--mem=8G",
    "--signal=B:USR1@300",
    "--requeue",
    "--open-mode=append",
)


def submit(arguments: list[str], sizes: Sizes) -> str:
    """Queue `compstat run` with those `arguments`, once SLURM has said that its workers fit."""
    sbatch(sizes.worker_script("tls://unknown"), "--test-only")
    site = {"partition": "queue", "account": "account"}
    chosen = {flag: dask.config.get(f"jobqueue.slurm.{key}", None) for flag, key in site.items()}
    directives = [*_DIRECTIVES, *(f"--{flag}={value}" for flag, value in chosen.items() if value)]
    command = [sys.executable, "-m", "compstat_dist.service.slurm.allocation", *sizes.flags]
    lines = [f"#SBATCH {one}" for one in directives]
    return sbatch("\n".join(["#!/bin/sh", *lines, f"exec {shlex.join([*command, *arguments])}\n"]))
