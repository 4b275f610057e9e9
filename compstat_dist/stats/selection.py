"""Order statistics of more numbers than memory should hold."""

from collections.abc import Callable, Iterable

import numpy as np


def kth_smallest(scan: Callable[[], Iterable[np.ndarray]], k: int) -> float:
    """The `k`-th smallest (from 1) of the non-negative floats in `scan()`.

    Such floats sort like their bits, so four passes fix the answer 16 bits at a time.

    >>> kth_smallest(lambda: [np.array([3.0, 0.5]), np.array([0.5, 2.0])], 3)
    2.0
    """
    prefix = below = 0
    for shift in (48, 32, 16, 0):
        counts = np.zeros(2**16, np.int64)
        for chunk in scan():
            bits = np.abs(chunk.ravel()).view(np.int64) >> shift  # abs clears the sign of -0.0
            counts += np.bincount(bits[bits >> 16 == prefix] & 0xFFFF, minlength=2**16)
        digit = int(np.searchsorted(np.cumsum(counts), k - below))
        below += int(counts[:digit].sum())
        prefix = prefix << 16 | digit
    return float(np.int64(prefix).view(np.float64))
