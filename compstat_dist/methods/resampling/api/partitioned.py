"""`bootstrap` of a dask DataFrame, or of a folder of Parquet files."""

import os
from functools import partial
from typing import Any

import pandas as pd

from compstat_dist.arguments import choice
from compstat_dist.errors import InputError
from compstat_dist.launch import Job
from compstat_dist.methods.resampling.api.jobs import goal_of, settings_of
from compstat_dist.methods.resampling.api.samples import checked_sample, select
from compstat_dist.methods.resampling.api.statistics import is_formula
from compstat_dist.methods.resampling.api.study import column_names, gather
from compstat_dist.methods.resampling.linear_model import LinearModel
from compstat_dist.methods.resampling.named import NAMED
from compstat_dist.methods.resampling.partitioned.method import PoissonBootstrap, Question
from compstat_dist.methods.resampling.partitioned.rows import Rows, rows_of
from compstat_dist.tables.columns import require_column
from compstat_dist.tables.frames import is_dask_frame
from compstat_dist.tables.limits import local_path
from compstat_dist.tables.partitions import ParquetFolder, PartitionedTable

_RESAMPLES = 1999  # by default, since each 512 read the whole table
_SUMS = ("mean", "ratio_of_means", "mean_difference", "ratio_difference", "median", "quantile")
_WAY_OUT = "If the columns that it needs fit in memory, load those and give them as data."


def is_partitioned(data: Any) -> bool:
    return is_dask_frame(data) or (
        isinstance(data, str | os.PathLike) and local_path(data).is_dir()
    )


def partitioned_job(
    data: Any, arguments: dict[str, Any], nan_policy: str, n_resamples: Any, mcse: Any
) -> Job:
    goal, statistic = goal_of(n_resamples, mcse, _RESAMPLES), arguments["statistic"]
    choice("nan_policy", nan_policy, ("raise", "omit"))
    if not (is_formula(statistic) or (isinstance(statistic, str) and statistic in _SUMS)):
        raise InputError(
            f"statistic: {'a function' if callable(statistic) else repr(statistic)} needs the "
            f"whole table, but this one is read a partition at a time. Use {', '.join(_SUMS)} or a "
            f"formula. {_WAY_OUT}"
        )
    for name in ("strata", "wild", "block_length", "simulator", "standard_error"):
        if arguments[name] is not None:
            raise InputError(f"{name} does not go with a table in partitions. {_WAY_OUT}")
    table = _opened(data)
    header = pd.DataFrame(columns=table.columns)
    labels = {name: arguments[name] for name in ("by", "clusters", "weights")}
    named = [require_column(header, name, one) for name, one in labels.items() if one is not None]
    question = _question(header, arguments, labels, nan_policy)
    partitions = table.partitions(list(dict.fromkeys([*question.columns, *named])))
    if not partitions:
        raise InputError("data is empty; a sample needs at least one row of values.")
    method = PoissonBootstrap(partitions, table.stamp(), question, goal)
    settings = settings_of(arguments) | {"partitions": len(partitions), "nan_policy": nan_policy}
    counts = {"n_resamples": goal.cap, "mcse": goal.mcse}
    return Job(method, settings, counts, {"names": ascii(question.columns)}, {})


def _opened(data: Any) -> PartitionedTable:
    if not is_dask_frame(data):
        return ParquetFolder(local_path(data))
    from compstat_dist.engine.dask_frames import DaskTable

    return DaskTable(data)


def _question(
    header: pd.DataFrame, arguments: dict[str, Any], labels: dict[str, Any], nan_policy: str
) -> Question:
    statistic, value, named = (
        arguments["statistic"],
        arguments["value"],
        column_names(*labels.values()),
    )
    design = labels["clusters"] is not None, labels["weights"] is not None
    if is_formula(statistic):
        linear = LinearModel(statistic, list(header.columns), value, named)
        if linear.listed:
            select(header, "data", linear.listed, "value")
        columns = linear.variables + (linear.listed or [])
        check = partial(_checked_rows, columns, linear.listed or [], labels, nan_policy)
        return Question(check, columns, *design, linear=linear, term=arguments["term"])
    if value is not None and arguments["columns"] is not None:
        raise InputError("columns and value both pick from the table. Leave one of them out.")
    argument, picked = ("columns", arguments["columns"]) if value is None else ("value", value)
    picked = [name for name in header.columns if name not in named] if picked is None else picked
    picked = picked if pd.api.types.is_list_like(picked) else [picked]
    columns, kind = list(select(header, "data", picked, argument).columns), NAMED[statistic]
    if labels["by"] in columns:
        raise InputError(f"{argument} and by are both {labels['by']!r}. Name different columns.")
    if (kind.samples == 2) != (labels["by"] is not None):
        mend = "needs `value` and `by`" if kind.samples == 2 else "is of one sample. Leave out `by`"
        raise InputError(f"statistic={statistic!r} {mend}.")
    levels = [0.5] if statistic == "median" else arguments["q"]
    if (kind.columns == 2 or levels) and len(columns) != kind.columns:
        raise InputError(
            f"Of a table in partitions, statistic={statistic!r} takes {kind.columns} of the "
            f"columns, not {len(columns):,}. Pick with `{argument}`."
        )
    if levels and len(levels) > 1:
        raise InputError("q: of a table in partitions, a run takes one level.")
    check = partial(_checked_rows, columns, columns, labels, nan_policy)
    return Question(check, columns, *design, kind.columns == 2, levels[0] if levels else None)


def _checked_rows(
    columns: list[Any],
    numeric: list[Any],
    labels: dict[str, Any],
    nan_policy: str,
    frame: pd.DataFrame,
    partition: int,
) -> tuple[Rows | None, int]:
    if not len(frame) or (nan_policy == "omit" and frame.isna().any(axis=1).all()):
        return None, len(frame)
    plain = numeric == columns
    study = gather(frame, numeric=plain, columns=columns, nan_policy=nan_policy, labels=labels)
    (table,) = study.samples
    if numeric and not plain:
        table[numeric] = checked_sample(table[numeric], "data", True, ())
    return rows_of(table, study.labels, partition), study.dropped
