"""The summary and warnings of `unscented_filter`."""

from compstat_dist.methods.filters.summary import wording
from compstat_dist.methods.filters.summary.likelihoods import divergence_warnings, exact_summary
from compstat_dist.results.series import gap_warnings
from compstat_dist.store.reader import Snapshot

PLOTS = ("states",)
methods_text = wording.unscented_filter
summary = exact_summary


def warnings(snapshot: Snapshot) -> list[str]:
    mend = "Check the covariances, and compare with particle_filter"
    return [*gap_warnings(snapshot), *divergence_warnings(snapshot, mend)]
