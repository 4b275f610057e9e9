"""Items, and the group `items`: a row for each when first seen, and another if it changes."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from compstat_dist.inference.groups import read_group
from compstat_dist.inference.method import ReadableTables, Tables
from compstat_dist.models.labels import Label

ITEMS = "items"


class Entry(NamedTuple):
    """What a store knows of one item."""

    label: Label
    digest: str  # of its data, whatever the folders of the paths among them
    folders: str  # a digest of those; empty if there are none
    settings: str  # the JSON of its scalar fields, such as a scenario's; or empty

    @property
    def key(self) -> str:
        """Items are the same if their labels read the same."""
        return str(self.label)

    def fields(self) -> dict[str, Any]:
        return json.loads(self.settings or "{}")


class Part(Protocol):
    """Some items, as they travel to a worker."""

    def get(self, number: int, code: Any) -> Any:
        """A fresh copy of one. `code` is that of the `Items`."""


class Items(Protocol):
    """A call's items, in the driver."""

    dimension: str
    entries: list[Entry]
    code: Any  # the user's classes and functions among them, which travel with the job

    def part(self, places: np.ndarray) -> Part: ...


def append_entries(tables: Tables, entries: Sequence[Entry]) -> None:
    if entries:
        rows = np.array([(json.dumps(label), *rest) for label, *rest in entries], object)
        tables.append(ITEMS, dict(zip(Entry._fields, rows.T, strict=True)), ["entry"])


def read_entries(tables: ReadableTables) -> list[Entry]:
    """The last of each item, in the order of their first."""
    if not (columns := read_group(tables, ITEMS)):
        return []
    labels = json.loads(f"[{','.join(columns['label'])}]")
    entries = map(Entry, labels, *(columns[name] for name in Entry._fields[1:]))
    return list({entry.key: entry for entry in entries}.values())
