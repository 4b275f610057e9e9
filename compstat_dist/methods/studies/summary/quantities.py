"""What each cell of a study estimates: the rows of its run's summary, or its outputs' elements."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from compstat_dist.errors import InputError
from compstat_dist.methods.studies.outcomes import LEVEL, NUMBERS, OUTPUTS, SUMMARY, Stack
from compstat_dist.methods.studies.stored import Source, StoredStudy
from compstat_dist.methods.studies.summary.selection import inner_runs
from compstat_dist.models.labels import as_label, label_of
from compstat_dist.results.families import require_choices, summary_module
from compstat_dist.results.table import as_frame
from compstat_dist.store.reader import Snapshot

_PAGE_ROWS = 2**20  # in memory at once, unless one item has more


def pages_of_items(study: StoredStudy, cells: np.ndarray) -> list[np.ndarray]:
    """The rising `cells` in pieces that hold whole items."""
    paths = study.paths(OUTPUTS) if study.kind == NUMBERS else [f"{SUMMARY}/quantity"]
    sizes = (_source(study, path).shapes.prod(axis=1).mean() for path in paths)
    step = max(1, int(_PAGE_ROWS / max(1, study.grid.width * sum(sizes))))
    return np.split(cells, np.flatnonzero(np.diff(cells // study.grid.width // step)) + 1)


def quantities_of(
    snapshot: Snapshot, study: StoredStudy, cells: np.ndarray, level: float, **choices: Any
) -> pd.DataFrame:
    """A row for each `cell` and `quantity`, with its `estimate` and any other columns.

    The `cells` have results, and are rising. `choices` are those of the inner method's summary.
    """
    if study.kind == NUMBERS:
        if choices:
            raise InputError(f"{min(choices)} does not apply to a function that returns numbers.")
        pieces = [_elements(study, path, cells) for path in study.paths(OUTPUTS)]
        return pd.concat(pieces).sort_values("cell", kind="stable", ignore_index=True)
    if level == LEVEL and not choices:
        return _stored(study, cells)
    return pd.concat(_recomputed(snapshot, study, cells, level, choices), ignore_index=True)


def _source(study: StoredStudy, path: str) -> Source:
    source = study.source(path)
    assert source is not None
    return source


def _rows(stack: Stack, quantities: Any) -> pd.DataFrame:
    cells = stack.cells.repeat(np.diff(stack.edges))
    return pd.DataFrame({"cell": cells, "quantity": pd.Series(quantities, dtype=object)})


def _stored(study: StoredStudy, cells: np.ndarray) -> pd.DataFrame:
    labels = _source(study, f"{SUMMARY}/quantity").take(cells)
    table = _rows(labels, labels.values)
    for path in study.paths(SUMMARY):
        stack, column = _source(study, path).take(cells), np.full(len(table), np.nan)
        column[table["cell"].isin(stack.cells)] = stack.values
        table[path.partition("/")[2]] = column
    return table


def _recomputed(
    snapshot: Snapshot, study: StoredStudy, cells: np.ndarray, level: float, choices: dict[str, Any]
) -> Iterator[pd.DataFrame]:
    for cell, run in zip(cells.tolist(), inner_runs(snapshot, study, cells), strict=True):
        family = summary_module(run)
        require_choices(run, choices)
        table = as_frame(family.summary(run, level, **choices))
        yield table.assign(cell=cell, quantity=table.index.astype(object))


def _elements(study: StoredStudy, path: str, cells: np.ndarray) -> pd.DataFrame:
    stack, name = _source(study, path).take(cells), path.partition("/")[2]
    axes = [study.source(f"{OUTPUTS}/{dim}") for dim in study.columns[path].dims]
    coordinates = [None if axis is None else axis.take(cells) for axis in axes]
    alike = stack.is_even and all(one is None or _is_shared(one, stack) for one in coordinates)
    sample = np.arange(1 if alike else len(cells))
    keys = [_keys(one, stack.take(sample), axis) for axis, one in enumerate(coordinates)]
    labels = [_labels(name, *own) for own in zip(*keys, strict=True)] or [_labels(name)]
    quantities = np.tile(labels[0], len(cells)) if alike else np.concatenate(labels)
    return _rows(stack, quantities).assign(estimate=stack.values)


def _is_shared(coordinate: Stack, stack: Stack) -> bool:
    if len(coordinate.cells) < len(stack.cells) or not coordinate.is_even:
        return False
    table = coordinate.values.reshape(len(stack.cells), coordinate.shapes[0, 0])
    return bool((table == table[0]).all())


def _keys(coordinate: Stack | None, stack: Stack, axis: int) -> Iterator[tuple[Any, ...]]:
    """For each cell, the labels along that axis if they are distinct, or else the positions."""
    own = {}
    if coordinate is not None:
        coordinate = coordinate.take(np.flatnonzero(np.isin(coordinate.cells, stack.cells)))
        own = dict(zip(coordinate.cells.tolist(), coordinate.arrays(), strict=True))
    for cell, size in zip(stack.cells.tolist(), stack.shapes[:, axis].tolist(), strict=True):
        labels = tuple(str(as_label(label)) for label in own.get(cell, ()))
        yield labels if len(set(labels)) == size else tuple(range(size))


@lru_cache(maxsize=16)
def _labels(name: str, *keys: tuple[Any, ...]) -> np.ndarray:
    return np.array([label_of(name, index) for index in product(*keys)], object)
