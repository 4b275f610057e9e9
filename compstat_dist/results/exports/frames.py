"""A group of a store as the pieces of one table: a row a draw, and a column an element."""

import math
from collections.abc import Iterator
from itertools import takewhile

import numpy as np
import pandas as pd

from compstat_dist.models.labels import labels_at
from compstat_dist.results.families import is_study
from compstat_dist.store.layout import ArraySpec
from compstat_dist.store.reader import Snapshot

# The first of these that a run has is its main table.
_MAIN = (
    "posterior",
    "replicates",
    "simulations",
    "evaluations",
    "filtered",
    "predictions",
    "trace",
)
_OF_DRAWS = ("replicate", "inner_replicate", "chain", "draw", "simulation")
_PIECE_VALUES = 2**20  # in memory at once


def main_group(snapshot: Snapshot) -> str:
    groups = ("outputs",) if is_study(snapshot) else _MAIN
    return next((group for group in groups if snapshot.names(group)), "summary")


def frames_of(snapshot: Snapshot, group: str) -> tuple[Iterator[pd.DataFrame], list[str]]:
    """At least one piece; and the variables left out, whose rows are of another kind."""
    specs = {name: snapshot.specs[f"{group}/{name}"] for name in snapshot.names(group)}
    if not specs:
        return iter([pd.DataFrame()]), []
    rows = _rows(max(specs.values(), key=lambda spec: math.prod(_rows(spec).values())))
    kept = {name: spec for name, spec in specs.items() if _rows(spec) == rows}
    return _pieces(snapshot, group, kept, rows), [name for name in specs if name not in kept]


def _rows(spec: ArraySpec) -> dict[str, int]:
    """The dimensions up to the growing one, and then those of an item's replicates and draws."""
    further = takewhile(_OF_DRAWS.__contains__, spec.dims[spec.axis + 1 :])
    return dict(zip([*spec.dims[: spec.axis + 1], *further], spec.shape, strict=False))


def _pieces(
    snapshot: Snapshot, group: str, specs: dict[str, ArraySpec], rows: dict[str, int]
) -> Iterator[pd.DataFrame]:
    outer = list(rows.items())
    growing, length = outer.pop(next(iter(specs.values())).axis)
    labels = {name: _labels(snapshot, name, spec) for name, spec in specs.items()}
    width = math.prod(size for _, size in outer) * sum(map(len, labels.values()))
    step = max(1, _PIECE_VALUES // max(1, width))
    for start in range(0, max(1, length), step):
        stop = min(length, start + step)
        axes = {growing: _coordinate(snapshot, group, growing, start, stop)}
        axes |= {dim: _coordinate(snapshot, group, dim, 0, size) for dim, size in outer}
        grid = dict(zip(axes, np.meshgrid(*axes.values(), indexing="ij"), strict=True))
        parts = [pd.DataFrame({dim: grid[dim].ravel() for dim in rows})]
        for name, spec in specs.items():
            values = np.moveaxis(snapshot.rows(spec.path, start, stop), spec.axis, 0)
            flat = values.reshape(len(parts[0]), len(labels[name]))
            parts.append(pd.DataFrame(flat, columns=labels[name]))
        yield pd.concat(parts, axis=1)


def _coordinate(snapshot: Snapshot, group: str, dim: str, start: int, stop: int) -> np.ndarray:
    path = f"{group}/{dim}"
    return snapshot.rows(path, start, stop) if path in snapshot else np.arange(start, stop)


def _labels(snapshot: Snapshot, name: str, spec: ArraySpec) -> list[str]:
    keys = snapshot.keys(spec.path, len(_rows(spec)))
    return labels_at(name, keys, range(math.prod(map(len, keys))))
