"""A walk's independence proposals, from the t that fits best and at times from a heavier one."""

import math
from typing import Any

import numpy as np

from compstat_dist.inference.density import Moved, Point
from compstat_dist.inference.kernels.metropolis import accept_or_stay, independence
from compstat_dist.inference.kernels.student import HEAVY, Skew, Student
from compstat_dist.methods.mcmc.kernels.base import MoveConfig
from compstat_dist.methods.mcmc.kernels.covariance import width_of

_DEFENSIVE = 0.2  # of the proposals, which keep heavy tails whatever fits best
_PAGE, _PAGE_VALUES = 128, 2**14  # the most proposals, and coordinates, that are proposed at once


class Independence:
    def __init__(self, config: MoveConfig) -> None:
        tuning = config.tuning
        frame = tuning.centre, tuning.spread, tuning.whiten
        degrees, skew = float(np.min(tuning.degrees)), Skew(*np.moveaxis(tuning.skew, -2, 0))
        best = Student(*frame, degrees, width_of(degrees), skew if skew.sinh.any() else None)
        self.fits = best, Student(*frame, HEAVY)

    def __call__(self, number: int, rng: np.random.Generator, point: Point, target: Any) -> Moved:
        """Proposal `number` of the window."""
        return independence(rng, point, target, self.fits[rng.random() < _DEFENSIVE])

    def forget(self) -> None:
        """Another kind of step has been taken."""

    def memory(self) -> np.ndarray | None:
        return None


class PagedIndependence(Independence):
    """The same, with proposals and their priors worked out a page at a time.

    No proposal depends on where a chain is, so only the likelihood is left for its iteration. A
    page has a stream of its own and a fixed length, which makes it the same in whichever task.
    """

    def __init__(self, config: MoveConfig) -> None:
        super().__init__(config)
        self._shape, self._work = config.shape, config.work
        self._length = max(1, min(_PAGE, _PAGE_VALUES // math.prod(config.shape)))
        self._page = -1
        self._proposals: list[Any] = []
        # Both fits' log densities where the chains are, kept so that no task rounds them anew.
        known = config.memory.log_proposal if config.memory else np.array(np.nan)
        self._log_proposal: Any = None if np.isnan(known).all() else known.T

    def __call__(self, number: int, rng: np.random.Generator, point: Point, target: Any) -> Moved:
        page, place = divmod(number, self._length)
        if page != self._page:
            self._page, self._proposals = page, self._propose(self._work.stream(page), target)
        fit, log_proposal, prior = self._proposals[place]
        if (here := self._log_proposal) is None:
            here = self._log_proposal_at(point.position)
        point, accepted = accept_or_stay(
            rng, point, target, target.add_likelihood(prior), here[fit] - log_proposal[fit]
        )
        if self._shape[1:]:
            self._log_proposal = np.where(accepted, log_proposal, here)
        else:
            self._log_proposal = log_proposal if accepted else here
        return point, accepted

    def _propose(self, rng: np.random.Generator, target: Any) -> list[Any]:
        *chains, size = self._shape
        heavy = rng.random(self._length) < _DEFENSIVE
        positions = np.empty((self._length, *self._shape))
        for fit, own in zip(self.fits, (~heavy, heavy), strict=True):
            drawn = fit.draw(rng, (own.sum() * math.prod(chains), size))
            positions[own] = drawn.reshape(-1, *self._shape)
        log_proposal = self._log_proposal_at(positions.reshape(-1, size))
        log_proposal = log_proposal.reshape(2, -1, *chains).swapaxes(0, 1)
        columns = heavy.astype(int).tolist(), log_proposal if chains else log_proposal.tolist()
        return list(zip(*columns, target.prior_at_each(positions), strict=True))

    def _log_proposal_at(self, position: np.ndarray) -> np.ndarray:
        return np.array([fit.log_density(position) for fit in self.fits])

    def forget(self) -> None:
        self._log_proposal = None

    def memory(self) -> np.ndarray:
        unknown = np.full((*self._shape[:-1], 2), np.nan)
        return unknown if self._log_proposal is None else np.transpose(self._log_proposal)
