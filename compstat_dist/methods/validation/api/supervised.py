"""Checking the features, outcomes, groups and weights that are to be cross-validated."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from compstat_dist.errors import InputError, suggestion
from compstat_dist.methods.validation.api.tables import is_other_table, with_columns
from compstat_dist.methods.validation.data import Supervised, take
from compstat_dist.models.labels import require_same_order
from compstat_dist.models.numbers import as_array, numbers
from compstat_dist.tables.frames import warn_if_loaded


def as_data(
    X: Any, y: Any, groups: Any, sample_weight: Any, estimator: Any, omit: bool, pairwise: bool
) -> tuple[Supervised, int]:
    """The checked rows, and how many were omitted for a missing `y`."""
    named = [name for name in (y, groups, sample_weight) if np.isscalar(name)]
    X = with_columns(X, estimator, bool(named))
    warn_if_loaded(X, "X")
    unlabelled = is_other_table(X)
    X = _features(X)
    outcomes = _column("y", y, X)
    labels = None if groups is None else _column("groups", groups, X)
    weights = None if sample_weight is None else _column("sample_weight", sample_weight, X)
    if named:
        X = X.drop(columns=named)
    if pairwise and X.shape != (len(outcomes),) * 2:
        raise InputError(f"X must be square for a precomputed kernel, not of shape {X.shape}.")
    missing = outcomes.isna().to_numpy()
    if missing.any() and not omit:
        raise InputError(
            f"y is missing in {missing.sum():,} of its rows, first at index {missing.argmax()}. "
            'Correct them, or leave them out with nan_policy="omit".'
        )
    rows = np.flatnonzero(~missing)
    if len(rows) < 2:
        raise InputError(f"y has {len(rows)} usable rows; cross-validation needs at least 2.")
    if missing.any():
        X = take(X, rows, rows if pairwise else None)
    y = _outcomes(outcomes.iloc[rows], rows)
    groups, units = None, np.arange(len(rows))
    if labels is not None:
        if (gaps := labels.iloc[rows].isna().to_numpy()).any():
            raise InputError(
                f"groups is missing at index {rows[gaps.argmax()]}. Give every row one."
            )
        groups = _plain(labels.iloc[rows])
        units = np.unique(groups, return_inverse=True)[1].astype(np.int64)
    checked = None if weights is None else _weights(weights.iloc[rows], rows)
    data = Supervised(X, y, groups, rows, units, pairwise, checked, unlabelled)
    return data, int(missing.sum())


def identity(data: Supervised) -> dict[str, Any]:
    """What tells these data from others."""
    X = data.X
    if sparse.issparse(X):
        X = X.shape, X.data, X.indices, X.indptr
    weights = {} if data.weights is None else {"sample_weight": data.weights}
    return {"X": X, "y": (data.y, data.rows), "groups": data.groups, **weights}


def _features(X: Any) -> Any:
    if sparse.issparse(X):
        return X.tocsr()
    if isinstance(X, pd.DataFrame | pd.Series):
        return X
    try:
        array = as_array(X)
    except ValueError:
        raise InputError("X has rows of different lengths. Give it one shape.") from None
    if np.ma.is_masked(array):
        raise InputError("X has masked values. Fill them, with NaN if the estimator takes that.")
    array = np.asarray(array)
    if not array.ndim:
        mend = " Read a file with cs.read_table." if isinstance(X, str) else ""
        raise InputError(
            f"X must be an array, a DataFrame or a sparse matrix, not a {type(X).__name__}.{mend}"
        )
    return array if array.dtype.kind != "U" or array is X else np.asarray(X, dtype=object)


def _column(argument: str, given: Any, X: Any) -> pd.Series:
    if np.isscalar(given):
        if not isinstance(X, pd.DataFrame):
            raise InputError(f"{argument}={given!r} names a column, but X is not a DataFrame.")
        if given not in X.columns:
            raise InputError(
                f"{argument}: X has no column {given!r}. {suggestion(given, X.columns)}"
            )
        given = X[given]
    if isinstance(given, pd.DataFrame) and given.shape[1] == 1:
        given = given.iloc[:, 0]
    if isinstance(given, pd.Series):
        require_same_order(argument, given, "X", X)
    else:
        values = given if isinstance(given, np.ndarray) else np.asarray(given, dtype=object)
        if isinstance(given, list | tuple) and any(map(np.ma.is_masked, given)):
            values = as_array(given)
        if values.ndim == 0 or values.shape[1:] not in ((), (1,)):
            raise InputError(
                f"{argument} must have one value a row, or name a column of X; it has shape "
                f"{values.shape}."
            )
        given = pd.Series(values.reshape(-1))
    if len(given) != X.shape[0]:
        raise InputError(f"{argument} has {len(given):,} rows, but X has {X.shape[0]:,}.")
    return given


def _plain(column: pd.Series) -> np.ndarray:
    """Numbers, or else strings as objects."""
    values = column.to_numpy()
    if values.dtype.kind == "O":
        values = pd.Series(values, dtype=object).infer_objects().to_numpy()
    if values.dtype.kind in "biuf":
        return values.copy()
    return np.array([str(value) for value in values], dtype=object)


def _outcomes(column: pd.Series, rows: np.ndarray) -> np.ndarray:
    y = _plain(column)
    if y.dtype.kind == "O":
        odd = np.array([not isinstance(value, str) for value in column])
        if odd.any():
            first = (odd if odd.mean() < 0.5 or odd.all() else ~odd).argmax()
            raise InputError(
                f"y must be all real numbers or all text, but index {rows[first]} holds "
                f"{column.iloc[first]!r}."
            )
    elif (infinite := np.isinf(y)).any():
        raise InputError(f"y is infinite at index {rows[infinite.argmax()]}. Correct that row.")
    return y


def _weights(column: pd.Series, rows: np.ndarray) -> np.ndarray:
    if (gaps := column.isna().to_numpy()).any():
        raise InputError(
            f"sample_weight is missing (NaN) at index {rows[gaps.argmax()]}. Give every row one."
        )
    if (weights := numbers(column.to_numpy())) is None:
        first = next((i for i, value in enumerate(column) if numbers(value) is None), 0)
        raise InputError(
            f"sample_weight must be real numbers, but index {rows[first]} holds "
            f"{column.iloc[first]!r}."
        )
    for fault, bad in (("negative", weights < 0), ("infinite", np.isinf(weights))):
        if bad.any():
            raise InputError(
                f"sample_weight is {fault} at index {rows[bad.argmax()]}. Weights must be finite "
                "and at least 0."
            )
    if not weights.any():
        raise InputError("sample_weight is 0 in every row. Some weights must be positive.")
    return weights.copy()
