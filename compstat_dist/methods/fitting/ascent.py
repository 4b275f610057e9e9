"""Climbing to a local maximum with SciPy's optimisers, whatever the parameters' units."""

import math
import warnings
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from compstat_dist.methods.fitting.surface import Surface

_PASSES, _PROBES = 30, 60
_LEVEL = 1e-4  # a slope, by the standard error, that counts as none
_SIGNAL = 6  # times the surface's noise, within which heights are taken for equal
_IDLE, _BLURRED = 6, 0.01  # a line search's tries without a gain, and a fall that may be noise
FARTHEST = 1e12  # in a coordinate


class Spot(NamedTuple):
    position: np.ndarray
    height: float


class Reach(NamedTuple):
    """How the surface falls at `length` times an axis, forwards and backwards."""

    length: float
    falls: np.ndarray
    found: bool  # false if it never fell as far as was asked
    best: Spot  # of all that were tried


def negligible(surface: Surface, height: float) -> float:
    """A gain that is not worth another pass."""
    return 1e-7 + 1e-12 * abs(height) + _SIGNAL * surface.noise


def reach(surface: Surface, spot: Spot, axis: np.ndarray, fall: float, longest: float) -> Reach:
    """Search for the length at which the two sides have fallen by about `fall` on average.

    Beside a wall, beyond which the height is -inf, the other side's change alone counts.
    """
    short, long, length, best = 0.0, math.inf, min(1.0, longest), spot
    fall, beyond = max(fall, 1e-9 * abs(spot.height)), np.zeros(2)
    for _ in range(_PROBES):
        positions = spot.position + np.outer([length, -length], axis)
        heights = surface(positions)
        if heights.max() > best.height + 1e-13 * (1 + abs(best.height)) + _SIGNAL * surface.noise:
            best = Spot(positions[heights.argmax()], float(heights.max()))
        falls = spot.height - heights
        ratio = (falls.mean() if np.isfinite(falls).all() else abs(falls.min())) / fall
        if 0.5 <= ratio <= 2:
            return Reach(length, falls, True, best)
        if ratio > 2:
            long, beyond = length, falls
        elif length >= longest:
            return Reach(length, falls, False, best)
        else:
            short = length
        if long < 1.001 * short:  # a cliff
            break
        length *= np.clip(ratio**-0.5, 1e-3, 8) if ratio > 0 else 8
        if short and long < math.inf:
            length = math.sqrt(short * long)
        length = min(length, longest)
    return Reach(min(long, longest), beyond, long < math.inf, best)


def quasi_newton(surface: Surface, spot: Spot, axes: np.ndarray) -> tuple[Spot, bool]:
    """BFGS along the rows of `axes`; and whether the surface is level where it ends."""
    best, steepest, idle = spot, math.inf, 0

    def depth(steps: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal best, steepest, idle
        position = spot.position + steps @ axes
        height, slopes = surface.slope(position, axes)
        idle = 0 if height > best.height or not steps.any() else idle + 1
        if not idle:
            best, steepest = Spot(position, height), abs(slopes).max()
        elif idle > _IDLE and best.height - height < _BLURRED:
            raise _Stalled
        if height == -math.inf:  # a line search backs away from a finite value only
            return 1 + best.height - spot.height, np.zeros(len(axes))
        return spot.height - height, -slopes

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


def _simplex(surface: Surface, spot: Spot, axes: np.ndarray) -> Spot:
    """Nelder and Mead's search, which slides along kinks and walls."""
    count = len(axes)
    result = minimize(
        lambda steps: spot.height - surface.height(spot.position + steps @ axes),
        np.zeros(count),
        method="Nelder-Mead",
        options={
            "initial_simplex": np.vstack([np.zeros(count), np.eye(count)]),
            "xatol": 1e-5,
            "fatol": negligible(surface, spot.height) / 10,
            "adaptive": count > 2,
        },
    )
    position = spot.position + result.x @ axes
    return Spot(position, surface.height(position)) if result.fun < 0 else spot


def climb(surface: Surface, spot: Spot, axes: np.ndarray) -> tuple[Spot, bool]:
    """The summit above `spot`, and whether the last pass gained nothing.

    Each pass first rescales the axes to the curvature. Those probes also get it out of the far
    ends of a coordinate, where the slope vanishes only because the value has met its bound.
    """
    axes = axes.copy()
    for _ in range(_PASSES):
        before = spot.height
        for axis in axes:
            probe = reach(surface, spot, axis, 0.5, FARTHEST / abs(axis).max())
            if probe.best.height > spot.height + 1:
                probe = reach(surface, probe.best, axis, 0.5, FARTHEST / abs(axis).max())
            spot = probe.best
            axis *= probe.length if probe.found and probe.length * abs(axis).max() > 1e-200 else 1
        spot, level = quasi_newton(surface, spot, axes)
        if not level and len(axes) and surface.spring is None:  # noise may be what stopped it
            surface.measure_noise(spot.position, axes)
            spot, level = quasi_newton(surface, spot, axes) if surface.noise else (spot, level)
        if not level and spot.height < before + 0.1:
            spot = _simplex(surface, spot, axes)
        if spot.height <= before + negligible(surface, before):
            return spot, True
    return spot, False
