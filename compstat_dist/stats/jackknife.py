"""Statistics of a sample without each of its rows in turn, in linear or n log n time.

A sample of one row gives no values. Where a statistic is undefined the value is NaN.
"""

import numpy as np


def means(x: np.ndarray) -> np.ndarray:
    """Each adds the sums before and after its row, so that an outlier is never subtracted.

    >>> means(np.array([1.0, 2.0, 6.0]))
    array([4. , 3.5, 1.5])
    """
    if len(x) < 2:
        return np.empty(0)
    before = np.concatenate([[0], np.cumsum(x[:-1])])
    after = np.concatenate([np.cumsum(x[:0:-1])[::-1], [0]])
    return (before + after) / (len(x) - 1)


def medians(x: np.ndarray) -> np.ndarray:
    n = len(x)
    if n < 2:
        return np.empty(0)
    order = np.argsort(x)
    ranks = np.empty(n, np.intp)
    ranks[order] = np.arange(n)
    lower, upper = (x[order[k + (ranks <= k)]] for k in ((n - 2) // 2, (n - 1) // 2))
    return 0.5 * lower + 0.5 * upper


def variances(x: np.ndarray) -> np.ndarray:
    """With ddof 1."""
    return _products(x, x) / (len(x) - 2) if len(x) > 2 else np.full(len(x), np.nan)


def correlations(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return (_products(x, y) / np.sqrt(_products(x, x)) / np.sqrt(_products(y, y))).clip(-1, 1)


def _products(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The sum of products of deviations from the means, without each row."""
    n, dx, dy = len(x), _deviations(x), _deviations(y)
    values = (dx * dy).sum() - dx * dy * (n / (n - 1))
    # That cancels for the few rows that hold much of a sum of squares.
    heavy = (dx**2 > (dx**2).sum() / 4) | (dy**2 > (dy**2).sum() / 4)
    for row in np.flatnonzero(heavy):
        values[row] = (_deviations(np.delete(x, row)) * _deviations(np.delete(y, row))).sum()
    return values


def _deviations(x: np.ndarray) -> np.ndarray:
    shifted = x - x[0]
    return shifted - shifted.mean()
