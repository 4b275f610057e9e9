"""The columns that the model reads, as the arrays of `constant_data`, and back.

They let a later process code new rows as the formula coded these. A header may be any text, so the
arrays are numbered, and the run's `result` lists their names.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from compstat_dist.store.reader import Snapshot


class StoredInputs(NamedTuple):
    names: list[str]
    arrays: dict[str, np.ndarray]


def stored_inputs(table: pd.DataFrame, wanted: Collection[str]) -> StoredInputs:
    """A column of anything but numbers is stored as codes, beside its categories."""
    places = [j for j, name in enumerate(table.columns) if str(name) in wanted]
    arrays = {}
    for number, place in enumerate(places):
        column, key = table.iloc[:, place], f"column_{number}"
        if not isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.kind in "biuf":
            numeric = column.to_numpy(float, na_value=np.nan)
            plain = getattr(column.dtype, "numpy_dtype", column.dtype)
            arrays[key] = numeric if column.hasnans else column.to_numpy(plain)
        else:
            coded = pd.Categorical(column)
            arrays[key], found = coded.codes.astype(np.int64), coded.categories
            kept = (
                found.to_numpy() if found.dtype.kind in "biuf" else np.array(list(map(str, found)))
            )
            arrays[f"{key}_categories"] = kept
    return StoredInputs([str(table.columns[place]) for place in places], arrays)


def fitted_table(snapshot: Snapshot) -> pd.DataFrame:
    columns = {}
    for number, name in enumerate(snapshot.result["columns"]):
        values = snapshot.read(path := f"constant_data/column_{number}")
        if f"{path}_categories" in snapshot:
            categories = snapshot.read(f"{path}_categories").tolist()
            columns[name] = pd.Categorical.from_codes(values, categories)
        else:
            columns[name] = values
    return pd.DataFrame(columns, pd.RangeIndex(snapshot.length("observed_data/response")))
