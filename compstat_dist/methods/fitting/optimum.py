"""The shape of the likelihood at its maximum: standard errors, and where there are none.

The axes are turned and stretched until the surface falls equally along each. If it is quadratic,
the Hessian from far shorter steps is then the identity, however correlated the parameters are.
An axis along which it is not is *irregular*.
"""

from typing import NamedTuple

import numpy as np

from compstat_dist.methods.fitting.ascent import (
    FARTHEST,
    AxisFall,
    FitPoint,
    maximise,
    negligible,
    search_axis,
)
from compstat_dist.methods.fitting.surface import LikelihoodSurface
from compstat_dist.records import tuple_record
from compstat_dist.stats.curvature import negative_hessian

REGULAR, ROUGH, FLAT, BOUNDARY = KINDS = ("regular", "rough", "flat", "boundary")
_FALL = 0.02  # at a fifth of a standard error
_STEP = 0.01  # of the Hessian's differences, in standard errors
_CLEAR = 200  # times the noise: the least fall, and a tenth of a Hessian's second difference
_TURNS, _POLISHES = 5, 3  # rotations of the axes, and fresh searches along them
_LONGEST = 1e7  # a standard error over the conditional ones, beyond which rounding takes over
_SAME = 0.01  # a difference in log-likelihood


@tuple_record
class Optimum(NamedTuple):
    point: FitPoint
    converged: bool
    regular: np.ndarray  # axes by row, along which the information is the identity
    irregular: list[tuple[str, np.ndarray]]  # a kind, and a step into the support that shows it

    @property
    def axes(self) -> np.ndarray:
        return np.vstack([self.regular, *(step for _, step in self.irregular)])


def examine(surface: LikelihoodSurface, point: FitPoint) -> Optimum:
    """Finish the climb along the optimum's own axes, and describe it."""
    axes = np.eye(len(point.position))
    axes *= [search_axis(surface, point, axis, 0.5, FARTHEST).length for axis in axes]
    surface.measure_noise(point.position, axes)
    for _ in range(_POLISHES):
        optimum = _describe(surface, point)
        higher, converged = maximise(surface, point, optimum.axes)
        before = point.log_likelihood
        if higher.log_likelihood <= before + negligible(surface, before):
            return optimum._replace(converged=converged)
        point = higher._replace(position=surface.angles.nearest(higher.position))
    return _describe(surface, point)


def _describe(surface: LikelihoodSurface, point: FitPoint) -> Optimum:
    irregular: list[tuple[str, np.ndarray]] = []
    axes, units = np.eye(len(point.position)), np.full(len(point.position), FARTHEST / _LONGEST)
    fall = max(_FALL, _CLEAR * surface.noise)
    for turn in range(_TURNS):
        kept = []
        for axis in axes:
            probe = search_axis(surface, point, axis, fall, _LONGEST / abs(axis / units).max())
            if kind := _irregularity(probe, surface.noise):
                side = np.where(np.isfinite(probe.falls), probe.falls, -np.inf).argmax()
                length = probe.length if probe.found else min(probe.length, 1.0)
                irregular.append((kind, (-length if side else length) * axis))
            else:
                kept.append(axis * probe.length / np.sqrt(probe.falls.sum()))
        axes = np.reshape(kept, (-1, len(units)))
        if not turn:
            units = np.where(axes.any(axis=0), abs(axes).sum(axis=0), units)
        information = _information(surface, point, axes)
        if not np.isfinite(information).all():
            return Optimum(
                point, False, axes[:0], irregular + [(BOUNDARY, axis / 5) for axis in axes]
            )
        curvatures, turned = np.linalg.eigh(information)
        axes, regular = turned.T @ axes, (curvatures > 0.5) & (curvatures < 2)
        if regular.all() or turn == _TURNS - 1:
            break
        axes /= np.sqrt(curvatures.clip(1e-8))[:, None] * 5
    for axis, curvature in zip(axes[~regular], curvatures[~regular], strict=True):
        irregular.append((FLAT if abs(curvature) < 0.05 else ROUGH, axis / 5))
    return Optimum(point, False, axes[regular] / np.sqrt(curvatures[regular])[:, None], irregular)


def _irregularity(probe: AxisFall, noise: float) -> str | None:
    finite = probe.falls[np.isfinite(probe.falls)]
    if not len(finite) or abs(finite).max() < 1e-6 + 10 * noise:
        return FLAT
    if len(finite) == 1 or finite.min() < 0.02 * finite.max():
        return BOUNDARY
    return None if probe.found else FLAT


def _information(surface: LikelihoodSurface, point: FitPoint, axes: np.ndarray) -> np.ndarray:
    """The observed information along the `axes`, with steps that stand clear of the noise."""

    step = min(1.0, max(_STEP, (10 * _CLEAR * surface.noise) ** 0.5))

    def curvature(directions: np.ndarray) -> np.ndarray:
        log_likelihoods = surface(point.position + step * np.vstack([directions, -directions]))
        return (point.log_likelihood - log_likelihoods).reshape(2, -1).sum(axis=0) / step**2

    return negative_hessian(curvature, axes)


class Errors(NamedTuple):
    """Each quantity's standard error. `factor.T @ factor` is their delta-method covariance."""

    estimate: np.ndarray
    sd: np.ndarray  # NaN unless its kind is regular
    factor: np.ndarray
    kind: np.ndarray  # an index into `KINDS`
    scale: np.ndarray  # the standard error, or what stands in for it as a profile's first stride


def errors(surface: LikelihoodSurface, optimum: Optimum) -> Errors:
    position = optimum.point.position
    estimate, changes = surface.quantities(position, optimum.axes[len(optimum.regular) :])
    factor = surface.jacobian(position, optimum.regular)
    sd = np.sqrt(np.square(factor).sum(axis=0))
    kinds, scale = np.zeros(len(estimate), int), sd
    for (kind, _), change in zip(optimum.irregular, abs(changes), strict=True):
        # Leaving a boundary nudges others too, as the rest of a simplex; they keep their errors.
        moved = change > (2 if kind == BOUNDARY else 0.02) * sd
        kinds[moved] = np.maximum(kinds[moved], KINDS.index(kind))
        scale = np.where(moved, np.fmax(scale, 5 * change), scale)
    known = np.where(kinds == 0, 1, np.nan)
    return Errors(estimate, sd * known, factor * known, kinds, scale)


def other_optima(
    surface: LikelihoodSurface, optimum: Optimum, ends: list[FitPoint]
) -> list[FitPoint]:
    """The `ends`, which come highest first, that a valley parts from every higher one."""
    shares = np.array([0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99])[:, None]
    ridge = any(kind != ROUGH for kind, _ in optimum.irregular)  # it may bend, so that a chord dips

    def parted(low: FitPoint, high: FitPoint) -> bool:
        if ridge and low.log_likelihood > high.log_likelihood - _SAME:
            return False
        end = surface.angles.nearest(high.position, low.position)
        between = surface(low.position + shares * (end - low.position))
        return bool(
            between.min() < low.log_likelihood - _SAME - negligible(surface, low.log_likelihood)
        )

    found = [optimum.point]
    for end in ends:
        if all(parted(end, higher) for higher in found):
            found.append(end)
    return found[1:]
