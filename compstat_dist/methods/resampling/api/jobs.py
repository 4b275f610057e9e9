"""What the public resampling functions share: their goal, and their job."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from compstat_dist.arguments import error_target, whole_number
from compstat_dist.inference.stopping import Goal
from compstat_dist.launch import Job
from compstat_dist.methods.resampling.api.study import Study
from compstat_dist.methods.resampling.replication import Replication
from compstat_dist.models.scope import item_stream

RESAMPLES, _CAP = 9_999, 10**7  # by default, and as the cap that goes with `mcse`


def goal_of(n_resamples: Any, mcse: Any, default: int = RESAMPLES) -> Goal:
    if n_resamples is None:
        n_resamples = default if mcse is None else _CAP
    return Goal(whole_number("n_resamples", n_resamples), error_target(mcse))


def resampling_job(
    method: Replication,
    study: Study,
    goal: Goal,
    arguments: Mapping[str, Any],
) -> Job:
    """`arguments` are the call's others: functions, settings, and names or arrays of labels."""
    if item_stream.get() is None:  # an item's run is not timed for a choice of scheduler
        method.source.warm_up()
    code = {name: given for name, given in arguments.items() if callable(given)}
    settings = {name: _setting(name, given) for name, given in arguments.items()}
    counts = {"n_resamples": goal.cap, "mcse": goal.mcse}
    return Job(method, settings, counts, study.identity(), code)


def _setting(name: str, given: Any) -> Any:
    if given is None or callable(given):
        return None if given is None else "a function"
    if pd.api.types.is_list_like(given):
        return list(map(str, given)) if name == "columns" else "an array"
    if name == "columns":
        return [str(given)]
    return given if isinstance(given, str | int | float) else str(given)
