"""Arithmetic on the rows of a table, in which a row's bits do not depend on the other rows."""

import numpy as np

_SAFE = 1e-140, 1e140  # lengths whose squares keep their digits


def lengths(rows: np.ndarray) -> np.ndarray:
    """Each row's Euclidean length, at any scale.

    >>> lengths(np.array([[3e-200, 4e-200], [3e200, 4e200]])) / [1e-200, 1e200]
    array([5., 5.])
    """
    if rows.shape[1] == 1:
        return np.abs(rows[:, 0])
    with np.errstate(over="ignore"):
        found = np.sqrt(np.square(rows, order="C").sum(axis=1))
        if len(odd := np.flatnonzero((found < _SAFE[0]) | (found > _SAFE[1]))):
            found[odd] = np.hypot.reduce(rows[odd], axis=1)
    return found


def times(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """`rows @ matrix`, which BLAS rounds differently for each number of rows.

    A row with an infinity comes out infinite, unless it has a NaN too.
    """
    with np.errstate(all="ignore"):
        product = np.stack([np.multiply(rows, c, order="C").sum(axis=1) for c in matrix.T], axis=1)
    odd = np.flatnonzero(np.isnan(product).any(axis=1))
    product[odd[~np.isnan(rows[odd]).any(axis=1)]] = np.inf
    return product


def robust_scale(rows: np.ndarray, otherwise: np.ndarray | float = 1.0) -> np.ndarray:
    """Each column's median absolute deviation; the mean one where that is zero; or `otherwise`."""
    deviations = np.abs(rows - np.median(rows, axis=0))
    median, mean = np.median(deviations, axis=0), deviations.mean(axis=0)
    return np.where(median > 0, median, np.where(mean > 0, mean, otherwise))
