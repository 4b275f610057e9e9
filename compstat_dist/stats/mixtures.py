"""Mixtures of normal distributions, fitted to weighted points.

The first `cells` coordinates may be whole numbers. Each is then a rounded normal, and the later
coordinates are conditional on the rounded value, so that every probability is exact.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

from compstat_dist.records import tuple_record
from compstat_dist.stats.weights import effective_size

_LOG_ROOT_TAU = 0.5 * math.log(math.tau)
_MOST_POINTS = 3000  # that a fit uses; more would cost time and hardly change it
_MOST_COMPONENTS = 32  # since every density costs a term for each
_STEPS = 6  # of EM after each split
_SHRINKAGES = 1.0, 0.7, 0.3, 0.05, 0.0  # of the correlations, among which a fit chooses
_GAIN = 0.03  # in held-out log density a point, for which more components are taken
_CELL_VARIANCE = 0.05  # the least: a whole number then moves to a neighbour 2.5% of the time
_VALUES = 2**20  # in memory at once


@tuple_record
class Mixture(NamedTuple):
    shares: np.ndarray
    means: np.ndarray
    factors: np.ndarray  # lower Cholesky factors of the covariances
    cells: int = 0


def log_normal_mass(lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """log(Φ(upper) − Φ(lower)), also far in either tail and for a narrow interval."""
    low, high = np.where(lower > 0, -upper, lower), np.where(lower > 0, -lower, upper)
    with np.errstate(all="ignore"):
        top = log_ndtr(high)
        wide = top + np.log(-np.expm1(log_ndtr(low) - top))
        narrow = np.log(high - low) - (high + low) ** 2 / 8 - _LOG_ROOT_TAU
    return np.where(high - low < 1e-6, narrow, wide)


def component_densities(mixture: Mixture, x: np.ndarray) -> np.ndarray:
    """Each component's log density at each row of `x`, without its share: `(component, row)`."""
    _, means, factors, cells = mixture
    steps = np.diagonal(factors, axis1=1, axis2=2)
    whiten = np.linalg.inv(factors / steps[:, :, None]).mT / steps[:, :, None]
    constant = -(np.log(steps[:, cells:]) + _LOG_ROOT_TAU).sum(axis=1, keepdims=True)
    found = np.empty((len(means), len(x)))
    size = max(1, _VALUES // means.size)
    for part in (slice(start, start + size) for start in range(0, len(x), size)):
        e = (x[part] - means[:, None]) @ whiten
        found[:, part] = constant - 0.5 * np.einsum("kij,kij->ki", e[..., cells:], e[..., cells:])
        if cells:
            centres, half = np.abs(e[..., :cells]), 0.5 / steps[:, None, :cells]
            found[:, part] += log_normal_mass(centres - half, centres + half).sum(axis=2)
    return found


def memberships(mixture: Mixture, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The probability of each component at each row, and the mixture's log density."""
    joint = component_densities(mixture, x) + np.log(mixture.shares)[:, None]
    top = joint.max(axis=0).clip(-1e300)
    joint = np.exp((joint - top).clip(-300))
    total = joint.sum(axis=0)
    return joint / total, top + np.log(total)


def log_density(mixture: Mixture, x: np.ndarray) -> np.ndarray:
    pieces = np.array_split(x, 1 + len(x) * len(mixture.shares) // _VALUES)
    return np.concatenate([memberships(mixture, piece)[1] for piece in pieces])


def likeliest(mixture: Mixture, x: np.ndarray) -> np.ndarray:
    """The component that each row most probably belongs to."""
    return memberships(mixture, x)[0].argmax(axis=0)


def sample(mixture: Mixture, components: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One draw from each of the listed `components`."""
    x = mixture.means[components]
    e = rng.standard_normal(x.shape)
    for j in range(x.shape[1]):
        row = mixture.factors[components, j, : j + 1]
        x[:, j] += np.einsum("ij,ij->i", row, e[:, : j + 1])
        if j < mixture.cells:
            whole = np.floor(x[:, j] + 0.5)
            e[:, j] += (whole - x[:, j]) / row[:, j]
            x[:, j] = whole
    return x


def fit_mixture(x: np.ndarray, weights: np.ndarray, cells: int = 0) -> Mixture:
    """The mixture of `select_mixture`."""
    return select_mixture(x, weights, cells)[0]


def select_mixture(x: np.ndarray, weights: np.ndarray, cells: int = 0) -> tuple[Mixture, float]:
    """Fit by EM, splitting components for as long as that predicts a held-out quarter better.

    The same test decides how far correlations are shrunk, which matters in many dimensions. That
    shrinkage is returned too.
    """
    step = -(-len(x) // _MOST_POINTS)
    x, weights = x[::step], weights[::step] + 1e-12 * weights.max()
    # A few heavy points must not become the whole fit (Ionides, 2008).
    weights = np.minimum(weights, weights.mean() * len(x) ** (1 / 3))
    floor = np.square(1e-9 * x.std(axis=0) + 1e-15 * np.abs(x).max(axis=0)) + 1e-200
    floor[:cells] += _CELL_VARIANCE
    whole = np.ones((1, len(x)))
    held = np.arange(len(x)) % 4 == 3

    def score(mixture: Mixture, fallback: np.ndarray | float = -np.inf) -> float:
        densities = np.logaddexp(log_density(mixture, x[held]), fallback)
        return float(np.average(densities, weights=weights[held]))

    if len(x) < 8:
        return _Fit(x, weights, floor, cells, 1.0).maximise(whole), 1.0
    shrinkages = _SHRINKAGES if x.shape[1] > 1 else _SHRINKAGES[:1]
    fits = [_Fit(x[~held], weights[~held], floor, cells, s) for s in shrinkages]
    singles = [fit.maximise(whole[:, ~held]) for fit in fits]
    chosen = int(np.argmax([score(single) for single in singles]))
    best = mixture = singles[chosen]
    # Separate modes can hide each other's correlations, so components are tried both ways.
    fallback = log_density(best, x[held]) - 5
    best_score = single_score = score(best, fallback)
    shrinkage = fits[chosen].shrinkage
    for fit in {fit.shrinkage: fit for fit in (fits[chosen], fits[-1])}.values():
        mixture, misses, reached = singles[chosen], 0, single_score
        while misses < 2 and 2 * len(mixture.shares) <= _MOST_COMPONENTS:
            if (members := fit.halve(mixture)) is None:
                break
            count, mixture = len(mixture.shares), fit.refine(fit.maximise(members), _STEPS)
            found = score(mixture, fallback)
            misses = 0 if found > reached + _GAIN else misses + 1
            reached = max(reached, found)
            if found > best_score + _GAIN:
                best, best_score, shrinkage = mixture, found, fit.shrinkage
            if len(mixture.shares) <= count:
                break
    return _Fit(x, weights, floor, cells, shrinkage).refine(best, 3), shrinkage


class _Fit(NamedTuple):
    x: np.ndarray
    weights: np.ndarray
    floor: np.ndarray  # added to the variances
    cells: int
    shrinkage: float  # of correlations towards zero

    @property
    def least(self) -> float:
        """The effective points that a component needs."""
        return 6 + 2 * self.x.shape[1] * (1 - self.shrinkage)

    def refine(self, mixture: Mixture, steps: int) -> Mixture:
        for _ in range(steps):
            mixture = self.maximise(memberships(mixture, self.x)[0])
        return mixture

    def maximise(self, members: np.ndarray) -> Mixture:
        weights = members * self.weights
        totals = weights.sum(axis=1)
        counts = totals**2 / np.square(weights).sum(axis=1).clip(1e-300)
        kept = (counts >= self.least) & (totals > 1e-6 * totals.sum())
        kept[totals.argmax()] = True
        weights = weights[kept] / totals[kept, None]
        means = weights @ self.x
        centred = self.x - means[:, None]
        covariances = (centred * weights[:, :, None]).mT @ centred
        diagonal = np.arange(self.x.shape[1])
        variances = covariances[:, diagonal, diagonal] * (1 + 1e-11) + self.floor
        covariances *= 1 - self.shrinkage
        covariances[:, diagonal, diagonal] = variances
        shares = totals[kept] / totals[kept].sum()
        return Mixture(shares, means, np.linalg.cholesky(covariances), self.cells)

    def halve(self, mixture: Mixture) -> np.ndarray | None:
        """Memberships with each large component cut in two, or None if none is large."""
        labels, members = likeliest(mixture, self.x), []
        for label in np.unique(labels):
            own = labels == label
            if effective_size(self.weights[own]) >= 3 * self.least:
                upper = own.copy()
                upper[own] = _best_cut(self.x[own], math.ceil(self.least))
                own &= ~upper
                members.append(upper)
            members.append(own)
        return np.array(members, float) if len(members) > len(mixture.shares) else None


def _best_cut(x: np.ndarray, least: int) -> np.ndarray:
    """One side of the cut, across a coordinate or a principal axis, that explains the most."""
    z = (x - x.mean(axis=0)) / x.std(axis=0).clip(1e-300)
    views = np.hstack([z, z @ np.linalg.eigh(z.T @ z)[1]])
    order = np.argsort(views, axis=0, kind="stable")
    below = np.cumsum(np.take_along_axis(views, order, axis=0), axis=0)[:-1]
    sizes = np.arange(1, len(x))[:, None]
    explained = below**2 / (sizes * (len(x) - sizes)) / (views.var(axis=0) + 1e-3)
    size, view = divmod(int(explained[least - 1 : len(x) - least].argmax()), views.shape[1])
    return np.isin(np.arange(len(x)), order[size + least :, view])


def separate_modes(mixture: Mixture, dip: float = 0.3) -> np.ndarray:
    """A mode's number for each component of a continuous mixture.

    Two are of one mode if the density between their means stays above `dip` × the lower end's.
    """
    from scipy.sparse.csgraph import connected_components

    means, along = mixture.means, np.linspace(0, 1, 33)[:, None]
    paths = means[:, None, None] * (1 - along) + means[None, :, None] * along
    heights = log_density(mixture, paths.reshape(-1, means.shape[1])).reshape(paths.shape[:3])
    ends = np.minimum(heights[..., 0], heights[..., -1])
    return connected_components(heights.min(axis=2) > ends + math.log(dip), directed=False)[1]
