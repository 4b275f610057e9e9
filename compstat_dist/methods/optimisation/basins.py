"""Searching for improvement, in the whole box or in the basin of a rival optimum.

Expected improvement alone would polish one optimum to many digits, since a basin that has only been
grazed promises nothing beside it. So once the best is *settled*, such a basin gets a surrogate of
its own, and is searched for improvement on its own best point.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from compstat_dist.methods.optimisation.acquisition import Acquisition
from compstat_dist.methods.optimisation.batch import LISTED, Batch
from compstat_dist.methods.optimisation.box import Box
from compstat_dist.methods.optimisation.classification import Classifier
from compstat_dist.methods.optimisation.history import History
from compstat_dist.methods.optimisation.surrogate import fit_losses

_NEARBY, _LEADERS, _CLIMBS = 256, 5, 3  # points tried near the best; those best; local searches
_FAILURES = 256  # the latest, which the surrogate is told of
_SETTLED = 1e-3  # an expected improvement, over the gain on a typical early loss
_REACH = 0.4  # length scales from a rival's best point, within which it is searched
_STEPS = np.linspace(0, 1, 9)[1:-1, None, None]  # along the way from a point to an optimum
_RIDGE = 0.01  # of the point's height above the optimum, by which that way must rise


class Basin:
    """Fitted to these `rows` of the history. A rival keeps out of the `better` basins."""

    def __init__(
        self,
        box: Box,
        history: History,
        rows: np.ndarray,
        successes: Classifier | None,
        better: Sequence["Basin"] = (),
    ) -> None:
        self._box, self._history, self._successes, self._better = box, history, successes, better
        points, losses = history.points[rows], history.losses[rows]
        surrogate = fit_losses(places := box.places(points), losses, bool(history.noisy))
        self._process, self.rough = surrogate.process, surrogate.rough
        means = self._process.predict(places).mean
        self.leaders = points[np.argsort(means, kind="stable")[: 1 if better else _LEADERS]]
        self._optimum = box.places(self.leaders[0])
        reach = _REACH * np.minimum(self._process.scales, 1) if better else 1
        self._corners = np.clip([self._optimum - reach, self._optimum + reach], 0, 1)
        early = float(np.median(means[: 2 * box.dimensions + 6]) - means.min())
        self._negligible = math.log(_SETTLED * early) if early > 1e-300 else -math.inf
        for place in box.places(history.points[~history.usable][-_FAILURES:]):
            self._process.believe(place)  # nothing more can be learnt there
        self._acquisition = Acquisition(self._process, means.min(), successes)

    def expect(self, point: np.ndarray) -> None:
        """Allow for an evaluation that is under way, by believing the prediction of it."""
        place = self._box.places(point)
        if (place == place.clip(*self._corners)).all():
            self._acquisition.expect(place)

    def propose(self, batch: Batch) -> tuple[np.ndarray, bool]:
        """The most promising point, and whether even that promises next to nothing."""
        box, climb = self._box, self._acquisition.climb
        starts = self.leaders[:0] if self._better else self._best(batch.candidates())
        if box.size <= LISTED:
            return starts[0], False
        starts = np.vstack([starts, self._best(self._own(batch, self._nearby(batch.rng)))])
        if not len(starts):
            return self.leaders[0], True
        ends = box.points(climb(box.places(starts), np.ones(box.dimensions, bool), self._corners))
        if box.integer.any():  # rounding has moved them off their maxima
            ends = np.vstack([ends, self._best(box.neighbours(np.vstack([ends, self.leaders[0]])))])
            if not box.integer.all():
                ends = box.points(climb(box.places(ends), ~box.integer, self._corners))
        point = self._best(np.vstack([starts, self._own(batch, ends)]))[:1]
        return point[0], self._acquisition(box.places(point))[0][0] < self._negligible

    def _best(self, points: np.ndarray) -> np.ndarray:
        worth, _ = self._acquisition(self._box.places(points))
        return points[np.argsort(-worth, kind="stable")[:_CLIMBS]]

    def _nearby(self, rng: np.random.Generator) -> np.ndarray:
        """Points near the leaders, at distances of several orders of magnitude."""
        centres = self._box.places(self.leaders)[rng.integers(len(self.leaders), size=_NEARBY)]
        steps = 10 ** rng.uniform(-3, -0.5, (_NEARBY, 1)) * rng.standard_normal(centres.shape)
        return self._box.points((centres + steps).clip(*self._corners))

    def _own(self, batch: Batch, points: np.ndarray) -> np.ndarray:
        points = batch.allowed(points)
        return points[self._better[0]._beyond(self._better, points)] if self._better else points

    def _beyond(self, basins: Sequence["Basin"], points: np.ndarray) -> np.ndarray:
        """Which are parted by a ridge of this surrogate from the optimum of each of the basins."""
        places, parted = self._box.places(points), np.ones(len(points), bool)
        heights = self._process.predict(places).mean
        for basin in basins:
            ways = places + _STEPS * (basin._optimum - places)
            ridges = np.max([self._process.predict(step).mean for step in ways], axis=0)
            least = self._process.predict(basin._optimum[None]).mean
            parted &= ridges > heights + _RIDGE * np.abs(heights - least)
        return parted

    def rival(self, basins: Sequence["Basin"]) -> "Basin | None":
        """The basin of the best point that lies in none of these, if there is one."""
        history, losses = self._history, self._history.losses
        rows = history.usable & self._beyond(basins, history.points)
        if rows.sum() < 3 or losses[rows].min() == losses[rows].max():
            return None
        best = np.where(rows, losses, np.inf).argmin()
        distances = cdist(self._box.places(history.points), [basin._optimum for basin in basins])
        flanks = (distances > distances[best] / 2).all(axis=1) & (losses >= losses[best])
        rows |= history.usable & flanks
        return Basin(self._box, history, rows, self._successes, tuple(basins))
