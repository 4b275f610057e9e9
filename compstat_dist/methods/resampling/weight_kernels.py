"""Compiled loops over weights, which have a row for each replicate and a column for each unit."""

import math
from typing import Any

import numpy as np

from compstat_dist.stats.compiler import kernel

u64: Any = np.uint64  # unsigned indices spare Numba its test for negative ones
_LEVEL_ROUNDING = 1e-12  # of the total weight


@kernel
def count(table: np.ndarray, start: int, stop: int, counts: np.ndarray) -> None:
    for replicate in range(len(table)):
        line, own = table[replicate], counts[replicate]
        for i in range(u64(start), u64(stop)):
            own[line[i]] += 1


@kernel
def quantiles(
    ordered: np.ndarray,
    order: np.ndarray,
    weights: np.ndarray,
    levels: np.ndarray,
    counts: bool,
    out: np.ndarray,
) -> None:
    """Each lies between the first values whose cumulative weights pass two marks."""
    last = ordered.shape[1] - 1
    for replicate in range(len(weights)):
        own = weights[replicate]
        total = own.sum()
        for j, level in enumerate(levels):
            if counts:
                place = level * (total - 1)
                low = float(math.floor(place))
                high, share = min(low + 1, total - 1), place - low
            else:
                low = min(max(level - _LEVEL_ROUNDING, 0), 1 - _LEVEL_ROUNDING) * total
                high, share = min(level + _LEVEL_ROUNDING, 1 - _LEVEL_ROUNDING) * total, 0.5
            for column in range(len(order)):
                rows, i = order[column], 0
                seen = own[rows[0]]
                while seen <= low and i < last:
                    i += 1
                    seen += own[u64(rows[i])]
                lower = ordered[column, i]
                while seen <= high and i < last:
                    i += 1
                    seen += own[u64(rows[i])]
                upper = ordered[column, i]
                value = lower if lower == upper else (1 - share) * lower + share * upper
                out[column, j, replicate] = value if total > 0 else np.nan


@kernel
def centred_ranks(
    ordered: np.ndarray, order: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    for replicate in range(len(weights)):
        own, ranks = weights[replicate], out[replicate]
        before, start, tied = -own.sum() / 2, 0, 0.0
        for i in range(len(order)):
            tied += own[order[i]]
            if i + 1 == len(order) or ordered[i + 1] != ordered[i]:
                for j in range(start, i + 1):
                    ranks[order[j]] = before + tied / 2
                before, start, tied = before + tied, i + 1, 0.0
