"""When two values of a statistic differ by rounding alone.

In floating point 0.1 + 0.2 is not 0.3, and far less so after adding 10⁹ to each. The noise is set
by the data, not by the statistic, which may be zero; but a statistic need not have the data's
unit. So the noise is found as a share of the data's spread, and applied to the statistic's.
"""

import math
from collections.abc import Iterable

import numpy as np

COARSE = 0.01  # a resolution at which distinct values may well be taken for ties
_COARSEST = 0.1
_FINEST = 1e-10  # data may be differences of larger numbers, whose rounding they no longer show
_ROUNDINGS = 4  # of the data and of their sums, in each of the two values compared
_EPSILON = float(np.finfo(float).eps)


def resolution(columns: Iterable[np.ndarray], rows: int) -> float:
    """Rounding noise as a share of a statistic's spread, from the worst of the numeric `columns`.

    A mean is blurred by eps × the size of the values, and spreads by their sd / √rows. A running
    sum may add eps × sd for each row.
    """
    blur = _EPSILON
    for column in columns:
        x = column.astype(float)
        if x.min() < x.max():
            x /= np.abs(x).max()
            epsilon = float(np.finfo(column.dtype).eps) if column.dtype.kind == "f" else 0
            size = math.sqrt(np.mean(x * x)) / max(x.std(), _EPSILON)
            blur = max(blur, max(epsilon, _EPSILON) * size)
    noise = math.sqrt(rows) * (_ROUNDINGS * blur + rows * _EPSILON)
    return min(_COARSEST, max(_FINEST, noise))


def tolerance(replicates: np.ndarray, observed: float, resolution: float) -> float:
    """The distance within which a value ties with `observed`, judged from some `replicates`.

    >>> noise = resolution([np.array([0.1, 0.2, 0.3, 0.0])], 4)
    >>> 1e-16 < tolerance(np.array([-0.2, -0.1, 0.0, 0.0, 0.1, 0.2]), 0.0, noise) < 1e-10
    True
    """
    if not math.isfinite(observed):
        return 0.0
    distances = np.abs(replicates[np.isfinite(replicates)] - observed)
    spread = 0.0
    if len(distances):
        # A quartile ignores wild values. The second term serves where nearly all are ties.
        quartile = np.quantile(distances, 0.75, method="lower")
        spread = max(quartile, min(distances.max(), abs(observed)))
    return float(resolution * spread + 4 * _EPSILON * abs(observed))


def distance_slack(distance: float, size: float) -> float:
    """How far rounding may move a `distance` between computed numbers of about this `size`.

    >>> 0.1 < abs(0.7 - 0.8) < 0.1 + distance_slack(0.1, 0.8)
    True
    """
    return _FINEST * distance + 2 * _ROUNDINGS * _EPSILON * size if math.isfinite(distance) else 0
