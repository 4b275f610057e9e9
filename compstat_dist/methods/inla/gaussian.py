"""A Gaussian with the sparse precision BᵀB, on the subspace where Cx = 0.

BᵀB may be singular off that subspace, as for a random walk beside a flat intercept. So a few nodes
are *pinned* by extra rows, and the factor's covariance is then corrected twice, in low rank and
exactly: for the constraints by kriging (Rue and Held, 2005), and for the pins by Woodbury's
identity. No jitter is added.
"""

import numpy as np
from scipy import sparse

from compstat_dist.methods.inla import sparse_kernels as kernels
from compstat_dist.methods.inla.triangles import Triangle, ones_on, row_numbers

_CANCELLED = 1e-7  # a pivot below this share of its diagonal entry has too few digits left
_INDEFINITE = 1e-13  # and one below this has none


class SparsityPattern:
    """What Gaussians share that have the pattern of `rows` for B, and the same constraints.

    A `stiff` precision loses too many digits in a Cholesky factorisation, without showing it.
    """

    def __init__(
        self, rows: sparse.csr_array, constraints: sparse.csr_array, pins: np.ndarray, stiff: bool
    ) -> None:
        self.rows, self.constraints, self.pins, self.stiff = rows, constraints, pins, stiff
        self.size = rows.shape[1]
        self.triangle = Triangle(sparse.csr_array(ones_on(rows).T @ ones_on(rows)))
        starts = np.concatenate([rows.indptr, rows.nnz + 1 + np.arange(len(pins))])
        columns = self.triangle.place[np.concatenate([rows.indices, pins])]
        lengths = np.diff(starts)
        self.slots = np.lexsort((columns, np.repeat(np.arange(len(lengths)), lengths)))
        self.starts, self.columns = starts.astype(np.int64), columns[self.slots]
        filled = np.flatnonzero(lengths)
        self.queue = filled[np.argsort(self.columns[starts[filled]], kind="stable")]
        self.log_volume = np.linalg.slogdet((constraints @ constraints.T).toarray())[1]

    def factor(self, entries: np.ndarray) -> np.ndarray:
        """R, given the entries of B and then those of the pins."""
        ptr, idx = self.triangle.ptr, self.triangle.idx
        matrix = self.starts, self.columns, entries[self.slots]
        if not self.stiff:
            values = np.zeros(len(idx))
            kernels.add_products(ptr, idx, values, *matrix)
            if not kernels.cholesky(ptr, idx, values, _CANCELLED):
                return values
        return kernels.triangulate(ptr, idx, *matrix, self.queue)

    def factor_difference(self, entries: np.ndarray, negative: np.ndarray) -> np.ndarray:
        """R, where the rows of B whose entries are flagged `negative` are subtracted from BᵀB."""
        ptr, idx = self.triangle.ptr, self.triangle.idx
        less = np.zeros(len(entries))
        less[: len(negative)] = entries[: len(negative)] * negative
        values = np.zeros(len(idx))
        for part in (less, entries - less):
            np.negative(values, out=values)
            kernels.add_products(ptr, idx, values, self.starts, self.columns, part[self.slots])
        if (values[ptr[:-1]] <= 0).any() or kernels.cholesky(ptr, idx, values, _INDEFINITE):
            raise np.linalg.LinAlgError("the precision is not positive definite")
        return values


class Gaussian:
    """A Gaussian field of mean zero. `log_det` is that of its precision, on the subspace.

    `grips` are the pins' entries. Only rounding depends on them: each should be within a few orders
    of magnitude of one over its node's sd. A singular precision raises `LinAlgError`.
    `negative` flags those of the first entries whose rows count against the precision.
    """

    def __init__(
        self,
        layout: SparsityPattern,
        entries: np.ndarray,
        grips: np.ndarray,
        negative: np.ndarray | None = None,
    ) -> None:
        self.layout, entries = layout, np.concatenate([entries, grips])
        if negative is None:
            self._values = layout.factor(entries)
        else:
            self._values = layout.factor_difference(entries, negative)
        pivots = self._values[layout.triangle.ptr[:-1]]
        if not (np.isfinite(pivots).all() and pivots.all()):
            raise np.linalg.LinAlgError("the precision is singular")
        self.log_det = 2 * np.log(pivots).sum() - layout.log_volume
        # The covariance is the factor's, less lessᵀless, plus moreᵀmore.
        self._less = self._more = np.zeros((0, layout.size))
        self._whiten = np.zeros((0, 0))
        if layout.constraints.shape[0]:
            spread = self._unconstrained(layout.constraints.toarray())
            self._whiten = self._absorb(layout.constraints @ spread.T)
            self._less = self._whiten @ spread
        if count := len(grips):
            pinned = np.zeros((count, layout.size))
            pinned[np.arange(count), layout.pins] = grips
            spread = self._krige(self._unconstrained(pinned))
            self._more = self._absorb(np.eye(count) - spread[:, layout.pins] * grips) @ spread

    def _absorb(self, matrix: np.ndarray) -> np.ndarray:
        """Count `matrix` in the determinant, and return the inverse of its Cholesky factor."""
        lower = np.linalg.cholesky(matrix)
        self.log_det += 2 * np.log(lower.diagonal()).sum()
        return np.linalg.inv(lower)

    def _unconstrained(self, vectors: np.ndarray) -> np.ndarray:
        triangle = self.layout.triangle
        moved = vectors.take(triangle.order, axis=1)
        kernels.forward(triangle.ptr, triangle.idx, self._values, moved)
        kernels.backward(triangle.ptr, triangle.idx, self._values, moved)
        return moved.take(triangle.place, axis=1)

    def _krige(self, vectors: np.ndarray) -> np.ndarray:
        if not len(self._less):
            return vectors
        return vectors - (self._whiten @ (self.layout.constraints @ vectors.T)).T @ self._less

    @property
    def nbytes(self) -> int:
        return self._values.nbytes + self._less.nbytes + self._more.nbytes

    def solve(self, vectors: np.ndarray) -> np.ndarray:
        """The covariance times a vector, or times each row of a matrix."""
        rows = np.atleast_2d(vectors)
        product = self._krige(self._unconstrained(rows))
        if len(self._more):
            product += (rows @ self._more.T) @ self._more
        return product.reshape(vectors.shape)

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        triangle = self.layout.triangle
        noise = rng.standard_normal((1, self.layout.size))
        kernels.backward(triangle.ptr, triangle.idx, self._values, noise)
        draw = self._krige(noise.take(triangle.place, axis=1))[0]
        return draw + rng.standard_normal(len(self._more)) @ self._more

    def covariances(self, design: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
        """Each node's variance; and for each entry of `design`, cov(its node, its row times x).

        `design` has the pattern of the first rows of B.
        """
        layout, ptr, idx = self.layout, self.layout.triangle.ptr, self.layout.triangle.idx
        inverse = kernels.selected_inverse(ptr, idx, self._values)
        variances = inverse[ptr[:-1]][layout.triangle.place]
        slots, starts = layout.slots[: design.nnz], layout.starts[: design.shape[0] + 1]
        crossed, rows = np.empty(design.nnz), row_numbers(design)
        crossed[slots] = kernels.row_covariances(
            ptr, idx, inverse, starts, layout.columns, design.data[slots]
        )
        for sign, vectors in ((-1, self._less), (1, self._more)):
            for vector in vectors:
                variances += sign * vector**2
                crossed += sign * vector[design.indices] * (design @ vector)[rows]
        return variances.clip(0), crossed
