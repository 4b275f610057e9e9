"""Compiled reductions of the rows that columns `start:stop` of a table pick, a result a line.

Second moments are taken about the first value picked. That value belongs to the resample, so
little cancels whatever the data's offset or outliers, and a constant resample gives exactly zero.
"""

import math
from typing import Any

import numpy as np

from compstat_dist.stats.compiler import fused_kernel, kernel

u64: Any = np.uint64  # unsigned indices spare Numba its test for negative ones


@kernel
def sums(x: np.ndarray, table: np.ndarray, start: int, stop: int, out: np.ndarray) -> None:
    end = u64(stop)
    for replicate in range(len(table)):
        line, i = table[replicate], u64(start)
        a = b = c = d = 0.0  # four sums, so that no addition waits for the one before
        while i + u64(4) <= end:
            a += x[line[i]]
            b += x[line[i + u64(1)]]
            c += x[line[i + u64(2)]]
            d += x[line[i + u64(3)]]
            i += u64(4)
        while i < end:
            a += x[line[i]]
            i += u64(1)
        out[replicate] = (a + b) + (c + d)


@kernel
def moments(x: np.ndarray, table: np.ndarray, start: int, stop: int, out: np.ndarray) -> None:
    """`out` gets three rows: an origin, the mean less that origin, and the variance (ddof 1)."""
    n = stop - start
    for replicate in range(len(table)):
        line = table[replicate]
        origin = x[line[start]]
        total = squares = 0.0
        for i in range(u64(start), u64(stop)):
            d = x[line[i]] - origin
            total += d
            squares += d * d
        out[0, replicate] = origin
        out[1, replicate] = total / n
        out[2, replicate] = (squares - total * total / n) / (n - 1)


@fused_kernel
def correlations(xy: np.ndarray, table: np.ndarray, start: int, stop: int, out: np.ndarray) -> None:
    n = stop - start
    for replicate in range(len(table)):
        line = table[replicate]
        x0, y0 = xy[line[start], 0], xy[line[start], 1]
        sx = sy = sxx = syy = sxy = 0.0
        # Two rows at a time. The first adds nothing, so an odd count leaves it out.
        for i in range(u64(start + n % 2), u64(stop), u64(2)):
            a, b = line[u64(i)], line[u64(i) + u64(1)]
            x, y, u, v = xy[a, 0] - x0, xy[a, 1] - y0, xy[b, 0] - x0, xy[b, 1] - y0
            sx += x + u
            sy += y + v
            sxx += x * x + u * u
            syy += y * y + v * v
            sxy += x * y + u * v
        spread = math.sqrt(sxx - sx * sx / n) * math.sqrt(syy - sy * sy / n)
        out[replicate] = (sxy - sx * sy / n) / spread


@kernel
def cross_correlations(x: np.ndarray, y: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    """Correlate `x`, which has mean 0 and a sum of squares of 1, with the picked rows of `y`."""
    n = len(x)
    for replicate in range(len(table)):
        line = table[replicate]
        y0, sy, syy, sxy = y[line[0]], 0.0, 0.0, 0.0
        for i in range(u64(n)):
            d = y[line[i]] - y0
            sy += d
            syy += d * d
            sxy += x[i] * d
        out[replicate] = sxy / math.sqrt(syy - sy * sy / n)


@kernel
def counted_medians(
    ordered: np.ndarray, units: np.ndarray, sizes: np.ndarray, table: np.ndarray, out: np.ndarray
) -> None:
    """Medians of the rows of the picked units. `units` says to which each of `ordered` belongs."""
    counts = np.empty(len(sizes), np.int64)
    for replicate in range(len(table)):
        counts[:], n = 0, 0
        for unit in table[replicate]:
            counts[unit] += 1
            n += sizes[unit]
        i, seen = 0, counts[units[0]]
        while seen <= (n - 1) // 2:
            i += 1
            seen += counts[units[i]]
        lower = ordered[i]
        while seen <= n // 2:
            i += 1
            seen += counts[units[i]]
        out[replicate] = 0.5 * lower + 0.5 * ordered[i]


@kernel
def medians(ordered: np.ndarray, lower: np.ndarray, step: np.ndarray, out: np.ndarray) -> None:
    """Medians of resamples of `ordered`, from the middle order statistics of their uniforms.

    `lower` is the lower of the two, and the upper lies `step` of the way from there to 1.
    """
    n = len(ordered)
    for replicate in range(len(out)):
        u = lower[replicate]
        v = u + (1 - u) * step[replicate]
        i, j = int(n * u), int(n * v)
        out[replicate] = 0.5 * ordered[i if i < n else n - 1] + 0.5 * ordered[j if j < n else n - 1]
