"""The warnings that any run may have, whatever its method."""

from compstat_dist.store.reader import Snapshot
from compstat_dist.store.standing import extent_of, status_of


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
