"""Whether a cluster is fit to run jobs, or one job."""

import asyncio
import warnings
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from distributed.versions import VersionMismatchWarning, get_versions

from compstat_dist.engine.execution.clusters import client_for
from compstat_dist.errors import ClusterError
from compstat_dist.service import load_check

# Those that decide whether a pickle loads, or which bits come out.
_PACKAGES = (
    "compstat-dist",
    "dask",
    "distributed",
    "cloudpickle",
    "numpy",
    "scipy",
    "numba",
    "pandas",
)
_ANSWER_SECONDS = 20
_BYTES_AT_ONCE = 256 * 2**20  # of copies of the job, on their way through the scheduler
_HOSTS_AT_ONCE = 64
_NAMED = 3  # workers, in a sentence about many


@dataclass
class Host:
    """The scheduler or a worker. `job_loads` is None unless that was tried."""

    address: str
    threads: int = 0
    versions: dict[str, str | None] = field(default_factory=dict)
    job_loads: bool | None = None
    problems: list[str] = field(default_factory=list)


@dataclass
class Findings:
    versions: dict[str, str | None]  # this process's
    scheduler: Host
    workers: list[Host]

    def problems(self) -> list[str]:
        """A sentence for each, which names the hosts that have it."""
        sentences = [f"The scheduler's host: {problem}." for problem in self.scheduler.problems]
        having = defaultdict(list)
        for worker in self.workers:
            for problem in worker.problems:
                having[problem].append(worker.address)
        for problem, addresses in having.items():
            named = ", ".join(addresses[:_NAMED]) + (", …" if len(addresses) > _NAMED else "")
            sentences.append(
                f"{len(addresses)} of {len(self.workers)} workers ({named}): {problem}."
            )
        return sentences if self.workers else [*sentences, "The cluster has no workers."]


def inspect_cluster(scheduler: Any, job: bytes | None) -> Findings:
    """Ask every host for its versions, and have it load the pickled `job`."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", VersionMismatchWarning)
        with client_for(scheduler) as client:
            try:
                return client.sync(_inspect, client, job)
            except OSError:
                raise ClusterError("The connection to the scheduler was lost.") from None


async def _inspect(client: Any, job: bytes | None) -> Findings:
    identity = await client.scheduler.identity(n_workers=-1)
    findings = Findings(
        _relevant(get_versions(_PACKAGES)),
        Host(client.scheduler.address),
        [Host(address, its["nthreads"]) for address, its in sorted(identity["workers"].items())],
    )
    turns = asyncio.Semaphore(max(1, min(_HOSTS_AT_ONCE, _BYTES_AT_ONCE // len(job or b" "))))

    async def visit(host: Host) -> None:
        worker = None if host is findings.scheduler else host.address
        async with turns:
            try:
                report = await asyncio.wait_for(_versions(client, worker), _ANSWER_SECONDS)
                host.versions = _relevant(report)
                host.problems += _mismatches(host.versions, findings.versions)
                if job is None:
                    return
                # Another Python's bytecode, or another release's classes, would prove nothing.
                if any(
                    host.versions[n] != findings.versions[n] for n in ("python", "compstat-dist")
                ):
                    host.problems.append("the job cannot run with those versions")
                    host.job_loads = False
                    return
                fault = await asyncio.wait_for(_try(client, worker, job), 2 * load_check.SECONDS)
                host.job_loads = fault is None
                host.problems += filter(None, [fault])
            except (OSError, KeyError):
                host.problems.append("no answer; it may be frozen, busy, gone or behind a firewall")
            except Exception as error:
                host.problems.append(f"the check failed ({type(error).__name__}: {error})")

    await asyncio.gather(*map(visit, [findings.scheduler, *findings.workers]))
    return findings


async def _versions(client: Any, worker: str | None) -> dict[str, Any]:
    """Through dask's own request, which needs no pickle and no package of ours."""
    if worker is None:
        return await client.scheduler.versions(packages=_PACKAGES)
    request = {"op": "versions", "packages": _PACKAGES}
    return (await client.scheduler.broadcast(msg=request, workers=[worker]))[worker]


async def _try(client: Any, worker: str | None, job: bytes) -> str | None:
    if worker is None:
        return await client.run_on_scheduler(load_check.try_job, job)
    return (await client.run(load_check.try_job, job, workers=[worker]))[worker]


def _relevant(report: dict[str, Any]) -> dict[str, str | None]:
    python = ".".join(report["host"]["python"].split(".")[:2])
    return {"python": python} | {name: report["packages"].get(name) for name in _PACKAGES}


def _mismatches(theirs: dict[str, str | None], ours: dict[str, str | None]) -> list[str]:
    return [
        f"{name} is {theirs[name] or 'missing'} there and {version or 'missing'} here"
        for name, version in ours.items()
        if theirs[name] != version
    ]
