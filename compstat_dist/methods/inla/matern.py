"""A Matérn field of smoothness 1, by the SPDE approach of Lindgren, Rue and Lindström (2011).

At the distance d its correlation is κd K₁(κd) with κ = √8 / range, so 0.14 at the range. With the
mesh's lumped masses C and its stiffness matrix G, the nodes have the precision τ² K C⁻¹ K, where
K = κ²C + G and τ² = 1 / (4π κ² sd²).
"""

import math

import numpy as np
from scipy import sparse

from compstat_dist.methods.inla import sparse_kernels as kernels
from compstat_dist.methods.inla.fields import ProperField
from compstat_dist.methods.inla.mesh import Mesh
from compstat_dist.methods.inla.triangles import Triangle, row_numbers


class MaternField(ProperField):
    """The arguments of `at` are the sd and the range."""

    def __init__(self, mesh: Mesh) -> None:
        masses, stiffness = mesh.finite_elements()
        super().__init__(stiffness)
        self.nodes, self.triangles, rows = mesh.nodes, mesh.triangles, row_numbers(stiffness)
        self._masses, self._scales = (
            masses[rows] * (rows == stiffness.indices),
            masses[rows] ** -0.5,
        )
        self._log_masses = np.log(masses).sum()
        self._triangle = triangle = Triangle(stiffness)
        self._laid_out = triangle.entries_of(sparse.diags_array(masses, format="csr"))
        self._laid_out_stiffness = triangle.entries_of(stiffness)

    def at(self, sd: float, *shape: float) -> tuple[np.ndarray, float]:
        kappa, triangle = math.sqrt(8) / shape[0], self._triangle
        tau = 1 / (math.sqrt(4 * math.pi) * kappa * sd)
        factor = kappa**2 * self._laid_out + self._laid_out_stiffness
        if kernels.cholesky(triangle.ptr, triangle.idx, factor, 1e-12):
            raise np.linalg.LinAlgError("the range is too long for the mesh")
        log_det = 4 * np.log(factor[triangle.ptr[:-1]]).sum() - self._log_masses
        entries = tau * self._scales * (kappa**2 * self._masses + self.root.data)
        return entries, log_det + 2 * len(self.nodes) * np.log(tau)
