"""What the summaries and warnings of the resampling methods share."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from compstat_dist.methods.resampling.multiplicity import Counts, ExtremeTally
from compstat_dist.methods.resampling.outputs import UNNAMED
from compstat_dist.methods.resampling.stored import Replicates
from compstat_dist.results.table import listed
from compstat_dist.stats import ties
from compstat_dist.store.columns import Slab
from compstat_dist.store.reader import Snapshot


def replicates_of(snapshot: Snapshot) -> Replicates:
    return snapshot.remembered(Replicates, lambda own: Replicates(own, own.result, _tally(own)))


def _tally(snapshot: Snapshot) -> ExtremeTally | None:
    """A run that is going on has none, and is judged by the replicates that it has stored."""
    if "counts/beyond" not in snapshot:
        return None
    counts = Counts(*(snapshot.read(f"counts/{name}") for name in Counts._fields))
    return ExtremeTally(snapshot.result["counted"], counts)


def successes(slab: Slab, rows: Any) -> Iterator[np.ndarray]:
    """The pieces of some of the slab's `rows`, which lack the same replicates, without those."""
    for piece in (whole[rows] for whole in slab.pooled()):
        failed = np.isnan(piece[0])
        yield piece[:, ~failed] if failed.any() else piece


def subject(replicates: Replicates, chosen: Sequence[bool] | np.ndarray) -> str:
    """The chosen outputs, for use in a sentence."""
    if len(labels := replicates.labels) == 1 and (labels == [UNNAMED] or not replicates.has_gaps):
        return "the statistic"
    names = [repr(label) for label, pick in zip(replicates.labels, chosen, strict=True) if pick]
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def data_warnings(snapshot: Snapshot, replicates: Replicates) -> Iterator[str]:
    if dropped := snapshot.result["dropped"]:
        yield (
            f"{dropped:,} {'row was' if dropped == 1 else 'rows were'} left out for missing "
            "values, so the result holds only if those are missing at random."
        )
    if (undefined := np.isnan(replicates.observed)).any():
        yield (
            f"The statistic is undefined for {subject(replicates, undefined)}, as it is for a "
            "constant column. Those outputs are NaN, and the others do not depend on them."
        )
    if snapshot.result["resolution"] >= ties.COARSE:
        yield (
            "The data vary so little for their size and precision that rounding cannot be told "
            "from a real difference, and some distinct replicates may count as ties. Subtract a "
            "constant from the data, and hold them as float64."
        )
    elif _outlier_blurs_ties(snapshot, replicates):
        yield (
            "Some values are so much larger than the rest that their rounding may hide real "
            "differences, and distinct replicates may count as ties. Check those values, or use "
            "ranks or logarithms."
        )
    yield from _pairing(snapshot)
    yield from _uneven_clusters(snapshot)


def _uneven_clusters(snapshot: Snapshot) -> Iterator[str]:
    """Of a wild bootstrap, or the same as a test."""
    if names := snapshot.result.get("lopsided"):
        yield (
            f"Nearly all that the data say of {listed(names)} comes from one or two clusters, as "
            "when so few are treated. A wild test is then unreliable, and mostly rejects too "
            "seldom. Consider a permutation test of the clusters' means."
        )


def _outlier_blurs_ties(snapshot: Snapshot, replicates: Replicates) -> bool:
    if not (contrast := snapshot.result.get("contrast")):
        return False
    return contrast * snapshot.result["precision"] > ties.COARSE or ties.may_be_false(
        replicates.some, replicates.observed, replicates.tolerance, contrast
    )


def _pairing(snapshot: Snapshot) -> Iterator[str]:
    correlation = snapshot.result.get("row_correlation")
    if snapshot.result.get("pairs_rows"):
        sign = "The statistic matches its samples row by row"
    elif correlation is not None:
        sign = f"The two samples go together row by row (rank correlation {correlation:.2f})"
    else:
        return
    mend = "give them as the columns of one table, such as np.column_stack([x, y])"
    if snapshot.attributes["method"] == "permutation_test":
        mend = 'use kind="paired" or kind="association"'
    yield (
        f"{sign}, but a tuple's samples are drawn independently, which breaks any pairs. If the "
        f"rows are paired, do not use this result: {mend}."
    )
