"""Local-linear regression adjustment (Beaumont, Zhang and Balding, 2002).

Each draw is moved from its own summaries to the observed ones, along a regression fitted with
Epanechnikov weights. Separate modes get separate regressions. A bounded coordinate is taken as
normal on the log or logit scale, or as a truncated normal, whichever fits better; the draw keeps
its quantile, and so stays inside the bounds.
"""

import math
from dataclasses import field, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, kolmogorov

from compstat_dist.records import UNSET, record
from compstat_dist.stats.mixtures import (
    Mixture,
    fit_mixture,
    likeliest,
    log_normal_mass,
    separate_modes,
)
from compstat_dist.stats.weights import effective_size

DRAWS_PER_TERM = 5  # effective draws that a regression needs for each coefficient
_FAR = 7.0  # standard deviations, beyond which a bound does not matter


@record
class Line:
    """One coordinate's regression in one mode, on a standardised scale."""

    centre: float
    unit: float
    slopes: np.ndarray
    sd: float
    truncated: bool = False  # whether it is a truncated normal, or else normal once unbounded
    widen: float = 1.0  # since residuals are smaller than errors


@record
class ModeFit:
    centre: np.ndarray  # these three whiten the regressors
    unit: np.ndarray
    whiten: np.ndarray
    lines: list[Line | None] = field(default_factory=list)


@record
class Adjustment:
    bounds: np.ndarray  # (2, coordinates)
    centre: np.ndarray  # these four say which mode a draw is in
    unit: np.ndarray
    mixture: Mixture
    labels: np.ndarray
    modes: list[ModeFit | None] = field(default_factory=list)
    unmoved: float = 0.0  # the weight in modes with too few draws
    inflation: float = 1.0  # by which the fit raises the error of a mean
    misfit: list[Any] = UNSET  # what `_misfit` found
    worst: str = ""  # the name of the coordinate that it names
    means: np.ndarray | None = None  # of the coordinates that are angles, which are cut opposite


class Regressands(NamedTuple):
    x: np.ndarray  # the coordinates to move
    gaps: np.ndarray  # simulated less observed summaries
    held: np.ndarray  # further regressors, which stay as they are


def fit_adjustment(
    draws: Regressands, weights: np.ndarray, distances: np.ndarray, bounds: np.ndarray, total: int
) -> Adjustment:
    """The regressions, from the first of `total` draws. `bounds` is `(2, coordinates)`."""
    weights = weights / weights.sum()
    free = _unbounded(draws.x, bounds)[0]
    centre, unit = _standard(free, weights)
    mixture = fit_mixture((free - centre) / unit, weights)
    fit = Adjustment(bounds, centre, unit, mixture, separate_modes(mixture))
    reach = distances.max()
    kernel = 1 - 0.99 * np.square(distances / reach) if 0 < reach < math.inf else 1.0
    modes, part = _modes(fit, draws.x), len(weights) / total
    influence = part * weights  # of each draw on the adjusted mean
    for mode in range(fit.labels.max() + 1):
        own = modes == mode
        near = (weights * kernel)[own]
        found = _fit_mode(Regressands(*(a[own] for a in draws)), near, weights[own], bounds)
        fit.modes.append(found[0] if found else None)
        if found:
            influence[own] -= found[1]
        else:
            fit.unmoved += float(weights[own].sum())
    plain = part * np.square(weights).sum()
    fit.inflation = math.sqrt(max(1, 1 - part + np.square(influence).sum() / plain))
    fit.misfit = _misfit(adjust(fit, draws), weights, distances)
    return fit


def adjust(fit: Adjustment, draws: Regressands) -> np.ndarray:
    """The moved coordinates."""
    moved, modes = draws.x.copy(), _modes(fit, draws.x)
    for mode, found in enumerate(fit.modes):
        own = np.flatnonzero((modes == mode) & np.isfinite(draws.gaps).all(axis=1))
        if found is None or not len(own):
            continue
        there, here = (
            _design(found, gaps, draws.held[own]) for gaps in (draws.gaps[own], 0 * draws.gaps[own])
        )
        for j, line in enumerate(found.lines):
            if line is not None:
                moved[own, j] = _move(line, draws.x[own, j], there, here, fit.bounds[:, j])
    lower, upper = fit.bounds
    return moved.clip(np.nextafter(lower, upper), np.nextafter(upper, lower))


def _modes(fit: Adjustment, x: np.ndarray) -> np.ndarray:
    z = (_unbounded(x, fit.bounds)[0] - fit.centre) / fit.unit
    return fit.labels[likeliest(fit.mixture, z)]


def _standard(x: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the sd of each column, at any scale; 1 for a constant one."""
    centre, span = np.clip(weights @ x, x.min(axis=0), x.max(axis=0)), np.ptp(x, axis=0)
    span = np.where(span > 1e-13 * np.abs(centre), span, np.inf)
    spread = np.sqrt(weights @ np.square((x - centre) / span))
    return centre, np.where(spread > 0, spread * np.where(spread > 0, span, 1), np.inf)


def _unbounded(x: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`x` on the log or logit scale where it has bounds, and the log of the slope of that map."""
    lower, upper = bounds
    with np.errstate(all="ignore"):
        above = np.where(np.isfinite(lower), np.log((x - lower).clip(5e-324)), 0)
        below = np.where(np.isfinite(upper), np.log((upper - x).clip(5e-324)), 0)
        width = np.where(np.isfinite(upper - lower), np.log(upper - lower), 0)
    return np.where(np.isfinite(bounds).any(axis=0), above - below, x), width - above - below


def _bounded(u: np.ndarray, lower: float, upper: float) -> np.ndarray:
    if math.isfinite(lower) and math.isfinite(upper):
        return lower + (upper - lower) * expit(u)
    if math.isfinite(lower):
        return lower + np.exp(u.clip(max=700))
    return upper - np.exp(-u.clip(-700)) if math.isfinite(upper) else u


def _design(mode: ModeFit, gaps: np.ndarray, held: np.ndarray) -> np.ndarray:
    """A constant, and regressors that are uncorrelated under the fit's weights."""
    z = (np.hstack([gaps, held]) - mode.centre) / mode.unit
    return np.hstack([np.ones((len(z), 1)), z @ mode.whiten])


def _fit_mode(
    draws: Regressands, near: np.ndarray, weights: np.ndarray, bounds: np.ndarray
) -> tuple[ModeFit, np.ndarray] | None:
    """One mode's regressions, and each draw's influence on how far they move the mean."""
    count = effective_size(near)
    if count < DRAWS_PER_TERM or not np.isfinite(draws.gaps).all():
        return None
    near = near / near.sum()
    regressors = np.hstack([draws.gaps, draws.held])
    centre, unit = _standard(regressors, near)
    z = (regressors - centre) / unit * np.sqrt(near)[:, None]
    _, strengths, axes = np.linalg.svd(z, full_matrices=False)
    kept = strengths > 1e-7
    mode = ModeFit(centre, unit, np.array(axes[kept].T / strengths[kept], order="C"))
    design = _design(mode, draws.gaps, draws.held)
    if count < DRAWS_PER_TERM * design.shape[1]:
        return None
    offset = weights @ (design - _design(mode, 0 * draws.gaps, draws.held))
    if not draws.gaps.any() or design.shape[1] == 1:
        return mode, 0 * near
    widen = math.sqrt(count / (count - design.shape[1] + 1))
    lines = [_fit_line(x, design, near, pair) for x, pair in zip(draws.x.T, bounds.T, strict=True)]
    mode.lines = [line and replace(line, widen=widen) for line in lines]
    return mode, near * (design @ offset)


def _fit_line(
    x: np.ndarray, design: np.ndarray, near: np.ndarray, bounds: np.ndarray
) -> Line | None:
    def least_squares(y: np.ndarray) -> Line:
        (centre,), (unit,) = _standard(y[:, None], near)
        z = (y - centre) / unit
        slopes = (near * z) @ design
        sd = max(math.sqrt(near @ np.square(z - design @ slopes)), 1e-14)
        return Line(centre, unit, slopes, sd)

    free, log_slope = _unbounded(x, bounds)
    warped = least_squares(free)
    if warped.unit == math.inf:
        return None
    if not np.isfinite(bounds).any() or (plain := least_squares(x)).unit == math.inf:
        return warped
    z, limits = ((values - plain.centre) / plain.unit for values in (x, bounds))
    slopes, sd, loss = _truncated_fit(z, design, near, limits, plain.slopes, plain.sd)
    other = 0.5 + math.log(warped.sd) + math.log(warped.unit) - near @ log_slope
    if not loss + math.log(plain.unit) < other:
        return warped
    return replace(plain, slopes=slopes, sd=sd, truncated=True)


def _truncated_fit(
    z: np.ndarray,
    design: np.ndarray,
    near: np.ndarray,
    limits: np.ndarray,
    slopes: np.ndarray,
    sd: float,
) -> tuple[np.ndarray, float, float]:
    """Maximum likelihood from the least-squares fit on; and the mean negative log density."""
    from scipy.optimize import minimize

    fitted = design @ slopes

    def loss(change: np.ndarray) -> tuple[float, np.ndarray]:
        mean, scale = fitted + sd * (design @ change[1:]), sd * math.exp(change[0])
        e, ends = (z - mean) / scale, ((limits[:, None] - mean) / scale).clip(-1e6, 1e6)
        mass = log_normal_mass(*ends)
        heights = np.exp(-0.5 * ends**2 - mass) / math.sqrt(math.tau)
        by_scale = near @ (1 - e**2 + ends[0] * heights[0] - ends[1] * heights[1])
        by_mean = (near * (heights[0] - heights[1] - e)) @ design * sd / scale
        return near @ (0.5 * e**2 + mass) + math.log(scale), np.append(by_scale, by_mean)

    # Flat draws would take the scale, and a steep edge the mean, to infinity.
    ranges = [(-1.0, 2.0), *[(-100.0, 100.0)] * len(slopes)]
    found = minimize(loss, np.zeros(len(ranges)), jac=True, method="L-BFGS-B", bounds=ranges)
    return slopes + sd * found.x[1:], sd * math.exp(found.x[0]), float(found.fun)


def _move(
    line: Line, x: np.ndarray, there: np.ndarray, here: np.ndarray, bounds: np.ndarray
) -> np.ndarray:
    from scipy.stats import truncnorm

    centre, unit, sd = line.centre, line.unit, line.sd
    old, new = there @ line.slopes, here @ line.slopes
    z = ((x if line.truncated else _unbounded(x, bounds)[0]) - centre) / unit
    e = (z - old) / sd
    if not line.truncated:
        return _bounded(centre + unit * (new + sd * line.widen * e), *bounds)
    limits = ((bounds - centre) / unit)[:, None]
    before, after = (limits - old) / sd, (limits - new) / (sd * line.widen)
    close = np.minimum(np.minimum(-before[0], before[1]), np.minimum(-after[0], after[1])) < _FAR
    if close.any():
        before, after = before[:, close], after[:, close]
        below, above = truncnorm.cdf(e[close], *before), truncnorm.sf(e[close], *before)
        below, above = below.clip(1e-300), above.clip(1e-300)
        e[close] = np.where(
            below < 0.5, truncnorm.ppf(below, *after), -truncnorm.ppf(above, *-after[::-1])
        )
    return centre + unit * (new + sd * line.widen * e)


def _misfit(moved: np.ndarray, weights: np.ndarray, distances: np.ndarray) -> list[float]:
    """If the regression holds, near and far draws agree once moved. This tests that.

    It gives the worst coordinate, its Kolmogorov–Smirnov distance, and a Bonferroni p-value.
    """
    near = distances <= np.quantile(distances, 0.25)
    far = ~near & (distances >= np.median(distances))
    counts = [effective_size(weights[side]) for side in (near, far)]
    if min(counts) < 1:
        return [0, 0.0, 1.0]
    signed = weights * (near / weights[near].sum() - far / weights[far].sum())
    gaps = np.abs(np.cumsum(signed[np.argsort(moved, axis=0, kind="stable")], axis=0)).max(axis=0)
    gaps[np.ptp(moved, axis=0) <= 1e-9 * np.abs(moved).max(axis=0)] = 0  # rounding alone is left
    chance = kolmogorov(gaps.max() / math.sqrt(1 / counts[0] + 1 / counts[1]))
    return [int(gaps.argmax()), float(gaps.max()), min(1.0, float(chance) * len(gaps))]
