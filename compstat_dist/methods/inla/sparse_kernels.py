"""Compiled loops on a sparse upper triangle R with RᵀR = BᵀB.

Matrices are compressed rows with sorted columns: `(ptr, idx, values)` for R, whose rows begin with
their diagonal, and `(starts, columns, entries)` for B. The columns of a row of B, or of R, form a
clique of R's pattern, so every pair of them has a place there.
"""

import math

import numpy as np
from numpy import ndarray as Array

from compstat_dist.stats.compiler import kernel

_NEGLIGIBLE = 1e-150  # its square underflows


@kernel
def elimination_tree(starts: Array, columns: Array) -> Array:
    """Each node's parent, for a symmetric pattern; a root's is the number of nodes (Liu, 1986)."""
    n = len(starts) - 1
    parent, ancestor = np.full(n, n), np.full(n, n)
    for j in range(n):
        for p in range(starts[j], starts[j + 1]):
            i = columns[p]
            while i < j:
                above = ancestor[i]
                ancestor[i] = j
                if above == n:
                    parent[i] = j
                i = above
    return parent


@kernel
def postorder(parent: Array) -> Array:
    """Each node's place in an order that keeps every subtree together."""
    n = len(parent)
    size, free, place = np.full(n + 1, 1), np.full(n + 1, n - 1), np.full(n, 0)
    for j in range(n):
        size[parent[j]] += size[j]
    for j in range(n - 1, -1, -1):
        place[j] = free[parent[j]]
        free[parent[j]] -= size[j]
        free[j] = place[j] - 1
    return place


@kernel
def trace_fill(starts: Array, columns: Array, parent: Array, cursor: Array, idx: Array) -> None:
    """Advance each row's `cursor` past its entries in R, and write them if `idx` has room."""
    seen = np.full(len(parent), -1)
    for j in range(len(parent)):
        for p in range(starts[j], starts[j + 1]):
            i = columns[p]
            while i <= j and seen[i] != j:
                seen[i] = j
                if len(idx):
                    idx[cursor[i]] = j
                cursor[i] += 1
                i = parent[i]


@kernel
def add_products(
    ptr: Array, idx: Array, values: Array, starts: Array, columns: Array, entries: Array
) -> None:
    """Add the upper triangle of BᵀB to `values`."""
    for row in range(len(starts) - 1):
        stop = starts[row + 1]
        for a in range(starts[row], stop):
            q = ptr[columns[a]]
            for b in range(a, stop):
                while idx[q] != columns[b]:
                    q += 1
                values[q] += entries[a] * entries[b]


@kernel
def _continues(ptr: Array, idx: Array, j: int) -> bool:
    """Whether row j has the columns of the row before, less that one's diagonal."""
    return bool(ptr[j] - ptr[j - 1] == ptr[j + 1] - ptr[j] + 1 and idx[ptr[j - 1] + 1] == j)


@kernel
def _combine(total: Array, values: Array, ends: Array, factors: Array) -> None:
    """Set `total` to a combination of the stretches of `values` that have its length and `ends`."""
    total[:], n, k = 0.0, len(total), 0
    while k + 4 <= len(ends):  # four at once, so that `total` is read and written less often
        a, b = values[ends[k] - n : ends[k]], values[ends[k + 1] - n : ends[k + 1]]
        c, d = values[ends[k + 2] - n : ends[k + 2]], values[ends[k + 3] - n : ends[k + 3]]
        p, q, r, s = factors[k], factors[k + 1], factors[k + 2], factors[k + 3]
        for i in range(n):
            total[i] += p * a[i] + q * b[i] + r * c[i] + s * d[i]
        k += 4
    for rest in range(k, len(ends)):
        a, p = values[ends[rest] - n : ends[rest]], factors[rest]
        for i in range(n):
            total[i] += p * a[i]


@kernel
def cholesky(ptr: Array, idx: Array, values: Array, tolerance: float) -> int:
    """Factor in place, and count the rows left zero: those whose pivot all but cancelled.

    Rows that continue each other make a supernode. They update each later row together, as dense
    vectors, and only their sum is scattered.
    """
    n, least = len(ptr) - 1, tolerance * values[ptr[:-1]]
    total, factors, lost, top = np.empty(n), np.empty(n), 0, 0
    for j in range(n):
        stop, ends = ptr[j + 1], ptr[top + 1 : j + 2]
        scale = 1 / math.sqrt(values[ptr[j]]) if values[ptr[j]] > least[j] else 0.0
        lost += scale == 0
        for a in range(ptr[j], stop):
            values[a] = values[a] * scale if abs(values[a] * scale) > _NEGLIGIBLE else 0.0
        goes_on = j + 1 < n and _continues(ptr, idx, j + 1)
        for a in range(ptr[j] + 1, ptr[j] + 2 if goes_on else stop):
            q, count = ptr[idx[a]], stop - a
            if top == j:
                for b in range(a, stop):
                    while idx[q] != idx[b]:
                        q += 1
                    values[q] -= values[a] * values[b]
                continue
            for k in range(len(ends)):
                factors[k] = values[ends[k] - count]
            _combine(total[:count], values, ends, factors)
            for b in range(count):
                while idx[q] != idx[a + b]:
                    q += 1
                values[q] -= total[b]
        top = top if goes_on else j + 1
    return lost


@kernel
def _rotate_in(front: Array, row: Array, first: int) -> None:
    """Absorb `row` into the triangle `front` by Givens rotations, which leave it zero."""
    for a in range(first, len(front)):
        pivot, entry = front[a, a], row[a]
        row[a] = 0.0
        if abs(entry) < _NEGLIGIBLE:
            continue
        front[a, a] = length = math.sqrt(pivot * pivot + entry * entry)
        cos, sin = pivot / length, entry / length
        for b in range(a + 1, len(front)):
            front[a, b], row[b] = cos * front[a, b] + sin * row[b], cos * row[b] - sin * front[a, b]
        if pivot == 0:
            return


@kernel
def triangulate(
    ptr: Array, idx: Array, starts: Array, columns: Array, entries: Array, queue: Array
) -> Array:
    """R of B = QR, by merging rows up a postordered elimination tree (Liu, 1986).

    `queue` lists the rows of B by their first column. BᵀB is never formed, so half as many digits
    are lost as by `cholesky`.
    """
    n = len(ptr) - 1
    values, row, where = np.zeros(len(idx)), np.zeros(n), np.full(n, 0)
    fronts, owners, taken = [np.zeros((0, 0))], [-1], 0
    for j in range(n):
        first, width = ptr[j], ptr[j + 1] - ptr[j]
        if owners[-1] == j:
            owners.pop()
            front = fronts.pop()
        else:
            front = np.zeros((width, width))
        for a in range(width):
            where[idx[first + a]] = a
        while taken < len(queue) and columns[starts[queue[taken]]] == j:
            for p in range(starts[queue[taken]], starts[queue[taken] + 1]):
                row[where[columns[p]]] = entries[p]
            _rotate_in(front, row, 0)
            taken += 1
        for a in range(width):
            values[first + a] = front[0, a]
        if width == 1:
            continue
        parent = idx[first + 1]
        room = ptr[parent + 1] - ptr[parent]
        if owners[-1] != parent:
            owners.append(parent)
            fronts.append(np.zeros((room, room)))
        for a in range(room):
            where[idx[ptr[parent] + a]] = a
        above = fronts[-1]
        for a in range(1, width):
            if front[a, a] != 0:
                for b in range(a, width):
                    row[where[idx[first + b]]] = front[a, b]
                _rotate_in(above, row, where[idx[first + a]])
    return values


@kernel
def forward(ptr: Array, idx: Array, values: Array, vectors: Array) -> None:
    """Replace each row x of `vectors` by R⁻ᵀx."""
    for k in range(len(vectors)):
        x = vectors[k]
        for j in range(len(x)):
            x[j] = known = x[j] / values[ptr[j]] if abs(x[j]) > _NEGLIGIBLE else 0.0
            for p in range(ptr[j] + 1, ptr[j + 1]):
                x[idx[p]] -= values[p] * known


@kernel
def backward(ptr: Array, idx: Array, values: Array, vectors: Array) -> None:
    """Replace each row x of `vectors` by R⁻¹x."""
    for k in range(len(vectors)):
        x = vectors[k]
        for j in range(len(x) - 1, -1, -1):
            rest = x[j]
            for p in range(ptr[j] + 1, ptr[j + 1]):
                rest -= values[p] * x[idx[p]]
            x[j] = rest / values[ptr[j]] if abs(rest) > _NEGLIGIBLE else 0.0


@kernel
def _multiply(
    ptr: Array, idx: Array, inverse: Array, columns: Array, entries: Array, product: Array
) -> None:
    """Add to `product` the symmetric `inverse` times a sparse vector, at that vector's columns."""
    for a in range(len(columns)):
        q = ptr[columns[a]]
        total = inverse[q] * entries[a]
        for b in range(a + 1, len(columns)):
            while idx[q] != columns[b]:
                q += 1
            total += inverse[q] * entries[b]
            product[b] += inverse[q] * entries[a]
        product[a] += total


@kernel
def selected_inverse(ptr: Array, idx: Array, values: Array) -> Array:
    """(RᵀR)⁻¹ on the pattern of R (Takahashi, Fagan and Chen, 1973).

    The block of it that a supernode needs is gathered once, into a dense square.
    """
    inverse, widest = np.zeros(len(values)), np.diff(ptr).max()
    square, ends = np.empty(widest * widest), widest * np.arange(1, widest + 1)
    block = square.reshape(widest, widest)  # whose last rows and columns are in use
    for j in range(len(ptr) - 2, -1, -1):
        first, stop = ptr[j] + 1, ptr[j + 1]
        edge = widest - (stop - first)
        if j == len(ptr) - 2 or not _continues(ptr, idx, j + 1):
            for a in range(first, stop):
                q, row = ptr[idx[a]], edge + a - first
                for b in range(a, stop):
                    while idx[q] != idx[b]:
                        q += 1
                    block[row, row + b - a] = block[row + b - a, row] = inverse[q]
        _combine(inverse[first:stop], square, ends[edge:], values[first:stop])
        pivot = values[ptr[j]]
        rest = 1 / pivot
        for p in range(first, stop):
            inverse[p] /= -pivot
            rest -= values[p] * inverse[p]
            block[edge - 1, edge + p - first] = block[edge + p - first, edge - 1] = inverse[p]
        inverse[ptr[j]] = block[edge - 1, edge - 1] = rest / pivot
    return inverse


@kernel
def row_covariances(
    ptr: Array, idx: Array, inverse: Array, starts: Array, columns: Array, entries: Array
) -> Array:
    """B times `inverse`, on the pattern of B."""
    product = np.zeros(len(entries))
    for row in range(len(starts) - 1):
        a, b = starts[row], starts[row + 1]
        _multiply(ptr, idx, inverse, columns[a:b], entries[a:b], product[a:b])
    return product
