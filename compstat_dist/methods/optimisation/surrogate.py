"""Fitting a Gaussian process to the losses so far.

It models log(1 + (loss − least) / offset), so that a few huge losses do not flatten the rest. The
offset is fitted with the kernel, and a large one leaves the losses as they are.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from compstat_dist.methods.optimisation.classification import Classifier, classify
from compstat_dist.methods.optimisation.gaussian_process import JITTER, Process, misfit

_FITTED, _CONDITIONED = 200, 1000  # the most evaluations that fit the kernel, and that it is given
_SCALE, _SCALE_SD = 0.3, 1.0  # log-normal prior; its median grows as the root of the dimension
_SCALES = math.log(2e-3), math.log(100)  # bounds, in widths of the box
_NUGGET, _NUGGET_SD = math.log(1e-2), 4.0  # a wide prior on the log noise
_NOISE_EVIDENCE = 2.0  # in log posterior density, for a fit with noise to be preferred


class Surrogate(NamedTuple):
    process: Process
    least: float
    offset: float
    rough: bool  # whether noise explains the losses clearly better than none

    def losses(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and sd of the expected loss there, by the moments of a log-normal."""
        mean, sd, *_ = self.process.predict(places)
        rise = np.expm1(mean + (sd**2 + self.process.noise**2) / 2)
        return self.least + self.offset * rise, self.offset * (1 + rise) * np.sqrt(np.expm1(sd**2))


def fit_losses(places: np.ndarray, losses: np.ndarray, noisy: bool) -> Surrogate:
    """The losses are finite and not all equal. `noisy` says that noise is known to be there."""
    size = np.abs(losses).max()
    gaps = losses / size - losses.min() / size
    rows = _chosen(gaps, _FITTED)
    x, y = places[rows], gaps[rows]
    offsets = math.log(max(np.quantile(gaps[gaps > 0], 0.25), 1e-200)), math.log(100 * gaps.max())
    fit, rough = _search(x, y, offsets, True), noisy
    if not noisy:
        exact = _search(x, y, offsets, False)
        rough = fit.misfit < exact.misfit - _NOISE_EVIDENCE
        fit = fit if fit.misfit < exact.misfit else exact
    rows = _chosen(gaps, _CONDITIONED)
    process = Process(places[rows], np.log1p(gaps[rows] / fit.offset), fit.scales, fit.nugget)
    return Surrogate(process, losses.min(), float(size) * float(fit.offset), bool(rough))


def fit_successes(places: np.ndarray, succeeded: np.ndarray) -> Classifier:
    """A classifier of where calls succeed, from the latest and a sample of the earlier ones."""
    rows = _chosen(-np.arange(len(places)), _FITTED)
    return classify(places[rows], succeeded[rows])


def _chosen(values: np.ndarray, most: int) -> np.ndarray:
    """At most so many rows: the lowest for half, and the rest evenly by rank."""
    if len(values) <= most:
        return np.arange(len(values))
    order, half = np.argsort(values, kind="stable"), most // 2
    return order[np.r_[:half, np.linspace(half, len(values) - 1, half).astype(int)]]


class _KernelFit(NamedTuple):
    misfit: float
    scales: np.ndarray
    nugget: float
    offset: float


def _search(x: np.ndarray, y: np.ndarray, offsets: tuple[float, float], noise: bool) -> _KernelFit:
    """The posterior mode of the log scales, log nugget and, within `offsets`, log offset."""
    dimensions = x.shape[1]
    centre = math.log(_SCALE * math.sqrt(dimensions))

    def objective(logs: np.ndarray) -> tuple[float, np.ndarray]:
        values = np.exp(logs)
        ratios = y / values[-1]
        warped, shares = np.log1p(ratios), ratios / (1 + ratios)
        fit = misfit(x, warped, values[:-2], values[-2])
        scales, nugget = (logs[:-2] - centre) / _SCALE_SD, noise * (logs[-2] - _NUGGET) / _NUGGET_SD
        value = fit.value + (scales @ scales + nugget**2) / 2
        value += warped.sum() + len(y) * (logs[-1] - offsets[1])  # the warp's Jacobian
        by_offset = (1 - shares).sum() - fit.by_y @ shares
        by_nugget = fit.by_log_nugget + nugget / _NUGGET_SD
        return value, np.r_[fit.by_log_scales + scales / _SCALE_SD, by_nugget, by_offset]

    floor = math.log(JITTER)
    bounds = [
        *[_SCALES] * dimensions,
        (floor, math.log(100) if noise else floor),
        offsets,
    ]
    offset = max(offsets[0], math.log(max(np.median(y), 1e-200))) + 1
    start = np.r_[np.full(dimensions, centre), _NUGGET if noise else floor, offset]
    options = {"maxfun": 60, "gtol": 0.02, "ftol": 1e-6}
    found = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    values = np.exp(found.x)
    return _KernelFit(found.fun, values[:-2], values[-2], values[-1])
