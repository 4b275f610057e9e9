"""Checking the statistic of a resampling method, and binding it to the data."""

import math
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from compstat_dist.arguments import is_number
from compstat_dist.errors import InputError, suggestion
from compstat_dist.methods.resampling.api.study import Study, gather
from compstat_dist.methods.resampling.compiled_statistic import BuiltIn, Named
from compstat_dist.methods.resampling.data import Data, Sample, Samples
from compstat_dist.methods.resampling.named import NAMED, as_floats, value_of
from compstat_dist.methods.resampling.outputs import UNNAMED
from compstat_dist.methods.resampling.ranks import Quantile
from compstat_dist.methods.resampling.simulated import Simulations
from compstat_dist.methods.resampling.user_statistic import UserStatistic
from compstat_dist.models.calls import misfit_of
from compstat_dist.models.labels import labels_at
from compstat_dist.tables.columns import require_column

_BuiltIn = TypeVar("_BuiltIn", bound=BuiltIn)


def is_formula(statistic: Any) -> bool:
    return isinstance(statistic, str) and "~" in statistic


def name_of(statistic: Any) -> str | None:
    """The name of a named statistic, and None for a function."""
    if callable(statistic):
        return None
    if not isinstance(statistic, str) or statistic not in NAMED:
        raise InputError(
            f"statistic must be a function or the name of a statistic, not {statistic!r}. "
            f"{suggestion(statistic, NAMED)}"
        )
    return statistic


def checked_levels(statistic: Any, q: Any) -> list[float] | None:
    """Those of the statistic "quantile"."""
    if not (isinstance(statistic, str) and statistic == "quantile"):
        if q is not None:
            raise InputError('q is the level of statistic="quantile". Leave it out.')
        return None
    levels = list(q) if pd.api.types.is_list_like(q) else [q]
    if not levels or not all(is_number(level) and 0 <= level <= 1 for level in levels):
        raise InputError(f"q must be a number from 0 to 1, or a list of them, not {q!r}.")
    return list(dict.fromkeys(map(float, levels)))


def takes(name: str, count: int) -> bool:
    """Whether the named statistic is of that many samples."""
    return count == NAMED[name].samples or (NAMED[name].samples is None and count > 1)


def study_for(name: str | None, data: Any, value: Any = None, **design: Any) -> Study:
    """The study, checked for the named statistic if any, and with `value` split into its groups."""
    if value is not None:
        return _long_study(name, data, value, design)
    if name is None:
        return gather(data, numeric=False, **design)
    kind, count = NAMED[name], len(data) if isinstance(data, tuple) else 1
    if takes(name, count):
        study = gather(data, numeric=True, fits=partial(require_columns, name), **design)
        return _with_enough_rows(name, _aligned(name, study))
    gather(data, numeric=False, **design)  # what is wrong with the data themselves comes first
    if kind.samples != 1:
        wanted = (
            f"two{'' if kind.samples else ' or more'} independent samples. Give them as a tuple, "
            "(a, b), or with `value` and `by`"
        )
    elif kind.columns == 2:
        wanted = "one sample of two paired columns. Give a DataFrame or np.column_stack([x, y])"
    else:
        wanted = "one sample. Give just one"
    raise InputError(
        f"data holds {_some(count, 'sample')}, but statistic={name!r} needs {wanted}, "
        "or give a function as the statistic."
    )


def _long_study(name: str | None, data: Any, value: Any, design: dict[str, Any]) -> Study:
    by, listed = design["labels"].get("by"), pd.api.types.is_list_like(value)
    if by is None and not (listed or (name and takes(name, 1))):
        raise InputError("value needs `by` too: the column that says which group a row is in.")
    if design["columns"] is not None:
        raise InputError("columns and value both pick from the table. Leave one of them out.")
    if not hasattr(data, "columns"):
        raise InputError(f"value and by name columns of a DataFrame, not a {type(data).__name__}.")
    design = design | {"columns": value, "argument": "value"}
    if by is None:
        return study_for(name, data, **design)
    if require_column(data, "by", by) in (list(value) if listed else [value]):
        raise InputError(f"value and by are both {by!r}. Name two different columns.")
    if name is None:
        return gather(data, numeric=False, **design).split()
    study = gather(data, numeric=True, fits=partial(require_columns, name), **design)
    if not takes(name, len(groups := study.groups())):
        shown = ", ".join(map(repr, groups[:10])) + (", …" if len(groups) > 10 else "")
        count, mend = NAMED[name].samples or 0, "Give a function that takes them all"
        raise InputError(
            f"by: column {by!r} has {len(groups):,} groups ({shown}), but statistic={name!r} takes "
            f"{_some(count, 'sample')}. {mend}{', or use f or kruskal' * (count == 2)}."
        )
    return _with_enough_rows(name, _aligned(name, study).split())


def require_columns(name: str, sample: Sample, title: str) -> None:
    """Refuse a sample whose columns do not suit the named statistic."""
    wanted, width = NAMED[name].columns, math.prod(sample.shape[1:])
    if (width == wanted and sample.ndim <= 2) or (wanted == 1 and not _has_labels(sample)):
        return
    mend = f"Give an array of shape (rows, {wanted})"
    if listed := ", ".join(map(repr, list(getattr(sample, "columns", ()))[:10])):
        mend = f"Pick from {listed} with `columns`" if width > wanted else "Name two in `columns`"
    elif sample.ndim == 1 and hasattr(sample, "iloc"):
        mend = "Name two columns, in a list"
    raise InputError(
        f"{title} has {_some(width, 'column')} (shape {sample.shape}), but statistic={name!r} "
        f"needs {wanted}. {mend}, or give a function as the statistic."
    )


def _has_labels(sample: Sample) -> bool:
    """Whether a table has a column without any numbers, which was surely not meant."""
    if not hasattr(sample, "columns") or all(one.kind in "biuf" for one in set(sample.dtypes)):
        return False
    others = sample.select_dtypes(exclude=["number", "bool"]).astype(object)
    return any(pd.to_numeric(one, errors="coerce").isna().all() for _, one in others.items())


def _aligned(name: str, study: Study) -> Study:
    """Samples of several columns, with those in one order and named."""
    (title, first), *others = study.parts.items()
    if NAMED[name].columns == 2 and NAMED[name].samples == 1:
        return study
    if all(sample.size == len(sample) for sample in study.samples):
        return study
    parts = {title: first}
    for other, sample in others:
        if hasattr(first, "columns") and hasattr(sample, "columns"):
            if odd := list(first.columns.symmetric_difference(sample.columns, sort=False)):
                raise InputError(f"{title} and {other} differ in the column {odd[0]!r}.")
            sample = sample[first.columns]
        elif sample.shape[1:] != first.shape[1:]:
            raise InputError(
                f"{other} has shape {sample.shape}, and {title} {first.shape}. The statistic "
                "applies to each column, so they need the same columns."
            )
        parts[other] = sample
    names = column_labels(first) if NAMED[name].columns == 1 else None
    return replace(study, parts=parts, names=names)


def as_matrix(sample: Sample) -> np.ndarray:
    """It keeps a type that rounds more than a double does, since ties are judged by that."""
    single = hasattr(sample, "columns") and np.dtype("f4") in set(sample.dtypes)
    values = np.asarray(sample) if single or isinstance(sample, np.ndarray) else as_floats(sample)
    return values.reshape(len(sample), -1) if values.dtype != object else as_floats(sample)


def column_labels(sample: Sample) -> list[str] | None:
    """The names of a sample's columns, if it has several."""
    if sample.size == len(sample):
        return None
    if not hasattr(sample, "columns"):
        keys = list(map(np.arange, sample.shape[1:]))
        return labels_at(UNNAMED, keys, range(sample.size // len(sample)))
    if len(set(names := list(map(str, sample.columns.tolist())))) < len(names):
        raise InputError("data: different columns are written alike. Rename them.")
    return names


def _with_enough_rows(name: str, study: Study) -> Study:
    for title, sample in study.parts.items():
        if len(sample) < NAMED[name].least_rows:
            raise InputError(
                f"{title} has {_some(len(sample), 'row')}, but statistic={name!r} needs at least "
                f"{NAMED[name].least_rows}."
            )
    return study


def bind_named(
    name: str, data: Data, finite: bool, names: list[str] | None, levels: list[float] | None = None
) -> Named:
    statistic = NAMED[name](data, names) if levels is None else Quantile(data, names, levels)
    return require_defined(name, statistic, finite)


def require_defined(name: str, statistic: _BuiltIn, finite: bool) -> _BuiltIn:
    """In some output at least."""
    values = statistic.estimates
    if not (np.isfinite(values) if finite else ~np.isnan(values)).any():
        raise InputError(
            f"statistic={name!r} is undefined for the data, because {statistic.undefined}. "
            "Check the data, or choose another statistic."
        )
    return statistic


def bind_function(
    function: Any, data: Data, role: str = "statistic", singly: bool = False
) -> UserStatistic:
    statistic, count = UserStatistic(function, data, role, singly), len(data.sources)
    keywords = {"axis": -1} if statistic.takes_axis else {}
    if misfit := misfit_of(function, count, **keywords):
        raise InputError(
            f"{role} will be called with {_some(count, 'sample')}, but it takes {misfit}. "
            "It needs one argument for each sample in data."
        )
    return statistic


def bind_simulator(
    simulator: Any,
    several: bool,
    study: Study,
    statistic: Any,
    errors: Any,
    finite: bool,
    levels: list[float] | None,
) -> Simulations:
    if not callable(simulator) or (misfit := misfit_of(simulator, 2)):
        problem = f"takes {misfit}" if callable(simulator) else f"is {simulator!r}"
        raise InputError(f"simulator must be a function of (data, rng), but it {problem}.")
    if name := name_of(statistic):
        floats = Samples(list(map(as_floats, study.samples)))
        statistic = partial(value_of, bind_named(name, floats, finite, study.names, levels))
    data = Samples(study.samples)
    own = errors and bind_function(errors, data, "standard_error", singly=True)
    return Simulations(simulator, several, bind_function(statistic, data, singly=True), own)


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
