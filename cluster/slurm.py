#!/usr/bin/env python3
# fmt: off
#SBATCH --job-name=compstat
#SBATCH --time=12:00:00
#SBATCH --cpus-per-task=2
#SBATCH --mem=8G
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
# fmt: on
"""Run a job on SLURM for as long as it takes: sbatch cluster/slurm.py JOB.toml

This allocation holds the scheduler and the driver. Workers are batch jobs of their own, which
leave before their time is up and are replaced. Five minutes before this allocation ends, the
driver commits and the allocation is requeued. Other options are passed to `compstat run`.
"""

import argparse
import math
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

# Before dask is imported. The workers' batch jobs inherit the environment.
os.environ.setdefault("DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL", "2 minutes")
os.environ.setdefault("DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES", "0")
os.environ.setdefault("DASK_DISTRIBUTED__DEPLOY__LOST_WORKER_TIMEOUT", "365 days")
os.environ.setdefault("DASK_DISTRIBUTED__WORKER__DAEMON", "False")
os.environ.setdefault("DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE", "False")

from dask_jobqueue import SLURMCluster
from distributed import Security

from compstat_dist.engine import preload


def parse() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--jobs", type=int, default=4, help="batch jobs of workers at a time")
    parser.add_argument("--cores", type=int, default=8, help="workers in each")
    parser.add_argument("--memory", default="16GB", help="memory of each")
    parser.add_argument("--minutes", type=float, default=60, help="time limit of each")
    parser.add_argument("--interface", help="network interface of the nodes, such as ib0")
    return parser.parse_known_args()


def certificates() -> Security:
    """Other users share the nodes' network, so TLS is not optional."""
    folder = Path(os.environ.get("COMPSTAT_CERTS", "")).expanduser().absolute()
    files = {"tls_ca_file": folder / "ca.pem"}
    for role in ("scheduler", "worker", "client"):
        files[f"tls_{role}_cert"] = folder / f"{role}.pem"
        files[f"tls_{role}_key"] = folder / f"{role}.key"
    if not os.environ.get("COMPSTAT_CERTS") or not all(map(Path.is_file, files.values())):
        sys.exit(
            "Set COMPSTAT_CERTS to a folder that `compstat cluster certs` made, "
            "and that every node can read."
        )
    return Security(require_encryption=True, **{name: str(path) for name, path in files.items()})


def start_cluster(settings: argparse.Namespace) -> SLURMCluster:
    """The partition and account come from dask's configuration, under `jobqueue.slurm`."""
    return SLURMCluster(
        cores=settings.cores,
        processes=settings.cores,
        memory=settings.memory,
        walltime=str(math.ceil(settings.minutes)),
        interface=settings.interface,
        security=certificates(),
        scheduler_options={"dashboard_address": "127.0.0.1:0"},
        worker_extra_args=[
            f"--lifetime={0.9 * 60 * settings.minutes:.0f}s",
            f"--preload={preload.__name__}",
            f"--preload-nanny={preload.__name__}",
            "--no-dashboard",
            "--dashboard-address=127.0.0.1:0",
        ],
    )


def replace_expired(cluster: SLURMCluster, jobs: int, before: set[str]) -> set[str]:
    """Keep `jobs` batch jobs, replacing those that had workers `before` and have none now.

    `cluster.adapt` goes on counting a job of several processes after they have all left.
    """
    names = list(cluster.observed)
    working = {name if name in cluster.worker_spec else name.rpartition("-")[0] for name in names}
    if expired := before - working:
        cluster.sync(cluster.scale_down, expired)
    cluster.scale(jobs=jobs)
    return working


def main() -> int:
    settings, arguments = parse()
    received: list[int] = []
    for number in (signal.SIGUSR1, signal.SIGTERM):
        signal.signal(number, lambda number, frame: received.append(number))
    with start_cluster(settings) as cluster:
        compstat = Path(sys.executable).with_name("compstat")
        driver = subprocess.Popen(
            [compstat, "run", *arguments, "--scheduler", cluster.scheduler_address]
        )
        try:
            working: set[str] = set()
            while driver.poll() is None and not received:
                working = replace_expired(cluster, settings.jobs, working)
                time.sleep(1)
        finally:
            # scancel signals the driver too, and a second signal would cut its commit short.
            if signal.SIGTERM in received:
                with suppress(subprocess.TimeoutExpired):
                    driver.wait(10)
            driver.terminate()
            code = driver.wait()
    code = 128 - code if code < 0 else code
    if code == 128 + signal.SIGTERM and set(received) == {signal.SIGUSR1}:
        subprocess.run(["scontrol", "requeue", os.environ["SLURM_JOB_ID"]], check=True)
    return code


if __name__ == "__main__":
    sys.exit(main())
