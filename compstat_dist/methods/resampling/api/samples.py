"""Checking the data that are to be resampled."""

import math
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from compstat_dist.errors import InputError
from compstat_dist.methods.resampling.data import Sample
from compstat_dist.methods.resampling.schemes import MOST_ROWS
from compstat_dist.models.numbers import as_array
from compstat_dist.stats import ties
from compstat_dist.tables.columns import refuse_rows, require_column

MISSING = 'To leave out rows with missing values, set nan_policy to "omit"'
_NUMERIC = "biuf"
_FEW_COLUMNS = 8  # that are as quick to check one by one
_COMPARED_ROWS, _BEYOND_CHANCE = 2000, 4.2  # the second in standard errors


def parts_of(data: Any) -> dict[str, Sample]:
    """The samples in `data`, each an array, Series or DataFrame, by the name that errors use."""
    if not isinstance(data, tuple):
        return {"data": _as_array(data, "data")}
    if not data:
        raise InputError("data is an empty tuple; it must hold at least one sample.")
    if all(np.isscalar(part) for part in data):
        raise InputError("data: a tuple holds independent samples. Give one sample as a list.")
    return {f"data[{j}]": _as_array(part, f"data[{j}]") for j, part in enumerate(data)}


def checked_sample(data: Sample, name: str, numeric: bool, labels: Collection[Hashable]) -> Sample:
    """A copy of the sample with a fresh index.

    With `numeric`, every value must be a number. Otherwise a column may hold labels instead, and
    those named in `labels` are not looked at.
    """
    if not data.size:
        raise InputError(f"{name} is empty; a sample needs at least one row of values.")
    if len(data) > MOST_ROWS:
        raise InputError(f"{name} has {len(data):,} rows; the most is {MOST_ROWS:,}.")
    if isinstance(data, np.ndarray):
        return _checked_array(data, name, numeric)
    if isinstance(data, pd.Series):
        return _checked_column(data, name, data.name, numeric).reset_index(drop=True)
    for label in data.columns[data.columns.duplicated()]:
        require_column(data, name, label)
    frame = data.reset_index(drop=True)
    plain = all(isinstance(one, np.dtype) and one.kind in _NUMERIC for one in set(data.dtypes))
    if plain and data.shape[1] > _FEW_COLUMNS and np.isfinite(data.to_numpy(float)).all():
        return frame
    for label, column in data.items():
        if (
            label not in labels
            and (checked := _checked_column(column, name, label, numeric)) is not column
        ):
            frame[label] = checked.to_numpy()
    return frame


def rounding_facts(samples: Sequence[Sample]) -> dict[str, Any]:
    """The data's `resolution`, `precision` and `contrast`, from which ties are judged."""

    def numeric_tables() -> Iterator[np.ndarray]:
        for sample in samples:
            if isinstance(sample, pd.DataFrame):
                kinds = (dtype for dtype in sample.dtypes.unique() if dtype.kind in _NUMERIC)
                blocks = [sample.loc[:, (sample.dtypes == dtype).to_numpy()] for dtype in kinds]
                yield from (
                    b.to_numpy(getattr(b.dtypes.iloc[0], "numpy_dtype", None)) for b in blocks
                )
            else:
                yield np.asarray(sample).reshape(len(sample), -1)

    tables = [table for table in numeric_tables() if table.dtype.kind in _NUMERIC]
    rows = sum(map(len, samples))
    return {
        "resolution": ties.resolution(tables, rows),
        "precision": max(map(ties.precision_of, [np.empty(0), *tables])),
        "contrast": max((ties.contrast(table, rows) for table in tables), default=0.0),
    }


def correlation_by_row(data: Any, samples: Sequence[Sample]) -> float | None:
    """Spearman's, if a tuple's two samples go together row by row far beyond chance."""
    if not (isinstance(data, tuple) and len(samples) == 2 and len(samples[0]) == len(samples[1])):
        return None
    x, y = (np.asarray(sample)[:_COMPARED_ROWS] for sample in samples)
    if len(x) < 5 or not all(one.ndim == 1 and one.dtype.kind in _NUMERIC for one in (x, y)):
        return None
    if any((one[1:] >= one[:-1]).all() or (one[1:] <= one[:-1]).all() for one in (x, y)):
        return None  # sorted samples go together, however they were drawn
    found = float(np.corrcoef(rankdata(x), rankdata(y))[0, 1])
    fisher = math.atanh(min(abs(found), 0.99)) * math.sqrt((len(x) - 3) / 1.06)
    return found if fisher > _BEYOND_CHANCE else None


def select(data: Any, name: str, columns: Any, argument: str = "columns") -> Sample:
    if not isinstance(data, pd.DataFrame):
        raise InputError(
            f"columns picks from a DataFrame, but {name} is a {type(data).__name__}. Leave it out."
        )
    if not pd.api.types.is_list_like(columns):
        return data[require_column(data, argument, columns)]
    if isinstance(columns, set | frozenset):
        raise InputError(f"{argument} must be a list, because their order matters.")
    chosen, known = list(columns), set(data.columns.drop_duplicates(keep=False).tolist())
    for label in chosen:
        if not (isinstance(label, Hashable) and label in known):
            require_column(data, argument, label)
    if not chosen or len(set(chosen)) < len(chosen):
        shown = repr(chosen)[:200]
        raise InputError(f"{argument} must name one or more different columns, not {shown}.")
    return data.loc[:, chosen]


def _as_array(data: Any, name: str) -> Sample:
    if isinstance(data, pd.DataFrame | pd.Series):
        return data
    try:
        array: Any = as_array(data)
    except ValueError:
        raise InputError(
            f"{name} has rows of different lengths. Give independent samples as a tuple: (a, b)."
        ) from None
    if np.ma.is_masked(array):
        known = array.data if array.dtype.kind in _NUMERIC else array.tolist()
        return np.where(array.mask, np.nan, known)
    array = np.asarray(array)
    if not array.ndim:
        mend = ""
        if isinstance(data, Mapping):
            mend = " Make it a DataFrame, or a tuple of its values."
        raise InputError(
            f"{name} must be an array, a list, a Series or a DataFrame, or a tuple of them, "
            f"not a {type(data).__name__}.{mend}"
        )
    if array.dtype.names:
        raise InputError(f"{name} is a structured array. Make it a DataFrame.")
    if array.dtype.kind in "US" and not isinstance(data, np.ndarray):
        return np.asarray(data, dtype=object)  # so that numbers beside text stay numbers
    return array


def _checked_array(array: np.ndarray, name: str, numeric: bool) -> np.ndarray:
    if array.dtype.kind in _NUMERIC and np.isfinite(array).all():
        return np.array(array, order="C")
    columns = []
    for number, values in enumerate(array.reshape(len(array), -1).T):
        column = pd.Series(values, dtype=object if values.dtype.kind in "OUST" else None)
        label = number if array.ndim > 1 else None
        columns.append(_checked_column(column, name, label, numeric).to_numpy())
    return np.stack(columns, axis=1).reshape(array.shape)


def _checked_column(column: pd.Series, name: str, label: Hashable, numeric: bool) -> pd.Series:
    """`column` itself, or its numbers if they were held as text or as objects."""

    def refuse(bad: Any, rule: str) -> None:
        refuse_rows(column, np.asarray(bad), name, label, rule)

    plain = isinstance(column.dtype, np.dtype) and column.dtype.kind in _NUMERIC
    if plain and np.isfinite(column.values).all():
        return column
    refuse(column.isna(), MISSING)
    values, categorical = column, isinstance(column.dtype, pd.CategoricalDtype)
    if column.dtype.kind in "OU" and (numeric or not categorical):
        objects = column.astype(object)
        values = pd.to_numeric(objects, errors="coerce")
        unread = values.isna().to_numpy()
        if numeric:
            refuse(unread, "The statistic needs numbers: correct or drop such rows")
        elif unread.mean() > 0.5:
            return column
        else:
            refuse(unread, "The rest are numbers: correct it, or give labels dtype 'category'")
            if pd.api.types.infer_dtype(objects) == "string":  # such as postcodes
                return column
    if values.dtype.kind in "fc":
        refuse(np.isinf(values.to_numpy()), "Values must be finite: correct or drop such rows")
    if numeric and values.dtype.kind not in _NUMERIC:
        where = name if label is None else f"{name}: column {label!r}"
        raise InputError(f"{where} holds {values.dtype} values. Convert them to real numbers.")
    return values
