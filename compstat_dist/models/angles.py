"""The coordinates of a parameter whose prior is `Circular`.

A line cannot be mapped onto a circle without a seam that samplers would have to know about. So they
move a point in the plane, and the angle is its direction. Its distance from the origin has a
distribution of its own, which integrates to one, and so changes neither posterior nor evidence.
"""

import math

import numpy as np
from scipy.special import gammaln

from compstat_dist.models.bijectors import Bijector, Evaluated
from compstat_dist.models.priors import Circular, Parameter
from compstat_dist.stats.circular import Circle

# Of the chi distribution of that distance. With fewer, a narrow posterior is a wedge whose tip
# makes NUTS diverge; with more, a wide one is a ring too thin for a random walk.
_DEGREES = 16
_LOG_NORMALISER = math.log(math.pi) + _DEGREES / 2 * math.log(2) + gammaln(_DEGREES / 2)


def circle_of(parameter: object) -> Circle | None:
    """The circles of its elements, in its shape; None if it is no angle."""
    if isinstance(parameter, Parameter) and isinstance(parameter.distribution, Circular):
        return Circle(parameter.lower, parameter.upper)
    return None


class _Angles(Bijector):
    def __init__(self, parameter: Parameter) -> None:
        self.shape, self.size = parameter.shape, parameter.size
        self.circle = Circle(parameter.lower.ravel(), parameter.upper.ravel())
        self.unit = self.circle.period / math.tau  # one radian
        self.log_prior = -float(np.log(self.circle.period).sum())


class Ring(_Angles):
    """Two coordinates an angle. The log Jacobian includes the density of the distance."""

    def __init__(self, parameter: Parameter) -> None:
        super().__init__(parameter)
        self.size *= 2

    def many(self, u: np.ndarray) -> Evaluated:
        points = _complex(u)
        squares = np.square(points.real) + np.square(points.imag)
        terms = (_DEGREES / 2 - 1) * np.log(squares) - squares / 2 - _LOG_NORMALISER
        log_density = terms.sum(axis=1)
        return self.circle.direction(points), log_density, log_density - self.log_prior

    def locate(self, x: np.ndarray) -> np.ndarray:
        """Any finite value has a place, however many turns away."""
        return (math.sqrt(_DEGREES) * self.circle.vectors(np.ascontiguousarray(x))).view(float)

    def scatter(self, u: np.ndarray, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return u * np.sqrt(rng.chisquare(_DEGREES, x.shape) / _DEGREES).repeat(2, axis=1)

    def pullback(self, u: np.ndarray, slope: np.ndarray) -> np.ndarray:
        a, b, gradient = u[:, ::2], u[:, 1::2], np.empty(u.shape)
        squares = a * a + b * b
        outwards, around = (_DEGREES - 2) / squares - 1, slope * self.unit / squares
        gradient[:, ::2], gradient[:, 1::2] = outwards * a - around * b, outwards * b + around * a
        return gradient


class Unrolled(_Angles):
    """One coordinate an angle, in radians from the middle of its range, and periodic.

    It has no finite mass, so it serves optimisers and regressions, but no sampler.
    """

    def many(self, u: np.ndarray) -> Evaluated:
        log_density = np.full(len(u), -self.size * math.log(math.tau))
        return self.circle.wrap(self.unwrapped(u)), log_density, log_density - self.log_prior

    def unwrapped(self, u: np.ndarray) -> np.ndarray:
        """The values, continued beyond the bounds."""
        return (self.circle.lower + self.circle.upper) / 2 + self.unit * u

    def locate(self, x: np.ndarray) -> np.ndarray:
        return np.angle(self.circle.vectors(x))

    def pullback(self, u: np.ndarray, slope: np.ndarray) -> np.ndarray:
        return slope * self.unit


def _complex(u: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(u, float).view(complex)
