"""Choosing the points of a batch."""

import math

import numpy as np
from scipy.spatial.distance import cdist

from compstat_dist.methods.optimisation.acquisition import Acquisition
from compstat_dist.methods.optimisation.box import Box
from compstat_dist.methods.optimisation.history import History
from compstat_dist.methods.optimisation.surrogate import fit_losses, fit_successes

_SCATTERED, _NEARBY, _LEADERS, _CLIMBS = 512, 256, 5, 3
_LISTED = 2048  # a box with no more points than this is searched whole
_FAILURES = 256  # the latest, which the surrogate is told of
_BATCH_GAP, _GAP = 1e-3, 1e-6  # shares of a range: from others of a batch, and from earlier points


class _Batch:
    """Points that are distinct from each other and from those that are `closed`."""

    def __init__(self, box: Box, closed: np.ndarray, count: int, rng: np.random.Generator) -> None:
        self.box, self.rng, self._closed = box, rng, closed
        self.points = np.empty((0, box.dimensions))
        self._count = min(count, box.size - len(closed))
        self._gap = min(_BATCH_GAP, 0.1 / count)

    @property
    def full(self) -> bool:
        return len(self.points) >= self._count

    def add(self, point: np.ndarray) -> None:
        self.points = np.vstack([self.points, point])

    def allowed(self, points: np.ndarray) -> np.ndarray:
        points = points[self.box.apart(points, self.points, self._gap)]
        return points[self.box.apart(points, self._closed, _GAP)]

    def candidates(self) -> np.ndarray:
        """Allowed points from all over the box; at least one, unless the batch is full."""
        if self.box.size <= _LISTED:
            return self.allowed(self.rng.permutation(self.box.grid()))
        while not len(points := self.allowed(self.box.scatter(_SCATTERED, self.rng))):
            pass
        return points

    def spread(self, earlier: np.ndarray) -> np.ndarray:
        """Fill the batch with points far from each other and from the `earlier` ones."""
        while not self.full:
            points, taken = self.candidates(), np.vstack([earlier, self.points])
            room = cdist(self.box.places(points), self.box.places(taken)).min(axis=1)
            self.add(points[room.argmax()])
        return self.points


def first_batch(box: Box, count: int, rng: np.random.Generator) -> np.ndarray:
    """A scrambled Sobol sequence, with other points in place of those that rounding repeats."""
    from scipy.stats import qmc

    places = qmc.Sobol(box.dimensions, rng=rng).random_base2(math.ceil(math.log2(count)))
    batch = _Batch(box, np.empty((0, box.dimensions)), count, rng)
    for point in box.points(places[:count]):
        batch.add(batch.allowed(point[None]))
    return batch.spread(batch.points)


def next_batch(box: Box, history: History, count: int, rng: np.random.Generator) -> np.ndarray:
    """Each point is the best given those before it. There are fewer if the box runs out."""
    batch = _Batch(box, history.closed, count, rng)
    if not history.varies:
        return batch.spread(history.points)
    places, usable, noisy = box.places(history.points), history.usable, history.noisy
    surrogate = fit_losses(places[usable], history.losses[usable], bool(noisy))
    process, successes = surrogate.process, None
    means = process.predict(places[usable]).mean
    if not usable.all():
        successes = fit_successes(places, usable)
        for place in places[~usable][-_FAILURES:]:  # nothing more can be learnt there
            process.believe(place)
    acquisition = Acquisition(process, means.min(), successes)
    leaders = history.points[usable][np.argsort(means, kind="stable")[:_LEADERS]]
    if surrogate.rough and noisy is None:  # only a repeat tells noise from fine detail
        batch.add(leaders[0])
    while not batch.full:
        batch.add(point := _best_point(batch, acquisition, leaders))
        acquisition.expect(box.places(point))
    return batch.points


def _best_point(batch: _Batch, acquisition: Acquisition, leaders: np.ndarray) -> np.ndarray:
    box = batch.box

    def best(points: np.ndarray, count: int) -> np.ndarray:
        return points[np.argsort(-acquisition(box.places(points))[0], kind="stable")[:count]]

    starts = best(batch.candidates(), _CLIMBS)
    if box.size <= _LISTED:
        return starts[0]
    starts = np.vstack([starts, best(batch.allowed(_around(box, leaders, batch.rng)), _CLIMBS)])
    ends = box.points(acquisition.climb(box.places(starts), np.ones(box.dimensions, bool)))
    if box.integer.any():  # rounding has moved them off their summits
        ends = np.vstack([ends, best(box.neighbours(np.vstack([ends, leaders[:1]])), _CLIMBS)])
        if not box.integer.all():
            ends = box.points(acquisition.climb(box.places(ends), ~box.integer))
    return best(np.vstack([starts, batch.allowed(ends)]), 1)[0]


def _around(box: Box, leaders: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Points near the `leaders`, at distances of several orders of magnitude."""
    centres = box.places(leaders)[rng.integers(len(leaders), size=_NEARBY)]
    sizes = 10 ** rng.uniform(-3, -0.5, (_NEARBY, 1))
    return box.points(centres + sizes * rng.standard_normal(centres.shape))
