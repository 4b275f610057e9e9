"""What the public resampling functions share: their goal, and their job."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from compstat_dist.arguments import error_target, whole_number
from compstat_dist.inference.stopping import Goal
from compstat_dist.launch import Job
from compstat_dist.methods.resampling.api.study import Study
from compstat_dist.methods.resampling.replication import Replication
from compstat_dist.models.scope import item_stream
from compstat_dist.tables.frames import restorer

RESAMPLES, _CAP = 9_999, 10**7  # by default, and as the cap that goes with `mcse`
_LISTED_VALUES = 100


def goal_of(n_resamples: Any, mcse: Any, default: int = RESAMPLES) -> Goal:
    if n_resamples is None:
        n_resamples = default if mcse is None else _CAP
    return Goal(whole_number("n_resamples", n_resamples), error_target(mcse))


def resampling_job(
    method: Replication,
    study: Study,
    goal: Goal,
    arguments: Mapping[str, Any],
    data: Any = None,
) -> Job:
    """`arguments` are the call's others: functions, settings, and names or arrays of labels.

    `data` are as the user gave them.
    """
    if item_stream.get() is None:  # an item's run is not timed for a choice of scheduler
        method.source.warm_up()
    code = {name: given for name, given in arguments.items() if callable(given)}
    counts = {"n_resamples": goal.cap, "mcse": goal.mcse}
    older = None
    if any(map(restorer, data if isinstance(data, tuple) else [data] * (data is not None))):
        older = {"data": [np.array(one, order="C") for one in study.samples]}
    return Job(method, settings_of(arguments), counts, study.identity(), code, older)


def settings_of(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _setting(name, given) for name, given in arguments.items()}


def _setting(name: str, given: Any) -> Any:
    if given is None or callable(given):
        return None if given is None else "a function"
    if pd.api.types.is_list_like(given):
        if name == "value" and len(given) > _LISTED_VALUES:  # the job's data have all the names
            return f"{len(given):,} columns"
        if name == "q":
            return given
        return list(map(str, given)) if name in ("columns", "value") else "an array"
    if name == "columns":
        return [str(given)]
    return given if isinstance(given, str | int | float) else str(given)
