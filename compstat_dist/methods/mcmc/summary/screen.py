"""A compiled screen that clears the elements whose chains have plainly mixed.

It estimates the rank-normalised R-hat and the bulk and tail effective sizes without sorting: a
value has the mean rank of its bin in a fine histogram. It clears an element only by a margin well
beyond the error of that, and never where the bins are too coarse. Importing it imports Numba.
"""

from functools import partial

import numpy as np

from compstat_dist.results.extremes import FEW, SKEWED, SMALLEST
from compstat_dist.stats.compiler import kernel
from compstat_dist.stats.convergence import LEAST_ESS, R_HAT, TAILS
from compstat_dist.stats.ranks import score_table

_R_HAT_MARGIN, _ESS_MARGIN = 1e-3, 1.2
_BINS = 1024
_BLUR = 0.02  # the sd of the error in the normal scores that binning may cause
_ENDS = 2.0**-20  # of the range: the nearness to either end down to which bins keep narrowing
_SAMPLED = 15  # values that give a rough centre and spread
_TOGETHER = 16  # elements that are copied out of the rows at once, which is two cache lines

_summing_kernel = partial(kernel, fastmath={"contract", "reassoc"})  # so that sums are vectorised


def screen(draws: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Which elements of `(chain, draw, element)` values, from `low` to `high`, plainly pass.

    These are finite, move in every chain, do not underflow, have a low R-hat, and have enough
    effective draws, also for their kurtosis. It takes two chains or more, of at least 8 draws.
    """
    chains, length, _ = draws.shape
    values, low, high = (np.ascontiguousarray(one, float) for one in (draws, low, high))
    few = FEW if draws.dtype.kind == "f" else 0  # `Extremes` passes over integers
    limits = R_HAT - _R_HAT_MARGIN, LEAST_ESS * _ESS_MARGIN, few * _ESS_MARGIN, 0.99 * SKEWED
    table = score_table(2 * chains * (length // 2))
    return _screen(values, low, high, table, (*limits, SMALLEST, *TAILS))


@kernel
def _screen(
    draws: np.ndarray, low: np.ndarray, high: np.ndarray, table: np.ndarray, limits: tuple
) -> np.ndarray:
    most_r_hat, least_ess, few, skewed, smallest, lower_tail, upper_tail = limits
    chains, length, count = draws.shape
    half = length // 2
    size = 2 * chains * half
    # An element's row has the split chains, then the middle draws that splitting leaves out.
    rows, clear = np.empty((min(count, _TOGETHER), chains * length)), np.zeros(count, np.bool_)
    codes, series = np.empty(size, np.uint32), np.empty((2 * chains, half), np.float32)
    counts, members = np.empty(_BINS, np.uint32), np.empty(_BINS)
    maps = np.empty((4, _BINS), np.float32)  # by bin: the bulk's score, the folded, both tails
    for element in range(count):
        if element % _TOGETHER == 0:
            _copy_elements(draws, element, rows)
        row, ends = rows[element % _TOGETHER], (low[element], high[element])
        if not smallest < ends[1] - ends[0] < np.inf or _has_still_chain(row, chains, half):
            continue
        kurtosis, underflows = _kurtosis(row, ends, smallest)
        if underflows:
            continue
        _bin(row[:size], ends, codes)
        counts[:] = 0
        for i in range(size):
            counts[codes[i]] += 1
            members[codes[i]] = row[i]
        if not _score_bins(row, codes, counts, members, table, (lower_tail, upper_tail), maps):
            continue
        for kind in range(4):
            within, total = _split_chains(codes, maps[kind], series)
            if kind < 2 and not total <= within * most_r_hat**2:
                break
            wanted = least_ess if kind or kurtosis < skewed else max(least_ess, few * kurtosis)
            if kind != 1 and not _has_effective_size(series, within, total, wanted):
                break
        else:
            clear[element] = True
    return clear


@kernel
def _copy_elements(draws: np.ndarray, first: int, rows: np.ndarray) -> None:
    chains, length, count = draws.shape
    half = length // 2
    for chain in range(chains):
        for draw in range(length):
            place = 2 * half * chain + draw - (length % 2 if draw > half else 0)
            if length % 2 and draw == half:
                place = 2 * half * chains + chain
            for j in range(min(_TOGETHER, count - first)):
                rows[j, np.uint64(place)] = draws[chain, draw, np.uint64(first + j)]


@kernel
def _has_still_chain(row: np.ndarray, chains: int, half: int) -> bool:
    for start in range(0, 2 * half * chains, 2 * half):
        for i in range(start + 1, start + 2 * half):
            if row[i] != row[start]:
                break
        else:
            return True
    return False


@_summing_kernel
def _kurtosis(row: np.ndarray, ends: tuple, smallest: float) -> tuple[float, int]:
    """With the number of values that are nearly too small for a float."""
    mean, second, fourth, underflows, unit = 0.0, 0.0, 0.0, 0, 1 / (ends[1] - ends[0])
    for i in range(len(row)):
        mean += row[i] * unit
        underflows += (row[i] != 0) & (abs(row[i]) < smallest)
    mean /= len(row)
    for i in range(len(row)):
        square = (row[i] * unit - mean) ** 2
        second, fourth = second + square, fourth + square * square
    return len(row) * fourth / second**2, underflows


@partial(kernel, inline="always")
def _stretched(x: float, low: float, high: float, unit: float, centre: float, spread: float) -> int:
    """A function that rises with `x`, fastest about the centre and near either end.

    The bits of a positive float, read as an integer, are nearly its logarithm.
    """
    above = np.float32((x - low) * unit + _ENDS).view(np.int32) >> 2
    below = np.float32((high - x) * unit + _ENDS).view(np.int32) >> 2
    away = np.float32(abs(x - centre) * unit + spread).view(np.int32)
    away -= np.float32(spread).view(np.int32)
    return np.int32(above - below + (away if x > centre else -away))  # type: ignore[return-value]


@kernel
def _bin(values: np.ndarray, ends: tuple, codes: np.ndarray) -> None:
    sample = np.empty(_SAMPLED)
    for i in range(_SAMPLED):  # an insertion sort
        value, place = values[i * len(values) // _SAMPLED], i
        while place and sample[place - 1] > value:
            sample[place], place = sample[place - 1], place - 1
        sample[place] = value
    (low, high), centre = ends, sample[_SAMPLED // 2]
    unit = 1 / (high - low)
    spread = max((sample[3 * _SAMPLED // 4] - sample[_SAMPLED // 4]) * unit / 2, _ENDS)
    first = _stretched(low, low, high, unit, centre, spread)
    scale = np.float32((_BINS - 1) / (_stretched(high, low, high, unit, centre, spread) - first))
    for i in range(len(values)):
        stretched = np.int32(_stretched(values[i], low, high, unit, centre, spread) - first)
        codes[i] = np.int32(np.float32(stretched) * scale)


@kernel
def _score_bins(
    row: np.ndarray,
    codes: np.ndarray,
    counts: np.ndarray,
    members: np.ndarray,
    table: np.ndarray,
    tails: tuple,
    maps: np.ndarray,
) -> bool:
    """Fill the `maps`, and say whether the bins are fine enough. `members` has a value of each."""
    size, below, used, middle, median = len(codes), 0, 0, 0, 0.0
    filled, blurs = np.empty(_BINS, np.int64), np.zeros(_BINS)
    for code in range(_BINS):
        count = int(counts[code])
        if not count:
            continue
        last = below + count - 1
        maps[0, code] = table[below + last]
        maps[2, code] = below <= (size - 1) * tails[0]
        maps[3, code] = below <= (size - 1) * tails[1]
        blurs[code] = count * (table[2 * last] - table[2 * below]) ** 2 / (12 * size)
        for rank in (size // 2 - 1, size // 2):
            if below <= rank <= last:
                median, middle = median + members[code] / 2, used
        filled[used], used, below = code, used + 1, below + count
    left, right, below = middle - 1, middle, 0
    while below < size:  # outwards from the median; bins that are equally far share a rank
        down = median - members[filled[left]] if left >= 0 else np.inf
        up = abs(members[filled[right]] - median) if right < used else np.inf
        lower = filled[left] if down <= up else filled[right]
        upper = filled[right] if up <= down else lower
        count = counts[lower] + (counts[upper] if upper != lower else 0)
        maps[1, lower] = maps[1, upper] = table[2 * below + count - 1]
        left, right, below = left - (down <= up), right + (up <= down), below + count
    if _sum(blurs) <= _BLUR**2:
        return True
    blur = 0.0  # a bin whose values all tie loses nothing
    for i in range(size):
        if row[i] != members[codes[i]]:
            blur, blurs[codes[i]] = blur + blurs[codes[i]], 0
    return blur <= _BLUR**2


@_summing_kernel
def _sum(values: np.ndarray) -> float:
    total = values.dtype.type(0)
    for i in range(len(values)):
        total += values[i]
    return total


@_summing_kernel
def _lagged_product(series: np.ndarray, lag: int) -> float:
    total = 0.0
    for chain in range(len(series)):
        early, late, own = series[chain], series[chain, lag:], np.float32(0)
        for i in range(len(late)):
            own += early[i] * late[i]
        total += float(own)
    return total / series.size


@kernel
def _split_chains(codes: np.ndarray, scores: np.ndarray, series: np.ndarray) -> tuple[float, float]:
    """Fill `series` with each split chain's centred scores; return their variances W and var⁺."""
    (chains, length), first, second = series.shape, 0.0, 0.0
    for chain in range(chains):
        own, places = series[chain], codes[chain * length :]
        for i in range(length):
            own[i] = scores[places[i]]
        mean = np.float32(_sum(own) / length)
        for i in range(length):
            own[i] -= mean
        first, second = first + float(mean), second + float(mean) ** 2
    variance, between = _lagged_product(series, 0), (second - first**2 / chains) / (chains - 1)
    return variance * length / (length - 1), variance + between


@kernel
def _has_effective_size(series: np.ndarray, within: float, total: float, wanted: float) -> bool:
    """Geyer's pairs of autocorrelations never rise, so each bounds the sum of all that follow."""
    if total == 0:  # a constant counts in full
        return series.size >= wanted
    pairs, time, least = (series.shape[1] - 1) // 2, -1.0, np.inf
    longest = series.size / wanted
    for pair in range(pairs if longest * np.log10(series.size) >= 1 else 0):
        even = 1 - (within - _lagged_product(series, 2 * pair)) / total if pair else 1.0
        least = min(least, even + 1 - (within - _lagged_product(series, 2 * pair + 1)) / total)
        # The pair that ends the sequence adds its even lag, which is at most 1.
        if time + 2 * max(least, 0) * (pairs - 1 - pair) + 1 <= longest:
            return True
        time += 2 * least
        if least <= 0 or time > longest:
            break
    return False
