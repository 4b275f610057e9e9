"""The mass matrix of HMC and NUTS, fitted to the draws and gradients of a window of warm-up.

The *metric* is its inverse, A Aᵀ with A = diag(scales) @ factor. An empty `factor` makes it
diagonal.
"""

from dataclasses import replace
from typing import Self

import numpy as np

from compstat_dist.methods.mcmc.kernels.base import Trace
from compstat_dist.methods.mcmc.kernels.covariance import SIZES, usable_draws
from compstat_dist.records import record

_MOST_DENSE = 256  # coordinates whose correlations are learnt; each step costs their square
_DRAWS_A_COORDINATE = 3  # that it takes to learn them
_LONGEST = 10.0  # axis that HMC's trajectory is made to cross, in whitened units
_MOST_DRAWS = 1024  # from which that axis is found, since it takes an SVD


@record
class HamiltonianTuning:
    scales: np.ndarray  # these two are the `Metric`
    factor: np.ndarray
    step: float
    longest_sd: float = 1.0  # that is left after whitening, from which HMC takes its length
    centre: np.ndarray | None = None  # of the posterior, once it is known

    @classmethod
    def diagonal(cls, scales: np.ndarray, step: float) -> Self:
        return cls(scales, np.eye(len(scales) if len(scales) <= _MOST_DENSE else 0), step)


def fit_metric(old: HamiltonianTuning, seen: Trace, late: bool) -> HamiltonianTuning:
    """The metric that brings draws and their gradients nearest to a standard normal's.

    It is the geometric mean of the draws' covariance and the inverse of the gradients' (Seyboldt,
    Carlson and Carpenter, 2026), each taken within chains. Unregularised, the dense fit is exact
    for a normal posterior. Where there is no slope, `floor` caps a scale at floor^(-1/4) times the
    draws' sd: 100 times at first, and 1.8 times in a `late` window, whose chains have spread out.
    """
    x, g = (series[usable_draws(seen)] for series in (seen.positions, seen.gradients))
    centre, moved = x.mean(axis=(0, 1)), (x != x[0]).any(axis=(0, 1))
    x, g = ((series - series.mean(axis=0)).reshape(-1, len(centre)) for series in (x, g))
    (count, size), floor = x.shape, 0.1 if late else 1e-8
    variances = (x * x).mean(axis=0)
    scales = (variances / ((g * g).mean(axis=0) + floor / variances)) ** 0.25
    scales = np.where(moved & (scales > SIZES[0]) & (scales < SIZES[1]), scales, old.scales)
    new, x, g = HamiltonianTuning.diagonal(scales, old.step), x / scales, g * scales
    enough = count >= _DRAWS_A_COORDINATE * size + len(seen.positions[0])
    if size <= _MOST_DENSE and moved.all() and enough:
        covariance = x.T @ x / count
        root = np.linalg.cholesky(covariance + 1e-12 * np.diag(np.diag(covariance)))
        forces = g @ root
        stiffness, axes = np.linalg.eigh(forces.T @ forces / count)
        new.factor = root @ axes * (stiffness.clip(0) + floor) ** -0.25
        x = np.linalg.solve(new.factor, x.T).T
    # Noise alone stretches the largest sd by 1 + sqrt(size / count) (Marchenko and Pastur, 1967).
    noise = min(count, _MOST_DRAWS) ** 0.5 + size**0.5
    longest = np.linalg.norm(x[:: -(-count // _MOST_DRAWS)], 2) / noise
    return replace(new, longest_sd=float(np.clip(longest, 1, _LONGEST)), centre=centre)
