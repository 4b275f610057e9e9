"""An intercept and slopes for each level of a group, which are jointly normal and may correlate."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from compstat_dist.methods.inla.fields import ProperField
from compstat_dist.models.lkj import factors_at

_NEARLY_ONE = 1 - 1e-15


class Slopes(ProperField):
    """Its hyperparameters are an sd for each term, and a partial correlation for each of `pairs`.

    A pair is `(i, j)` with i < j, and its correlation is given the terms before i. They describe
    the coefficients after term `intercept` is moved to where the covariates equal `centres`, which
    frees them from the covariates' origins. The nodes, and what is `reported`, are not moved.
    """

    def __init__(
        self, levels: int, pairs: Sequence[tuple[int, int]], centres: np.ndarray, intercept: int
    ) -> None:
        side = len(centres)
        blocks = sparse.kron(sparse.eye_array(levels), np.ones((side, side)), format="csr")
        super().__init__(sparse.csr_array(blocks).sorted_indices())
        self.levels, self.side, self.pairs = levels, side, pairs
        self._centring = np.eye(side)
        self._centring[intercept] += centres
        self.is_centred = bool(centres.any())
        moved = {intercept} if self.is_centred else set()
        changed = [
            side + place
            for place, (i, j) in enumerate(pairs)
            if moved & {i, j} or any(later == i for _, later in pairs)
        ]
        self.derived = (*moved, *changed)

    def _factors(self, values: np.ndarray) -> np.ndarray:
        """The Cholesky factors of the centred covariances."""
        side = self.side
        u = np.zeros((len(values), side * (side - 1) // 2))
        for k, (i, j) in enumerate(self.pairs):
            u[:, j * (j - 1) // 2 + i] = np.arctanh(
                values[:, side + k].clip(-_NEARLY_ONE, _NEARLY_ONE)
            )
        return values[:, :side, None] * factors_at(u, side)[0]

    def at(self, sd: float, *shape: float) -> tuple[np.ndarray, float]:
        (factor,) = self._factors(np.array([[sd, *shape]]))
        block = np.linalg.solve(factor, self._centring)
        log_det = -2 * self.levels * np.log(factor.diagonal()).sum()
        return np.tile(block.ravel(), self.levels), log_det

    def reported(self, values: np.ndarray) -> np.ndarray:
        """The sds and the ordinary correlations, of the coefficients in the data's units."""
        factors = np.linalg.inv(self._centring) @ self._factors(values)
        sds = np.linalg.norm(factors, axis=2)
        units = factors / sds[:, :, None]
        correlations = [np.vecdot(units[:, i], units[:, j]) for i, j in self.pairs]
        return np.column_stack([sds, *np.clip(correlations, -_NEARLY_ONE, _NEARLY_ONE)])


def design_of(index: np.ndarray, x: np.ndarray, levels: int) -> sparse.csr_array:
    """Each row has its terms `x` at the nodes of its level, which `index` numbers."""
    rows, side = x.shape
    nodes = side * index[:, None] + np.arange(side)
    starts = side * np.arange(rows + 1)
    return sparse.csr_array((x.ravel(), nodes.ravel(), starts), (rows, side * levels))


def covariance_root(
    sds: np.ndarray, pairs: Sequence[Sequence[int]], correlations: np.ndarray
) -> np.ndarray:
    """A matrix L with LLᵀ the covariance that those reported values describe."""
    matrix = np.eye(len(sds))
    for (i, j), value in zip(pairs, correlations, strict=True):
        matrix[i, j] = matrix[j, i] = value
    sizes, axes = np.linalg.eigh(matrix)
    return sds[:, None] * axes * np.sqrt(sizes.clip(0))
