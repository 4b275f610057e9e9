"""The summary and warnings of a test from replicates of its statistic."""

from collections.abc import Iterator

import numpy as np

from compstat_dist.methods.resampling import pvalues
from compstat_dist.methods.resampling.stored import Replicates
from compstat_dist.methods.resampling.summary.replicates import (
    data_warnings,
    replicates_of,
    subject,
)
from compstat_dist.results.elements import wanted_places
from compstat_dist.results.general_warnings import precision_warnings
from compstat_dist.results.table import COLUMNS, Block
from compstat_dist.store.reader import Snapshot

_FEW_EXTREME = 10  # replicates in a tail, for a p-value that is off by a third
_USUAL_LEVEL = 0.05


def summary(snapshot: Snapshot, level: float) -> list[Block]:
    """A row for each output's statistic, and then one for its p-value."""
    replicates = replicates_of(snapshot)
    if not replicates.labels:
        return [Block(["statistic", "pvalue"], {})]
    (places,) = wanted_places(snapshot, [len(replicates.labels)], rows_each=2)
    count, tails = replicates.tails(snapshot.settings["alternative"])
    columns = {name: np.full((len(places), 2), np.nan) for name in COLUMNS}
    columns["estimate"][:, 0], columns["mcse"][:, 0] = replicates.observed[places], 0.0
    if count:
        if snapshot.result["exact"]:
            remaining = snapshot.result["arrangements"] - replicates.stored
            pvalue = pvalues.enumerated(tails[:, places], count, remaining)
        else:
            pvalue = pvalues.sampled(tails[:, places], count, level)
        for name, values in (pvalue._asdict() | {"sd": pvalue.mcse}).items():
            columns[name][:, 1] = values
    several = len(replicates.labels) > 1
    suffixes = (_suffix(replicates.labels[place]) if several else "" for place in places)
    labels = [name + suffix for suffix in suffixes for name in ("statistic", "pvalue")]
    return [Block(labels, {name: column.ravel() for name, column in columns.items()})]


def _suffix(label: str) -> str:
    return label.removeprefix("statistic") if label.startswith("statistic[") else f"[{label}]"


def warnings(snapshot: Snapshot) -> list[str]:
    replicates = replicates_of(snapshot)
    found = list(data_warnings(snapshot, replicates))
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
    if snapshot.settings["alternative"] == "two-sided":
        found += _one_sided(snapshot, replicates, tails / count)
    if not snapshot.result["exact"]:
        return [*found, *_sampling_doubts(snapshot, replicates, count, tails)]
    if len(tails) / count > _USUAL_LEVEL:
        found.append(
            f"The design allows {count} arrangement{'s' * (count > 1)}, so no data could give a "
            f"p-value below {min(1, len(tails) / count):.3g}."
        )
    return found


def _one_sided(snapshot: Snapshot, replicates: Replicates, tails: np.ndarray) -> Iterator[str]:
    """Of statistics such as F, χ² or a distance, which are near zero where there is no effect."""
    if snapshot.settings["statistic"] != "a function":
        return
    for alternative, sign, toward_zero in (("greater", 1, tails[1]), ("less", -1, tails[0])):
        chosen = pvalues.looks_one_sided(sign * replicates.some, toward_zero)
        if (chosen := chosen & (sign * replicates.observed >= -replicates.tolerance)).any():
            yield (
                f"The replicates of {subject(replicates, chosen)} keep to one side of zero and "
                "trail away from it, as those of F or a distance do. A two-sided test doubles "
                "the p-value, and also takes a value near zero for an effect. If only values far "
                f'from zero show one, use alternative="{alternative}".'
            )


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
    error = pvalues.sampled(tails, count, 0.95).mcse.max()
    yield from precision_warnings(snapshot, error, "n_resamples")
