"""The summary and warnings of `ensemble_filter`."""

import math

from compstat_dist.methods.filters.summary import wording
from compstat_dist.methods.filters.summary.likelihoods import (
    STATISTIC,
    divergence_warnings,
    lone_warnings,
    replicated_row,
)
from compstat_dist.results.series import gap_warnings
from compstat_dist.results.table import Row
from compstat_dist.store.reader import Snapshot

PLOTS = ("states",)
methods_text = wording.ensemble_filter


def summary(snapshot: Snapshot, level: float) -> dict[str, Row]:
    if not (count := snapshot.length(STATISTIC)):
        return {"log_likelihood": {}}
    logs = snapshot.read(STATISTIC)
    error = logs.std(ddof=1) / math.sqrt(count) if count > 1 else math.nan
    return {"log_likelihood": replicated_row(logs, logs.mean(), error, level)}


def warnings(snapshot: Snapshot) -> list[str]:
    found = divergence_warnings(snapshot, "Raise inflation or members, and check the covariances")
    return [*gap_warnings(snapshot), *found, *lone_warnings(snapshot)]
