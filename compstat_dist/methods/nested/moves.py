"""Metropolis chains on the prior above a likelihood threshold. A block's chains step together.

Each chain picks one of five moves at each step:

- a *jump* is a fresh draw from a normal mixture that was fitted to other live points, the guides;
- a *hop* is one from that mixture with its components flattened, nearly to solid ellipsoids;
- a *drift* is an autoregressive step within one component, which leaves that mixture invariant;
- a *walk* adds a multiple of the difference between two guides (ter Braak, 2006);
- a *nudge* does so in one coordinate.

Some jumps and hops are *leaps*: along a component's uphill axis, they are drawn from a long
exponential. Where the data lie far out in the prior, the points have such a tail, and it is what
later rounds descend from. Without leaps they would neither reach it nor leave it.

The prior's part of the test comes first, so a move that fails it costs no call of the likelihood.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from compstat_dist.methods.mcmc.likelihood import Likelihood
from compstat_dist.methods.nested.warps import Warp
from compstat_dist.methods.protocol import Rows
from compstat_dist.models.space import Space
from compstat_dist.stats.mixtures import Mixture

JUMP, HOP, DRIFT, WALK, NUDGE = MOVES = range(5)
_POWER = 4  # a flattened component's log density is minus this power of a squared radius
_AHEAD = 32  # steps whose random numbers are drawn at once
_SCATTER = 0.7  # the sd of the log of a step's size
_LEAPS, _LEAP_LENGTH = 0.08, 2.5  # their share of jumps and hops, and their mean length in sds


class Gauge(NamedTuple):
    """Bounded features that measure movement: the coordinates, and the likelihood's rank."""

    centre: np.ndarray
    spread: np.ndarray
    levels: np.ndarray  # the live points' log-likelihoods, sorted

    def __call__(self, position: np.ndarray, log_likelihood: np.ndarray) -> np.ndarray:
        features = np.empty((len(position), len(self.centre) + 1))
        features[:, :-1] = np.tanh((position - self.centre) / self.spread)
        features[:, -1] = self.levels.searchsorted(log_likelihood) / len(self.levels)
        return features


class _Lots(NamedTuple):
    """The random part of some steps, by step and chain."""

    move: np.ndarray
    fitted: np.ndarray  # whether it draws on a mixture
    source: np.ndarray  # by a last axis: 1 for the density of a jump, a hop or a drift, or none
    leap: np.ndarray  # its length, or else 0
    keep: np.ndarray  # the factor on the offset from the component's mean
    noise: np.ndarray  # whitened for a jump or a drift, and else the step itself
    gumbel: np.ndarray  # picks the component
    slack: np.ndarray  # minus the log of Metropolis's uniform


class Explorer:
    """`kernel` has `mixture`, `uphill`, `guides`, `gauge`, `steps`, `shares` and `sizes`.

    The moves, the mixture and the guides are in the coordinates of its `warp`.
    """

    def __init__(self, space: Space, likelihood: Likelihood, kernel: dict[str, Any]) -> None:
        self._space, self._likelihood, self._kernel = space, likelihood, kernel
        self._gauge, self._warp = Gauge(*kernel["gauge"]), Warp(*kernel["warp"])
        shares, self._means, self._factors, _ = Mixture(*kernel["mixture"])
        scales = np.diagonal(self._factors, axis1=1, axis2=2)
        self._whiten = np.linalg.inv(self._factors / scales[:, :, None]).mT / scales[:, :, None]
        self._log_shares = np.log(shares)
        self._heights = self._log_shares - np.log(scales).sum(axis=1)
        # A flattened component keeps its covariance, widened to that of points it has not seen.
        size = scales.shape[1]
        self._shape = size / 2 / _POWER  # of the gamma distribution of that power
        mean = math.exp(math.lgamma(self._shape + 1 / _POWER) - math.lgamma(self._shape))
        self._reach = size * (1 + (size + 3) / (shares * len(kernel["guides"]))).clip(max=2) / mean
        # The volume under a flattened component, over that under a normal one.
        volume = math.lgamma(self._shape + 1) - math.lgamma(size / 2 + 1) - size / 2 * math.log(2)
        self._flat_heights = self._heights - size / 2 * np.log(self._reach) - volume
        self._leap_heights = self._heights + math.log(math.sqrt(math.tau) / _LEAP_LENGTH)
        self._uphill = kernel["uphill"]

    def __call__(
        self, start: Rows, threshold: float, rng: np.random.Generator
    ) -> tuple[Rows, Rows]:
        """Where the chains end, and a tally by move: `tried`, `taken` and the squared `travel`."""
        here = {name: column.copy() for name, column in start.items()}
        position, log_prior = here["position"], here["log_prior"]
        features = self._gauge(position, here["log_likelihood"])
        with np.errstate(all="ignore"):
            warped, log_slope = self._warp.forward(position)
            joint, log_fitted = self._densities(warped)
        warped, height = warped.copy(), log_prior - log_slope
        (tried, taken), travel = (
            np.zeros((2, len(MOVES))),
            np.zeros((len(MOVES), features.shape[1])),
        )
        for first in range(0, self._kernel["steps"], _AHEAD):
            lots = self._draw(min(_AHEAD, self._kernel["steps"] - first), len(position), rng)
            moves, distances = [], []
            for lot in map(_Lots, *lots):
                with np.errstate(all="ignore"):
                    new = self._warp.inverse(self._propose(warped, joint, lot))
                    new_warped, log_slope = self._warp.forward(new)
                    new_joint, new_fitted = self._densities(new_warped)
                    values, new_prior, _ = self._space.evaluate(new)
                    new_height = new_prior - log_slope
                    odds = new_height - height + np.vecdot(lot.source, log_fitted - new_fitted)
                passed = (odds > -lot.slack) & (new_height < np.inf)
                totals, _ = self._likelihood.batch(values, passed)
                self._likelihood.attempt += len(new)
                rows = (totals > threshold).nonzero()[0]
                position[rows], log_prior[rows] = new[rows], new_prior[rows]
                here["values"][rows], here["log_likelihood"][rows] = values[rows], totals[rows]
                warped[rows], height[rows] = new_warped[rows], new_height[rows]
                joint[rows], log_fitted[rows] = new_joint[rows], new_fitted[rows]
                reached = self._gauge(new[rows], totals[rows])
                moves.append(lot.move[rows])
                distances.append(reached - features[rows])
                features[rows] = reached
            made = np.concatenate(moves) == np.array(MOVES)[:, None]
            tried += np.bincount(lots.move.ravel(), minlength=len(MOVES))
            taken += made.sum(axis=1)
            travel += made @ np.square(np.concatenate(distances))
        return here, {"tried": tried, "taken": taken, "travel": travel}

    def _densities(self, position: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Log densities up to a constant: by row and normal component, and by row and move."""
        white = (position - self._means[:, None]) @ self._whiten
        squares = np.minimum(np.vecdot(white, white).T, 1e60)
        rises = np.vecdot(white, self._uphill[:, None]).T
        joint = np.empty((len(position), 3, len(self._means)))
        joint[:, 0] = self._heights - 0.5 * squares
        joint[:, 1] = self._flat_heights - (squares / self._reach) ** _POWER
        leaps = self._leap_heights - 0.5 * (squares - rises**2).clip(0) - rises / _LEAP_LENGTH
        joint[:, 2] = np.where(rises > 0, leaps, -np.inf)
        totals = np.logaddexp.reduce(joint, axis=2)
        mixed = np.logaddexp(totals[:, :2], totals[:, 2:] + math.log(_LEAPS / (1 - _LEAPS)))
        return joint[:, 0], np.concatenate([mixed, totals[:, :1]], axis=1)

    def _propose(self, position: np.ndarray, joint: np.ndarray, lot: _Lots) -> np.ndarray:
        chances = np.where((lot.move <= HOP)[:, None], self._log_shares, joint)
        component, leaps = (chances + lot.gumbel).argmax(axis=1), lot.leap > 0
        mean, axis = self._means[component], self._uphill[component]
        white = lot.noise + (leaps * (lot.leap - np.vecdot(lot.noise, axis)))[:, None] * axis
        noise = (white @ self._factors.mT)[component, np.arange(len(position))]
        noise *= np.where((lot.move == HOP) & ~leaps, self._reach[component] ** 0.5, 1.0)[:, None]
        drawn = mean + lot.keep * (position - mean) + noise
        return np.where(lot.fitted[:, None], drawn, position + lot.noise)

    def _draw(self, steps: int, chains: int, rng: np.random.Generator) -> _Lots:
        guides, count = self._kernel["guides"], steps * chains
        move = np.cumsum(self._kernel["shares"])[:-1].searchsorted(rng.random(count))
        size = self._kernel["sizes"][move] * np.exp(_SCATTER * rng.standard_normal(count))
        leaps = (move <= HOP) & (rng.random(count) < _LEAPS)
        fitted, hops = move <= DRIFT, (move == HOP) & ~leaps
        fresh = np.where(move <= HOP, 1.0, size.clip(0, 1))
        noise = fresh[:, None] * rng.standard_normal((count, guides.shape[1]))
        radii = rng.standard_gamma(self._shape, hops.sum()) ** (0.5 / _POWER)
        noise[hops] *= (radii / np.linalg.norm(noise[hops], axis=1))[:, None]
        one, other = rng.integers(len(guides), size=(2, count - fitted.sum()))
        chosen = rng.integers(guides.shape[1], size=(len(one), 1)) == np.arange(guides.shape[1])
        chosen |= move[~fitted, None] == WALK
        noise[~fitted] = size[~fitted, None] * (guides[one] - guides[other]) * chosen
        lots = (
            move,
            fitted,
            (move[:, None] == np.array([JUMP, HOP, DRIFT])).astype(float),
            leaps * rng.exponential(_LEAP_LENGTH, count),
            np.sqrt(1 - fresh**2)[:, None],
            noise,
            rng.gumbel(size=(count, len(self._means))),
            rng.standard_exponential(count),
        )
        return _Lots(*(one.reshape(steps, chains, *one.shape[1:]) for one in lots))
