"""The summary and warnings of `permutation_test`."""

import numpy as np

from compstat_dist.results.replicates import Replicates, rounding_warnings
from compstat_dist.results.table import Row
from compstat_dist.stats import pvalues
from compstat_dist.store.reader import Snapshot

_FEW_EXTREME = 10


def _count(snapshot: Snapshot, replicates: Replicates) -> tuple[int, np.ndarray, np.ndarray]:
    """The replicates that succeeded, those in each tail, and whether all of them are ties."""
    observed, tolerance = replicates.observed, replicates.tolerance
    alternative = snapshot.settings["alternative"]
    count, tied = 0, np.ones(len(observed), bool)
    tails = pvalues.tail_counts(np.empty((0, len(observed))), observed, tolerance, alternative)
    for values in replicates.scan():
        count += len(values)
        tails += pvalues.tail_counts(values, observed, tolerance, alternative)
        tied &= ((values >= observed - tolerance) & (values <= observed + tolerance)).all(axis=0)
    return count, tails, tied


def summary(snapshot: Snapshot, level: float) -> dict[str, Row]:
    replicates = Replicates(snapshot)
    count, tails, _ = _count(snapshot, replicates)
    rows: dict[str, Row] = {}
    for output, label in enumerate(replicates.labels):
        suffix = _suffix(label) if len(replicates.labels) > 1 else ""
        rows[f"statistic{suffix}"] = {"estimate": replicates.observed[output], "mcse": 0.0}
        rows[f"pvalue{suffix}"] = {}
        if not count:
            continue
        if snapshot.result["exact"]:
            remaining = snapshot.result["arrangements"] - replicates.stored
            pvalue = pvalues.enumerated(tails[:, output], count, remaining)
        else:
            pvalue = pvalues.sampled(tails[:, output], count, level)
        rows[f"pvalue{suffix}"] = pvalue._asdict() | {"sd": pvalue.mcse}
    return rows or {"statistic": {}, "pvalue": {}}


def _suffix(label: str) -> str:
    return label.removeprefix("statistic") if label.startswith("statistic[") else f"[{label}]"


def warnings(snapshot: Snapshot) -> list[str]:
    replicates, result = Replicates(snapshot), snapshot.result
    count, tails, tied = _count(snapshot, replicates)
    found = rounding_warnings(snapshot)
    if not count:
        return found
    if result["exact"] and replicates.stored < result["arrangements"]:
        return [
            *found,
            "The arrangements enumerated so far are not a random sample, so there is no p-value "
            "yet; `lower` and `upper` are its certain bounds. Run the same call again to finish.",
        ]
    if count > 1 and tied.any():
        found.append(
            f"Every arrangement gives {replicates.subject(tied)} the same value, so the test can "
            "detect nothing. Check that the data vary and that the statistic compares the groups."
        )
    if not result["exact"] and (chosen := tails.min(axis=0) < _FEW_EXTREME).any():
        exact = (
            f"; {result['arrangements']:,} makes the test exact" if result["arrangements"] else ""
        )
        found.append(
            f"Fewer than {_FEW_EXTREME} of the {count:,} replicates of "
            f"{replicates.subject(chosen)} are as extreme as the data, so the p-value is rough, "
            f"and the exact one may be far smaller. Raise n_resamples{exact}."
        )
    return found
