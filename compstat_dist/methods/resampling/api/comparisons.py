"""From the arguments of `permutation_test` to the samples that it compares, and how."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from compstat_dist.errors import InputError
from compstat_dist.methods.resampling.api import exchanges
from compstat_dist.methods.resampling.api.samples import parts_of, select
from compstat_dist.methods.resampling.api.statistics import (
    column_labels,
    name_of,
    study_for,
)
from compstat_dist.methods.resampling.api.study import Study, column_names, gather
from compstat_dist.methods.resampling.named import ASSOCIATIONS, NAMED
from compstat_dist.tables.columns import require_column


def compared(
    data: Any, statistic: Any, kind: str, arguments: dict[str, Any], labels: Any, nan_policy: str
) -> tuple[Study, exchanges.Exchange]:
    name, by, columns, value = name_of(statistic), *map(arguments.get, ("by", "columns", "value"))
    if name == "quantile":
        raise InputError("statistic='quantile' does not compare samples. Give a function.")
    if by is not None and kind == "association" and (value is not None or name is not None):
        data, labels = _against_column(_table(data), _needed(value, name), labels)
        columns = value = None
    elif by is not None and value is None:
        _needed(value, name)
        if columns is not None:
            chosen = list(columns) if pd.api.types.is_list_like(columns) else [columns]
            columns = chosen if by in chosen else [*chosen, by]
        design = {"columns": columns, "nan_policy": nan_policy, "labels": labels}
        study = gather(_table(data), numeric=False, paired=kind == "paired", **design)
        return study, exchanges.of_a_column(study, statistic, by)
    if value is None and not isinstance(data, tuple) and _has_samples(data, name, columns, labels):
        data, labels, columns = *_columns_as_samples(data, kind, columns, labels), None
    count = len(data) if isinstance(data, tuple) else 1 + (by is not None)
    paired = kind == "paired" or (name == "t" and count == 1)
    design = {"columns": columns, "nan_policy": nan_policy, "labels": labels}
    design["paired"] = paired or kind == "association"
    if kind == "association":
        study = _associated(data, name, value, design)
        return study, exchanges.of_the_last_sample(study, statistic)
    if name == "t" and paired:
        study = study_for("t" if count == 1 else "welch_t", data, value, **design)
        return study, exchanges.of_signs(study)
    if count == 1 and name == "mean_difference" and paired:
        statistic = name = "mean"
    elif count < 2 - paired:
        if value is not None:
            raise InputError("value needs `by` too: the column that says which group a row is in.")
        raise InputError("data must be a tuple of two or more samples, such as (a, b).")
    elif count > 1 and name is not None and NAMED[name].samples == 1:
        mend = "Use 'mean_difference' or 'welch_t'"
        mend = 'Add kind="association"' if name in ASSOCIATIONS else mend
        mend = (
            "Add kind=\"paired\" for pairs, list outcomes as `value`, or use 'welch_t'"
            if name == "t"
            else mend
        )
        raise InputError(f"statistic={name!r} does not compare samples. {mend}, or a function.")
    study = study_for(name, data, value, **design)
    return study, exchanges.between_samples(study, statistic)


def _has_samples(data: Any, name: str | None, columns: Any, labels: dict[str, Any]) -> bool:
    """Whether a table's columns are samples, and not outcomes that are tested one by one."""
    if name is None or NAMED[name].samples != 1 or NAMED[name].columns != 1:
        return True
    (table,) = parts_of(data).values()
    width = math.prod(table.shape[1:]) - len(column_names(*labels.values()))
    width = width if columns is None else np.size(columns)
    return bool(name == "t" and width == 2)  # which are pairs


def _against_column(
    table: pd.DataFrame, value: Any, labels: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The columns `value` and the column `by` as two samples, and the other labels as arrays."""
    arrays = _as_arrays(table, labels)
    if labels["by"] in (list(value) if pd.api.types.is_list_like(value) else [value]):
        raise InputError(f"value and by are both {labels['by']!r}. Name two different columns.")
    return (select(table, "data", value, "value"), arrays["by"]), arrays | {"by": None}


def _as_arrays(table: pd.DataFrame, labels: dict[str, Any]) -> dict[str, Any]:
    named = (key for key, given in labels.items() if column_names(given))
    return labels | {key: table[require_column(table, key, labels[key])] for key in named}


def paired_by_order(study: Study) -> bool:
    """Whether only the order of a long table's rows says which of them may change places."""
    labels = study.labels
    if "by" not in labels or "clusters" in labels:
        return False
    return bool(
        labels["pairs"].nunique() > (labels["strata"].nunique() if "strata" in labels else 1)
    )


def _needed(value: Any, name: str | None) -> Any:
    if value is None and name is not None:
        raise InputError(f"value is needed for statistic={name!r}: name the column of numbers.")
    return value


def _table(data: Any) -> pd.DataFrame:
    if not isinstance(data, pd.DataFrame):
        raise InputError(
            f"by names a column of a DataFrame, but data is a {type(data).__name__}. Leave it out."
        )
    return data


def _columns_as_samples(
    data: Any, kind: str, columns: Any, labels: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """A table's columns as a tuple, and the labels that were among them as arrays."""
    (table,) = parts_of(data).values()
    if kind == "independent" and columns is None:
        raise InputError(
            "by is needed with a DataFrame: name the column of groups, and with `value` that of "
            "the numbers. Or name a column for each sample in `columns`."
            if isinstance(table, pd.DataFrame)
            else "data must be a tuple of two or more samples, such as (a, b)."
        )
    named = []
    if isinstance(table, pd.DataFrame):
        named, labels = column_names(*labels.values()), _as_arrays(table, labels)
    if columns is not None:
        table = select(table, "data", columns)
    elif named:
        table = table.drop(columns=named)
    if table.ndim == 1:
        return (table,), labels
    return tuple((c for _, c in table.items()) if hasattr(table, "iloc") else table.T), labels


def _associated(data: Any, name: str | None, value: Any, design: dict[str, Any]) -> Study:
    if value is not None:
        raise InputError("value needs `by` too: the column that is shuffled against it.")
    if name is not None and name not in ASSOCIATIONS:
        raise InputError(
            f"statistic={name!r} does not measure association. Use 'corr', 'spearman', "
            "or a function."
        )
    if len(data) > 2 or (name and len(data) < 2):
        raise InputError(
            f'kind="association" takes two samples or columns, not {len(data)}. Pick them with '
            "`columns`, or shuffle one column against all the others with `by`."
        )
    study = gather(data, numeric=bool(name), **design)
    if name is None:
        return study
    parts = dict(sorted(study.parts.items(), key=lambda part: part[1].size == len(part[1])))
    several, other = parts.values()
    if other.size > len(other):
        raise InputError(
            f"data: both samples have several columns, but statistic={name!r} takes each column of "
            "one against a single other. Pick with `columns`, or give a function."
        )
    return replace(study, parts=parts, names=column_labels(several))
