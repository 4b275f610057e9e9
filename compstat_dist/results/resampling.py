"""What the summaries and warnings of the resampling methods share."""

from collections.abc import Iterator, Sequence

import numpy as np

from compstat_dist.methods.resampling.stored import Replicates
from compstat_dist.stats import ties
from compstat_dist.store.reader import Snapshot


def replicates_of(snapshot: Snapshot) -> Replicates:
    return Replicates(snapshot, snapshot.result["resolution"])


def subject(replicates: Replicates, chosen: Sequence[bool] | np.ndarray) -> str:
    """The chosen outputs, for use in a sentence."""
    if len(replicates.labels) == 1:
        return "the statistic"
    names = [repr(label) for label, pick in zip(replicates.labels, chosen, strict=True) if pick]
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def data_warnings(snapshot: Snapshot) -> Iterator[str]:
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
