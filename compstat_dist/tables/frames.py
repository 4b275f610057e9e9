"""Other libraries' tables as pandas objects, and back: Polars, Arrow and xarray."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from compstat_dist.errors import InputError, warn

_PLAIN = (np.ndarray, pd.DataFrame, pd.Series, list, tuple, range, str)


def is_dask_frame(data: Any) -> bool:
    return hasattr(type(data), "map_partitions")


def as_pandas(data: Any, name: str) -> Any:
    """A table as a DataFrame with the same columns. Anything else is returned as it is.

    The rows of a DataArray are along its first dimension, and the labels of the others name its
    columns. A table that is not in memory is refused, since loading it may not be what was meant.
    """
    if isinstance(data, _PLAIN):
        return data
    if is_dask_frame(data):
        raise InputError(
            f"{name} is a dask {type(data).__name__}, which would be loaded whole here. If it fits "
            f"in memory, give {name}.compute()."
        )
    if hasattr(data, "isel"):
        return _of_xarray(data, name)
    import narwhals

    table = narwhals.from_native(data, pass_through=True)
    if isinstance(table, narwhals.LazyFrame):
        raise InputError(f"{name} is a lazy table. If it fits in memory, collect it first.")
    if not isinstance(table, narwhals.DataFrame):
        return data
    try:
        frame = table.to_pandas()
    except ImportError:
        raise InputError(
            f"{name}: this table needs pyarrow: pip install 'compstat-dist[parquet]'."
        ) from None
    from_pandas = getattr(getattr(data, "schema", None), "pandas_metadata", None)
    return frame if from_pandas else with_sorted_categories(frame)


def with_sorted_categories(frame: pd.DataFrame) -> pd.DataFrame:
    """Outside pandas, the order of categories that are not `ordered` is an accident."""
    for label, column in frame.select_dtypes("category").items():
        if not column.cat.ordered:
            used = column.cat.remove_unused_categories()
            frame[label] = used.cat.reorder_categories(used.cat.categories.sort_values())
    return frame


def warn_if_loaded(data: Any, name: str) -> None:
    """For a dask frame that a method takes as an array."""
    if is_dask_frame(data):
        warn(
            f"{name} is a dask {type(data).__name__}, but this call needs all of it at once, and "
            f"so loads it whole. If that is meant, give {name}.compute()."
        )


def _of_xarray(data: Any, name: str) -> Any:
    if hasattr(data, "data_vars"):
        if len(data.dims) != 1:
            raise InputError(
                f"{name} is a Dataset with the dimensions {list(data.dims)}, so it is no table. "
                "Give one of its variables, with the rows' dimension first."
            )
        return data.to_dataframe()[list(data.data_vars) + _other_coordinates(data)]
    if data.ndim < 2:
        return data
    first, *others = map(data.get_index, data.dims)
    labels = [", ".join(map(str, one)) for one in product(*others)]
    columns = others[0] if len(others) == 1 else labels
    return pd.DataFrame(data.to_numpy().reshape(len(first), len(labels)), first, columns)


def _other_coordinates(data: Any) -> list[Any]:
    return [name for name, one in data.coords.items() if one.ndim and name not in data.dims]


def restorer(data: Any) -> Callable[[pd.DataFrame], Any] | None:
    """What turns some rows of `as_pandas(data)` into the kind of `data`, if that is another."""
    if isinstance(data, _PLAIN):
        return None
    if hasattr(data, "data_vars"):
        return partial(_as_dataset, *data.dims)
    if hasattr(data, "isel"):
        labels = {dim: data.indexes[dim] for dim in data.dims[1:] if dim in data.indexes}
        return partial(_as_array, data.dims, data.shape[1:], labels) if data.ndim > 1 else None
    import narwhals

    table = narwhals.from_native(data, pass_through=True)
    is_table = isinstance(table, narwhals.DataFrame)
    return partial(_as_table, table.implementation.value) if is_table else None


def _as_dataset(dim: str, rows: pd.DataFrame) -> Any:
    return rows.rename_axis(dim).to_xarray()


def _as_array(dims: Any, shape: tuple[int, ...], labels: Any, rows: pd.DataFrame) -> Any:
    from xarray import DataArray

    return DataArray(rows.to_numpy().reshape(len(rows), *shape), labels, dims)


def _as_table(library: Any, rows: pd.DataFrame) -> Any:
    import narwhals
    import pyarrow

    arrow = pyarrow.Table.from_pandas(rows, preserve_index=False)
    return narwhals.from_arrow(arrow, backend=library).to_native()
