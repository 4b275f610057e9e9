"""Checking the statistic of a resampling method, and binding it to the data."""

import inspect
import math
from typing import Any

import numpy as np

from compstat_dist.api.samples import as_samples
from compstat_dist.errors import InputError, suggestion
from compstat_dist.methods.resampling.data import Data, Sample, Samples
from compstat_dist.methods.resampling.named import NAMED
from compstat_dist.methods.resampling.statistic import Statistic
from compstat_dist.methods.resampling.user_statistic import UserStatistic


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


def named_samples(name: str, data: Any, columns: Any = None) -> list[Sample]:
    """The samples in `data`, checked for the named statistic."""
    kind, count = NAMED[name], len(data) if isinstance(data, tuple) else 1

    def fits(sample: Sample, title: str) -> None:
        if count == kind.samples:
            require_fit(name, sample, title)

    samples = as_samples(data, columns, numeric=count == kind.samples, fits=fits)
    if count != kind.samples:
        if kind.samples == 2:
            wanted = "two independent samples. Give them as a tuple, (a, b)"
        elif kind.columns == 2:
            wanted = "one sample of two paired columns. Give a DataFrame or np.column_stack([x, y])"
        else:
            wanted = "one sample. Give just one"
        raise InputError(
            f"data holds {_some(count, 'sample')}, but statistic={name!r} needs {wanted}, "
            "or give a function as the statistic."
        )
    return samples


def require_fit(name: str, sample: Sample, title: str) -> None:
    """Refuse a sample whose columns or rows do not suit the named statistic."""
    kind, width = NAMED[name], math.prod(sample.shape[1:])
    if width != kind.columns or sample.ndim > 2:
        listed = ", ".join(map(repr, list(getattr(sample, "columns", ()))[:10]))
        mend = f"Give an array of shape (rows, {kind.columns})"
        if listed:
            mend = (
                f"Pick from {listed} with `columns`"
                if width > kind.columns
                else "Name two in `columns`"
            )
        raise InputError(
            f"{title} has {_some(width, 'column')} (shape {sample.shape}), but statistic={name!r} "
            f"needs {kind.columns}. {mend}, or give a function as the statistic."
        )
    if len(sample) < kind.least_rows:
        raise InputError(
            f"{title} has {_some(len(sample), 'row')}, but statistic={name!r} needs at least "
            f"{kind.least_rows}."
        )


def as_floats(sample: Sample) -> np.ndarray:
    """A sample as the kernels take it: a contiguous vector, or a matrix of two columns."""
    array = np.array(sample, dtype=float, order="C")
    return array.reshape(-1) if array.size == len(array) else array


def bind_named(name: str, data: Samples, finite: bool) -> Statistic:
    statistic = NAMED[name](data)
    estimate = statistic.estimate()
    if math.isnan(estimate) or (finite and math.isinf(estimate)):
        raise InputError(
            f"statistic={name!r} is undefined for the data, because {statistic.undefined}. "
            "Check the data, or choose another statistic."
        )
    return statistic


def bind_function(function: Any, data: Data, arguments: int) -> Statistic:
    statistic = UserStatistic(function, data)
    try:
        # A decorator written in Python may supply arguments itself, so only its own count.
        signature = inspect.signature(function, follow_wrapped=not inspect.isfunction(function))
    except (TypeError, ValueError):  # some compiled functions have none
        return statistic
    try:
        signature.bind(*range(arguments), **({"axis": -1} if statistic.batched else {}))
    except TypeError as error:
        raise InputError(
            f"statistic will be called with {_some(arguments, 'sample')}, but it takes "
            f"{signature}: {error}. It needs one argument for each sample in data."
        ) from None
    return statistic


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
