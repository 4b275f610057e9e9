"""The `cluster` commands. Each imports what it needs when it runs, so that `--help` is quick."""

import json
import os
import sys
from dataclasses import asdict
from pathlib import Path

import click

from compstat_dist.cli.process import finish
from compstat_dist.errors import InputError
from compstat_dist.system import require_posix


@click.group()
def cluster() -> None:
    """Start, secure and check a cluster."""


@cluster.command()
@click.option("--workers", type=click.IntRange(0), help="Worker processes (default: the cores).")
@click.option("--host", help="Where to listen (default 127.0.0.1, or facing --scheduler).")
@click.option("--port", type=click.IntRange(0, 65535), help="Default 8786; 0 takes a free one.")
@click.option("--scheduler", help="Start only workers, which join the scheduler at this address.")
@click.option("--insecure", is_flag=True, help="Allow listening beyond loopback without TLS.")
def up(
    workers: int | None, host: str | None, port: int | None, scheduler: str | None, insecure: bool
) -> None:
    """Run a scheduler and workers here, until Ctrl-C.

    Prints the scheduler's address once it is ready. With COMPSTAT_CERTS set, it uses TLS.
    """
    if scheduler is not None and port is not None:
        raise InputError("--port is for a new scheduler, and --scheduler names one that is up.")
    require_posix("compstat cluster up", "Use WSL, or leave it out: a run starts its own workers")
    from compstat_dist.cli.printing import user_output_aside
    from compstat_dist.service.node import join, serve

    with os.fdopen(os.dup(1), "w") as output, user_output_aside():

        def ready(address: str, dashboard: str | None) -> None:
            click.echo(f"Dashboard: {dashboard}" if dashboard else "Workers joined.", err=True)
            click.echo(address, output)

        if scheduler is None:
            number = serve(workers, host, port, insecure, ready)
        else:
            number = join(scheduler, workers, host, insecure, ready)
    click.echo("Stopped.", err=True)
    sys.exit(128 + number if number else 0)


@cluster.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def certs(folder: Path) -> None:
    """Make certificates for mutual TLS in FOLDER."""
    from compstat_dist.service.certificates import write_certificates

    for path in write_certificates(folder):
        click.echo(path)
    click.echo(f"To use them, set COMPSTAT_CERTS={folder.absolute()}", err=True)


@cluster.command()
@click.argument("job", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--scheduler", required=True, help="The scheduler's address.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def check(job: Path | None, scheduler: str, as_json: bool) -> None:
    """Check a cluster's workers and versions, and that JOB loads there.

    Exits with 0 if all is well, and otherwise with 1.
    """
    from compstat_dist.engine.options import Options
    from compstat_dist.service.inspection import inspect_cluster

    if Options(scheduler=scheduler).scheduler in ("sync", "local"):
        raise InputError(f"--scheduler must be the address of a cluster, not {scheduler!r}.")
    findings = inspect_cluster(scheduler, _pickled(job) if job else None)
    problems, threads = findings.problems(), sum(worker.threads for worker in findings.workers)
    if as_json:
        verdict = {"ok": not problems, "problems": problems, "threads": threads}
        click.echo(json.dumps(verdict | asdict(findings)))
    else:
        click.echo(f"Scheduler: {findings.scheduler.address}")
        click.echo(f"Workers: {len(findings.workers)}\nThreads: {threads}")
        well = "The versions agree" + (", and the job loads everywhere." if job else ".")
        click.echo("\n".join(problems) or well)
    finish("failed" if problems else "complete")


def _pickled(path: Path) -> bytes | None:
    from compstat_dist.cli.jobs import from_file
    from compstat_dist.cli.printing import user_output_aside
    from compstat_dist.launch import prepare

    with user_output_aside():
        call = from_file(path, {"assignments": ()}, local=False)
        job, _ = prepare(call.function, **call.arguments)
    return job.payload.data
