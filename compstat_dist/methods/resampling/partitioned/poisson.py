"""Poisson(1) weights that depend on a unit's label and the resample alone."""

from typing import Any

import numpy as np

from compstat_dist.stats.compiler import kernel

u64: Any = np.uint64
u16: Any = np.uint16
_AT_ONCE = 4  # units, whose weights stay in the nearest cache
_GOLDEN = u64(0x9E3779B97F4A7C15)
# 2¹⁶ times the distribution function, rounded so that the mean is 1 and the variance within 10⁻⁴.
_STEPS = tuple(map(u16, (24109, 48219, 60273, 64292, 65296, 65497, 65531, 65535)))


@kernel
def mixed(word: Any) -> Any:
    """SplitMix64's finaliser (Steele, Lea and Flood, 2014), of a word or an array of them."""
    word = (word ^ (word >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> u64(27))) * u64(0x94D049BB133111EB)
    return word ^ (word >> u64(31))


@kernel
def fill(units: np.ndarray, key: int, out: np.ndarray) -> None:
    """A row of weights for each unit. Each word of the unit's own stream gives four."""
    words = np.empty(out.shape[1] // 4, np.uint64)
    quarters = words.view(np.uint16)
    a, b, c, d, e, f, g, h = _STEPS
    for row in range(len(units)):
        start, weights = mixed(units[row] ^ u64(key)), out[row]
        for i in range(len(words)):
            words[i] = mixed(start + u64(i) * _GOLDEN)
        for i in range(len(quarters)):
            u = quarters[i]
            low = u16(u >= a) + u16(u >= b) + u16(u >= c) + u16(u >= d)
            weights[i] = u16(low + u16(u >= e) + u16(u >= f) + u16(u >= g) + u16(u >= h))


@kernel
def add_weighted(terms: np.ndarray, units: np.ndarray, key: int, sums: np.ndarray) -> None:
    """Add `terms @ weights` to `sums`. For a few terms this is quicker than a matrix product."""
    weights = np.empty((_AT_ONCE, sums.shape[1]))
    for start in range(0, len(units), _AT_ONCE):
        own = units[start : start + _AT_ONCE]
        fill(own, key, weights)
        for term in range(len(terms)):
            total = sums[term]
            for row in range(len(own)):
                value, line = terms[term, start + row], weights[row]
                for i in range(len(total)):
                    total[i] += value * line[i]
