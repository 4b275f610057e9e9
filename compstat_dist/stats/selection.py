"""Order statistics and quantiles of more numbers than memory should hold."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

Scan = Callable[[], Iterable[np.ndarray]]  # gives the same values, in pieces, at every call
_DIGIT = 16  # bits that a pass settles
_FEW = 2**19  # candidates for a rank, which are then simply sorted
_SIGN = np.uint64(2**63)


def order_statistics(scan: Scan, ranks: Sequence[int]) -> list[float]:
    """The values of these `ranks`, from 0, among the floats in `scan()`. NaN comes last.

    This is radix selection. Each pass counts the next bits of the values that may yet have a rank.

    >>> order_statistics(lambda: [np.array([3.0, -0.5]), np.array([0.5, 2.0])], [0, 2])
    [-0.5, 2.0]
    """
    found: dict[int, float] = {}
    # By the leading bits that they share: each wanted rank, and its rank among those candidates.
    groups, crowded = {0: {rank: rank for rank in ranks}}, {0}
    for settled in range(0, 64, _DIGIT):
        counts = {prefix: np.zeros(2**_DIGIT, np.int64) for prefix in crowded}
        few: dict[int, list[np.ndarray]] = {prefix: [] for prefix in groups.keys() - crowded}
        for keys in map(_sortable, scan()):
            leading = keys >> np.uint64(64 - settled) if settled else None
            for prefix in groups:
                own = keys if leading is None else keys[leading == prefix]
                if prefix in few:
                    few[prefix].append(own)
                else:
                    digits = (own >> np.uint64(64 - _DIGIT - settled)).astype(np.uint16)
                    counts[prefix] += np.bincount(digits, minlength=2**_DIGIT)
        for prefix, pieces in few.items():
            ordered = np.sort(np.concatenate(pieces))
            found |= {rank: _value(ordered[place]) for rank, place in groups[prefix].items()}
        earlier, groups, crowded = groups, {}, set()
        for prefix, tally in counts.items():
            ends = tally.cumsum()
            for rank, place in earlier[prefix].items():
                digit = int(ends.searchsorted(place, "right"))
                longer = prefix << _DIGIT | digit
                groups.setdefault(longer, {})[rank] = place - int(ends[digit] - tally[digit])
                crowded |= {longer} if tally[digit] > _FEW else set()
        if not groups:
            break
    found |= {rank: _value(np.uint64(key)) for key, own in groups.items() for rank in own}
    return [found[rank] for rank in ranks]


def _sortable(values: np.ndarray) -> np.ndarray:
    """Integers in the order of the floats: a negative one has its bits inverted."""
    floats = np.add(values, 0.0, dtype=float).ravel()  # the sum makes -0.0 into 0.0
    floats[np.isnan(floats)] = np.nan  # and not one with its sign set
    bits = floats.view(np.int64)
    bits ^= (bits >> 63) | np.int64(-(2**63))
    return bits.view(np.uint64)


def _value(key: np.uint64) -> float:
    return float((key ^ _SIGN if key & _SIGN else ~key).view(np.float64))


def quantiles(scan: Scan, count: int, levels: np.ndarray) -> np.ndarray:
    """NumPy's linear ones, of variables with `count` values each. Those with a NaN have NaN.

    `scan()` gives one piece of shape `(variables, count)`, or one variable in several. The last
    axis of `levels` is by variable, or of length 1.
    """
    places = np.fmax(levels, 0) * (count - 1)
    below = places.astype(np.int64)
    ranks = np.minimum([below, below + 1, below + count], count - 1)
    first = next(iter(scan()))
    if first.shape[1] == count:
        ordered = np.sort(first, axis=1)
        low, high, last = ordered[np.arange(len(first)), ranks].astype(float)
    else:
        low, high, last = np.reshape(order_statistics(scan, ranks.ravel().tolist()), ranks.shape)
    with np.errstate(invalid="ignore", over="ignore"):
        share, gap = places - below, high - low
        between = np.where(share < 0.5, low + gap * share, high - gap * (1 - share))
        between = np.where(np.isfinite(gap), between, low * (1 - share) + high * share)
    exact = np.where((low == high) | (share == 0), low, between)
    return np.where(np.isnan(last + levels), np.nan, exact)
