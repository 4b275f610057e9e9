"""Whether a Polars, Arrow or xarray table reaches the estimator as a DataFrame or as an array.

Estimators that index such a table by position rely on an array, and stored runs are known by that
array's digest. So it becomes a DataFrame only in a call that could not run on an array.
"""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from compstat_dist.methods.validation.parts import parts
from compstat_dist.tables.frames import as_pandas


def with_columns(X: Any, estimator: Any, named: bool) -> Any:
    """`X` as a DataFrame if its columns are needed, as they are if an argument has `named` one."""
    if named or hasattr(X, "data_vars") or not hasattr(X, "__array__"):
        return as_pandas(X, "X")
    if not (selections := list(_selections(estimator))):
        return X
    table = as_pandas(X, "X")
    columns = getattr(table, "columns", ())
    return table if any(callable(one) or one in columns for one in selections) else X


def is_other_table(X: Any) -> bool:
    """Whether it has labelled columns, but is not pandas's."""
    labelled = hasattr(type(X), "columns") or (hasattr(X, "isel") and X.ndim == 2)
    return labelled and not isinstance(X, pd.DataFrame)


def _selections(estimator: Any) -> Iterator[Any]:
    """The names by which its parts pick columns, and any `make_column_selector`."""
    for part in parts(estimator):
        picks: list[Any] = [getattr(part, "categorical_features", None)]
        if hasattr(type(part), "named_transformers_"):  # a ColumnTransformer
            picks += [entry[-1] for entry in part.transformers]
        for pick in picks:
            if type(pick).__name__ == "make_column_selector":
                yield pick
            elif isinstance(pick, slice):
                yield from (end for end in (pick.start, pick.stop) if isinstance(end, str))
            else:
                names = pick if pd.api.types.is_list_like(pick) else [pick]
                yield from (name for name in names if isinstance(name, str))
