"""What the summaries and warnings of the resampling methods share."""

from collections.abc import Iterator, Sequence

import numpy as np

from compstat_dist.methods.resampling.stored import Replicates
from compstat_dist.stats import ties
from compstat_dist.store.columns import Slab
from compstat_dist.store.reader import Snapshot


def replicates_of(snapshot: Snapshot) -> Replicates:
    return snapshot.remembered(Replicates, lambda own: Replicates(own, own.result["resolution"]))


def successes(slab: Slab) -> Iterator[np.ndarray]:
    """The slab's pieces, without the failed replicates, which are NaN in every output."""
    for piece in slab.pooled():
        failed = np.isnan(piece[0])
        yield piece[:, ~failed] if failed.any() else piece


def subject(replicates: Replicates, chosen: Sequence[bool] | np.ndarray) -> str:
    """The chosen outputs, for use in a sentence."""
    if len(replicates.labels) == 1:
        return "the statistic"
    names = [repr(label) for label, pick in zip(replicates.labels, chosen, strict=True) if pick]
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def data_warnings(snapshot: Snapshot, replicates: Replicates) -> Iterator[str]:
    if dropped := snapshot.result["dropped"]:
        yield (
            f"{dropped:,} {'row was' if dropped == 1 else 'rows were'} left out for missing "
            "values, so the result holds only if those are missing at random."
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
