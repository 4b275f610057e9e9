"""Checks of a table's columns that name the offending rows."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from compstat_dist.errors import InputError, suggestion


def require_column(frame: pd.DataFrame, argument: str, label: Any) -> Hashable:
    if not isinstance(label, Hashable):
        raise InputError(f"{argument} must name a column, not be a {type(label).__name__}.")
    if label not in frame.columns:
        raise InputError(
            f"{argument}: data has no column {label!r}. {suggestion(label, frame.columns)}"
        )
    if frame[label].ndim > 1:
        raise InputError(f"data has two columns named {label!r}. Rename or drop one.")
    return label


def refuse_rows(column: pd.Series, bad: np.ndarray, name: str, label: Hashable, rule: str) -> None:
    if not bad.any():
        return
    row, others = int(bad.argmax()), int(bad.sum()) - 1
    value = column.iloc[row]
    shown = repr(str(value)[:40]) if isinstance(value, str) else str(value).replace("nan", "NaN")
    hint = f"{column.index.name or 'index'} {column.index[row : row + 1].tolist()[0]!r}"
    where = f"row {row + 1} ({hint})" + ("" if label is None else f" of column {label!r}")
    more = f", and {others:,} more like it" if others else ""
    raise InputError(f"{name}: {where} is {shown}{more}. {rule}.")
