"""Statistics of angles (Mardia and Jupp, 2000, chapter 2), in any unit."""

import math
from typing import Any, NamedTuple

import numpy as np


class Circle(NamedTuple):
    """The range from `lower` to `upper`, whose ends meet. They broadcast against the angles.

    >>> Circle(0, 24).mean(np.array([23.0, 2.0])).round(9)
    np.float64(0.5)
    """

    lower: Any
    upper: Any

    @property
    def period(self) -> Any:
        return self.upper - self.lower

    def at(self, places: Any) -> "Circle":
        """Those of some elements, by their places in the flattened bounds."""
        return Circle(np.ravel(self.lower)[places], np.ravel(self.upper)[places])

    def wrap(self, x: Any) -> Any:
        """The same angles, strictly between the bounds."""
        turned = x - self.period * np.floor((x - self.lower) / self.period)
        least, most = np.nextafter(self.lower, self.upper), np.nextafter(self.upper, self.lower)
        return np.minimum(np.maximum(turned, least), most)

    def around(self, x: Any, centre: Any) -> Any:
        """The same angles, within half a turn of `centre`."""
        return x - self.period * np.rint((x - centre) / self.period)

    def vectors(self, x: Any) -> Any:
        """Unit complex numbers, with the middle of the range at 1."""
        return np.exp(1j * math.tau * ((x - (self.lower + self.upper) / 2) / self.period))

    def direction(self, vectors: Any) -> Any:
        """The angles of complex numbers, which is the inverse of `vectors`."""
        turns = np.angle(vectors) / math.tau
        return self.wrap((self.lower + self.upper) / 2 + self.period * turns)

    def mean(self, x: np.ndarray, weights: np.ndarray | None = None) -> Any:
        """The circular mean along the first axis."""
        return self.direction(np.average(self.vectors(x), axis=0, weights=weights))

    def deviations(self, x: Any, centre: Any) -> np.ndarray:
        """Three functions of the offset d from `centre` in radians: 1 - cos d, sin² d and d²."""
        d = (self.around(x, centre) - centre) * (math.tau / self.period)
        return np.square([math.sqrt(2) * np.sin(d / 2), np.sin(d), d])

    def spread(self, deviations: Any) -> tuple[Any, Any]:
        """From mean `deviations` about the circular mean: the sd, and a factor on a mean's error.

        The sd is √(-2 log R) radians, where R is the mean resultant length. By the delta method the
        circular mean varies as the mean of sin(d) / R does, and the factor compares that with d.
        """
        variance, sines, squares = deviations
        with np.errstate(all="ignore"):
            sd = np.sqrt(-2 * np.log1p(-np.minimum(variance, 1))) * self.period / math.tau
            return sd, np.where(squares > 0, np.sqrt(sines / squares) / abs(1 - variance), 1.0)
