"""The summary and warnings of a test from replicates of its statistic."""

from collections.abc import Iterator

import numpy as np

from compstat_dist.methods.resampling.stored import Replicates
from compstat_dist.results.doubts import precision_warnings
from compstat_dist.results.resampling import data_warnings, replicates_of, subject
from compstat_dist.results.table import Row
from compstat_dist.stats import pvalues
from compstat_dist.store.reader import Snapshot

_FEW_EXTREME = 10
_USUAL_LEVEL = 0.05


def summary(snapshot: Snapshot, level: float) -> dict[str, Row]:
    replicates = replicates_of(snapshot)
    count, tails = replicates.tails(snapshot.settings["alternative"])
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
    replicates = replicates_of(snapshot)
    found = list(data_warnings(snapshot))
    count, tails = replicates.tails(snapshot.settings["alternative"])
    if not count:
        return found
    if snapshot.result["exact"] and replicates.stored < snapshot.result["arrangements"]:
        return [
            *found,
            "The arrangements enumerated so far are not a random sample, so there is no p-value "
            "yet; `lower` and `upper` are its certain bounds. Run the same call again to finish.",
        ]
    if count > 1 and (tied := replicates.tails("two-sided")[1].min(axis=0) == count).any():
        found.append(
            f"Every replicate of {subject(replicates, tied)} equals the observed value, so the "
            "test can detect nothing. Check that the data vary, and that the statistic sees it."
        )
    if not snapshot.result["exact"]:
        return [*found, *_sampling_doubts(snapshot, replicates, count, tails)]
    if len(tails) / count > _USUAL_LEVEL:
        found.append(
            f"The design allows {count} arrangement{'s' * (count > 1)}, so no data could give a "
            f"p-value below {min(1, len(tails) / count):.3g}."
        )
    return found


def _sampling_doubts(
    snapshot: Snapshot, replicates: Replicates, count: int, tails: np.ndarray
) -> Iterator[str]:
    if (chosen := tails.min(axis=0) < _FEW_EXTREME).any():
        arrangements = snapshot.result.get("arrangements")
        mend = "Raise n_resamples" if snapshot.settings["mcse"] is None else "Lower mcse"
        yield (
            f"Fewer than {_FEW_EXTREME} of the {count:,} replicates of "
            f"{subject(replicates, chosen)} are as extreme as the data, so the p-value is rough, "
            f"and the exact one may be far smaller. {mend}"
            + (f"; n_resamples={arrangements:,} makes the test exact." if arrangements else ".")
        )
    error = max(pvalues.sampled(own, count, 0.95).mcse for own in tails.T)
    yield from precision_warnings(snapshot, error, "n_resamples")
