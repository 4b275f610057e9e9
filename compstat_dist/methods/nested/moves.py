"""Metropolis chains on the prior above a likelihood threshold. A block's chains step together.

Each chain picks one of four moves at each step:

- a *jump* is a fresh draw from a normal mixture that was fitted to other live points, the guides;
- a *drift* is an autoregressive step within one component, which leaves that mixture invariant;
- a *walk* adds a multiple of the difference between two guides (ter Braak, 2006);
- a *nudge* does so in one coordinate.

The prior's part of the test comes first, so a move that fails it costs no call of the likelihood.
"""

from typing import Any, NamedTuple

import numpy as np

from compstat_dist.methods.mcmc.likelihood import Likelihood
from compstat_dist.methods.protocol import Rows
from compstat_dist.models.space import Space
from compstat_dist.stats.mixtures import Mixture

JUMP, DRIFT, WALK, NUDGE = MOVES = range(4)
_AHEAD = 32  # steps whose random numbers are drawn at once
_SCATTER = 0.7  # the sd of the log of a step's size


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
    fitted: np.ndarray  # whether it draws on the mixture
    keep: np.ndarray  # the factor on the offset from the component's mean
    noise: np.ndarray  # whitened for a jump or a drift, and else the step itself
    gumbel: np.ndarray  # picks the component
    slack: np.ndarray  # minus the log of Metropolis's uniform


class Explorer:
    """`kernel` has the `mixture`, `guides`, `gauge`, `steps`, and by move `shares` and `sizes`."""

    def __init__(self, space: Space, likelihood: Likelihood, kernel: dict[str, Any]) -> None:
        self._space, self._likelihood, self._kernel = space, likelihood, kernel
        self._gauge = Gauge(*kernel["gauge"])
        shares, self._means, self._factors, _ = Mixture(*kernel["mixture"])
        scales = np.diagonal(self._factors, axis1=1, axis2=2)
        self._whiten = np.linalg.inv(self._factors / scales[:, :, None]).mT / scales[:, :, None]
        self._log_shares = np.log(shares)
        self._heights = self._log_shares - np.log(scales).sum(axis=1)

    def __call__(
        self, start: Rows, threshold: float, rng: np.random.Generator
    ) -> tuple[Rows, Rows]:
        """Where the chains end, and a tally by move: `tried`, `taken` and the squared `travel`."""
        here = {name: column.copy() for name, column in start.items()}
        position, log_prior = here["position"], here["log_prior"]
        features = self._gauge(position, here["log_likelihood"])
        joint, log_fitted = self._densities(position)
        (tried, taken), travel = (
            np.zeros((2, len(MOVES))),
            np.zeros((len(MOVES), features.shape[1])),
        )
        for first in range(0, self._kernel["steps"], _AHEAD):
            lots = self._draw(min(_AHEAD, self._kernel["steps"] - first), len(position), rng)
            moves, distances = [], []
            for lot in map(_Lots, *lots):
                new = self._propose(position, joint, lot)
                values, new_prior, _ = self._space.evaluate(new)
                new_joint, new_fitted = self._densities(new)
                odds = new_prior - log_prior + lot.fitted * (log_fitted - new_fitted)
                totals, _ = self._likelihood.batch(values, odds + lot.slack > 0)
                self._likelihood.attempt += len(new)
                rows = (totals > threshold).nonzero()[0]
                position[rows], log_prior[rows] = new[rows], new_prior[rows]
                here["values"][rows], here["log_likelihood"][rows] = values[rows], totals[rows]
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
        """The log density by row and component, and its total, up to a constant."""
        white = (position - self._means[:, None]) @ self._whiten
        joint = self._heights - 0.5 * np.einsum("kij,kij->ik", white, white)
        return joint, np.logaddexp.reduce(joint, axis=1)

    def _propose(self, position: np.ndarray, joint: np.ndarray, lot: _Lots) -> np.ndarray:
        if len(self._means) == 1:
            mean, noise = self._means[0], lot.noise @ self._factors[0].T
        else:
            chances = np.where((lot.move == JUMP)[:, None], self._log_shares, joint)
            component = (chances + lot.gumbel).argmax(axis=1)
            mean = self._means[component]
            noise = (lot.noise @ self._factors.mT)[component, np.arange(len(position))]
        drawn = mean + lot.keep * (position - mean) + noise
        return np.where(lot.fitted[:, None], drawn, position + lot.noise)

    def _draw(self, steps: int, chains: int, rng: np.random.Generator) -> _Lots:
        guides, shape = self._kernel["guides"], (steps, chains)
        move = np.cumsum(self._kernel["shares"])[:-1].searchsorted(rng.random(shape))
        size = self._kernel["sizes"][move] * np.exp(_SCATTER * rng.standard_normal(shape))
        fitted, size = move <= DRIFT, size[..., None]
        fresh = np.where((move == JUMP)[..., None], 1.0, np.minimum(size, 1.0))
        one, other = rng.integers(len(guides), size=(2, *shape))
        chosen = rng.integers(guides.shape[1], size=(*shape, 1)) == np.arange(guides.shape[1])
        step = size * (guides[one] - guides[other]) * (chosen | (move == WALK)[..., None])
        noise = np.where(fitted[..., None], fresh * rng.standard_normal(step.shape), step)
        gumbel = rng.gumbel(size=(*shape, len(self._means)))
        return _Lots(
            move, fitted, np.sqrt(1 - fresh**2), noise, gumbel, rng.standard_exponential(shape)
        )
