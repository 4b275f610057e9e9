"""The order and the pattern of a sparse triangular factor, found once for many factorisations."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from compstat_dist.methods.inla import sparse_kernels as kernels

_ZERO_PIVOT = 1e-10  # of its diagonal entry


def ones_on(matrix: sparse.csr_array) -> sparse.csr_array:
    """Ones at the stored entries of `matrix`, be they zero or not."""
    return sparse.csr_array((np.ones(matrix.nnz), matrix.indices, matrix.indptr), matrix.shape)


def row_numbers(matrix: sparse.csr_array) -> np.ndarray:
    """The row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


class Triangle:
    """The factor's pattern `(ptr, idx)` for a symmetric `graph`, whose node i goes to `place[i]`.

    `order` is the inverse of `place`.
    """

    def __init__(self, graph: sparse.csr_array) -> None:
        n = graph.shape[0]
        graph = ones_on(sparse.csr_array(ones_on(graph) + sparse.eye_array(n)))
        order = _minimum_degree(graph)
        parent = kernels.elimination_tree(*_pattern(graph, order))
        self.order = order[np.argsort(kernels.postorder(parent))]
        self.place = np.argsort(self.order)
        pattern = _pattern(graph, self.order)
        parent, counts = kernels.elimination_tree(*pattern), np.zeros(n, np.int64)
        kernels.trace_fill(*pattern, parent, counts, np.zeros(0, np.int64))
        self.ptr = np.concatenate([[0], counts.cumsum()])
        self.idx = np.zeros(self.ptr[-1], np.int64)
        kernels.trace_fill(*pattern, parent, self.ptr[:-1].copy(), self.idx)

    @property
    def operations(self) -> float:
        """About as many as a factorisation takes."""
        return float(np.square(np.diff(self.ptr), dtype=float).sum())

    def entries_of(self, matrix: sparse.csr_array) -> np.ndarray:
        """A symmetric matrix with that graph, laid out as `kernels.cholesky` takes it."""
        rows = np.repeat(self.order, np.diff(self.ptr))
        return np.array(matrix[rows, self.order[self.idx]], float)


def _pattern(graph: sparse.csr_array, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    moved = graph[order][:, order]
    return moved.indptr.astype(np.int64), moved.indices.astype(np.int64)


def _minimum_degree(graph: sparse.csr_array) -> np.ndarray:
    """SuperLU's order. Hubs such as an intercept would make it quadratic, and simply go last."""
    degrees = np.diff(graph.indptr)
    hub = degrees > 10 * len(degrees) ** 0.5
    rest = np.flatnonzero(~hub)
    if len(rest):
        dominant = sparse.csc_array(graph[rest][:, rest] + sparse.diags_array(1.0 * degrees[rest]))
        options = {"SymmetricMode": True}
        rest = rest[np.argsort(splu(dominant, "MMD_AT_PLUS_A", 0, options=options).perm_c)]
    return np.concatenate([rest, np.flatnonzero(hub)])


def square_root(precision: sparse.csr_array) -> tuple[sparse.csr_array, np.ndarray]:
    """B with BᵀB = `precision` if that is semidefinite, and a node for each rank that it lacks."""
    triangle, n = Triangle(precision), precision.shape[0]
    ptr, idx, order = triangle.ptr, triangle.idx, triangle.order
    values = triangle.entries_of(precision)
    kernels.cholesky(ptr, idx, values, _ZERO_PIVOT)
    kept = values[ptr[:-1]] > 0
    root = sparse.csr_array((values, order[idx], ptr), (n, n))[np.flatnonzero(kept)]
    return root.sorted_indices(), order[~kept]
