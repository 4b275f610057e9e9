"""Rank normalisation of many samples at once (Vehtari and others, 2021)."""

from functools import lru_cache

import numpy as np


def normal_scores(samples: np.ndarray, dtype: type = np.float32) -> tuple[np.ndarray, np.ndarray]:
    """The normal scores of each row's ranks, and the rows in rising order.

    `samples` are finite doubles. Values that tie have the score of their mean rank.

    >>> scores, ordered = normal_scores(np.array([[5.0, -1.0, 2.0, 2.0]]))
    >>> scores.round(2), ordered
    (array([[ 1.05, -1.05,  0.  ,  0.  ]], dtype=float32), array([[-1.,  2.,  2.,  5.]]))
    """
    size = samples.shape[1]
    order, ordered, tied = _sort(np.ascontiguousarray(samples))
    table = score_table(size, dtype)
    scores: np.ndarray = np.empty(samples.size, dtype)
    scores[order] = table[::2]
    if len(tied):
        breaks = np.flatnonzero(np.diff(tied) > 1)
        first, last = tied[np.append(0, breaks + 1)], tied[np.append(breaks, -1)] + 1
        shared, places = table[first % size + last % size], order.ravel()
        scores[places[tied]] = shared.repeat(last - first)
        scores[places[last]] = shared
    return scores.reshape(samples.shape), ordered


def _sort(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The flat places that sort each row, the sorted rows, and where in them the next value ties.

    NumPy sorts integers three times as fast as it finds their order, so each value becomes an
    integer that rises with it and whose last bits are replaced by its place.
    """
    bits, mask = samples.view(np.int64), (1 << (samples.size - 1).bit_length()) - 1
    order = bits & ~mask
    if bits.min() < 0:  # the bits of a negative number rise as it falls
        flips = bits >> 63
        flips &= np.iinfo(np.int64).max & ~mask
        order ^= flips
    order |= np.arange(samples.size).reshape(samples.shape)
    order.sort()
    order &= mask
    ordered = samples.take(order, mode="wrap")
    # Values that differ only in the replaced bits may be out of order.
    for row in np.flatnonzero((ordered[:, 1:] < ordered[:, :-1]).any(axis=1)):
        mended = ordered[row].argsort(kind="stable")
        order[row], ordered[row] = order[row, mended], ordered[row, mended]
    flat = ordered.ravel()
    ties = flat[1:] == flat[:-1]
    ties[samples.shape[1] - 1 :: samples.shape[1]] = False  # from one row to the next
    return order, ordered, np.flatnonzero(ties)


@lru_cache(maxsize=4)
def score_table(size: int, dtype: type = np.float32) -> np.ndarray:
    """The normal scores of the ranks 1, 1.5, 2, … `size`."""
    from scipy.special import ndtri

    ranks = np.arange(2, 2 * size + 1) / 2
    return ndtri((ranks - 3 / 8) / (size + 1 / 4)).astype(dtype)
