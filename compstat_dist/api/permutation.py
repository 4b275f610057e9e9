"""`permutation_test`."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Unpack

import numpy as np
import pandas as pd

from compstat_dist.api.launch import launch
from compstat_dist.api.samples import as_sample, as_samples, require_column, resolution_of
from compstat_dist.api.statistics import (
    as_floats,
    bind_function,
    bind_named,
    name_of,
    named_samples,
    require_fit,
)
from compstat_dist.engine.job import Job
from compstat_dist.engine.options import RunOptions, choice, whole_number
from compstat_dist.errors import InputError
from compstat_dist.methods.resampling.data import LabelledFrame, Pool, Sample
from compstat_dist.methods.resampling.named import NAMED
from compstat_dist.methods.resampling.permutation import PermutationTest
from compstat_dist.methods.resampling.statistic import Statistic
from compstat_dist.results.run import Run
from compstat_dist.stats.pvalues import ALTERNATIVES

_NAMED_RESAMPLES, _FUNCTION_RESAMPLES = 99_999, 9_999
_LISTED_GROUPS = 20


def permutation_test(
    data: Any,
    statistic: Callable[..., Any] | str = "mean_difference",
    *,
    n_resamples: int | None = None,
    alternative: str = "two-sided",
    value: Hashable | None = None,
    by: Hashable | None = None,
    **options: Unpack[RunOptions],
) -> Run:
    """Test whether independent samples come from one distribution (Fisher, 1935; Pitman, 1937).

    `data` is a tuple of two or more samples, or a DataFrame whose column `value` is split by the
    column `by`, in category order or else sorted. With `by` alone, the statistic gets the whole
    frame with that column permuted.

    `statistic` is `"mean_difference"` or `"welch_t"` (first sample minus second), or a function as
    in `bootstrap`, which must not depend on the order of rows within a sample. `alternative` is
    `"two-sided"` (twice the smaller tail), `"absolute"` (|T| ≥ |T observed|), `"greater"` or
    `"less"`. Values that differ from the observed one by rounding alone count as ties.

    `n_resamples` defaults to 99,999 for a named statistic and 9,999 for a function. If there are
    no more arrangements than that, the test is exact. Otherwise a tail is (k + 1)/(B + 1), for k
    extreme replicates among B. The summary's rows are `statistic` and `pvalue`. A NaN replicate is
    a failure; under `on_error="record"` it counts in neither k nor B.

    >>> a, b = [233, 291, 312, 250, 246, 197, 268, 224], [185, 263, 246, 224, 212, 188, 250, 148]
    >>> round(float(permutation_test((a, b)).summary().loc["pvalue", "estimate"]), 5)
    0.06791
    """
    name = name_of(statistic)
    if name is not None and NAMED[name].samples != 2:
        raise InputError(
            f"statistic={name!r} does not compare samples. Use 'mean_difference', 'welch_t' or a "
            "function."
        )
    if n_resamples is None:
        n_resamples = _NAMED_RESAMPLES if name else _FUNCTION_RESAMPLES
    n_resamples = whole_number("n_resamples", n_resamples)
    choice("alternative", alternative, ALTERNATIVES)

    groups = None
    if by is None:
        samples = _separate_samples(data, value, name)
        bound, resolution = _bind_pooled(samples, statistic, name)
    else:
        frame, codes, groups = _long_frame(data, value, by, name)
        if value is None:
            samples, resolution = [frame], resolution_of([frame.drop(columns=[by])])
            bound = bind_function(statistic, LabelledFrame(frame, by, codes), 1)
        else:
            samples = _split(frame[value].to_numpy(), codes, groups, name)
            bound, resolution = _bind_pooled(samples, statistic, name)

    facts: dict[str, Any] = {"resolution": resolution}
    if len(bound.data.sizes) <= _LISTED_GROUPS:
        facts |= {"sizes": bound.data.sizes, "groups": groups}
    method = PermutationTest(bound, n_resamples, facts)
    bound.warm_up(method.scheme)  # here, where the time it takes is not mistaken for a long run
    names = {"value": value, "by": by}
    settings = {"statistic": name, "alternative": alternative}
    job = Job(
        method,
        settings=settings | {key: None if v is None else str(v) for key, v in names.items()},
        counts={"n_resamples": n_resamples},
        data={"data": samples},
        code={"statistic": None if name else statistic},
    )
    return launch(job, options)


def _separate_samples(data: Any, value: Hashable | None, name: str | None) -> list[Sample]:
    if value is not None:
        raise InputError("value needs `by` too: the column that says which group a row is in.")
    if isinstance(data, pd.DataFrame):
        raise InputError(
            "by is needed with a DataFrame: name the column of groups, and with `value` that of "
            "the numbers. Or give the samples as a tuple, (a, b)."
        )
    if not isinstance(data, tuple) or len(data) < 2:
        raise InputError(
            "data must be a tuple of two or more samples, such as (a, b), or a DataFrame with `by`."
        )
    return named_samples(name, data) if name else as_samples(data, None, numeric=False)


def _long_frame(
    data: Any, value: Hashable | None, by: Hashable, name: str | None
) -> tuple[pd.DataFrame, np.ndarray, list[str]]:
    """The checked frame, each row's group as a number, and the groups' names."""
    if not isinstance(data, pd.DataFrame):
        raise InputError(
            f"by names a column of a DataFrame, but data is a {type(data).__name__}. Leave it out."
        )
    require_column(data, "by", by)
    if value is None and name is not None:
        raise InputError(
            f"value is needed for statistic={name!r}: name the column of numbers to compare."
        )
    if value is not None and require_column(data, "value", value) == by:
        raise InputError(f"value and by are both {by!r}. Name two different columns.")
    frame = as_sample(data, "data", None if value is None else [value, by], bool(name), [by])
    try:
        codes, uniques = pd.factorize(frame[by], sort=True)
    except TypeError:
        raise InputError(
            f"by: the groups in column {by!r} cannot be sorted. Give it dtype 'category'."
        ) from None
    groups = [str(group) for group in uniques]
    if len(groups) < 2 or (name is not None and len(groups) > 2):
        listed = ", ".join(map(repr, groups[:10])) + (", …" if len(groups) > 10 else "")
        mend = "A test needs at least two."
        if len(groups) > 2:
            mend = f"statistic={name!r} compares two: keep two, or give a function that takes all."
        count = "one group" if len(groups) == 1 else f"{len(groups):,} groups"
        raise InputError(f"by: column {by!r} has {count} ({listed}). {mend}")
    return frame, codes, groups


def _split(
    values: np.ndarray, codes: np.ndarray, groups: Sequence[str], name: str | None
) -> list[Sample]:
    ordered = values[np.argsort(codes, kind="stable")]
    samples = np.split(ordered, np.cumsum(np.bincount(codes))[:-1])
    if name is not None:
        for group, sample in zip(groups, samples, strict=True):
            require_fit(name, sample, f"group {group!r}")
    return list(samples)


def _bind_pooled(
    samples: Sequence[Sample], statistic: Any, name: str | None
) -> tuple[Statistic, float]:
    """The statistic of the pooled samples, and their resolution."""
    sizes = list(map(len, samples))
    if name is None:
        pool = _pool(samples)
        return bind_function(statistic, Pool(pool, sizes), len(sizes)), resolution_of([pool])
    pool = np.concatenate([np.asarray(sample).ravel() for sample in samples])
    bound = bind_named(name, Pool(as_floats(pool), sizes), PermutationTest.finite)
    return bound, resolution_of([pool])


def _pool(samples: Sequence[Sample]) -> Sample:
    """The samples end to end. They must be alike, since any row may go to any of them."""
    first = samples[0]
    for j, sample in enumerate(samples):
        if isinstance(first, pd.DataFrame) and isinstance(sample, pd.DataFrame):
            alike = set(first.columns) == set(sample.columns)
        else:
            frames = isinstance(first, pd.DataFrame) or isinstance(sample, pd.DataFrame)
            alike = not frames and first.shape[1:] == sample.shape[1:]
        if not alike:
            raise InputError(
                f"data[{j}] is {_kind(sample)}, but data[0] is {_kind(first)}. Rows move between "
                "the samples, so give them the same columns."
            )
    if any(isinstance(sample, np.ndarray) for sample in samples):
        return np.concatenate(samples)
    return pd.concat(samples, ignore_index=True)


def _kind(sample: Sample) -> str:
    if isinstance(sample, pd.DataFrame):
        return f"a DataFrame with columns {list(sample.columns)[:10]}"
    return f"an array of shape {sample.shape}"
