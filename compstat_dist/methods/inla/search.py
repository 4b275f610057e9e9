"""The search for a mode of the hyperparameters' posterior."""

import math

import numpy as np
from scipy import optimize

from compstat_dist.methods.inla.model import LatentModel
from compstat_dist.records import record
from compstat_dist.stats.curvature import negative_hessian

_DIFFERENCE = 1e-3  # of a central difference, well above the error of the inner Newton fit
_GAIN = 0.01  # in two iterations, below which the search ends: the design needs no exact mode
_WIDEST = 1.5  # a plateau may end in a cliff, so no width is trusted beyond this


@record
class Mode:
    u: np.ndarray
    x: np.ndarray  # the latent field's mode there
    peak: float  # the log density
    widths: np.ndarray  # each coordinate's sd given the others
    hessian: np.ndarray  # minus the Hessian in those units, if it was asked for


def starting_points(model: LatentModel, most: int = 4) -> np.ndarray:
    if not model.free:
        return np.zeros((1, 0))
    return np.unique(np.column_stack([one.starts() for one in model.free])[:most], axis=0)


class _Surface:
    """log p(u, y). Each fit starts from the latent mode of the best so far."""

    def __init__(self, model: LatentModel, u: np.ndarray) -> None:
        self.model, self.u, self.x, self.peak = model, u, model.start, -math.inf

    def __call__(self, u: np.ndarray) -> float:
        if (fit := self.model.fit(u, self.x)) is None:
            return -math.inf
        if fit.log_density > self.peak:
            self.u, self.x, self.peak = u.copy(), fit.mode, fit.log_density
        return fit.log_density


def find_mode(model: LatentModel, start: np.ndarray, curvature: bool) -> Mode | None:
    """The mode above `start`, and if asked its `curvature`; None if the fit fails at the start."""
    surface = _Surface(model, start)
    if (first := surface(start)) == -math.inf:
        return None
    axes = np.eye(len(start))

    def descent(u: np.ndarray) -> tuple[float, np.ndarray]:
        here = surface(u)
        slope = np.array([surface(u + h) - surface(u - h) for h in _DIFFERENCE * axes])
        if not np.isfinite([here, *slope]).all():  # a wall, from which the line search backs off
            return abs(first) + 1 - first, np.zeros(len(u))
        return -here, -slope / (2 * _DIFFERENCE)

    peaks = [-math.inf, first]

    def settle(_: np.ndarray) -> None:
        peaks.append(surface.peak)
        if peaks[-1] - peaks[-3] < _GAIN:
            raise StopIteration

    if len(start):
        limits = {"callback": settle, "options": {"gtol": 0.05, "ftol": 0, "maxiter": 100}}
        optimize.minimize(descent, start, jac=True, method="L-BFGS-B", **limits)
    u, x, peak = surface.u, surface.x, surface.peak

    def drop(step: np.ndarray) -> float:
        return min(2 * peak - surface(u + step) - surface(u - step), 1e4)

    widths = np.full(len(u), 0.1)
    for j, axis in enumerate(axes):
        for _ in range(8):
            ratio = max(drop(widths[j] * axis), 0.1) ** -0.5
            widths[j] = min(widths[j] * max(ratio, 0.1), _WIDEST)
            if 0.9 < ratio < 1.1:
                break
    hessian = axes
    if curvature:
        hessian = negative_hessian(lambda steps: np.array(list(map(drop, steps))), widths * axes)
    return Mode(u, x, peak, widths, hessian)
