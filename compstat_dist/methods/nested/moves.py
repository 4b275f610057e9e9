"""Metropolis chains on the prior above a likelihood threshold. A block's chains step together.

Proposals are fitted to other live points, the *guides*. At each step a chain picks one of five:

- an independence proposal from a mixture of normals;
- one from that mixture with its components flattened, nearly to solid ellipsoids;
- a preconditioned Crank-Nicolson (pCN) step within one component (Cotter and others, 2013);
- a differential-evolution step, a multiple of the difference between two guides (ter Braak, 2006);
- such a step in one coordinate.

Some of the first two are *tail* draws, which follow a long exponential along a component's uphill
axis. Where the data lie far out in the prior, the points have such a tail, and later rounds descend
from it. Without tail draws they would neither reach it nor leave it.

The prior's part of the test comes first, so a move that fails it costs no call of the likelihood.
"""

import math
from dataclasses import field
from typing import NamedTuple

import numpy as np

from compstat_dist.inference.likelihood import Likelihood
from compstat_dist.inference.rows import map_arrays
from compstat_dist.methods.nested.warps import Warp
from compstat_dist.models.calls import Draws
from compstat_dist.models.space import Space
from compstat_dist.records import UNSET, record, tuple_record
from compstat_dist.stats.mixtures import Mixture

INDEPENDENCE, ELLIPSOID, PCN, DIFFERENTIAL, COORDINATE = MOVES = range(5)
_POWER = 4  # a flattened component's log density is minus this power of a squared radius
_AHEAD = 32  # steps whose random numbers are drawn at once
_SCATTER = 0.7  # the sd of the log of a step's size
_TAIL_SHARE, _TAIL_LENGTH = 0.08, 2.5  # of the first two moves; and the mean length, in sds


@record
class LivePoints:
    """Points, by row. The driver adds the last four fields."""

    position: np.ndarray
    values: np.ndarray
    log_prior: np.ndarray
    log_likelihood: np.ndarray
    derived: Draws = field(default_factory=dict)
    number: np.ndarray = UNSET  # in order of birth
    born: np.ndarray = UNSET  # the deaths before its birth
    parent: np.ndarray = UNSET  # the number of its chain's start, or -1
    side: np.ndarray = UNSET  # 0 or 1; see `parents`

    def __len__(self) -> int:
        return len(self.values)


@record
class MoveTally:
    """By move, the steps `tried` and `taken`, and their squared `travel` in each feature."""

    tried: np.ndarray
    taken: np.ndarray
    travel: np.ndarray


@tuple_record
class Features(NamedTuple):
    """Bounded features that measure movement: the coordinates, and the likelihood's rank."""

    centre: np.ndarray
    spread: np.ndarray
    levels: np.ndarray  # the live points' log-likelihoods, sorted

    def __call__(self, position: np.ndarray, log_likelihood: np.ndarray) -> np.ndarray:
        features = np.empty((len(position), len(self.centre) + 1))
        features[:, :-1] = np.tanh((position - self.centre) / self.spread)
        features[:, -1] = self.levels.searchsorted(log_likelihood) / len(self.levels)
        return features


@record
class Proposals:
    """A round's kernel. The moves, the mixture and the guides are in the coordinates of `warp`."""

    warp: Warp
    mixture: Mixture
    uphill: np.ndarray  # by component, the whitened direction in which the likelihood rises
    guides: np.ndarray
    features: Features
    shares: np.ndarray  # by move
    sizes: np.ndarray
    steps: int


class _Randoms(NamedTuple):
    """The random part of some steps, by step and chain."""

    move: np.ndarray
    fitted: np.ndarray  # whether it draws on a mixture
    source: np.ndarray  # by a last axis: 1 for the density of one of the first three moves, or none
    tail: np.ndarray  # a tail draw's length, or else 0
    keep: np.ndarray  # the factor on the offset from the component's mean
    noise: np.ndarray  # whitened if it draws on a mixture, and else the step itself
    gumbel: np.ndarray  # picks the component
    slack: np.ndarray  # minus the log of Metropolis's uniform


class ConstrainedChains:
    """The chains of one task."""

    def __init__(self, space: Space, likelihood: Likelihood, kernel: Proposals) -> None:
        self._space, self._likelihood, self._kernel = space, likelihood, kernel
        self._features, self._warp = kernel.features, kernel.warp
        shares, self._means, self._factors, _ = kernel.mixture
        scales = np.diagonal(self._factors, axis1=1, axis2=2)
        self._whiten = np.linalg.inv(self._factors / scales[:, :, None]).mT / scales[:, :, None]
        self._log_shares = np.log(shares)
        self._peaks = self._log_shares - np.log(scales).sum(axis=1)
        # A flattened component keeps its covariance, widened to that of points it has not seen.
        size = scales.shape[1]
        self._shape = size / 2 / _POWER  # of the gamma distribution of that power
        mean = math.exp(math.lgamma(self._shape + 1 / _POWER) - math.lgamma(self._shape))
        self._squared_radii = (
            size * (1 + (size + 3) / (shares * len(kernel.guides))).clip(max=2) / mean
        )
        # The volume under a flattened component, over that under a normal one.
        volume = math.lgamma(self._shape + 1) - math.lgamma(size / 2 + 1) - size / 2 * math.log(2)
        self._flat_peaks = self._peaks - size / 2 * np.log(self._squared_radii) - volume
        self._tail_peaks = self._peaks + math.log(math.sqrt(math.tau) / _TAIL_LENGTH)
        self._uphill = kernel.uphill

    def __call__(
        self, start: LivePoints, threshold: float, rng: np.random.Generator
    ) -> tuple[LivePoints, MoveTally]:
        """Run a chain from each `start`, and return where they end."""
        here = map_arrays(np.copy, start)
        position, log_prior = here.position, here.log_prior
        features = self._features(position, here.log_likelihood)
        with np.errstate(all="ignore"):
            warped, log_slope = self._warp.forward(position)
            joint, log_fitted = self._densities(warped)
        warped, log_density = warped.copy(), log_prior - log_slope
        tried, taken = np.zeros((2, len(MOVES)))
        travel = np.zeros((len(MOVES), features.shape[1]))
        for first in range(0, self._kernel.steps, _AHEAD):
            ahead = self._draw(min(_AHEAD, self._kernel.steps - first), len(position), rng)
            moves, distances = [], []
            for randoms in map(_Randoms, *ahead):
                with np.errstate(all="ignore"):
                    new = self._warp.inverse(self._propose(warped, joint, randoms))
                    new_warped, log_slope = self._warp.forward(new)
                    new_joint, new_fitted = self._densities(new_warped)
                    values, new_prior, _ = self._space.evaluate(new)
                    new_density = new_prior - log_slope
                    hastings = np.vecdot(randoms.source, log_fitted - new_fitted)
                    odds = new_density - log_density + hastings
                passed = (odds > -randoms.slack) & (new_density < np.inf)
                totals, _ = self._likelihood.batch(values, passed)
                self._likelihood.attempt += len(new)
                rows = (totals > threshold).nonzero()[0]
                position[rows], log_prior[rows] = new[rows], new_prior[rows]
                here.values[rows], here.log_likelihood[rows] = values[rows], totals[rows]
                warped[rows], log_density[rows] = new_warped[rows], new_density[rows]
                joint[rows], log_fitted[rows] = new_joint[rows], new_fitted[rows]
                reached = self._features(new[rows], totals[rows])
                moves.append(randoms.move[rows])
                distances.append(reached - features[rows])
                features[rows] = reached
            made = np.concatenate(moves) == np.array(MOVES)[:, None]
            tried += np.bincount(ahead.move.ravel(), minlength=len(MOVES))
            taken += made.sum(axis=1)
            travel += made @ np.square(np.concatenate(distances))
        return here, MoveTally(tried, taken, travel)

    def _densities(self, position: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Log densities up to a constant: by row and normal component, and by row and move."""
        white = (position - self._means[:, None]) @ self._whiten
        squares = np.minimum(np.vecdot(white, white).T, 1e60)
        rises = np.vecdot(white, self._uphill[:, None]).T
        joint = np.empty((len(position), 3, len(self._means)))
        joint[:, 0] = self._peaks - 0.5 * squares
        joint[:, 1] = self._flat_peaks - (squares / self._squared_radii) ** _POWER
        tails = self._tail_peaks - 0.5 * (squares - rises**2).clip(0) - rises / _TAIL_LENGTH
        joint[:, 2] = np.where(rises > 0, tails, -np.inf)
        totals = np.logaddexp.reduce(joint, axis=2)
        mixed = np.logaddexp(
            totals[:, :2], totals[:, 2:] + math.log(_TAIL_SHARE / (1 - _TAIL_SHARE))
        )
        return joint[:, 0], np.concatenate([mixed, totals[:, :1]], axis=1)

    def _propose(self, position: np.ndarray, joint: np.ndarray, randoms: _Randoms) -> np.ndarray:
        chances = np.where((randoms.move <= ELLIPSOID)[:, None], self._log_shares, joint)
        component, tails = (chances + randoms.gumbel).argmax(axis=1), randoms.tail > 0
        mean, axis = self._means[component], self._uphill[component]
        uphill = tails * (randoms.tail - np.vecdot(randoms.noise, axis))
        white = randoms.noise + uphill[:, None] * axis
        noise = (white @ self._factors.mT)[component, np.arange(len(position))]
        solid = (randoms.move == ELLIPSOID) & ~tails
        noise *= np.where(solid, self._squared_radii[component] ** 0.5, 1.0)[:, None]
        drawn = mean + randoms.keep * (position - mean) + noise
        return np.where(randoms.fitted[:, None], drawn, position + randoms.noise)

    def _draw(self, steps: int, chains: int, rng: np.random.Generator) -> _Randoms:
        guides, count = self._kernel.guides, steps * chains
        move = np.cumsum(self._kernel.shares)[:-1].searchsorted(rng.random(count))
        size = self._kernel.sizes[move] * np.exp(_SCATTER * rng.standard_normal(count))
        tails = (move <= ELLIPSOID) & (rng.random(count) < _TAIL_SHARE)
        fitted, solid = move <= PCN, (move == ELLIPSOID) & ~tails
        fresh = np.where(move <= ELLIPSOID, 1.0, size.clip(0, 1))
        noise = fresh[:, None] * rng.standard_normal((count, guides.shape[1]))
        radii = rng.standard_gamma(self._shape, solid.sum()) ** (0.5 / _POWER)
        noise[solid] *= (radii / np.linalg.norm(noise[solid], axis=1))[:, None]
        one, other = rng.integers(len(guides), size=(2, count - fitted.sum()))
        chosen = rng.integers(guides.shape[1], size=(len(one), 1)) == np.arange(guides.shape[1])
        chosen |= move[~fitted, None] == DIFFERENTIAL
        noise[~fitted] = size[~fitted, None] * (guides[one] - guides[other]) * chosen
        ahead = (
            move,
            fitted,
            (move[:, None] == np.array([INDEPENDENCE, ELLIPSOID, PCN])).astype(float),
            tails * rng.exponential(_TAIL_LENGTH, count),
            np.sqrt(1 - fresh**2)[:, None],
            noise,
            rng.gumbel(size=(count, len(self._means))),
            rng.standard_exponential(count),
        )
        return _Randoms(*(one.reshape(steps, chains, *one.shape[1:]) for one in ahead))
