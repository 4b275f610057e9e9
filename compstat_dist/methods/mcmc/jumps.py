"""A walk's independence proposals, from the t that fits best and at times from a heavier one."""

import math
from typing import Any

import numpy as np

from compstat_dist.methods.mcmc.metropolis import independence, settle
from compstat_dist.methods.mcmc.steps import Memory, Moved, Setting
from compstat_dist.methods.mcmc.student import Skew, Student
from compstat_dist.methods.mcmc.target import Point
from compstat_dist.methods.mcmc.tuning import HEAVY, width_of

_DEFENSIVE = 0.2  # of the jumps, which keep heavy tails whatever fits best
_PAGE, _PAGE_VALUES = 128, 2**14  # the most jumps, and coordinates, that are proposed at once


class Jumps:
    def __init__(self, setting: Setting) -> None:
        tuning = setting.tuning
        frame = tuning["centre"], tuning["spread"], tuning["whiten"]
        degrees, skew = float(np.min(tuning["degrees"])), Skew(*np.moveaxis(tuning["skew"], -2, 0))
        best = Student(*frame, degrees, width_of(degrees), skew if skew.sinh.any() else None)
        self.fits = best, Student(*frame, HEAVY)

    def __call__(self, number: int, rng: np.random.Generator, point: Point, target: Any) -> Moved:
        """Jump `number` of the window."""
        return independence(rng, point, target, self.fits[rng.random() < _DEFENSIVE])

    def leave(self) -> None:
        """Another kind of step has been taken."""

    def memory(self) -> Memory:
        return {}


class JumpsAhead(Jumps):
    """The same, with proposals and their priors worked out a page at a time.

    No proposal depends on where a chain is, so only the likelihood is left for its iteration. A
    page has a stream of its own and a fixed length, which makes it the same in whichever task.
    """

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self._shape, self._work = setting.shape, setting.work
        self._length = max(1, min(_PAGE, _PAGE_VALUES // math.prod(setting.shape)))
        self._page = -1
        self._proposals: list[Any] = []
        # Both fits' log densities where the chains are, kept so that no task rounds them anew.
        known = setting.memory.get("covers", np.array(np.nan))
        self._covers: Any = None if np.isnan(known).all() else known.T

    def __call__(self, number: int, rng: np.random.Generator, point: Point, target: Any) -> Moved:
        page, place = divmod(number, self._length)
        if page != self._page:
            self._page, self._proposals = page, self._propose(self._work.stream(page), target)
        fit, covers, surveyed = self._proposals[place]
        here = self._covers_at(point.position) if self._covers is None else self._covers
        point, accepted = settle(
            rng, point, target, target.complete(surveyed), here[fit] - covers[fit]
        )
        if self._shape[1:]:
            self._covers = np.where(accepted, covers, here)
        else:
            self._covers = covers if accepted else here
        return point, accepted

    def _propose(self, rng: np.random.Generator, target: Any) -> list[Any]:
        *chains, size = self._shape
        heavy = rng.random(self._length) < _DEFENSIVE
        positions = np.empty((self._length, *self._shape))
        for fit, own in zip(self.fits, (~heavy, heavy), strict=True):
            drawn = fit.draw(rng, (own.sum() * math.prod(chains), size))
            positions[own] = drawn.reshape(-1, *self._shape)
        covers = self._covers_at(positions.reshape(-1, size)).reshape(2, -1, *chains).swapaxes(0, 1)
        columns = heavy.astype(int).tolist(), covers if chains else covers.tolist()
        return list(zip(*columns, target.survey_each(positions), strict=True))

    def _covers_at(self, position: np.ndarray) -> np.ndarray:
        return np.array([fit.log_density(position) for fit in self.fits])

    def leave(self) -> None:
        self._covers = None

    def memory(self) -> Memory:
        unknown = np.full((*self._shape[:-1], 2), np.nan)
        return {"covers": unknown if self._covers is None else np.transpose(self._covers)}
