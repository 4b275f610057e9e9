"""The batch job that holds a scheduler and a driver. Its other arguments go to `compstat run`.

Workers are batch jobs of their own, which leave before their time is up and are replaced. When
SLURM warns that this allocation is ending, the driver commits and the allocation is requeued.
"""

import argparse
import logging
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import dask
from distributed import LocalCluster
from distributed.utils import get_ip, get_ip_interface
from platformdirs import user_state_path

from compstat_dist.engine import preload  # noqa: F401
from compstat_dist.engine.execution.tls import VARIABLE, security_for
from compstat_dist.errors import ClusterError, CompstatError
from compstat_dist.service.slurm.commands import ask
from compstat_dist.service.slurm.sizes import Sizes
from compstat_dist.service.slurm.workers import WorkerJobs

_SETTINGS = {  # under `distributed.`, as variables that the workers' jobs inherit
    "SCHEDULER__WORKER_TTL": "2 minutes",
    "SCHEDULER__ALLOWED_FAILURES": "0",
    "WORKER__DAEMON": "False",
    "WORKER__MEMORY__PAUSE": "False",
    "COMM__REQUIRE_ENCRYPTION": "True",
}
_REQUEUES = 3  # tries, which fit in the five minutes' notice
_PATIENCE, _USUAL_PATIENCE = "COMPSTAT_JOIN_SECONDS", 600


def _parse() -> tuple[Sizes, list[str]]:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    for name, usual in asdict(Sizes()).items():
        parser.add_argument(f"--{name}", type=str if usual is None else type(usual), default=usual)
    sizes, arguments = parser.parse_known_args()
    if os.environ.get("SLURM_RESTART_COUNT", "0") != "0":  # or each allocation would start afresh
        arguments = [*(one for one in arguments if one != "--overwrite"), "--set=overwrite=false"]
    return Sizes(**vars(sizes)), arguments


@contextmanager
def _certificates() -> Iterator[None]:
    """Other users share the nodes' network, so there is always TLS: the user's, or else our own."""
    with ExitStack() as stack:
        if not os.environ.get(VARIABLE):
            from compstat_dist.service.certificates import write_certificates

            home = user_state_path("compstat-dist", ensure_exists=True)
            os.environ[VARIABLE] = stack.enter_context(tempfile.TemporaryDirectory(dir=home))
            write_certificates(Path(os.environ[VARIABLE]))
        security: Any = security_for("worker")
        prefix = "DASK_DISTRIBUTED__COMM__TLS__"
        os.environ[f"{prefix}CA_FILE"] = security.tls_ca_file
        os.environ[f"{prefix}WORKER__CERT"] = security.tls_worker_cert
        os.environ[f"{prefix}WORKER__KEY"] = security.tls_worker_key
        yield


def _drive(sizes: Sizes, arguments: list[str], received: list[int]) -> int:
    """Run the driver until it ends or a signal is `received`, and return its exit code."""
    with LocalCluster(
        n_workers=0,
        host=get_ip_interface(sizes.interface) if sizes.interface else get_ip(),
        protocol="tls",
        security=security_for("scheduler"),
        dashboard_address="127.0.0.1:0",
    ) as cluster:
        address, name = cluster.scheduler_address, f"compstat-{os.environ['SLURM_JOB_ID']}"
        patience = float(os.environ.get(_PATIENCE, _USUAL_PATIENCE))
        workers = WorkerJobs(sizes.worker_script(address), name, sizes.jobs, patience)
        workers.dismiss()  # those of an earlier allocation that was killed
        command = [sys.executable, "-m", "compstat_dist", "run", *arguments]
        driver = subprocess.Popen([*command, "--scheduler", address])
        try:
            while driver.poll() is None and not received:
                names = [str(one.name) for one in list(cluster.scheduler.workers.values())]
                workers.tend({name.partition("-")[0] for name in names})
                time.sleep(0.5)
        finally:
            # scancel signals the driver too, and a second signal would cut its commit short.
            if signal.SIGTERM in received:
                with suppress(subprocess.TimeoutExpired):
                    driver.wait(10)
            driver.terminate()
            code = driver.wait()
            workers.dismiss()
    return 128 - code if code < 0 else code


def _requeue() -> None:
    command = "scontrol", "requeue", os.environ["SLURM_JOB_ID"]
    for _ in range(_REQUEUES - 1):
        with suppress(ClusterError):
            ask(*command)
            return
        time.sleep(10)
    ask(*command)


def main() -> int:
    received: list[int] = []
    for number in (signal.SIGUSR1, signal.SIGTERM):
        signal.signal(number, lambda number, frame: received.append(number))
    logging.basicConfig(format="%(asctime)s %(message)s")
    for name, value in _SETTINGS.items():
        os.environ.setdefault(f"DASK_DISTRIBUTED__{name}", value)
    dask.config.refresh()
    try:
        sizes, arguments = _parse()
        with _certificates():
            code = _drive(sizes, arguments, received)
        if code == 128 + signal.SIGTERM and set(received) == {signal.SIGUSR1}:
            _requeue()
    except CompstatError as error:
        sys.exit(f"Error: {error}")
    return code


if __name__ == "__main__":
    sys.exit(main())
