"""Angles in a fit. Their coordinates are periodic, and their quantities run on past the seam."""

import math

import numpy as np

from compstat_dist.models.angles import Unrolled
from compstat_dist.models.space import Space
from compstat_dist.stats.circular import Circle

_RADIANS = Circle(-math.pi, math.pi)


class Angles:
    """Those of an unrolled space. With none, every method returns what it is given."""

    def __init__(self, space: Space) -> None:
        self._parts = [
            (coordinates, elements, bijector)
            for _, coordinates, elements, bijector in space.parts
            if isinstance(bijector, Unrolled)
        ]

    def unwrapped(self, positions: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The `values` at rows of `positions`, without a jump where an angle passes a bound."""
        values = values.copy() if self._parts else values
        for coordinates, elements, bijector in self._parts:
            values[:, elements] = bijector.unwrapped(positions[:, coordinates])
        return values

    def nearest(self, position: np.ndarray, other: np.ndarray | None = None) -> np.ndarray:
        """The same point, within half a turn of `other`, or else within the angles' bounds."""
        position = position.copy()
        for own, _, _ in self._parts:
            u = position[own]
            position[own] = _RADIANS.wrap(u) if other is None else _RADIANS.around(u, other[own])
        return position

    def half_turn(self, quantity: int) -> float:
        """How far that quantity can get from any value; infinite unless it is an angle."""
        for _, elements, bijector in self._parts:
            if elements.start <= quantity < elements.stop:
                return float(bijector.circle.period[quantity - elements.start]) / 2
        return math.inf
