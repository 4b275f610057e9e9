"""What is kept of an integrand's terms, and the estimate and error that follow from it."""

import math
from typing import Any, NamedTuple

import numpy as np

from compstat_dist.methods.integration.moments import (
    Moments,
    adjust,
    moments_of,
    pooled,
    residual_norms,
)
from compstat_dist.methods.integration.points import SCRAMBLINGS
from compstat_dist.records import record
from compstat_dist.stats.tails import FEW_DRAWS, variance_draws

_EPSILON, _TINY = float(np.finfo(float).eps), float(np.finfo(float).tiny)
_POWERS = np.array([[2], [4]])  # of the residuals' norms
_ROUNDING = 64 * _EPSILON  # of its terms' size, within which a mean does not vary
_EXPLAINED = 1e-12  # a share of the variance that rounding alone could leave


@record
class Tally:
    """Sums over some draws, by row of the terms."""

    moments: Moments
    low: np.ndarray  # these two are of single draws
    high: np.ndarray
    nets: Any  # each scrambled net's mean
    residuals: Any  # norms of the controls' regression, which show if a few draws dominate it
    jumps: np.ndarray | None = (
        None  # see `largest_jumps`; only the latest block that has them counts
    )


def tally_of(terms: np.ndarray, controls: int) -> Tally:
    """Tally `(rows, draws in a unit, units)` terms, whose rows are those of `Integrand.terms`."""
    values = independent(terms)
    moments = moments_of(values, controls + 1)
    paired, netted = terms.shape[1] == 2, terms.shape[1] == SCRAMBLINGS
    low, high = (terms.min((1, 2)), terms.max((1, 2))) if paired else (moments.low, moments.high)
    residuals = residual_norms(values, moments, _rows(terms, controls)) if controls else None
    return Tally(moments, low, high, terms.mean(axis=2) if netted else None, residuals)


def largest_jumps(terms: np.ndarray, x: np.ndarray) -> np.ndarray:
    """The largest change of each row of the terms between neighbouring points `x` on a line.

    A net has one point in each cell. If a jump lies near the edge of its cell, all nets may well
    fall on one side of it and agree, so their spread says nothing of the error that it leaves.
    """
    ordered = terms.reshape(len(terms), -1)[:, np.argsort(x.ravel(), kind="stable")]
    return np.abs(np.diff(ordered)).max(axis=1)


def _rows(by_row: np.ndarray, controls: int) -> np.ndarray:
    """Where the controls are among the rows of the terms."""
    return np.arange(len(by_row) - 1 - controls, len(by_row) - 1)


def independent(terms: np.ndarray) -> np.ndarray:
    """The values whose tails are judged: the mean of each antithetic pair, else every term."""
    return terms.mean(axis=1) if terms.shape[1] == 2 else terms.reshape(len(terms), -1)


def joined(first: Tally | None, second: Tally) -> Tally:
    if first is None:
        return second
    a, b = first.moments, second.moments
    nets, residuals = first.nets, first.residuals
    if nets is not None:
        nets = nets + (second.nets - nets) * (b.size / (a.size + b.size))
    if residuals is not None:
        both = np.array([residuals, second.residuals])
        scale = both.max(axis=0).clip(_TINY)
        residuals = scale * ((both / scale) ** _POWERS).sum(axis=0) ** (1 / _POWERS)
    low, high = np.minimum(first.low, second.low), np.maximum(first.high, second.high)
    jumps = first.jumps if second.jumps is None else second.jumps
    return Tally(pooled(a, b), low, high, nets, residuals, jumps)


class Estimate(NamedTuple):
    """The integral and its error. Arrays are by output, unless they say otherwise."""

    value: np.ndarray
    error: np.ndarray
    freedom: int
    exact: np.ndarray  # nothing but rounding is left of the spread
    span: np.ndarray  # of single terms
    support: np.ndarray  # the draws that the variance rests on, for the weights too
    discord: np.ndarray  # by control: the errors between its mean and the known one

    def cautious_error(self, draws: int) -> float:
        """The largest error, as a stopping rule should see it.

        An error that few draws made is not believed. Where all spread has cancelled, it is what
        one draw that did not cancel would change.
        """
        sound = np.where(self.exact, self.span > 0, self.support[: len(self.value)] >= FEW_DRAWS)
        errors = np.where(self.exact, self.span / draws, self.error)
        return float(errors.max()) if sound.all() and np.isfinite(errors).all() else math.inf


def estimate(tally: Tally, extremes: np.ndarray, outputs: int, known: np.ndarray) -> Estimate:
    """The mean term over the probability of success, which is 1 unless failures were recorded."""
    terms = tally.moments
    units = terms if tally.nets is None else moments_of(tally.nets, len(known) + 1)
    size = np.maximum(-tally.low, tally.high)
    varies = units.high - units.low > _ROUNDING * size
    controls = _rows(size, len(known))
    used = varies[controls]  # the sampling may have made a control exact, and so of no use
    fit = adjust(units, controls[used], known[used])
    success = 1 - fit.mean[-1] if fit.mean[-1] < 1 else math.nan
    value, unexplained = fit.mean[:outputs] / success, fit.unexplained.clip(0)
    # The delta method: the ratio varies as output + value × failure does.
    own, lost = units.norm[:outputs], value * units.norm[-1]
    scale = np.maximum(np.hypot(own, lost), _TINY)
    own, lost = own / scale, lost / scale
    share = own**2 * unexplained[:outputs] + lost**2 * unexplained[-1]
    share += 2 * own * lost * fit.residual[:outputs, -1]
    error = scale * np.sqrt(share.clip(0)) * fit.factor / success
    exact = ~varies[:outputs] | (share < _EXPLAINED)
    if tally.jumps is not None:  # at least what one draw beyond the jump would change
        error = np.maximum(error, ~exact * tally.jumps[:outputs] / terms.size)
    support = variance_draws(extremes, terms.mean[: len(extremes)], terms.norm[: len(extremes)])
    if tally.residuals is not None:
        two, four = tally.residuals[:, :outputs]
        support[:outputs] = np.minimum(support[:outputs], (two / four.clip(_TINY)) ** 4)
    with np.errstate(all="ignore"):
        discord = np.abs(units.mean[controls] - known) * units.size / units.norm[controls]
    return Estimate(
        value,
        np.maximum(error, _EPSILON * np.abs(value)),
        fit.freedom,
        exact,
        (tally.high - tally.low)[:outputs],
        support,
        np.where(used, discord, 0.0),
    )
