"""The mass matrix of Hamiltonian kernels, as a map from whitened moves to positions."""

from typing import NamedTuple

import numpy as np

from compstat_dist.inference.kernels.student import HEAVY, Student, times


class Metric(NamedTuple):
    """The inverse mass matrix `A @ A.T`, where `A = diag(scales) @ factor`.

    An empty `factor` is the identity. Both arrays may have a leading axis, by chain.
    """

    scales: np.ndarray
    factor: np.ndarray

    def velocity(self, momentum: np.ndarray) -> np.ndarray:
        """The rate at which a whitened `momentum` changes the position."""
        return self.scales * (times(self.factor, momentum) if self.factor.size else momentum)

    def force(self, gradient: np.ndarray) -> np.ndarray:
        """The rate at which the `gradient` changes the whitened momentum."""
        force = self.scales * gradient
        return times(self.factor.mT, force) if self.factor.size else force

    def student(self, centre: np.ndarray) -> Student:
        """The heavy-tailed distribution of this shape. It needs a `factor`."""
        whiten = np.linalg.inv(self.factor) / self.scales[..., None, :]
        return Student(centre, self.scales[..., None] * self.factor, whiten, HEAVY)
