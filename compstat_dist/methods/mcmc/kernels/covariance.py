"""A walk's proposals, fitted to what all chains saw in a window of warm-up."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import gammaln

from compstat_dist.inference.kernels.student import HEAVY, Skew
from compstat_dist.methods.mcmc.kernels.base import Trace
from compstat_dist.methods.mcmc.windows import lowest_settled
from compstat_dist.records import record

SIZES = 1e-120, 1e120  # of a proposal, so that its square is a number
_DEGREES = (HEAVY, 7.0, 10.0, 15.0, 25.0, 50.0, 100.0)  # that are tried
_FEWEST_SNAPSHOTS = 4  # that have an autocorrelation to shrink by
_WORST_CONDITION = 1e12  # beyond which an inverse has too few digits left
_LEANS = np.linspace(-1.2, 1.2, 13)  # at the ends, one tail is eleven times as long as the other
_SKEW_DRAWS, _BATCHES = 2048, 16  # enough to see a skew that matters, and to judge its noise
_LEAST_GAIN = 0.005  # of the mean log density, which repays the cost of a skew


@record
class WalkTuning:
    factor: np.ndarray  # its columns are the posterior's axes, each about one sd long
    scale: float  # of the random walk, in those axes
    # The independence proposal, as `Student` takes it, and its share of the iterations.
    centre: np.ndarray
    spread: np.ndarray
    whiten: np.ndarray
    degrees: float
    skew: np.ndarray
    share: float = 0.0


def usable_draws(seen: Trace) -> tuple[slice, np.ndarray]:
    """An index of the snapshots and the chains that have stopped climbing."""
    count, _, size = seen.positions.shape
    low = lowest_settled(seen.log_density[count // 2 :].mean(axis=0), size)
    for first in (0, count // 2):
        log_densities = seen.log_density[first:]
        earliest = log_densities[: -(-count // 50)].mean(axis=0)
        there = np.minimum(log_densities.mean(axis=0), earliest) >= low
        if there.mean() >= 0.5:
            break
    return slice(first, None), there if there.any() else log_densities.mean(axis=0) >= low


def principal_axes(factor: np.ndarray, seen: Trace) -> np.ndarray:
    """The axes, turned to the principal axes of all chains.

    Chains that have reached a narrow ridge lie along it, which shows its direction long before
    any one of them has travelled it. Their spread must not set the strides: steps as long as the
    gap between two modes would drain the lighter one before any proposal is fitted to both.
    """
    late = seen.positions[len(seen.positions) // 2 :].reshape(-1, len(factor))
    if len(late) < 2:
        return factor
    white = (late - late.mean(axis=0)) @ _inverse(factor).T
    return factor @ np.linalg.eigh(white.T @ white / len(white))[1]


def fit_proposals(tuning: WalkTuning, seen: Trace, independence: bool) -> WalkTuning:
    """A walk takes the covariance within chains; an `independence` proposal covers them all."""
    positions, old = seen.positions[usable_draws(seen)], tuning.factor
    if len(positions) < _FEWEST_SNAPSHOTS:
        return tuning
    centre = positions.mean(axis=(0, 1))
    white = (positions - centre) @ _inverse(old).T
    means = white.mean(axis=0)
    within = shrunk_covariance(white - means)
    factor = usable(old @ np.linalg.cholesky(within))
    if not independence:
        return replace(tuning, factor=factor)
    spread = old @ np.linalg.cholesky(within + means.T @ means / len(means))
    spread = usable(np.linalg.qr(spread.T).R.T)  # triangular, so that a skew follows a parameter
    whiten = _inverse(spread)
    white = (positions - centre) @ whiten.T
    skew = _skew(white)
    degrees = _degrees(Skew(*skew).straighten(white.reshape(-1, len(old)))[0])
    return WalkTuning(factor, tuning.scale, centre, spread, whiten, degrees, skew, share=0.5)


def no_skew(size: int) -> np.ndarray:
    """The fields of a `Skew` that changes nothing."""
    return np.outer([1.0, 0.0, 0.0, 1.0], np.ones(size))


def _skew(white: np.ndarray) -> np.ndarray:
    """The likeliest skew of each whitened coordinate, where batches of draws agree on its gain."""
    white = white[:: -(-len(white) // max(4, _SKEW_DRAWS // white.shape[1]))]
    flat = white.swapaxes(0, 1).reshape(-1, white.shape[-1])
    root, best = np.sqrt(1 + flat * flat), no_skew(flat.shape[1])
    batches = min(_BATCHES, len(flat))

    def fit(lean: float) -> tuple[np.ndarray, np.ndarray]:
        cosh, sinh = math.cosh(lean), math.sinh(lean)
        image = flat * cosh - root * sinh
        mean, sd = image.mean(axis=0), image.std(axis=0)
        log_densities = np.log((cosh - flat / root * sinh) / sd) - 0.5 * ((image - mean) / sd) ** 2
        by_batch = log_densities[len(flat) % batches :].reshape(batches, -1, len(sd)).mean(axis=1)
        return np.array(np.broadcast_arrays(cosh, sinh, mean, sd)), by_batch

    (_, level), record = fit(0.0), np.full(flat.shape[1], _LEAST_GAIN)
    for fields, log_densities in map(fit, _LEANS):
        gain = (log_densities - level).mean(axis=0)
        error = (log_densities - level).std(axis=0) / batches**0.5
        better = (gain > record) & (gain > 2 * error)
        best, record = np.where(better, fields, best), np.where(better, gain, record)
    return best


def width_of(degrees: float) -> float:
    """The scale of a t in the draws' sds: the lighter its tails, the nearer its variance theirs."""
    return math.sqrt(1 - 2 * (1 - HEAVY / degrees) / degrees)


def _degrees(white: np.ndarray) -> float:
    """One place heavier than those of the t under which whitened draws are most likely."""
    squares, size = np.vecdot(white, white), white.shape[1]

    def fit(degrees: float) -> float:
        spread = degrees - 2
        constant = gammaln((degrees + size) / 2) - gammaln(degrees / 2) - size / 2 * np.log(spread)
        return constant - (degrees + size) / 2 * np.log1p(squares / spread).mean()

    return _DEGREES[max(0, int(np.argmax(list(map(fit, _DEGREES)))) - 1)]


def shrunk_covariance(deviations: np.ndarray) -> np.ndarray:
    """The covariance of centred `(time, chain, coordinate)` draws, shrunk towards a sphere.

    Correlations and log variances are each shrunk by the part of their spread that noise explains,
    after Schäfer and Strimmer (2005). The draws are whitened by the last estimate, so that
    estimate is what a short window falls back on.
    """
    size = deviations.shape[-1]
    flat = deviations.reshape(-1, size)
    covariance = flat.T @ flat / len(flat)
    variances = np.diag(covariance)
    squared_moves = (np.diff(deviations, axis=0) ** 2).mean(axis=(0, 1))
    lag_one = float(np.clip(np.median(1 - squared_moves / (2 * variances)), 0, 0.9999))
    noise = (1 + lag_one**2) / (1 - lag_one**2) / len(flat)  # of a correlation, for an AR(1)

    def kept(signal: np.ndarray, expected: float) -> float:
        return float(np.clip(1 - expected / max((signal**2).sum(), 1e-300), 0, 1 - 1e-8))

    correlations = covariance / np.sqrt(np.outer(variances, variances)) - np.eye(size)
    correlations *= kept(correlations, size * (size - 1) * noise)
    logs = np.log(variances / variances.mean())
    logs -= (1 - kept(logs - logs.mean(), 2 * (size - 1) * noise)) * (logs - logs.mean())
    sds = np.sqrt(variances.mean() * np.exp(logs))
    return (correlations + np.eye(size)) * np.outer(sds, sds)


def _inverse(factor: np.ndarray) -> np.ndarray:
    """Inverts with rows of one length, so that parameters' units cost no accuracy."""
    lengths = np.linalg.norm(factor, axis=1)
    return np.linalg.inv(factor / lengths[:, None]) / lengths


def usable(factor: np.ndarray) -> np.ndarray:
    """`factor`, unless it is too large, too small or too near singular to propose with."""
    lengths = np.linalg.norm(factor, axis=1)
    sized = ((lengths >= SIZES[0]) & (lengths <= SIZES[1])).all()
    if not (sized and np.linalg.cond(factor / lengths[:, None]) < _WORST_CONDITION):
        raise np.linalg.LinAlgError
    return factor
