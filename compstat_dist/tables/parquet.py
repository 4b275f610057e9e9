"""Parquet files, whose columns keep the types that they were saved with."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from compstat_dist.errors import InputError, warn
from compstat_dist.tables.cells import stripped
from compstat_dist.tables.header import require_distinct
from compstat_dist.tables.limits import require_shape, require_unpacked


@contextmanager
def reading_parquet(subject: str = "it") -> Iterator[None]:
    try:
        import pyarrow
    except ImportError:
        raise InputError(
            "Parquet files need pyarrow: pip install 'compstat-dist[parquet]'."
        ) from None
    try:
        yield
    except InputError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise InputError(
            f"{subject} is not a sound Parquet file ({error}). Save it again."
        ) from None


def read_parquet(path: Path) -> pd.DataFrame:
    with reading_parquet():
        from pyarrow import parquet

        _require_fit(path)
        with path.open("rb") as file:
            table = pd.read_parquet(file, engine="pyarrow")
        saved = parquet.read_schema(path).pandas_metadata
    if table.empty:
        raise InputError("it is empty.")
    named = [name for name in table.index.names if name is not None and name not in table]
    table = (table.reset_index(named) if named else table).reset_index(drop=True)
    for name in lost_categories(table, saved):  # programs may do arithmetic on such a column
        warn(
            f"Column {name!r} of {path.name} was saved as categories, but is read as plain values. "
            f"If they are labels, write C({name}) in a formula, or use astype('category')."
        )
    table.columns = [str(name).strip() for name in table.columns]
    require_distinct(table.columns)
    return without_stray_spaces(table)


def lost_categories(table: pd.DataFrame, metadata: dict[str, Any] | None) -> list[Hashable]:
    """The columns that pandas's `metadata` says were categorical, and that no longer are.

    Parquet keeps categories only of text. Read as numbers, they enter a formula as one slope.
    """
    columns = metadata["columns"] if metadata else ()
    saved = {one["field_name"] for one in columns if one["pandas_type"] == "categorical"}
    return [
        name for name, kind in table.dtypes.items() if str(name) in saved and kind != "category"
    ]


def without_stray_spaces(table: pd.DataFrame) -> pd.DataFrame:
    for name, column in table.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            if _is_text(column.cat.categories):
                order = stripped(column.cat.categories.to_series()).dropna().unique()
                labels = stripped(column.astype(column.cat.categories.dtype))
                table[name] = pd.Categorical(labels, order, column.cat.ordered)
        elif _is_text(column):
            table[name] = stripped(column)
    return table


def _is_text(values: pd.Series | pd.Index) -> bool:
    return bool(pd.api.types.infer_dtype(values) == "string")


def _require_fit(path: Path) -> None:
    """Work out the size in memory before anything is expanded to it."""
    from pyarrow import compute, parquet

    metadata = parquet.read_metadata(path)
    require_shape(metadata.num_rows, metadata.num_columns)
    require_unpacked(
        sum(metadata.row_group(j).total_byte_size for j in range(metadata.num_row_groups))
    )
    schema = metadata.schema.to_arrow_schema()
    require_distinct(schema.names)
    for field in schema:
        if field.type.num_fields:
            raise InputError(f"column {field.name!r} holds lists or records. Save it without them.")
    columns = list(metadata.schema)
    size = metadata.num_rows * sum(max(column.length, 0) for column in columns)
    require_unpacked(size)
    # Repeated text is stored once, so its size shows only when the repeats are counted.
    texts = [column.name for column in columns if column.physical_type == "BYTE_ARRAY"]
    with parquet.ParquetFile(path, read_dictionary=texts) as file:
        for batch in file.iter_batches(2**20, columns=texts) if texts else ():
            for array in batch.columns:
                if hasattr(array, "dictionary"):
                    lengths = compute.binary_length(array.dictionary).take(array.indices)
                    size += compute.sum(lengths).as_py() or 0
            require_unpacked(size)
