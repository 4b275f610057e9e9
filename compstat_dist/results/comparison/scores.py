"""Comparing runs of `cross_validate` by a score on the same folds.

The family's summary has `paired_error(snapshot, other, score)` and `is_loss(snapshot, score)`.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.results.families import summary_module
from compstat_dist.results.run import Run, snapshot_of
from compstat_dist.store.reader import Snapshot

if TYPE_CHECKING:
    import pandas as pd

_FOLDS = (
    "were not tested on the same folds, so their scores cannot be paired. Give both the same cv, "
    "groups, repeats and seed, and let every fold succeed"
)
_ALIKE = {
    **dict.fromkeys(
        ["observed_data/row", "observed_data/y", "observed_data/sample_weight"],
        "were scored on different data. Give both the same rows, y and sample_weight",
    ),
    **dict.fromkeys(
        ["observed_data/unit", "predictions/row", "predictions/repeat", "predictions/fold"], _FOLDS
    ),
}


def scores_of(snapshot: Snapshot) -> list[str]:
    paired = hasattr(summary_module(snapshot), "paired_error")
    return list(snapshot.settings["scoring"]) if paired else []


def by_score(runs: Mapping[str, Run], score: str) -> "pd.DataFrame":
    import pandas as pd

    snapshots = {name: snapshot_of(run) for name, run in runs.items()}
    rows = [
        run.summary().loc[score, ["estimate", "sd", "mcse"]].to_numpy() for run in runs.values()
    ]
    table = pd.DataFrame(rows, list(runs), [score, "se", "mcse"])
    for name in table.index[table[score].isna()]:
        raise InputError(f"{name!r} has no estimate of {score}. {' '.join(runs[name].warnings)}")
    _require_paired(snapshots)
    family = summary_module(first := snapshots[table.index[0]])
    table = table.sort_values(score, ascending=family.is_loss(first, score), kind="stable")
    best = snapshots[table.index[0]]
    errors = [family.paired_error(snapshots[name], best, score) for name in table.index[1:]]
    return table.assign(diff=table[score] - table[score].iloc[0], dse=[0.0, *errors])


def _require_paired(runs: Mapping[str, Snapshot]) -> None:
    (first, ours), *others = runs.items()
    for name, theirs in others:
        for path, fault in _ALIKE.items():
            both = [one.read(path) for one in (ours, theirs) if path in one]
            if len(both) == 1 or (both and not np.array_equal(both[0], both[1])):
                raise InputError(f"{first!r} and {name!r} {fault}.")
