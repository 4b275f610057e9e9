"""The warnings that any run may have, whatever its method."""

from compstat_dist.store.reader import Snapshot
from compstat_dist.store.status import extent_of, status_of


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


def precision_warnings(snapshot: Snapshot, error: float, counter: str) -> list[str]:
    """Warn if a run met its cap `counter` while its largest `error` was above `mcse`."""
    wanted = snapshot.settings["mcse"]
    if wanted is None or error <= wanted or snapshot.attributes["status"] != "complete":
        return []
    return [
        f"The run stopped at its cap of {counter}={snapshot.settings[counter]:,} with an mcse of "
        f"{error:.3g}, above the {wanted:g} asked for. Raise {counter}."
    ]
