"""Compiled loops that fill a table of row numbers, a line for each replicate.

Random words come from 64 SFC64 generators (Doty-Humphrey) that step together, so that the loop
compiles to vector instructions. Each half of a word gives an integer below n as the upper half of
its product with n. That is exactly uniform once the few products whose lower half is under
2³² mod n are rejected (Lemire, "Fast random integer generation in an interval", 2019).

Indices are unsigned, which spares Numba its test for negative ones.
"""

from typing import Any

import numpy as np

from compstat_dist.methods.resampling.compiler import kernel

u32: Any = np.uint32
u64: Any = np.uint64
_LANES = 64
_HALVES = u64(2 * _LANES)
_ZERO, _ONE, _HALF, _LOW = u64(0), u64(1), u64(32), u64(2**32 - 1)


def generators(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A row of each of SFC64's four words of state and one for its output; and that row halved."""
    state = rng.bit_generator.random_raw(5 * _LANES)
    return state, state[4 * _LANES :].view(np.uint32)


@kernel
def step(state: np.ndarray) -> None:
    for lane in range(_LANES):
        a, b, c = state[lane], state[_LANES + lane], state[2 * _LANES + lane]
        word = a + b + state[3 * _LANES + lane]
        state[lane] = b ^ (b >> u64(11))
        state[_LANES + lane] = c + (c << u64(3))
        state[2 * _LANES + lane] = ((c << u64(24)) | (c >> u64(40))) + word
        state[3 * _LANES + lane] += _ONE
        state[4 * _LANES + lane] = word


@kernel
def draw(
    state: np.ndarray, halves: np.ndarray, bound: int, table: np.ndarray, start: int, stop: int
) -> None:
    """Fill columns `start:stop` with independent uniform integers below `bound`."""
    n, end, used = u64(bound) & _LOW, u64(stop), _HALVES
    unfair = u32((_LOW + _ONE) % n)
    for replicate in range(len(table)):
        line, i = table[replicate], u64(start)
        while i < end:
            if used == _HALVES:
                step(state)
                used = _ZERO
            count = end - i if end - i < _HALVES - used else _HALVES - used
            rejected = False
            for k in range(count):
                product = u64(halves[used + k]) * n
                line[i + k] = product >> _HALF
                rejected |= u32(product) < unfair
            if rejected:  # seldom; the same again, with a branch
                for k in range(count):
                    product = u64(halves[used + k]) * n
                    if u32(product) >= unfair:
                        line[i] = product >> _HALF
                        i += _ONE
            else:
                i += count
            used += count


@kernel
def shuffle(state: np.ndarray, halves: np.ndarray, table: np.ndarray, steps: int) -> None:
    """Make each line a permutation whose first `steps` entries are uniform (Fisher and Yates)."""
    n, end, used = u64(table.shape[1]), u64(steps), _HALVES
    for replicate in range(len(table)):
        line, i = table[replicate], _ZERO
        for position in range(n):
            line[position] = position
        while i < end:
            if used == _HALVES:
                step(state)
                used = _ZERO
            count = end - i if end - i < _HALVES - used else _HALVES - used
            doubtful = False
            for k in range(count):
                left = u32(n - i - k)
                doubtful |= u32(halves[used + k] * left) < left
            if doubtful:  # seldom; one step at a time, until the doubt is past
                count = _ONE
                if (u64(halves[used]) * (n - i)) & _LOW < (_LOW + _ONE) % (n - i):
                    used += _ONE
                    continue
            for k in range(count):
                left = u32(n - i - k)
                halves[used + k] = i + k + (u64(halves[used + k]) * u64(left) >> _HALF)
            for k in range(count):
                other = halves[used + k]
                line[i + k], line[other] = line[other], line[i + k]
            i += count
            used += count


@kernel
def unrank(
    first: int, total: int, sizes: np.ndarray, table: np.ndarray, unfilled: np.ndarray
) -> None:
    """Fill the lines with splits number `first`, `first + 1`, … of the `total` into `sizes`.

    Splits are ranked by the sequence of the rows' samples, in dictionary order. Of the `ways`
    that remain, a row goes to a sample in the share that the sample has of the unfilled places.
    """
    n = table.shape[1]
    for replicate in range(len(table)):
        rank, ways = first + replicate, total
        for sample in range(len(sizes)):
            unfilled[sample] = sizes[sample]
        for row in range(n):
            end = 0
            for sample in range(len(sizes)):
                end += sizes[sample]
                share = ways * unfilled[sample] // (n - row)
                if rank < share:
                    table[replicate, end - unfilled[sample]] = row
                    unfilled[sample] -= 1
                    ways = share
                    break
                rank -= share
