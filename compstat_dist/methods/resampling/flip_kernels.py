"""Counting the extremes of many outputs' signed sums, without a product or a table of the sums.

A few values have few signed sums, so those are listed once. A replicate then adds one entry from
each list, for a tile of outputs at a time (the "four Russians" method; Arlazarov and others, 1970).
"""

import numpy as np

from compstat_dist.stats.compiler import kernel

BITS, LISTS = 5, 4  # values to a list, and lists that are added in one pass
_TILE = 128  # outputs. What a last, narrower tile leaves over is computed too, and ignored


@kernel
def count_signed_sums(
    terms: np.ndarray,
    entries: np.ndarray,
    bounds: np.ndarray,
    up: float,
    down: float,
    counts: np.ndarray,
    maxima: np.ndarray,
) -> None:
    """As `count_extremes`, for `(term, output)` values, with the least extreme output first.

    `entries` is by replicate and list, with a bit set for each term that is subtracted. The rows
    of `bounds` are those of `Ranking.bounds`.
    """
    lists = _aligned(entries.shape[1] * 2**BITS).reshape(-1, 2**BITS, _TILE)
    sums, own, found = _aligned(1)[0], _aligned(3), _aligned(4)
    maxima[:] = -np.inf
    for start in range(0, terms.shape[1], _TILE):
        width = min(_TILE, terms.shape[1] - start)
        _list_sums(terms, start, width, lists)
        own[:, :width], found[:] = bounds[:, start : start + width], 0
        for line in range(len(entries)):
            for j in range(0, len(lists), LISTS):
                a, b = lists[j, entries[line, j]], lists[j + 1, entries[line, j + 1]]
                c, d = lists[j + 2, entries[line, j + 2]], lists[j + 3, entries[line, j + 3]]
                for i in range(_TILE):
                    sums[i] = (sums[i] if j else 0.0) + a[i] + b[i] + c[i] + d[i]
            greatest, records = maxima[line], 0
            for i in range(_TILE):
                value, low, high, bar = sums[i], own[0, i], own[1, i], own[2, i]
                one, other = up * value, down * value
                score = one if one > other else other
                found[0, i] += value >= low
                found[1, i] += value <= high
                found[2, i] += score >= bar
                found[3, i] += greatest >= bar
                records += score > greatest
            if records:  # which is rare, after the first tiles
                risen = greatest
                for i in range(width):
                    risen = max(risen, max(up * sums[i], down * sums[i]))
                    found[3, i] += (greatest < own[2, i]) & (own[2, i] <= risen)
                maxima[line] = risen
        counts[:, start : start + width] = found[:, :width]


@kernel
def _aligned(rows: int) -> np.ndarray:
    """Rows of zeros that begin a cache line, which halves the time to load them."""
    room = np.zeros(rows * _TILE + 8)
    skipped = (64 - np.int64(room.ctypes.data) % 64) // 8
    return room[skipped : skipped + rows * _TILE].reshape(rows, _TILE)


@kernel
def _list_sums(terms: np.ndarray, start: int, width: int, lists: np.ndarray) -> None:
    lists[:, 0] = 0
    for number in range(len(terms)):
        own, half = lists[number // BITS], 2 ** (number % BITS)
        term = terms[number, start : start + width]
        for entry in range(half):
            plus, minus = own[entry], own[half + entry]
            for i in range(width):
                minus[i] = plus[i] - term[i]
                plus[i] += term[i]
