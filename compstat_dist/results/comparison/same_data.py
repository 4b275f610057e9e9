"""Whether likelihoods are of the same data."""

import re
from collections.abc import Mapping
from itertools import combinations

import numpy as np

from compstat_dist.errors import InputError, warn
from compstat_dist.models.data_digests import Digest, digest_of
from compstat_dist.results.table import listed
from compstat_dist.store.reader import Snapshot

_MEND = "Fit every model to the same data, untransformed."
_VOID = (
    "If those are the observations, the comparison means nothing. With observed, predict stores "
    "them, so that they can be checked."
)
_RESPONSE = re.compile(r"(?i)\b(y|y_?obs|obs|observed|response|outcome)\W*$")  # its usual names
_STAN = "the data variable "  # as fingerprints call those of a Stan program
Digests = Mapping[str, Digest]  # by the name of the array


def require_same_data(runs: Mapping[str, Snapshot], ordered: bool) -> None:
    """By the `observed_data` where both runs store them, and else by the arrays their code read.

    If they must be `ordered` alike, so must their rows.
    """
    observed = {name: _observed(snapshot, ordered) for name, snapshot in runs.items()}
    doubts = []
    for a, b in combinations(runs, 2):
        ours, theirs = observed[a], observed[b]
        if ours is None or theirs is None:
            read = a, _arrays_read(runs[a]), b, _arrays_read(runs[b])
            doubts += _other_values(*read) + (_other_order(*read) if ordered else [])
        elif np.array_equal(ours, theirs, equal_nan=True):
            doubts += _not_the_observed(runs, a, b)
        else:
            moved = np.array_equal(np.sort(ours), np.sort(theirs), equal_nan=True)
            fault = "the same data in different orders" if moved else "different data"
            raise InputError(f"{a!r} and {b!r} were fitted to {fault}. {_MEND}")
    if doubts:
        warn(doubts[0])


def _parts(snapshot: Snapshot) -> list[np.ndarray]:
    return [snapshot.read(f"observed_data/{n}") for n in sorted(snapshot.names("observed_data"))]


def _observed(snapshot: Snapshot, ordered: bool) -> np.ndarray | None:
    if not (parts := _parts(snapshot)):
        return None
    values = np.concatenate(parts, axis=None)
    return values if ordered else np.sort(values)


def _arrays_read(snapshot: Snapshot) -> Digests:
    """Those of a Stan program have no size, and their digest is of their order too."""
    prints = snapshot.attributes.get("fingerprints", {})
    stans = {
        name.removeprefix(_STAN): Digest("?", one)
        for name, one in prints.get("data", {}).items()
        if name.startswith(_STAN)
    }
    return stans or {name: Digest(*one.split()) for name, one in prints.get("arrays", {}).items()}


def _changed(ours: Digests, theirs: Digests) -> list[str]:
    """Our arrays whose namesakes have their size, but whose values are in none of theirs."""
    values = {one.unordered for one in theirs.values()}
    return sorted(
        name
        for name in ours.keys() & theirs.keys()
        if ours[name].unordered not in values and ours[name].size == theirs[name].size
    )


def _other_values(a: str, ours: Digests, b: str, theirs: Digests) -> list[str]:
    """Which array is the response is not known, but two models of it must both read it."""
    changed, values = _changed(ours, theirs), {one.unordered for one in theirs.values()}
    shared = [name for name, one in ours.items() if one.unordered in values]
    if changed and not shared:
        raise InputError(
            f"{a!r} and {b!r} were fitted to different data: {listed(changed)} differs, "
            f"and their log-likelihoods read no array in common. {_MEND}"
        )
    if changed and not any(map(_RESPONSE.search, shared)):
        return [f"The log-likelihoods of {a!r} and {b!r} read different {listed(changed)}. {_VOID}"]
    if ours and theirs and not shared:
        return [f"{a!r} read {listed(list(ours))}, and {b!r} only other values. {_VOID}"]
    return []


def _other_order(a: str, ours: Digests, b: str, theirs: Digests) -> list[str]:
    alike = [name for name, one in ours.items() if one in theirs.values()]
    values = {one.unordered for one in theirs.values() if one.order}
    moved = [
        n for n, one in ours.items() if one.order and one.unordered in values and n not in alike
    ]
    if not moved or any(map(_RESPONSE.search, alike)):
        return []
    return [
        f"The log-likelihoods of {a!r} and {b!r} read {listed(moved)} in different orders. If "
        "those are the observations, they are paired wrongly, and dse with them. Sort both alike."
    ]


def _not_the_observed(runs: Mapping[str, Snapshot], a: str, b: str) -> list[str]:
    """Both store the same data. One read them, and the other something else of that name."""
    stored = {digest_of(part).unordered for part in _parts(runs[a])}
    for one, other in ((a, b), (b, a)):
        ours = _arrays_read(runs[one])
        changed = _changed(ours, _arrays_read(runs[other]))
        if names := [name for name in changed if ours[name].unordered in stored]:
            return [
                f"The log-likelihood of {other!r} did not read its observed data, but other "
                f"values of {listed(names)}, so the comparison may mean nothing. {_MEND}"
            ]
    return []
