"""The summary and warnings of `permutation_test`."""

from compstat_dist.methods.resampling.summary import significance, significance_wording
from compstat_dist.store.reader import Snapshot

PLOTS = ("null",)
IS_TEST = True
summary = significance.summary
methods_text = significance_wording.permutation_test


def warnings(snapshot: Snapshot) -> list[str]:
    found = significance.warnings(snapshot)
    if snapshot.result["paired_by_order"]:
        found.append(
            "The rows were paired by their order within each group. If a column says which belong "
            "together, name it as `strata`."
            if snapshot.settings["strata"] is None
            else "A stratum holds several pairs, so its rows were paired by their order, and each "
            "pair counts as independent. Name the pairs as `strata`; or, if a subject has several, "
            "name the subjects as `clusters`."
        )
    return found
