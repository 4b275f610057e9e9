"""The mass matrix of HMC and NUTS, fitted to the draws and gradients of a window of warm-up.

The *metric* is its inverse, A Aᵀ. A first stretches some orthogonal `axes` to their `lengths`, and
then each coordinate by its entry in `scales`. So it is diagonal with no axes, of low rank with a
few, and dense with all. The fit brings draws and gradients nearest to a standard normal's
(Seyboldt, Carlson and Carpenter, 2026), and keeps as many axes as repay their cost.
"""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from compstat_dist.inference.kernels.metric import Metric
from compstat_dist.methods.mcmc.kernels.base import Trace
from compstat_dist.methods.mcmc.kernels.covariance import SIZES, usable_draws
from compstat_dist.records import record

MOST_DENSE = 256  # coordinates for which A is ever written out
_LONGEST = 10.0  # axis that HMC's trajectory is made to cross, in whitened units
_MOST_DRAWS = 1024  # from which that axis is found, since it takes an SVD
_HELD_OUT = 4  # one draw in so many measures the axes that the others give
_MOST_SPANNING = 256  # draws in whose span axes are sought, if there are more coordinates
_GRADIENT_COST, _AXIS_COST = (1000, 25), (10, 0.4)  # nanoseconds, and more for each coordinate
_RIDGE = 0.3  # towards the diagonal fit, when there are no more draws than coordinates


@record
class HamiltonianTuning:
    scales: np.ndarray
    axes: np.ndarray  # a unit vector a row
    lengths: np.ndarray
    step: Any  # a number, or one for each row
    longest_sd: float = 1.0  # that is left after whitening, from which HMC takes its length
    centre: np.ndarray | None = None  # of the posterior, once it is known
    chain_steps: np.ndarray | None = None  # in place of `step`, where NUTS samples alone
    diverged: float = 0.0  # the share of the transitions that it was fitted to

    @classmethod
    def diagonal(cls, scales: np.ndarray, step: float) -> Self:
        return cls(scales, np.empty((0, len(scales))), np.empty(0), step)

    def metric(self) -> Metric:
        """With A written out; or, for too many coordinates, only its diagonal part."""
        if (size := self.scales.shape[-1]) > MOST_DENSE:
            return Metric(self.scales, np.empty((*self.scales.shape[:-1], 0, 0)))
        stretched = (self.lengths[..., None] - 1) * self.axes
        return Metric(self.scales, np.eye(size) + self.axes.mT @ stretched)


def fit_metric(
    old: HamiltonianTuning, seen: Trace, late: bool, with_axes: bool = True
) -> HamiltonianTuning:
    """The geometric mean of the draws' covariance and the inverse of the gradients'.

    Each is taken within chains. For a normal posterior the dense fit is exact, wherever the draws
    lie. Where there is no slope, `floor` caps a scale at floor^(-1/4) times the draws' sd: 100
    times at first, and 1.8 times in a `late` window, whose chains have spread out.
    """
    x, g = (series[usable_draws(seen)] for series in (seen.positions, seen.gradients))
    centre, moved = x.mean(axis=(0, 1)), (x != x[0]).any(axis=(0, 1))
    # Chain after chain, so that the last rows are nearly independent of the first.
    x, g = ((one - one.mean(axis=0)).swapaxes(0, 1).reshape(-1, len(centre)) for one in (x, g))
    floor = 0.1 if late else 1e-8
    scales = _lengths(x, g, floor)
    scales = np.where(moved & (scales > SIZES[0]) & (scales < SIZES[1]), scales, old.scales)
    new, x, g = HamiltonianTuning.diagonal(scales, old.step), x / scales, g * scales
    if with_axes and moved.all():
        new.axes, new.lengths = _worthwhile(*_fit_axes(x, g, floor))
        x = x + (x @ new.axes.T * (1 / new.lengths - 1)) @ new.axes
    return replace(new, centre=centre, longest_sd=_longest_sd(x))


def _lengths(x: np.ndarray, g: np.ndarray, floor: float) -> np.ndarray:
    """The fit of each column alone."""
    variances = (x * x).mean(axis=0)
    return (variances / ((g * g).mean(axis=0) + floor / variances)) ** 0.25


def _fit_axes(x: np.ndarray, g: np.ndarray, floor: float) -> tuple[np.ndarray, np.ndarray]:
    """Axes fit the noise of their draws too. On other draws such an axis has a length near 1."""
    count, size = x.shape
    cut = count - count // _HELD_OUT
    if size <= cut:
        axes = _principal_axes(x[:cut], g[:cut], _RIDGE * (size / cut) ** 4, floor)
    else:
        rows = np.linspace(0, cut - 1, min(cut, _MOST_SPANNING)).astype(int)
        span = np.linalg.qr(np.vstack([x[rows], g[rows]]).T)[0]
        axes = _principal_axes(x[:cut] @ span, g[:cut] @ span, _RIDGE, floor) @ span.T
    lengths = _lengths(x[cut:] @ axes.T, g[cut:] @ axes.T, floor)
    return axes, np.where((lengths > 0) & (lengths < np.inf), lengths, 1.0)


def _principal_axes(x: np.ndarray, g: np.ndarray, ridge: float, floor: float) -> np.ndarray:
    """The geometric mean's eigenvectors, once `ridge` is added to both diagonals."""
    spread, stiffness = (one.T @ one / len(one) + ridge * np.eye(one.shape[1]) for one in (x, g))
    root = np.linalg.cholesky(spread + 1e-12 * np.diag(np.diag(spread)))
    values, vectors = np.linalg.eigh(root.T @ stiffness @ root)
    factor = root @ vectors * (values.clip(0) + floor) ** -0.25
    return np.linalg.eigh(factor @ factor.T)[1].T


def _worthwhile(axes: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The axes furthest from unit length, as many as make a trajectory cheapest.

    Its steps go as the longest axis left, over a step size that goes as (Σ length⁻⁴)^(-1/4).
    """
    order = np.argsort(-abs(np.log(lengths)), kind="stable")
    left, size = np.append(lengths[order], 1)[::-1], axes.shape[1]
    longest = np.maximum.accumulate(left)[::-1]
    stiffness = size + np.cumsum(left**-4.0 - 1)[::-1]
    gradient, axis = (fixed + each * size for fixed, each in (_GRADIENT_COST, _AXIS_COST))
    kept = order[: np.argmin(longest * stiffness**0.25 * (gradient + axis * np.arange(len(left))))]
    return axes[kept], lengths[kept]


def _longest_sd(x: np.ndarray) -> float:
    """Noise alone stretches it by 1 + sqrt(size / count) (Marchenko and Pastur, 1967)."""
    few = x[:: -(-len(x) // _MOST_DRAWS)]
    longest = np.linalg.norm(few, 2) / (len(few) ** 0.5 + x.shape[1] ** 0.5)
    return float(np.clip(longest, 1, _LONGEST))
