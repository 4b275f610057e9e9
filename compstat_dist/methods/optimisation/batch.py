"""A batch in the making, and the points that may still join it."""

import numpy as np
from scipy.spatial.distance import cdist

from compstat_dist.methods.optimisation.box import Box

LISTED = 2048  # a box with no more points than this is searched whole
_SCATTERED = 512  # random points from which a search of a larger box starts
_BATCH_GAP, _GAP = 1e-3, 1e-6  # shares of a range: from others of a batch, and from earlier points


class Batch:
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
        if self.box.size <= LISTED:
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
