"""The groups in which every method on a series stores its data and its states."""

from collections.abc import Mapping

import numpy as np

from compstat_dist.inference.method import Tables
from compstat_dist.models.series import Series

PATH_DIMS = ("time", "state")


def store_observed(tables: Tables, series: Series) -> None:
    tables.put("observed_data", {"time": series.times}, ["time"])
    dims = ["time", "column"][: series.values.ndim]
    tables.put("observed_data", {"y": series.values.astype(float)}, dims)


def append_in_time(tables: Tables, group: str, columns: Mapping[str, np.ndarray]) -> None:
    for name, values in columns.items():
        tables.append(group, {name: values}, ["time", "state"][: values.ndim])
