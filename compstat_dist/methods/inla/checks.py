"""How well the fit predicts each row: left out (CPO and PIT), and left in (WAIC).

At given hyperparameters, a row's own term is taken out of the Gaussian approximation of its
predictor, and its likelihood is integrated against what remains, the *cavity* (Held, Schrödle and
Rue, 2010). Dividing a point's weight by that integral takes the row out of the hyperparameters'
posterior too. `refits` mends the rows for which this is rough.
"""

import math
from dataclasses import replace
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from scipy import optimize
from scipy.special import ndtr, roots_hermitenorm

from compstat_dist.methods.inla.corrections import Expansion
from compstat_dist.methods.inla.cox import CoxLikelihood
from compstat_dist.methods.inla.families.base import ResponseFamily, Responses
from compstat_dist.methods.inla.model import Fit, LatentModel
from compstat_dist.records import record

_BUDGET = 60_000  # rows times points, beyond which fewer points stand for the design
_SLICE = 20_000  # rows that are integrated at once
_ALONE = 1e-8  # a row is all that is known of its predictor, if its leverage is this near to 1
_BENT = 1.3  # the others' share of a row's precision, from which its negative weight misleads


def _rule(count: int) -> tuple[np.ndarray, np.ndarray]:
    scores, weights = roots_hermitenorm(count)
    return scores[:, None], weights / weights.sum()


_FEW, _MANY, _EVEN = _rule(5), _rule(31), np.linspace(-4.5, 4.5, 21)[:, None]


@record
class RowChecks:
    """At one point, or averaged over points. Each array has a value for each observed row."""

    log_cpo: np.ndarray  # the log density of the response, given the other rows
    pit: np.ndarray  # the probability of a response up to this one, given the other rows
    log_density: np.ndarray  # given all the rows
    moments: np.ndarray  # rows: the means of the log-likelihood, of its square, and of `log_cpo`
    errors: np.ndarray  # rows: a rough bound on the error of `log_cpo`, and its likely size
    pearson: np.ndarray  # a weighted sum of squared residuals, and the sum of the weights


class _Predictors(NamedTuple):
    """Each row's Gaussian approximation: its mode, the correction of its mean, and its variance."""

    mode: np.ndarray
    shift: np.ndarray
    variance: np.ndarray


def fewer_points(points: np.ndarray, weights: np.ndarray, rows: int) -> np.ndarray:
    """Weights that are mostly zero if the rows are many, but keep the moments up to some degree.

    Non-negative least squares needs only as many points as moments (Sommariva and Vianello, 2015).
    """
    size, most = points.shape[1], _BUDGET // rows
    degree = max(d for d in range(2, 7) if d == 2 or math.comb(size + d, d) <= most)
    if len(points) <= max(most, math.comb(size + degree, degree)):
        return weights
    z = points - weights @ points
    z = np.column_stack([np.ones(len(z)), z / np.sqrt(weights @ z**2).clip(1e-300)])
    powers = combinations_with_replacement(range(size + 1), degree)
    monomials = np.array([z[:, list(one)].prod(axis=1) for one in powers])
    found = weights * optimize.nnls(monomials * weights, monomials @ weights, maxiter=10**5)[0]
    return found / found.sum()


def check_rows(model: LatentModel, fit: Fit, terms: Expansion) -> RowChecks:
    rows, shift = model.likelihood.observed, terms.mean - fit.mode
    design = model.design
    own = _Predictors((design @ fit.mode)[rows], (design @ shift)[rows], terms.spread[rows])
    with np.errstate(all="ignore"):
        if isinstance(model.likelihood, CoxLikelihood):
            return _check_survival(model, model.likelihood, fit, shift, own)
        return _check(fit.family, own, terms.third[rows])


def _check(family: ResponseFamily, own: _Predictors, third: np.ndarray) -> RowChecks:
    gradient, weights = family.slopes(own.mode)
    variance = own.variance.clip(1e-200)
    rest = (1 - weights * variance).clip(_ALONE / 10)  # the other rows' share of the precision
    skew = own.shift - third * variance**2 / 2  # the other rows' part of the correction
    pulled = skew - variance * gradient
    normals = np.array([own.mode + own.shift, variance, own.mode + pulled / rest, variance / rest])
    normals[1::2] **= 0.5

    hard = (variance > 0.2 * family.width**2) | (abs(rest - 1) > 0.25)
    found = np.empty((5, len(rest)))
    for is_hard in (False, True):
        rows = np.flatnonzero(hard == is_hard)
        for part in (rows[at : at + _SLICE] for at in range(0, len(rows), _SLICE)):
            some = replace(family, data=family.data.take(part))
            found[:, part] = _integrals(some, normals[:, part], is_hard)
    log_cpo, pit, log_density, mean, square = found
    moments = np.array([mean, square, log_cpo])
    pearson = _pearson(family, *normals[2:]) if family.if_overdispersed else np.zeros(2)
    # The other rows' terms are taken as quadratic over the distance to the cavity's mean.
    cubes = abs(pulled / rest) ** 3 / 6 * (not family.quadratic)
    errors = cubes * [rest / variance / family.width, 2 * abs(skew) / variance / variance]
    errors = np.where((rest < _ALONE) | (rest > _BENT), np.inf, np.nan_to_num(errors))
    return RowChecks(log_cpo, pit, log_density, moments, errors, pearson)


def _log_mean_exp(weights: np.ndarray, logs: np.ndarray) -> np.ndarray:
    return (top := logs.max(axis=0)) + np.log(weights @ np.exp(logs - top))


def _integrals(family: ResponseFamily, normals: np.ndarray, hard: bool) -> list[np.ndarray]:
    """By Gauss–Hermite rules. `normals` are the posterior's mean and sd, and then the cavity's."""
    mean, sd, cavity_mean, cavity_sd = normals
    scores, weights = _MANY if hard else _FEW
    logs = family.log(mean + sd * scores).clip(-1e100)
    in_cavity = (mean - cavity_mean + sd * scores) / cavity_sd
    tilted = logs + (scores**2 - in_cavity**2) / 2 + np.log(sd / cavity_sd)
    log_cpo = _log_mean_exp(weights, tilted)
    posterior = weights[:, None] * np.exp(tilted - log_cpo)
    log_density = _log_mean_exp(weights, tilted + logs) - log_cpo
    if hard:  # the distribution function may be a step, where the posterior is
        near = (mean - cavity_mean + sd * _EVEN) / cavity_sd
        scores = np.sort(np.vstack([near, np.broadcast_to(_EVEN, near.shape)]), axis=0)
        masses = np.diff(ndtr((scores[1:] + scores[:-1]) / 2), axis=0, prepend=0, append=1)
    else:
        masses = weights[:, None]
    pit = (masses * family.cdf(cavity_mean + cavity_sd * scores)).sum(axis=0)
    return [log_cpo, pit, log_density, *((posterior * logs**k).sum(axis=0) for k in (1, 2))]


def _pearson(family: ResponseFamily, mean: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """A squared residual is weighted by about one over its variance, as a count's would be."""
    scores, masses = _FEW
    means, variances = family.moments(mean + sd * scores)
    expected = masses @ means
    variance = masses @ (variances + (means - expected) ** 2)
    weights = 1 / (1 + np.exp(4 * sd**2) + 1 / variance)
    terms = np.array([weights * (family.data.y - expected) ** 2 / variance, weights])
    return terms[:, np.isfinite(terms).all(axis=0)].sum(axis=1)


def _check_survival(
    model: LatentModel, cox: CoxLikelihood, fit: Fit, shift: np.ndarray, own: _Predictors
) -> RowChecks:
    """A row is all its stretches. Their log-likelihood is event × (ζ + δ) − exp(ζ).

    ζ is the log cumulative hazard, and δ the log of the last hazard over that. Both are nearly
    linear in the baseline, and the factor exp(δ) of an event has a normal's closed forms.
    """
    count, event, last = len(cox.starts), cox.data.event[cox.observed], cox.last
    columns = fit.gaussian.solve(np.eye(count, len(shift), len(shift) - count))
    covariance, crossed = columns[:, -count:], (model.design[cox.observed] @ columns.T)
    baseline, moved, rows = fit.mode[-count:], shift[-count:], np.arange(len(last))
    total = cox.stretches @ np.exp(baseline)
    shares = cox.stretches * np.exp(baseline) / total[:, None]
    with_total = shares @ covariance
    of_total, with_eta = np.vecdot(with_total, shares), np.vecdot(crossed, shares)
    total_shift = shares @ moved + (shares @ covariance.diagonal() - of_total) / 2

    mean = event * ((baseline + moved)[last] - np.log(total) - total_shift)  # of event × δ
    variance = event * (covariance[last, last] - 2 * with_total[rows, last] + of_total)
    with_zeta = event * ((crossed + with_total)[rows, last] - with_eta - of_total)
    zeta = _Predictors(
        own.mode + np.log(total),
        own.shift + total_shift - with_zeta,
        own.variance + 2 * with_eta + of_total,
    )
    family = cox.family(Responses(np.ones(len(last)), np.ones(len(last)), event))
    found = _check(family, zeta, family.higher(zeta.mode)[0])
    both = with_zeta * family.slopes(zeta.mode)[0]  # the covariance of the two parts
    first, square, _ = found.moments
    log_cpo, spread = found.log_cpo + mean - variance / 2, square - first**2 + variance + 2 * both
    first = first + mean + both
    moments = np.array([first, spread + first**2, log_cpo])
    log_density = found.log_density + mean + variance / 2 + 2 * both
    return replace(found, log_cpo=log_cpo, log_density=log_density, moments=moments)


def add_point(total: RowChecks | None, weight: float, point: RowChecks) -> RowChecks:
    """The average so far, which is complete once the weights sum to 1."""
    log_cpo, log_density = point.log_cpo - math.log(weight), point.log_density + math.log(weight)
    moments, pearson = weight * point.moments, weight * point.pearson
    if total is None:
        return RowChecks(log_cpo, point.pit, log_density, moments, weight * point.errors, pearson)
    both = -np.logaddexp(-total.log_cpo, -log_cpo)
    return RowChecks(
        both,
        total.pit + np.exp(both - log_cpo) * (point.pit - total.pit),
        np.logaddexp(total.log_density, log_density),
        total.moments + moments,
        total.errors + weight * point.errors,
        total.pearson + pearson,
    )
