"""Checking the statistic of a resampling method, and binding it to the data."""

import inspect
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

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


def for_named(name: str, samples: Sequence[Sample], titles: Sequence[str]) -> list[np.ndarray]:
    """The samples as the arrays that the named statistic takes. `titles` name them in errors."""
    kind = NAMED[name]
    if len(samples) != kind.samples:
        if kind.samples == 2:
            wanted = "two independent samples. Give them as a tuple, (a, b)"
        elif kind.columns == 2:
            wanted = "one sample of two paired columns. Give a DataFrame or np.column_stack([x, y])"
        else:
            wanted = "one sample. Give just one"
        raise InputError(
            f"data holds {_some(len(samples), 'sample')}, but statistic={name!r} needs {wanted}, "
            "or give a function as the statistic."
        )
    arrays = []
    for sample, title in zip(samples, titles, strict=True):
        width = math.prod(sample.shape[1:])
        if width != kind.columns or sample.ndim > 2:
            listed = ", ".join(map(repr, list(getattr(sample, "columns", ()))[:10]))
            mend = f"Pick from {listed} with `columns`" if listed else "Give a row for each unit"
            raise InputError(
                f"{title} has {_some(width, 'column')} (shape {sample.shape}), but "
                f"statistic={name!r} needs {kind.columns}. {mend}, or give a function as the "
                "statistic."
            )
        if len(sample) < kind.least_rows:
            raise InputError(
                f"{title} has {_some(len(sample), 'row')}, but statistic={name!r} needs at least "
                f"{kind.least_rows}."
            )
        array = np.array(sample, dtype=float, order="C")
        arrays.append(array.reshape(-1) if width == 1 else array)
    return arrays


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
        signature = inspect.signature(function, follow_wrapped=False)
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
