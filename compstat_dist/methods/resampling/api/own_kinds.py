"""Polars, Arrow and xarray data, which are resampled as pandas objects."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import update_wrapper
from typing import Any

import numpy as np
import pandas as pd

from compstat_dist.errors import InputError
from compstat_dist.tables.frames import as_pandas, is_dask_frame, restorer, warn_if_loaded


def in_pandas(data: Any, *names: Any) -> Any:
    """`names` are the arguments that may name its columns."""

    def converted(part: Any, title: str) -> Any:
        if isinstance(part, str | os.PathLike):
            raise InputError(
                f"{title} is a path. Read a file with cs.read_table. A folder of Parquet files is "
                "taken by bootstrap alone"
                + ("." if os.path.exists(part) else ", but this is none.")  # noqa: PTH110
            )
        if is_dask_frame(part) and all(one is None for one in names):
            warn_if_loaded(part, title)
            return np.asarray(part)
        return as_pandas(part, title)

    if isinstance(data, tuple):
        return tuple(converted(part, f"data[{j}]") for j, part in enumerate(data))
    return converted(data, "data")


def for_own_kind(function: Any, data: Any, columns: Any) -> Any:
    """`function`, made to get its tables as the kind that `data` are."""
    first = data[0] if isinstance(data, tuple) and data else data
    if not callable(function) or (columns is not None and hasattr(first, "isel")):
        return function
    return function if (restore := restorer(first)) is None else _InOwnKind(function, restore)


class _InOwnKind:
    """Release 0.1.0 gave such tables as arrays, so a function that raises gets that form too."""

    def __init__(self, function: Callable[..., Any], restore: Callable[[Any], Any]) -> None:
        update_wrapper(self, function, updated=())
        self.func, self._restore = function, restore

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        try:
            return self.func(*_converted(arguments, self._restore), **keywords)
        except Exception:
            with suppress(Exception):
                return self.func(*_converted(arguments, np.array), **keywords)
            raise


def _converted(argument: Any, convert: Callable[[Any], Any]) -> Any:
    if isinstance(argument, tuple):
        return tuple(_converted(one, convert) for one in argument)
    return convert(argument) if isinstance(argument, pd.DataFrame) else argument
