"""The files that an item names. The worker digests them, and a later call checks those it sees."""

import hashlib
import json
import os
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

_MOST_FIELDS = 64  # of an item, among which paths are looked for


def paths_in(item: Any) -> Iterator[tuple[str, str]]:
    """The item, or each of its fields, that could be a path; under a name for its place."""
    fields: Any = [("", item)]
    if isinstance(item, dict | list | tuple) and len(item) <= _MOST_FIELDS:
        fields = item.items() if isinstance(item, dict) else enumerate(item)
    return ((str(place), str(one)) for place, one in fields if isinstance(one, str | Path))


def describe_files(paths: dict[str, str]) -> str:
    """JSON with the size, time and digest of those that are files; or nothing if none is."""
    found = {
        place: [*stamp, _digest(path, stamp)]
        for place, path in paths.items()
        if (stamp := _stamp(path))
    }
    return json.dumps(found) if found else ""


def are_unchanged(item: Any, described: str, moved: bool) -> bool:
    """Whether its files hold what they did. One that is out of sight must not have `moved`."""
    paths = dict(paths_in(item))
    for place, (size, time, digest) in json.loads(described).items():
        if (stamp := _stamp(path := paths.get(place, ""))) is None:
            if moved:
                return False
        elif (moved or stamp != (size, time)) and _digest(path, stamp) != digest:
            return False
    return True


def _stamp(path: str) -> tuple[int, int] | None:
    if not os.path.isfile(path):  # noqa: PTH113  (which, unlike Path's, takes any text)
        return None
    found = Path(path).stat()
    return found.st_size, found.st_mtime_ns


@lru_cache(maxsize=4096)
def _digest(path: str, stamp: tuple[int, int]) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]
