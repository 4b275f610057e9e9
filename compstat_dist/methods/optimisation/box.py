"""The region searched. A *point* is in the user's units, and its *place* in the unit cube."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Range(NamedTuple):
    name: str
    low: float
    high: float
    log: bool
    integer: bool


class Box:
    """An integer owns the stretch of its axis that rounds to it. Rows are points or places."""

    def __init__(self, ranges: Sequence[Range]) -> None:
        self.names, *columns = zip(*ranges, strict=True)
        self._low, self._high, self._log, self.integer = map(np.array, columns)
        self.dimensions = len(ranges)
        self._origin = self._scaled(self._low - self.integer / 2)
        self._width = self._scaled(self._high + self.integer / 2) - self._origin
        counts = (int(r.high - r.low) + 1 if r.integer else math.inf for r in ranges)
        self.size: float = math.prod(map(float, counts))  # how many points there are

    def _scaled(self, points: np.ndarray) -> np.ndarray:
        return np.log(points, out=points.astype(float), where=self._log)

    def places(self, points: np.ndarray) -> np.ndarray:
        return (self._scaled(points) - self._origin) / self._width

    def points(self, places: np.ndarray) -> np.ndarray:
        """The nearest that are allowed. The cube's faces give the bounds exactly."""
        points = self._origin + self._width * places.clip(0, 1)
        np.exp(points, out=points, where=self._log)
        points = np.where(self.integer, points.round(), points).clip(self._low, self._high)
        return np.where(places <= 0, self._low, np.where(places >= 1, self._high, points)) + 0.0

    def grid(self) -> np.ndarray:
        """Every point of a box of integers."""
        axes = map(np.arange, self._low, self._high + 1)
        return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, self.dimensions)

    def scatter(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Random points. Some ignore an integer's log scale, so that all its values come up."""
        points = self.points(rng.random((count, self.dimensions)))
        even = np.floor(self._low + (self._high - self._low + 1) * rng.random(points.shape))
        chosen = self.integer & (np.arange(count) % 8 == 7)[:, None]
        return np.where(chosen, np.minimum(even, self._high), points)

    def neighbours(self, points: np.ndarray) -> np.ndarray:
        """The points that differ from these by one, in one integer parameter."""
        steps = np.eye(self.dimensions)[self.integer]
        moved = points[:, None] + np.vstack([steps, -steps])
        return moved.reshape(-1, self.dimensions).clip(self._low, self._high)

    def apart(self, points: np.ndarray, others: np.ndarray, gap: float) -> np.ndarray:
        """Which differ from each of the `others` in an integer, or by `gap` of another range."""
        from scipy.spatial import KDTree

        if not len(others):
            return np.ones(len(points), bool)
        own, theirs = (np.where(self.integer, p, self.places(p)) for p in (points, others))
        return KDTree(theirs).query(own, p=np.inf, distance_upper_bound=gap)[0] >= gap

    def columns(self, points: np.ndarray) -> dict[str, np.ndarray]:
        return {
            name: column.astype(np.int64 if integer else float)
            for name, column, integer in zip(self.names, points.T, self.integer, strict=True)
        }
