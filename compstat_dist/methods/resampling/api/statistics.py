"""Checking the statistic of a resampling method, and binding it to the data."""

import math
from functools import partial
from typing import Any

from compstat_dist.errors import InputError, suggestion
from compstat_dist.methods.resampling.api.study import Study, gather
from compstat_dist.methods.resampling.compiled_statistic import Named
from compstat_dist.methods.resampling.data import Data, Sample, Samples
from compstat_dist.methods.resampling.named import NAMED, as_floats, value_of
from compstat_dist.methods.resampling.simulated import Simulations
from compstat_dist.methods.resampling.user_statistic import UserStatistic
from compstat_dist.models.calls import misfit_of
from compstat_dist.tables.columns import require_column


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


def study_for(name: str | None, data: Any, value: Any = None, **design: Any) -> Study:
    """The study, checked for the named statistic if any, and with `value` split into its groups."""
    if value is not None:
        return _long_study(name, data, value, design)
    if name is None:
        return gather(data, numeric=False, **design)
    kind, count = NAMED[name], len(data) if isinstance(data, tuple) else 1
    if count == kind.samples:
        study = gather(data, numeric=True, fits=partial(require_columns, name), **design)
        return _with_enough_rows(name, study)
    gather(data, numeric=False, **design)  # what is wrong with the data themselves comes first
    if kind.samples == 2:
        wanted = "two independent samples. Give them as a tuple, (a, b), or with `value` and `by`"
    elif kind.columns == 2:
        wanted = "one sample of two paired columns. Give a DataFrame or np.column_stack([x, y])"
    else:
        wanted = "one sample. Give just one"
    raise InputError(
        f"data holds {_some(count, 'sample')}, but statistic={name!r} needs {wanted}, "
        "or give a function as the statistic."
    )


def _long_study(name: str | None, data: Any, value: Any, design: dict[str, Any]) -> Study:
    by = design["labels"].get("by")
    if by is None:
        raise InputError("value needs `by` too: the column that says which group a row is in.")
    if design["columns"] is not None:
        raise InputError("columns and value both pick from the table. Leave one of them out.")
    if not hasattr(data, "columns"):
        raise InputError(f"value and by name columns of a DataFrame, not a {type(data).__name__}.")
    if require_column(data, "value", value) == require_column(data, "by", by):
        raise InputError(f"value and by are both {by!r}. Name two different columns.")
    study = gather(data, numeric=bool(name), **design | {"columns": value}).split()
    if name is None:
        return study
    if len(groups := study.groups()) != NAMED[name].samples:
        listed = ", ".join(map(repr, groups[:10])) + (", …" if len(groups) > 10 else "")
        raise InputError(
            f"by: column {by!r} has {len(groups):,} groups ({listed}), but statistic={name!r} "
            f"takes {_some(NAMED[name].samples, 'sample')}. Give a function that takes them all."
        )
    return _with_enough_rows(name, study)


def require_columns(name: str, sample: Sample, title: str, wanted: int | None = None) -> None:
    """Refuse a sample whose columns do not suit the named statistic."""
    wanted, width = wanted or NAMED[name].columns, math.prod(sample.shape[1:])
    if width == wanted and sample.ndim <= 2:
        return
    mend = f"Give an array of shape (rows, {wanted})"
    if listed := ", ".join(map(repr, list(getattr(sample, "columns", ()))[:10])):
        mend = f"Pick from {listed} with `columns`" if width > wanted else "Name two in `columns`"
    raise InputError(
        f"{title} has {_some(width, 'column')} (shape {sample.shape}), but statistic={name!r} "
        f"needs {wanted}. {mend}, or give a function as the statistic."
    )


def _with_enough_rows(name: str, study: Study) -> Study:
    for title, sample in study.parts.items():
        if len(sample) < NAMED[name].least_rows:
            raise InputError(
                f"{title} has {_some(len(sample), 'row')}, but statistic={name!r} needs at least "
                f"{NAMED[name].least_rows}."
            )
    return study


def bind_named(name: str, data: Data, finite: bool, kind: type[Named] | None = None) -> Named:
    statistic = (kind or NAMED[name])(data)
    estimate = statistic.estimate()
    if math.isnan(estimate) or (finite and math.isinf(estimate)):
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
    simulator: Any, several: bool, study: Study, statistic: Any, errors: Any, finite: bool
) -> Simulations:
    if not callable(simulator) or (misfit := misfit_of(simulator, 2)):
        problem = f"takes {misfit}" if callable(simulator) else f"is {simulator!r}"
        raise InputError(f"simulator must be a function of (data, rng), but it {problem}.")
    if name := name_of(statistic):
        bind_named(name, Samples(list(map(as_floats, study.samples))), finite)
        statistic = partial(value_of, name)
    data = Samples(study.samples)
    own = errors and bind_function(errors, data, "standard_error", singly=True)
    return Simulations(simulator, several, bind_function(statistic, data, singly=True), own)


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
