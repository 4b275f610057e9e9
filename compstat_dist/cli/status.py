"""The commands that look after runs: status, jobs, cancel and verify."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import click

from compstat_dist.store.backends import open_backend
from compstat_dist.store.log import read_log
from compstat_dist.store.reader import Snapshot
from compstat_dist.store.standing import describe_progress, standing_of
from compstat_dist.store.verify import faults

_WATCH_SECONDS = 1.0


def _in_words(standing: dict[str, Any]) -> str:
    words = [standing["status"]]
    if standing["progress"]:
        words.append(describe_progress(**standing["progress"]))
    if standing["waiting"]:
        words.append("waiting for workers")
    if standing["driver"] == "dead":
        words.append("its driver died: the same command carries on")
    elif standing["driver"] == "cancelled":
        words.append("cancelled: submit it again to carry on")
    return f"{standing['method']}: {', '.join(words)}"


@contextmanager
def _asking(store: str, scheduler: str | None) -> Iterator[Callable[[str], Any]]:
    """Answers requests about `store`, from the store itself unless a scheduler is named."""
    if scheduler is None:
        backend = open_backend(store)
        yield lambda what: read_log(backend) if what == "log" else standing_of(Snapshot(backend))
        return
    from compstat_dist.engine.remote import Service, remote_location

    location = remote_location(store)
    with closing(Service(scheduler)) as service:
        yield lambda request: service.ask(request, store=location)


def print_status(store: str, scheduler: str | None, watch: bool, log: bool, as_json: bool) -> str:
    """Print how far the run is, and with `watch` each change. Return its last status."""
    with _asking(store, scheduler) as ask:
        shown = None
        while True:
            standing = ask("standing")
            last = not watch or standing["status"] != "running"
            if last and log:
                standing["log"] = ask("log")
            line = json.dumps(standing) if as_json else _in_words(standing)
            if line != shown:
                click.echo(shown := line)
            if last:
                break
            time.sleep(_WATCH_SECONDS)
    if not as_json:
        for text in filter(None, (standing["error"], standing.get("log"))):
            click.echo(text.rstrip())
    return str(standing["status"])


def print_jobs(scheduler: str, as_json: bool) -> None:
    from compstat_dist.engine.remote import Service

    with closing(Service(scheduler)) as service:
        jobs = service.ask("jobs")
    lines = [f"{job['store']}  {_in_words(job)}" for job in jobs] or ["No jobs."]
    click.echo(json.dumps(jobs) if as_json else "\n".join(lines))


def cancel_job(store: str, scheduler: str) -> None:
    with _asking(store, scheduler) as ask:
        ask("cancel")
        click.echo(_in_words(ask("standing")))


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
