"""When two values of a statistic differ by rounding alone.

In floating point 0.1 + 0.2 is not 0.3, and far less so after adding 10⁹ to each. The noise is set
by the data, not by the statistic, which may be zero; but a statistic need not have the data's
unit. So the noise is found as a share of the data's spread, and applied to the statistic's.
"""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

COARSE = 0.01  # a resolution at which distinct values may well be taken for ties
_COARSEST = 0.1  # the largest resolution, however coarse the data
_FINEST = 1e-10  # data may be differences of larger numbers, whose rounding they no longer show
_ROUNDINGS = 4  # of the data and of their sums, in each of the two values compared
_SAFETY = 8  # times a statistic's measured noise, within which values tie
_WIDE = 4  # times that, beyond which a share of the spread is taken to be inflated
_SMALL = 1e-3  # of a typical value: a nudge under which a smooth statistic is linear
_OUTLYING = 1e4  # times the lower quartile of the sizes
_JUDGED = 4096  # rows from which a typical size is taken
_AT_ONCE = 2**18  # values
_EPSILON = float(np.finfo(float).eps)


def resolution(tables: Iterable[np.ndarray], rows: int) -> float:
    """Rounding noise as a share of a statistic's spread, from the worst column of any table.

    A mean is blurred by eps × the size of the values, and spreads by their sd / √rows. A running
    sum may add eps × sd for each row.
    """
    worst = _EPSILON
    for table in (one.reshape(len(one), -1) for one in tables):
        step = max(1, _AT_ONCE // len(table))
        for start in range(0, table.shape[1], step):
            x = table[:, start : start + step].T.astype(float, order="C")
            least, most = x.min(axis=1), x.max(axis=1)
            x /= np.where(varies := least < most, np.maximum(-least, most), np.inf)[:, None]
            squares = np.vecdot(x, x)
            x -= x.mean(axis=1, keepdims=True)
            sizes = squares / np.maximum(np.vecdot(x, x), len(table) * _EPSILON**2)
            worst = max(worst, precision_of(table) * math.sqrt(sizes.max(where=varies, initial=0)))
    noise = math.sqrt(rows) * (_ROUNDINGS * worst + rows * _EPSILON)
    return min(_COARSEST, max(_FINEST, noise))


def is_benign(resolution: float, contrast: float) -> bool:
    """Whether data are so well scaled that a smooth statistic's own rounding cannot matter."""
    return resolution <= _FINEST and not contrast


def blur(values: np.ndarray, rows: int, precision: float) -> tuple[np.ndarray, float]:
    """How far rounding may move each of some columns' `values` in a sum of that many `rows`.

    With that comes the factor by which those moves could grow, and still be small for every column.
    """
    if not values.size:
        return np.zeros(values.shape), math.inf
    size = abs(values.astype(float))
    moves = math.sqrt(rows) * precision * size + _FINEST * np.minimum(size, _typical(values))
    with np.errstate(invalid="ignore"):
        room = _SMALL * _typical(values, apart=0) / _low_quantile(moves, 0.5)
    return moves, float(np.fmin.reduce(room, initial=_SMALL / _FINEST))


def _typical(values: np.ndarray, apart: float = 10 * _FINEST) -> np.ndarray:
    """The size of each column's ordinary values or differences, however large a few others are.

    Values that differ by less than the share `apart` count as equal.
    """
    x = values[:: 1 + len(values) // _JUDGED].astype(float)
    middle = np.sort(x, axis=0)[len(x) // 2]
    gaps = abs(x - middle)
    gaps[gaps < apart * abs(middle)] = 0
    return np.fmin(_low_quantile(abs(x), 0.25), _low_quantile(gaps, 0.5)).clip(max=1e300)


def _low_quantile(sizes: np.ndarray, level: float) -> np.ndarray:
    """Of each column's sizes that are not zero; infinite if all are."""
    ordered = np.sort(np.where(sizes > 0, sizes, np.inf), axis=0)
    places = (level * np.maximum((sizes != 0).sum(axis=0) - 1, 0)).astype(int)
    return ordered[places, np.arange(len(places))]


def contrast(values: np.ndarray, rows: int) -> float:
    """The most by which an outlier magnifies rounding, relative to its column's usual differences.

    It is 0 where no column has an outlier.
    """
    largest = np.maximum(values.max(axis=0).astype(float), -values.min(axis=0).astype(float))
    some = abs(values[:: 1 + len(values) // _JUDGED].astype(float))
    if not (outlying := largest / _OUTLYING > _low_quantile(some, 0.25)).any():
        return 0.0
    with np.errstate(over="ignore"):
        ratios = _SAFETY * math.sqrt(rows) * (largest / _typical(values))
    return float(ratios[outlying].max(initial=0).clip(max=1e300))


def may_be_false(
    replicates: np.ndarray, observed: np.ndarray, tolerance: np.ndarray, contrast: float
) -> bool:
    """Whether some ties may be real differences that an outlier has shrunk to the tolerance."""
    if contrast * _FINEST <= COARSE:
        return False
    with np.errstate(invalid="ignore"):
        distances = abs(replicates - observed)
    last_digits = np.maximum(32 * _EPSILON * abs(observed), tolerance * 10 * _EPSILON / _FINEST)
    return bool(((distances > last_digits) & (distances <= tolerance)).any())


def tolerance(
    replicates: np.ndarray, observed: Any, resolution: float, noise: Any = math.nan
) -> np.ndarray:
    """The distance within which a value ties with `observed`, for each column of `replicates`.

    It is a share of their spread. But that is far too much where one large value spreads them,
    and the statistic's own measured `noise` then takes its place.

    >>> share = resolution([np.array([0.1, 0.2, 0.3, 0.0])], 4)
    >>> bool(1e-16 < tolerance(np.array([-0.2, -0.1, 0.0, 0.0, 0.1, 0.2]), 0.0, share) < 1e-10)
    True
    """
    size, spread = abs(observed), np.zeros(())
    with np.errstate(invalid="ignore"):
        distances = abs(replicates - observed)
        if len(distances):
            finite = np.isfinite(distances)
            ordered, last = np.sort(np.where(finite, distances, np.inf), 0), finite.sum(axis=0) - 1
            # A quartile ignores wild values. The second term serves where nearly all are ties.
            places = np.maximum([3 * last // 4, last], 0)
            quartile, farthest = ordered[places, *np.indices(last.shape)]
            spread = np.where(last < 0, 0, np.maximum(quartile, np.minimum(farthest, size)))
        share, measured = resolution * spread + 4 * _EPSILON * size, _SAFETY * noise
        return np.where(np.isfinite(size), np.where(_WIDE * measured < share, measured, share), 0.0)


def precision_of(values: np.ndarray) -> float:
    """The relative rounding of their type, or of the doubles in which they are summed."""
    return max(_EPSILON, float(np.finfo(values.dtype).eps) if values.dtype.kind == "f" else 0)


def distance_slack(distance: float, size: float) -> float:
    """How far rounding may move a `distance` between computed numbers of about this `size`.

    >>> 0.1 < abs(0.7 - 0.8) < 0.1 + distance_slack(0.1, 0.8)
    True
    """
    return _FINEST * distance + 2 * _ROUNDINGS * _EPSILON * size if math.isfinite(distance) else 0
