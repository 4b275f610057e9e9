"""Compiled loops that fill a table of row numbers, a line for each replicate.

The generator is SFC64 (Doty-Humphrey), held in registers and seeded with four words of the block's
stream. Each of its words gives several bounded integers, as the leading digits of word / 2⁶⁴ in
a mixed radix. Rejecting a few words makes the digits exactly uniform and independent
(Brackett-Rozinsky and Lemire, "Batched ranged random integer generation", 2024).
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types, uint64
from numba.extending import intrinsic

from compstat_dist.methods.resampling.compiler import kernel

FOUR_A_WORD = 2**15  # bounds up to this come four from a word, and larger ones two


@intrinsic
def _high(context: Any, left: Any, right: Any) -> Any:
    """The upper 64 bits of a product."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(argument, wide) for argument in arguments))
        return builder.trunc(builder.lshr(product, wide(64)), ir.IntType(64))

    return types.uint64(types.uint64, types.uint64), generate


@kernel
def fair_word(state: Any, outcomes: Any) -> Any:
    """The next word that splits evenly into `outcomes` cases, and the state after it."""
    a, b, c, counter = state
    while True:
        word = a + b + counter
        a, b = b ^ (b >> uint64(11)), c + (c << uint64(3))
        c = ((c << uint64(24)) | (c >> uint64(40))) + word
        counter += uint64(1)
        rest = word * outcomes
        if rest >= outcomes or rest >= (uint64(0) - outcomes) % outcomes:
            return word, (a, b, c, counter)


@kernel
def draw(seed: np.ndarray, table: np.ndarray, start: int, stop: int) -> None:
    """Fill columns `start:stop` with independent uniform integers below `stop - start`."""
    state = (seed[0], seed[1], seed[2], seed[3])
    one, end, n = uint64(1), uint64(stop), uint64(stop - start)
    square = n * n
    for replicate in range(len(table)):
        line, i = table[replicate], uint64(start)
        while n <= uint64(FOUR_A_WORD) and i + uint64(4) <= end:
            word, state = fair_word(state, square * square)
            for _ in range(4):
                line[i] = _high(word, n)
                word *= n
                i += one
        while i < end:
            word, state = fair_word(state, square)
            line[i] = _high(word, n)
            if i + one < end:
                line[i + one] = _high(word * n, n)
            i += uint64(2)


@kernel
def shuffle(seed: np.ndarray, table: np.ndarray, steps: int) -> None:
    """Make each line a permutation whose first `steps` entries are uniform (Fisher and Yates)."""
    state = (seed[0], seed[1], seed[2], seed[3])
    one, end, n = uint64(1), uint64(steps), uint64(table.shape[1])
    for replicate in range(len(table)):
        line, i = table[replicate], uint64(0)
        for position in range(n):
            line[position] = position
        while i < end:
            left = n - i
            if left <= uint64(FOUR_A_WORD) and i + uint64(4) <= end:
                outcomes = left * (left - one) * (left - uint64(2)) * (left - uint64(3))
                word, state = fair_word(state, outcomes)
                for _ in range(4):
                    other = i + _high(word, n - i)
                    word *= n - i
                    line[i], line[other] = line[other], line[i]
                    i += one
            else:
                word, state = fair_word(state, left)
                other = i + _high(word, left)
                line[i], line[other] = line[other], line[i]
                i += one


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
