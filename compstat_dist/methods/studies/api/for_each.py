"""`for_each`."""

from collections.abc import Callable, Hashable
from typing import Any, Unpack

import numpy as np

from compstat_dist.arguments import whole_number
from compstat_dist.errors import InputError
from compstat_dist.launch import Job, RunOptions, public_method
from compstat_dist.methods.studies.api.items import checked_items
from compstat_dist.methods.studies.api.returned import Call
from compstat_dist.methods.studies.method import ForEach
from compstat_dist.models.calls import misfit_of


@public_method
def for_each(
    function: Callable[[Any, np.random.Generator], Any],
    items: Any,
    by: Hashable | list[Hashable] | None = None,
    replicates: int | None = None,
    **options: Unpack[RunOptions],
) -> Job:
    """Call `function(item, rng)` for each item, and keep all the results in one store.

    `items` is a dict or a list, a DataFrame (its groups of `by`, or else its rows as dicts), or an
    xarray object (its slices along `by`). With `replicates`, each item is called that many times.
    `function` returns a `Run`, or numbers: a scalar, array, dict, Series, DataFrame or xarray
    object. A method that it calls without a seed takes one from `rng`.

    An item's `rng` depends on the seed, its label and the replicate alone. So a later call with
    more items or replicates computes only those, and an item whose data changed is refused.

    The summary has a row for each item and quantity. With `replicates` it describes each
    quantity's spread over them, and `performance` judges estimators. `run.sel(label)` gives one
    item's run. Under `on_error="record"`, an item that raises keeps its error and the rest go on.

    >>> import compstat_dist as cs
    >>> def analyse(values, rng):
    ...     return cs.bootstrap(values, "median", n_resamples=999)
    >>> run = for_each(analyse, {"a": range(1, 40), "b": range(11, 50)}, seed=1)
    >>> run.summary()["estimate"].to_dict()
    {('a', 'statistic'): 20.0, ('b', 'statistic'): 30.0}
    """
    require_function("function", function, "item")
    replicates = None if replicates is None else whole_number("replicates", replicates)
    checked = checked_items(items, by)
    method = ForEach(Call(function), checked, replicates)
    counts = {"items": len(checked.entries), "replicates": replicates}
    return Job(method, {"dimension": checked.dimension}, counts, {}, {"function": function})


def require_function(argument: str, function: Any, first: str) -> None:
    if not callable(function) or (misfit := misfit_of(function, 2)):
        problem = f"takes {misfit}" if callable(function) else f"is {repr(function)[:80]}"
        raise InputError(f"{argument} must be a function of ({first}, rng), but it {problem}.")
