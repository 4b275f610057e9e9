"""The summary and warnings of `permutation_test`."""

from compstat_dist.results import significance
from compstat_dist.store.reader import Snapshot

summary = significance.summary


def warnings(snapshot: Snapshot) -> list[str]:
    found = significance.warnings(snapshot)
    if snapshot.result["paired_by_order"]:
        found.append(
            "The rows were paired by their order within each group. If a column says which belong "
            "together, name it as `strata`."
        )
    return found
