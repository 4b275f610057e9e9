"""A quantile of a column that is read a partition at a time.

A few histograms, each within one bin of the last, find the estimate exactly. The resamples then
use bins that widen with their distance from it, so a replicate is off by at most 3% of its own
distance from the estimate; and by nothing where the values are few, or near the estimate.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from compstat_dist.methods.resampling.outputs import UNNAMED
from compstat_dist.methods.resampling.partitioned.reductions import Reduction
from compstat_dist.methods.resampling.partitioned.rows import Rows, Terms
from compstat_dist.methods.resampling.ranks import Sorted
from compstat_dist.records import tuple_record

_BITS, _CENTRE = 16, 2**15  # of a bin's number; the bin of the estimate itself


@tuple_record
class Histogram(NamedTuple):
    """The occupied `bins`, rising, with each one's weight and its least and greatest value."""

    bins: np.ndarray
    weights: np.ndarray
    least: np.ndarray
    most: np.ndarray

    def plus(self, other: "Histogram") -> "Histogram":
        return _collected(*map(np.append, self, other))


def _collected(
    bins: np.ndarray, weights: np.ndarray, least: np.ndarray, most: np.ndarray
) -> Histogram:
    lows, highs = np.full(2**_BITS, np.inf), np.full(2**_BITS, -np.inf)
    np.minimum.at(lows, bins, least)
    np.maximum.at(highs, bins, most)
    used = np.flatnonzero(lows <= highs)
    return Histogram(used, np.bincount(bins, weights, 2**_BITS)[used], lows[used], highs[used])


@tuple_record
class QuantileSearch(NamedTuple):
    """The estimate lies from `low` to `high`, where the weight so far passes `mark`."""

    low: float
    high: float
    mark: float | None = None  # counted from `low`; None until the whole weight is known
    around: Histogram | None = None  # of the estimate, once it is found

    def histogram(self, rows: Rows) -> Histogram:
        values, weights = _values(rows), rows.all_weights()
        if self.low == self.high:
            return _collected(_bins_around(self.low, values), weights, values, values)
        inside = (self.low <= values) & (values <= self.high)
        values, (first, last) = values[inside], _rising(np.array([self.low, self.high]))
        shift = max(0, int(last - first).bit_length() - _BITS)
        bins = ((_rising(values) - first) >> np.uint64(shift)).astype(int)
        return _collected(bins, weights[inside], values, values)

    def narrowed(self, found: Histogram, level: float, counts: bool) -> "QuantileSearch":
        if self.low == self.high:
            return self._replace(around=found)
        totals, mark = found.weights.cumsum(), self.mark
        if mark is None:
            mark = np.floor(level * (totals[-1] - 1)) if counts else level * totals[-1]
        place = min(totals.searchsorted(mark, "right"), totals.searchsorted(totals[-1]))
        left = mark - (totals[place - 1] if place else 0)
        return QuantileSearch(float(found.least[place]), float(found.most[place]), float(left))


def _values(rows: Rows) -> np.ndarray:
    return rows.table.iloc[:, 0].to_numpy(float) + 0.0  # which has no negative zero


def _rising(values: np.ndarray) -> np.ndarray:
    """Integers in the same order."""
    bits = (values + 0.0).view(np.uint64)
    return np.where(values < 0, ~bits, bits | np.uint64(2**63))


def _bins_around(centre: float, values: np.ndarray) -> np.ndarray:
    """Sixteen for each doubling of the distance: its exponent and first four binary digits."""
    with np.errstate(over="ignore"):
        steps = np.maximum(abs(values - centre).view(np.int64) >> 48, 1)
    return _CENTRE + steps * ((values > centre).astype(int) - (values < centre))


class PartitionedQuantile(Reduction):
    def __init__(self, search: QuantileSearch, level: float, counts: bool) -> None:
        assert search.around is not None
        self._centre, self._level, self._counts = search.low, level, counts
        self._bins, _, least, most = search.around
        self.names, values, middle = (
            [UNNAMED],
            least / 2 + most / 2,
            self._bins.searchsorted(_CENTRE),
        )
        # The estimate may be interpolated with a neighbour.
        values[middle + 1 : middle + 2] = least[middle + 1 : middle + 2]
        values[max(0, middle - 1) : middle + 1] = most[max(0, middle - 1) : middle + 1]
        self._sorted = Sorted(values)

    def terms(self, rows: Rows) -> Terms:
        places = self._bins.searchsorted(_bins_around(self._centre, _values(rows)))
        parts = np.ones(len(places)), places, np.arange(len(places) + 1)
        yield slice(None), sparse.csc_array(parts, (len(self._bins), len(places)))

    def combine(self, sums: np.ndarray) -> np.ndarray:
        return self._sorted.quantiles(sums.T, [self._level], self._counts)[0]
