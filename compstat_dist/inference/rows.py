"""Tables held as a dict or a record of arrays, perhaps nested, that share their first axis."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from compstat_dist.records import contents

_Table = TypeVar("_Table")


def map_arrays(function: Callable[..., Any], *tables: Any) -> Any:
    """A like table of `function` of each array, or of each set of corresponding arrays.

    An entry that is None in any of the tables is None in the result.
    """
    for table in tables:
        if table is None:
            return None
    if type(tables[0]) is np.ndarray or (first := contents(tables[0])) is None:
        return function(*tables)
    each: list[Any] = [first, *map(contents, tables[1:])]
    found = {name: map_arrays(function, *[one[name] for one in each]) for name in first}
    return found if isinstance(tables[0], dict) else type(tables[0])(**found)


def take(table: _Table, rows: Any) -> _Table:
    """The same `rows` of every array."""
    return map_arrays(lambda array: array[rows], table)


def join(tables: Sequence[_Table], axis: int = 0) -> _Table:
    """Like tables, with their arrays end to end."""
    return map_arrays(lambda *arrays: np.concatenate(arrays, axis), *tables)


def between(table: _Table, numbers: np.ndarray, start: int, stop: int) -> _Table:
    """The rows whose `numbers`, which ascend, are from `start` up to `stop`."""
    return take(table, slice(*np.searchsorted(numbers, [start, stop])))
