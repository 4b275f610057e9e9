"""The commands that look after runs: status, jobs, cancel and verify."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import click

from compstat_dist.store.log import read_log
from compstat_dist.store.opening import open_backend
from compstat_dist.store.reader import Snapshot
from compstat_dist.store.status import describe_progress, status_report
from compstat_dist.store.verify import faults

_WATCH_SECONDS = 1.0


def _in_words(report: dict[str, Any]) -> str:
    words = [report["status"]]
    if report["progress"]:
        words.append(describe_progress(**report["progress"]))
    if report["waiting"]:
        words.append("waiting for workers")
    if report["driver"] == "dead":
        words.append("its driver died: the same command carries on")
    elif report["driver"] == "cancelled":
        words.append("cancelled: submit it again to carry on")
    return f"{report['method']}: {', '.join(words)}"


@contextmanager
def _asking(store: str, scheduler: str | None) -> Iterator[Callable[[str], Any]]:
    """Answers requests about `store`, from the store itself unless a scheduler is named."""
    if scheduler is None:
        backend = open_backend(store)
        yield lambda what: read_log(backend) if what == "log" else status_report(Snapshot(backend))
        return
    from compstat_dist.service.remote import Service, remote_location

    location = remote_location(store)
    with closing(Service(scheduler)) as service:
        yield lambda request: service.ask(request, store=location)


def print_status(store: str, scheduler: str | None, watch: bool, log: bool, as_json: bool) -> str:
    """Print how far the run is, and with `watch` each change. Return its last status."""
    with _asking(store, scheduler) as ask:
        shown = None
        while True:
            report = ask("status")
            last = not watch or report["status"] != "running"
            if last and log:
                report["log"] = ask("log")
            line = json.dumps(report) if as_json else _in_words(report)
            if line != shown:
                click.echo(shown := line)
            if last:
                break
            time.sleep(_WATCH_SECONDS)
    if not as_json:
        for text in filter(None, (report["error"], report.get("log"))):
            click.echo(text.rstrip())
    return str(report["status"])


def print_jobs(scheduler: str, as_json: bool) -> None:
    from compstat_dist.service.remote import Service

    with closing(Service(scheduler)) as service:
        jobs = service.ask("jobs")
    lines = [f"{job['store']}  {_in_words(job)}" for job in jobs] or ["No jobs."]
    click.echo(json.dumps(jobs) if as_json else "\n".join(lines))


def cancel_job(store: str, scheduler: str) -> None:
    with _asking(store, scheduler) as ask:
        ask("cancel")
        click.echo(_in_words(ask("status")))


def print_faults(store: str) -> int:
    """Print each fault of the store, and count them."""
    snapshot, count = Snapshot(open_backend(store)), 0
    for fault in faults(snapshot):
        click.echo(f"Damaged: {fault}.")
        count += 1
    if not count:
        chunks = sum(spec.chunk_count for spec in snapshot.specs.values())
        click.echo(f"All {chunks:,} chunks and the resume state are intact.")
    return count
