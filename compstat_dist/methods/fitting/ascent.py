"""Climbing to a local maximum with SciPy's optimisers, whatever the parameters' units."""

import math
import warnings
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from compstat_dist.methods.fitting.surface import LikelihoodSurface
from compstat_dist.records import tuple_record

_PASSES, _PROBES = 30, 60  # bounds that only a hopeless search meets
_LEVEL = 1e-4  # a slope, by the standard error, that counts as none
_SIGNAL = 6  # times the surface's noise, within which log-likelihoods are taken for equal
_IDLE, _BLURRED = 6, 0.01  # a line search's tries without a gain, and a fall that may be noise
FARTHEST = 1e12  # in a coordinate


@tuple_record
class FitPoint(NamedTuple):
    position: np.ndarray
    log_likelihood: float


class AxisFall(NamedTuple):
    """How the surface falls at `length` times an axis, forwards and backwards."""

    length: float
    falls: np.ndarray
    found: bool  # false if it never fell as far as was asked
    best: FitPoint  # of all that were tried


def negligible(surface: LikelihoodSurface, log_likelihood: float) -> float:
    """A gain that is not worth another pass."""
    return 1e-7 + 1e-12 * abs(log_likelihood) + _SIGNAL * surface.noise


def search_axis(
    surface: LikelihoodSurface, point: FitPoint, axis: np.ndarray, fall: float, longest: float
) -> AxisFall:
    """Search for the length at which the two sides have fallen by about `fall` on average.

    Beside a wall, beyond which the log-likelihood is -inf, the other side's change alone counts.
    """
    short, long, length, best = 0.0, math.inf, min(1.0, longest), point
    fall, beyond = max(fall, 1e-9 * abs(point.log_likelihood)), np.zeros(2)
    for _ in range(_PROBES):
        positions = point.position + np.outer([length, -length], axis)
        log_likelihoods = surface(positions)
        rounding = 1e-13 * (1 + abs(best.log_likelihood))
        if log_likelihoods.max() > best.log_likelihood + rounding + _SIGNAL * surface.noise:
            best = FitPoint(positions[log_likelihoods.argmax()], float(log_likelihoods.max()))
        falls = point.log_likelihood - log_likelihoods
        ratio = (falls.mean() if np.isfinite(falls).all() else abs(falls.min())) / fall
        if 0.5 <= ratio <= 2:
            return AxisFall(length, falls, True, best)
        if ratio > 2:
            long, beyond = length, falls
        elif length >= longest:
            return AxisFall(length, falls, False, best)
        else:
            short = length
        if long < 1.001 * short:  # a cliff
            break
        length *= np.clip(ratio**-0.5, 1e-3, 8) if ratio > 0 else 8
        if short and long < math.inf:
            length = math.sqrt(short * long)
        length = min(length, longest)
    return AxisFall(min(long, longest), beyond, long < math.inf, best)


def quasi_newton(
    surface: LikelihoodSurface, point: FitPoint, axes: np.ndarray
) -> tuple[FitPoint, bool]:
    """BFGS along the rows of `axes`; and whether the surface is level where it ends."""
    best, steepest, idle = point, math.inf, 0

    def depth(steps: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal best, steepest, idle
        position = point.position + steps @ axes
        log_likelihood, slopes = surface.with_gradient(position, axes)
        idle = 0 if log_likelihood > best.log_likelihood or not steps.any() else idle + 1
        if not idle:
            best, steepest = FitPoint(position, log_likelihood), abs(slopes).max()
        elif idle > _IDLE and best.log_likelihood - log_likelihood < _BLURRED:
            raise _Stalled
        if log_likelihood == -math.inf:  # a line search backs away from a finite value only
            return 1 + best.log_likelihood - point.log_likelihood, np.zeros(len(axes))
        return point.log_likelihood - log_likelihood, -slopes

    # A line search cannot follow a slope whose whole gain, half its square, is lost in the noise.
    faintest = 2 * math.sqrt(surface.noise)
    options = {"gtol": max(_LEVEL / 100, faintest), "maxiter": 50 + 10 * len(axes)}
    with warnings.catch_warnings(), suppress(_Stalled):
        warnings.simplefilter("ignore", RuntimeWarning)  # a line search that fails is judged below
        result = minimize(depth, np.zeros(len(axes)), jac=True, method="BFGS", options=options)
        steepest = abs(result.jac).max()
    return best, bool(steepest < max(_LEVEL, 3 * faintest))


class _Stalled(Exception):
    """Ends a line search that finds nothing but noise."""


def _simplex(surface: LikelihoodSurface, point: FitPoint, axes: np.ndarray) -> FitPoint:
    """Nelder and Mead's search, which slides along kinks and walls."""
    count = len(axes)
    result = minimize(
        lambda steps: point.log_likelihood - surface.log_likelihood(point.position + steps @ axes),
        np.zeros(count),
        method="Nelder-Mead",
        options={
            "initial_simplex": np.vstack([np.zeros(count), np.eye(count)]),
            "xatol": 1e-5,
            "fatol": negligible(surface, point.log_likelihood) / 10,
            "adaptive": count > 2,
        },
    )
    position = point.position + result.x @ axes
    return FitPoint(position, surface.log_likelihood(position)) if result.fun < 0 else point


def maximise(
    surface: LikelihoodSurface, point: FitPoint, axes: np.ndarray
) -> tuple[FitPoint, bool]:
    """The optimum above `point`, and whether the last pass gained nothing.

    Each pass first rescales the axes to the curvature. Those probes also get it out of the far
    ends of a coordinate, where the slope vanishes only because the value has met its bound.
    """
    axes = axes.copy()
    for _ in range(_PASSES):
        before = point.log_likelihood
        for axis in axes:
            probe = search_axis(surface, point, axis, 0.5, FARTHEST / abs(axis).max())
            if probe.best.log_likelihood > point.log_likelihood + 1:
                probe = search_axis(surface, probe.best, axis, 0.5, FARTHEST / abs(axis).max())
            point = probe.best
            axis *= probe.length if probe.found and probe.length * abs(axis).max() > 1e-200 else 1
        point, level = quasi_newton(surface, point, axes)
        if not level and len(axes) and surface.penalty is None:  # noise may be what stopped it
            surface.measure_noise(point.position, axes)
            point, level = quasi_newton(surface, point, axes) if surface.noise else (point, level)
        if not level and point.log_likelihood < before + 0.1:
            point = _simplex(surface, point, axes)
        if point.log_likelihood <= before + negligible(surface, before):
            return point, True
    return point, False
