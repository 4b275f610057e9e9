"""The commands that look after runs: status, list, jobs, cancel and verify."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import click

from compstat_dist.errors import printable
from compstat_dist.store.listing import Listed, list_runs
from compstat_dist.store.log import read_log
from compstat_dist.store.opening import open_backend
from compstat_dist.store.reader import Snapshot
from compstat_dist.store.status import (
    describe_progress,
    describe_time,
    describe_times,
    status_report,
)
from compstat_dist.store.verify import faults

_WATCH_SECONDS = 1.0
_HEADINGS = ["name", "method", "status", "progress", "began (UTC)", "ended (UTC)", "seed"]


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
    return printable(f"{report['method']}: {', '.join(words)}")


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
        for text in filter(None, (describe_times(report), report["error"], report.get("log"))):
            click.echo(printable(text.rstrip()))
    return str(report["status"])


def print_runs(folder: str, as_json: bool) -> None:
    runs = list_runs(folder)
    if as_json or not runs:
        click.echo(json.dumps([run._asdict() for run in runs]) if as_json else "No runs.")
        return
    rows = [_HEADINGS, *([printable(cell, one_line=True) for cell in _cells(run)] for run in runs)]
    # A row's last cell may be a long sentence, and sets no width.
    widths = [max(len(row[j]) for row in rows if j < len(row) - 1) for j in range(len(rows[0]) - 1)]
    lines = ("  ".join([*map(str.ljust, row[:-1], widths), row[-1]]) for row in rows)
    click.echo("\n".join(lines))


def _cells(run: Listed) -> list[object]:
    if run.progress is None:
        return [run.name, "-", f"{run.status}: {run.problem}"]
    times = (describe_time(stamp or "-") for stamp in (run.began, run.ended))
    return [run.name, run.method, run.status, describe_progress(**run.progress), *times, run.seed]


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
