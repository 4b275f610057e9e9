"""The pieces of a table, written to one file."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def write_csv(frames: Iterable[pd.DataFrame], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        for number, frame in enumerate(frames):
            for name in frame.select_dtypes(exclude=["number", "bool"]):
                frame[name] = frame[name].map(_as_text)
            header = list(map(_as_text, frame.columns)) if number == 0 else False
            frame.to_csv(file, index=False, header=header, lineterminator="\r\n")


def _as_text(text: str) -> str:
    """A spreadsheet takes a cell that starts with an apostrophe for text, never for a formula."""
    return f"'{text}" if text.lstrip(" ").startswith(_FORMULA_STARTS) else text


def write_parquet(frames: Iterable[pd.DataFrame], path: Path) -> None:
    from pyarrow import Table, parquet

    tables = (Table.from_pandas(frame, preserve_index=False) for frame in frames)
    first = next(tables)
    with parquet.ParquetWriter(path, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
