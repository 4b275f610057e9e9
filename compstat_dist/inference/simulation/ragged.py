"""Outputs whose first axis varies in length. In memory they are an object array of arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

GROUP = "ragged"  # of a store, which has all simulations' values of such an output end to end


def length_name(name: str) -> str:
    """That of the array in `simulations` which stands for the output."""
    return f"{name}_length"


def start_path(name: str) -> str:
    """That of the place in the `GROUP` at which each simulation's values start."""
    return f"simulation_stats/{name}_start"


def is_ragged(rows: np.ndarray) -> bool:
    return rows.dtype.kind == "O"


def as_ragged(rows: Any) -> np.ndarray:
    """An object array of the `rows`, even if they have one shape."""
    return np.fromiter(rows, object, len(rows))


def stacked(rows: Sequence[np.ndarray]) -> np.ndarray:
    """The `rows` along a new first axis: a plain array, if they have one shape."""
    return np.array(rows) if len({row.shape for row in rows}) == 1 else as_ragged(rows)


def concatenated(*tables: np.ndarray) -> np.ndarray:
    """Their rows, one table after another.

    >>> [row.tolist() for row in concatenated(np.ones((1, 2)), np.zeros((2, 1)))]
    [[1.0, 1.0], [0.0], [0.0]]
    """
    if len({(table.shape[1:], is_ragged(table)) for table in tables}) > 1:
        tables = tuple(map(as_ragged, tables))
    return np.concatenate(tables)


def lengths_of(rows: np.ndarray) -> np.ndarray:
    if is_ragged(rows):
        return np.fromiter(map(len, rows), np.int64, len(rows))
    return np.full(len(rows), rows.shape[1], np.int64)


def has_nan(rows: np.ndarray) -> np.ndarray:
    """By row."""
    if is_ragged(rows):
        return np.array([np.isnan(row).any() for row in rows], bool)
    return np.isnan(rows).any(axis=tuple(range(1, rows.ndim)))
