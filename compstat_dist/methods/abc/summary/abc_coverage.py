"""The summary and warnings of `abc_coverage`."""

import numpy as np

from compstat_dist.methods.abc.summary import wording
from compstat_dist.results.ranks import (
    FALSE_ALARM,
    FEW_DRAWS,
    coverage,
    depths,
    fault_of,
    few_replicates,
    stored_ranks,
)
from compstat_dist.results.table import Row, listed
from compstat_dist.store.reader import Snapshot

PLOTS = ("ranks", "forest")
methods_text = wording.abc_coverage


def _pvalue(ranks: np.ndarray) -> float:
    """Of uniform ranks, from tests of their place and their spread."""
    from scipy.stats import kstest

    return min(1.0, *(2 * float(kstest(one, "uniform").pvalue) for one in (ranks, depths(ranks))))


def summary(snapshot: Snapshot, level: float) -> dict[str, Row]:
    each = stored_ranks(snapshot)
    return {label: coverage(ranks, level) | {"pvalue": _pvalue(ranks)} for label, ranks in each}


def warnings(snapshot: Snapshot) -> list[str]:
    if not (count := snapshot.length("replicate_stats/draws")):
        return []
    each, found, faults = dict(stored_ranks(snapshot)), [], []
    for label, ranks in each.items():
        if (pvalue := _pvalue(ranks)) * len(each) < FALSE_ALARM:
            faults.append(f"{fault_of(ranks)} for {label} (p = {pvalue:.1g})")
    if faults:
        found.append(
            f"On pseudo-observed data the posterior is {listed(faults)}. Lower the tolerance, or "
            "change the summaries or the adjustment."
        )
    if starved := int((snapshot.read("replicate_stats/draws") < FEW_DRAWS).sum()):
        found.append(
            f"{starved} of the {count} fits had under {FEW_DRAWS} draws, which hides faults. "
            "Raise simulations, draws or epsilon."
        )
    return found + few_replicates(count)
