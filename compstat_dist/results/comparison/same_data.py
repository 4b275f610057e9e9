"""Whether likelihoods are of the same data."""

import re
from collections.abc import Mapping
from itertools import combinations

import numpy as np

from compstat_dist.errors import InputError, warn
from compstat_dist.results.table import listed
from compstat_dist.store.reader import Snapshot

_MEND = "Fit every model to the same data, untransformed."
_RESPONSE = re.compile(r"(?i)\b(y|y_?obs|obs|observed|response|outcome)\W*$")  # its usual names
_STAN = "the data variable "  # as fingerprints call those of a Stan program


def require_same_data(runs: Mapping[str, Snapshot], ordered: bool) -> None:
    """By the `observed_data` where both runs store them, and else by the arrays their code read.

    If they must be `ordered` alike, so must their rows.
    """
    observed = {name: _observed(snapshot, ordered) for name, snapshot in runs.items()}
    doubts = []
    for a, b in combinations(runs, 2):
        ours, theirs = observed[a], observed[b]
        if ours is None or theirs is None:
            doubts += _doubts(a, _arrays_read(runs[a]), b, _arrays_read(runs[b]))
        elif not np.array_equal(ours, theirs, equal_nan=True):
            moved = np.array_equal(np.sort(ours), np.sort(theirs), equal_nan=True)
            fault = "the same data in different orders" if moved else "different data"
            raise InputError(f"{a!r} and {b!r} were fitted to {fault}. {_MEND}")
    for doubt in doubts[:1]:
        warn(
            f"{doubt} If those are the observations, the comparison means nothing. With observed, "
            "predict stores them, so that they can be checked."
        )


def _observed(snapshot: Snapshot, ordered: bool) -> np.ndarray | None:
    if not (names := sorted(snapshot.names("observed_data"))):
        return None
    values = np.concatenate([snapshot.read(f"observed_data/{name}") for name in names], axis=None)
    return values if ordered else np.sort(values)


def _arrays_read(snapshot: Snapshot) -> dict[str, str]:
    """The size and a digest of each, by its name. Those of a Stan program have no size."""
    prints = snapshot.attributes.get("fingerprints", {})
    own = {
        name.removeprefix(_STAN): one
        for name, one in prints.get("data", {}).items()
        if name.startswith(_STAN)
    }
    return {name: f"? {digest}" for name, digest in own.items()} or prints.get("arrays", {})


def _doubts(a: str, ours: Mapping[str, str], b: str, theirs: Mapping[str, str]) -> list[str]:
    """Which array is the response is not known, but two models of it must both read it."""
    changed = [
        name
        for name in ours.keys() & theirs.keys()
        if ours[name] not in theirs.values() and ours[name].split()[0] == theirs[name].split()[0]
    ]
    shared = set(ours.values()) & set(theirs.values())
    if changed and not shared:
        raise InputError(
            f"{a!r} and {b!r} were fitted to different data: {listed(sorted(changed))} differs, "
            f"and their log-likelihoods read no array in common. {_MEND}"
        )
    if changed and not any(_RESPONSE.search(name) and ours[name] in shared for name in ours):
        return [f"The log-likelihoods of {a!r} and {b!r} read different {listed(sorted(changed))}."]
    if ours and theirs and not shared:
        return [f"{a!r} read {listed(list(ours))}, and {b!r} only other values."]
    return []
