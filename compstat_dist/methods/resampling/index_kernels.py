"""Compiled loops that fill a table of row numbers, a line for each replicate.

Random words come from 64 SFC64 generators (Doty-Humphrey) that step together, so that the loop
compiles to vector instructions. Each half of a word gives an integer below n as the upper half of
its product with n. That is exactly uniform once the few products whose lower half is under
2³² mod n are rejected (Lemire, "Fast random integer generation in an interval", 2019).

Indices are unsigned, which spares Numba its test for negative ones.
"""

from typing import Any

import numpy as np

from compstat_dist.stats.compiler import kernel

u32: Any = np.uint32
u64: Any = np.uint64
_LANES = 64  # generators that step together, so that the loop is vectorised
_HALVES, _QUARTERS = u64(2 * _LANES), u64(4 * _LANES)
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
def draw_by_tiles(
    state: np.ndarray,
    halves: np.ndarray,
    lengths: np.ndarray,
    counts: np.ndarray,
    table: np.ndarray,
    start: int,
) -> None:
    """From column `start`, put `counts[replicate, t]` uniform draws from each tile `t` in turn.

    After the first, a tile's length is a power of two, so a draw is some bits of a quarter word.
    """
    quarters = halves.view(np.uint16)
    for replicate in range(len(table)):
        stop = start + counts[replicate, 0]
        draw(state, halves, lengths[0], table[replicate : replicate + 1], start, stop)
        line, i, origin = table[replicate], u64(stop), u32(lengths[0])
        for tile in range(1, len(lengths)):
            end, mask = i + u64(counts[replicate, tile]), u32(lengths[tile] - 1)
            while i < end:
                step(state)
                count = end - i if end - i < _QUARTERS else _QUARTERS
                for k in range(count):
                    line[i + k] = origin + (quarters[k] & mask)
                i += count
            origin = u32(origin + lengths[tile])


@kernel
def deal_by_tiles(
    state: np.ndarray,
    halves: np.ndarray,
    lengths: np.ndarray,
    counts: np.ndarray,
    table: np.ndarray,
) -> None:
    """Begin each line with `counts[replicate, t]` random units of each tile; the rest follow."""
    room = np.empty(lengths[-1], table.dtype)
    for replicate in range(len(table)):
        line, front, back, origin = table[replicate], _ZERO, u64(counts[replicate].sum()), u32(0)
        for tile in range(len(lengths)):
            chosen = u64(counts[replicate, tile])
            left = u64(lengths[tile] - counts[replicate, tile])
            shuffle(state, halves, room[: lengths[tile]].reshape(1, -1), counts[replicate, tile])
            for k in range(chosen):
                line[front + k] = origin + room[k]
            for k in range(left):
                line[back + k] = origin + room[chosen + k]
            front, back, origin = front + chosen, back + left, u32(origin + lengths[tile])


@kernel
def draw_each(state: np.ndarray, halves: np.ndarray, bounds: np.ndarray, table: np.ndarray) -> None:
    """Fill each column with independent uniform integers below its own bound."""
    end, used = u64(len(bounds)), _HALVES
    for replicate in range(len(table)):
        line, i = table[replicate], _ZERO
        while i < end:
            if used == _HALVES:
                step(state)
                used = _ZERO
            n = u64(bounds[i])
            product = u64(halves[used]) * n
            used += _ONE
            if product & _LOW >= n or product & _LOW >= (_LOW + _ONE) % n:
                line[i] = product >> _HALF
                i += _ONE


@kernel
def look_up(members: np.ndarray, starts: np.ndarray, table: np.ndarray) -> None:
    """Replace each entry by the member that lies so far from its column's start."""
    for replicate in range(len(table)):
        line = table[replicate]
        for i in range(len(line)):
            line[i] = members[starts[i] + line[i]]


@kernel
def swap(members: np.ndarray, steps: np.ndarray, offsets: np.ndarray, table: np.ndarray) -> None:
    """Fisher and Yates over the places in `members`: step `k` swaps with one `offsets[k]` on."""
    for replicate in range(len(table)):
        line = table[replicate]
        for position in range(len(line)):
            line[position] = position
        for k in range(len(steps)):
            here, there = members[steps[k]], members[steps[k] + offsets[replicate, k]]
            line[here], line[there] = line[there], line[here]


@kernel
def fill_runs(begins: np.ndarray, origins: np.ndarray, table: np.ndarray, start: int) -> None:
    """From column `start`, count up and round; where a run `begins`, jump to the next origin."""
    n, run, row = begins.shape[1], 0, 0
    for replicate in range(len(table)):
        line, begin = table[replicate, start:], begins[replicate]
        for i in range(n):
            if begin[i]:
                row = origins[run]
                run += 1
            line[i] = row
            row = row + 1 if row + 1 < n else 0


@kernel
def unrank(
    first: int,
    ways: np.ndarray,
    edges: np.ndarray,
    cell_edges: np.ndarray,
    cells: np.ndarray,
    members: np.ndarray,
    table: np.ndarray,
) -> None:
    """Fill the lines with arrangements number `first`, `first + 1`, …

    A number has a digit for each stratum, in base `ways`. That digit ranks the sequence of its
    units' cells in dictionary order: of the ways that remain, a unit goes to a cell in the share
    that the cell has of the unfilled places.
    """
    unfilled = np.empty_like(cells)
    for replicate in range(len(table)):
        line, number = table[replicate], first + replicate
        for cell in range(len(cells)):
            unfilled[cell] = cells[cell]
        for stratum in range(len(ways)):
            remaining = ways[stratum]
            number, rank = divmod(number, remaining)
            for unit in range(edges[stratum], edges[stratum + 1]):
                end = edges[stratum]
                for cell in range(cell_edges[stratum], cell_edges[stratum + 1]):
                    end += cells[cell]
                    share = remaining * unfilled[cell] // (edges[stratum + 1] - unit)
                    if rank < share:
                        line[members[end - unfilled[cell]]] = members[unit]
                        unfilled[cell] -= 1
                        remaining = share
                        break
                    rank -= share


@kernel
def donate(
    places: np.ndarray,
    order: np.ndarray,
    members: np.ndarray,
    starts: np.ndarray,
    sizes: np.ndarray,
    table: np.ndarray,
) -> None:
    """Give the rows of the cluster in each place those of the cluster that was there."""
    for replicate in range(len(table)):
        line = table[replicate]
        for place in range(len(order)):
            giver, taker = u64(order[place]), u64(order[places[replicate, place]])
            for i in range(sizes[taker]):
                row = members[u64(starts[giver] + min(i, sizes[giver] - 1))]
                line[u64(members[u64(starts[taker] + i)])] = row
