"""`bootstrap`."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Unpack

import pandas as pd

from compstat_dist.api.launch import launch
from compstat_dist.api.samples import as_samples, resolution_of
from compstat_dist.api.statistics import (
    as_floats,
    bind_function,
    bind_named,
    name_of,
    named_samples,
)
from compstat_dist.engine.job import Job
from compstat_dist.engine.options import RunOptions, whole_number
from compstat_dist.methods.resampling.bootstrap import Bootstrap
from compstat_dist.methods.resampling.data import Samples
from compstat_dist.methods.resampling.schemes import WithReplacement
from compstat_dist.results.run import Run


def bootstrap(
    data: Any,
    statistic: Callable[..., Any] | str,
    *,
    n_resamples: int = 9999,
    columns: Sequence[Hashable] | Hashable | None = None,
    **options: Unpack[RunOptions],
) -> Run:
    """The standard error, bias and confidence interval of a statistic (Efron, 1979 and 1987).

    `data` is an array, list, Series or DataFrame whose rows are independent units, or a tuple of
    independent samples, each resampled on its own. `columns` picks from a DataFrame.

    `statistic` is `"mean"`, `"median"`, `"var"` or `"std"` (one column; ddof 1), `"corr"` or
    `"ratio_of_means"` (two columns), `"mean_difference"` or `"welch_t"` (two samples), or a
    function with an argument for each sample. That gets copies of the same kind as the data, and
    returns a number, an array, or a Series or dict that names the outputs. If it takes `axis` and
    the samples are one-dimensional, it gets batches of resamples as arrays, as in SciPy.

    The summary has a row for each output, with the BCa interval unless it is asked for
    `interval="percentile"`. Its `mcse` is the Monte Carlo error of `sd`. A replicate that is NaN
    or infinite is a failure; under `on_error="record"` it is left out of the summary.

    >>> hours = [3, 5, 7, 18, 43, 85, 91, 98, 100, 130, 230, 487]
    >>> row = bootstrap(hours, "mean", seed=1).summary().loc["statistic"]
    >>> round(float(row["estimate"]), 2), bool(abs(row["sd"] - 37.65) < 4 * row["mcse"])
    (108.08, True)
    """
    name = name_of(statistic)
    n_resamples = whole_number("n_resamples", n_resamples)
    samples = (
        named_samples(name, data, columns) if name else as_samples(data, columns, numeric=False)
    )
    resolution = resolution_of(samples)
    if name is None:
        bound = bind_function(statistic, Samples(samples), len(samples))
    else:
        samples = list(map(as_floats, samples))
        bound = bind_named(name, Samples(samples), Bootstrap.finite)
    scheme = WithReplacement(bound.data.sizes)
    bound.warm_up(scheme)  # here, where the time it takes is not mistaken for a long run
    facts = {"sizes": scheme.sizes, "resolution": resolution}
    job = Job(
        Bootstrap(bound, scheme, n_resamples, facts),
        settings={"statistic": name, "columns": _names(columns)},
        counts={"n_resamples": n_resamples},
        data={"data": samples},
        code={"statistic": None if name else statistic},
    )
    return launch(job, options)


def _names(columns: Any) -> list[str] | None:
    if columns is None:
        return None
    return [str(label) for label in (columns if pd.api.types.is_list_like(columns) else [columns])]
