"""The tests of a wild bootstrap, and the intervals that invert them."""

import math
from collections.abc import Iterator

import numpy as np

from compstat_dist.methods.resampling import pvalues
from compstat_dist.methods.resampling.stored import Replicates
from compstat_dist.methods.resampling.wild import Pivots
from compstat_dist.results.table import Columns
from compstat_dist.store.columns import slabs
from compstat_dist.store.reader import Snapshot


def _pivots(
    snapshot: Snapshot, estimate: np.ndarray, places: np.ndarray
) -> Iterator[tuple[np.ndarray, Pivots, np.ndarray]]:
    """Each output's place, its replicates and its standard error, as arrays of one."""
    paths = (f"replicates/{name}" for name in ("statistic", *Pivots._fields[1:]))
    errors = snapshot.read("original/standard_error")
    for each in zip(*(slabs(snapshot, path, places) for path in paths), strict=True):
        values = np.array([np.hstack(list(slab.pooled())) for slab in each])
        values[0] -= estimate[each[0].places, None]
        for row, own in enumerate(each[0].places[:, None]):
            yield own, Pivots(*values[:, row, None]), errors[own]


def pvalue_columns(snapshot: Snapshot, replicates: Replicates, places: np.ndarray) -> Columns:
    """Of each coefficient's being zero."""
    if not replicates.stored:
        return {"pvalue": math.nan, "mcse_pvalue": math.nan}
    estimate = replicates.observed
    with np.errstate(all="ignore"):
        each = _pivots(snapshot, estimate, places)
        counts = [pivots.extremes(estimate[own] / error, error) for own, pivots, error in each]
    found = pvalues.sampled(np.array(counts).T, replicates.stored, 0.95)
    return {"pvalue": found.estimate, "mcse_pvalue": found.mcse}


def inverted(
    snapshot: Snapshot, estimate: np.ndarray, places: np.ndarray, level: float
) -> np.ndarray:
    """The `Ends` of the outputs at `places`."""
    each = _pivots(snapshot, estimate, places)
    return np.concatenate(
        [one.interval(estimate[own], error, level) for own, one, error in each], axis=-1
    )
