"""How far a stored run is, and whether its driver lives."""

from collections.abc import Mapping
from typing import Any

from compstat_dist.store.reader import Snapshot


def describe_progress(
    done: int, total: int, unit: str, rate: float | None = None, seconds_left: float | None = None
) -> str:
    """
    >>> describe_progress(1500, 9000, "draws", 100.0, 75.0)
    '1,500 of 9,000 draws, 100/s, 0:01:15 left'
    """
    text = f"{done:,} of {total:,} {unit}"
    if rate is None or seconds_left is None:
        return text
    minutes, seconds = divmod(round(seconds_left), 60)
    speed = f"{rate:,.0f}" if rate >= 100 else f"{rate:.3g}"
    return f"{text}, {speed}/s, {minutes // 60}:{minutes % 60:02}:{seconds:02} left"


def describe_time(stamp: str) -> str:
    """
    >>> describe_time("2026-03-01T09:30:00+00:00")
    '2026-03-01 09:30:00'
    """
    return stamp.replace("T", " ").removesuffix("+00:00")


def describe_times(attributes: Mapping[str, Any]) -> str:
    """When a run began and ended, as far as its store says."""
    known = (name for name in ("began", "ended") if attributes.get(name))
    text = ", ".join(f"{name} {describe_time(attributes[name])} UTC" for name in known)
    return text[:1].upper() + text[1:]


def status_of(snapshot: Snapshot) -> str:
    """The stored status, except that a run whose driver is dead is `"partial"`."""
    status: str = snapshot.attributes["status"]
    if status != "running" or snapshot.backend.has_writer():
        return status
    # It may have finished since the snapshot was taken; the snapshot is then still running.
    return "partial" if Snapshot(snapshot.backend).attributes == snapshot.attributes else status


def extent_of(snapshot: Snapshot) -> str:
    progress = snapshot.attributes["progress"]
    return describe_progress(progress["done"], progress["total"], progress["unit"])


def status_report(snapshot: Snapshot) -> dict[str, Any]:
    """The run's status, its driver's health and its progress, as JSON values."""
    attributes, status = snapshot.attributes, status_of(snapshot)
    progress = {key: attributes["progress"][key] for key in ("done", "total", "unit")}
    rate = attributes["progress"].get("rate") if status == "running" else None
    left = max(0, progress["total"] - progress["done"]) / rate if rate else None
    driver = "alive" if status == "running" else "dead"
    return {
        "method": attributes["method"],
        "status": status,
        "driver": driver if attributes["status"] == "running" else "ended",
        "progress": progress | {"rate": rate, "seconds_left": left},
        "waiting": status == "running" and attributes["progress"].get("waiting", False),
        "error": attributes.get("error"),
        "began": attributes.get("began"),
        "ended": attributes.get("ended"),
    }
