"""The summary and warnings of `kalman_filter`."""

from compstat_dist.methods.filters.summary import wording
from compstat_dist.methods.filters.summary.likelihoods import exact_summary
from compstat_dist.results.series import gap_warnings
from compstat_dist.store.reader import Snapshot

PLOTS = ("states",)
methods_text = wording.kalman_filter
summary = exact_summary


def warnings(snapshot: Snapshot) -> list[str]:
    return list(gap_warnings(snapshot))
