"""The mass matrix of Hamiltonian kernels, as a map from whitened moves to positions."""

from typing import NamedTuple

import numpy as np

from compstat_dist.methods.mcmc.steps import Trace, Tuning
from compstat_dist.methods.mcmc.student import Student, times
from compstat_dist.methods.mcmc.tuning import HEAVY, SIZES, settled

DENSE = 256  # the most coordinates whose correlations are learnt
_DRAWS_A_COORDINATE = 3  # that it takes to learn them
_LONGEST = 10.0  # axis that a trajectory is made to cross, in whitened units


class Metric(NamedTuple):
    """`scales * (factor @ move)`. An empty `factor` is the identity. Both may be by row."""

    scales: np.ndarray
    factor: np.ndarray

    def push(self, move: np.ndarray) -> np.ndarray:
        return self.scales * (times(self.factor, move) if self.factor.size else move)

    def pull(self, gradient: np.ndarray) -> np.ndarray:
        force = self.scales * gradient
        return times(self.factor.mT, force) if self.factor.size else force

    def student(self, centre: np.ndarray) -> Student:
        """The heavy-tailed distribution of this shape. It needs a `factor`."""
        whiten = np.linalg.inv(self.factor) / self.scales[..., None, :]
        return Student(centre, self.scales[..., None] * self.factor, whiten, HEAVY)

    def of_row(self, row: int) -> "Metric":
        return self if self.scales.ndim == 1 else Metric(self.scales[row], self.factor[row])


def first_metric(scales: np.ndarray) -> Tuning:
    size = len(scales)
    return {"scales": scales, "mixing": np.eye(size if size <= DENSE else 0), "reach": 1.0}


def fit_metric(old: np.ndarray, seen: Trace, mixed: bool) -> Tuning:
    """The map that brings draws and their gradients nearest to a standard normal's.

    Its covariance is the geometric mean of the draws' and the inverse of the gradients'
    (Seyboldt, Carlson and Carpenter, 2026). That is exact for a normal posterior even from chains
    that have hardly moved. Where there is no slope, it stops at a multiple of the draws' spread,
    a large one until they have `mixed`. `reach` is the longest sd that is left after whitening.
    """
    x, g = (series[settled(seen)] for series in (seen.positions, seen.gradients))
    centre, moved = x.mean(axis=(0, 1)), (x != x[0]).any(axis=(0, 1))
    x, g = ((series - series.mean(axis=0)).reshape(-1, len(old)) for series in (x, g))
    (count, size), floor = x.shape, 0.1 if mixed else 1e-8
    variances = (x * x).mean(axis=0)
    scales = (variances / ((g * g).mean(axis=0) + floor / variances)) ** 0.25
    scales = np.where(moved & (scales > SIZES[0]) & (scales < SIZES[1]), scales, old)
    changes, x, g = first_metric(scales) | {"centre": centre}, x / scales, g * scales
    if (
        size <= DENSE
        and moved.all()
        and count >= _DRAWS_A_COORDINATE * size + len(seen.positions[0])
    ):
        covariance = x.T @ x / count
        root = np.linalg.cholesky(covariance + 1e-12 * np.diag(np.diag(covariance)))
        forces = g @ root
        stiffness, axes = np.linalg.eigh(forces.T @ forces / count)
        changes["mixing"] = root @ axes * (stiffness.clip(0) + floor) ** -0.25
        x = np.linalg.solve(changes["mixing"], x.T).T
    # Noise alone stretches the largest sd by 1 + sqrt(size / count) (Marchenko and Pastur, 1967).
    longest = np.linalg.norm(x[:: -(-count // 1024)], 2) / (min(count, 1024) ** 0.5 + size**0.5)
    return changes | {"reach": float(np.clip(longest, 1, _LONGEST))}
