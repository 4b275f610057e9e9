"""What can be said of any run, whatever its method."""

from typing import Any

from compstat_dist.stats.rates import describe_progress
from compstat_dist.store.reader import Snapshot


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


def standing_of(snapshot: Snapshot) -> dict[str, Any]:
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
        "error": attributes.get("error"),
    }


def general_warnings(snapshot: Snapshot) -> list[str]:
    attributes = snapshot.attributes
    extent = extent_of(snapshot)
    found = []
    status = status_of(snapshot)
    if status == "running":
        found.append(f"The run is still going; these results rest on {extent}.")
    elif status == "failed":
        cause = attributes["error"].partition("\n")[0]
        found.append(f"The run failed after {extent}: {cause}")
    elif status == "partial" and not snapshot.result.get("capped"):
        found.append(f"The run stopped after {extent}. With a store, the same call carries on.")
    if failures := snapshot.length("failures/attempt"):
        first = next(snapshot.scan("failures/message"))[0]
        found.append(
            f"{failures:,} of the calls failed, so the result is conditional on success. "
            f"The first: {first}. Their inputs are in the group `failures`."
        )
    return found + list(attributes["notes"])
