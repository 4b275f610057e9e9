"""One parameter's prior as a density on the real line.

SciPy spends 30 to 70 µs on a call of `logpdf`, so the common families have formulas here. They
give the density of the unconstrained coordinate `u`, which stays exact where the value itself
rounds towards a bound, as much of a Beta(0.01, 0.01) does.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from scipy.special import betaln, expit, gammaln

from compstat_dist.errors import InputError
from compstat_dist.models.angles import Ring, Unrolled, circle_of
from compstat_dist.models.bijectors import Bijector, Evaluated, chart_of
from compstat_dist.models.custom import CustomParameter
from compstat_dist.models.joint import JointParameter
from compstat_dist.models.priors import Flat, Parameter
from compstat_dist.models.transforms import (
    FLOATS,
    HUGE,
    Elementwise,
    Line,
    Rounding,
    Transform,
    onto,
    plain,
)

_LOG_ROOT_TAU = 0.5 * math.log(math.tau)
_STEP = 1e-5  # of a central difference
_LARGEST_INTEGER = 2.0**53  # beyond which floats skip integers
_REMEMBERED = 4096  # masses of a discrete scalar
_NEAR_BOUND = 15  # a coordinate beyond which a density is a power of the distance to its bound
_TAIL_STEPS = 2**8, 2**12  # floats from a bound, between which that power is measured
_SCATTER_TRIES = 100  # a bound on a loop that usually ends at once


class _Tail(NamedTuple):
    """Beyond `edge`, the log density of the coordinate is a line through `height`."""

    edge: np.ndarray
    outwards: np.ndarray  # 1 or -1
    height: np.ndarray
    slope: np.ndarray


class _Formula(NamedTuple):
    varying: Callable[..., Any]  # of `(m, u, *shapes)`
    slope: Callable[..., Any]  # its derivative, of `(u, *shapes)`
    constant: Callable[..., Any]  # of `shapes`


def _beta(m: Any, u: Any, a: Any = 1.0, b: Any = 1.0) -> Any:
    size = abs(u)
    return 0.5 * (a * (u - size) - b * (u + size)) - (a + b) * m.log1p(m.exp(-size))


def _beta_slope(u: Any, a: Any = 1.0, b: Any = 1.0) -> Any:
    return a - (a + b) * expit(u)


# With x standardised, u is x on the line, log x on the half-line, and logit x on the interval.
FORMULAS = {
    "norm": _Formula(lambda m, u: -0.5 * u * u, lambda u: -u, lambda: -_LOG_ROOT_TAU),
    "cauchy": _Formula(
        lambda m, u: -m.log1p(u * u), lambda u: -2 * u / (1 + u * u), lambda: -math.log(math.pi)
    ),
    "laplace": _Formula(lambda m, u: -abs(u), lambda u: -np.sign(u), lambda: -math.log(2)),
    "t": _Formula(
        lambda m, u, df: -0.5 * (df + 1) * m.log1p(u * u / df),
        lambda u, df: -(df + 1) * u / (df + u * u),
        lambda df: -betaln(0.5, df / 2) - 0.5 * np.log(df),
    ),
    "expon": _Formula(lambda m, u: u - m.exp(u), lambda u: 1 - np.exp(u), lambda: 0.0),
    "gamma": _Formula(
        lambda m, u, a: a * u - m.exp(u), lambda u, a: a - np.exp(u), lambda a: -gammaln(a)
    ),
    "invgamma": _Formula(
        lambda m, u, a: -a * u - m.exp(-u), lambda u, a: np.exp(-u) - a, lambda a: -gammaln(a)
    ),
    "lognorm": _Formula(
        lambda m, u, s: -0.5 * u * u / (s * s),
        lambda u, s: -u / (s * s),
        lambda s: -np.log(s) - _LOG_ROOT_TAU,
    ),
    "halfnorm": _Formula(
        lambda m, u: u - 0.5 * m.exp(2 * u),
        lambda u: 1 - np.exp(2 * u),
        lambda: math.log(2) - _LOG_ROOT_TAU,
    ),
    "halfcauchy": _Formula(
        lambda m, u: -abs(u) - m.log1p(m.exp(-2 * abs(u))),
        lambda u: -np.tanh(u),
        lambda: math.log(2 / math.pi),
    ),
    "uniform": _Formula(_beta, _beta_slope, lambda: 0.0),
    "beta": _Formula(_beta, _beta_slope, lambda a, b: -betaln(a, b)),
}


class Density(Bijector):
    """A coordinate an element. Called with `(m, u)`, it gives `many`'s results by element.

    This one serves any continuous prior, by its own `logpdf`. `on_floats` says it needs no NumPy.
    """

    through_scipy = True

    def __init__(self, parameter: Parameter, transform: Transform) -> None:
        self.parameter, self.transform = parameter, transform
        self.shape, self.size = parameter.shape, parameter.size

    def __call__(self, m: Any, u: Any) -> tuple[Any, Any, Any]:
        x, log_jacobian = self.transform.forward(m, u)
        log_density = self.parameter.logpdf(x) + log_jacobian
        if not isinstance(self.transform, Line) and np.any(abs(u) > _NEAR_BOUND):
            for edge, outwards, height, slope in self._tails:
                beyond = ((u - edge) * outwards > 0) & np.isfinite(height + slope)
                log_density = np.where(beyond, height + slope * (u - edge), log_density)[()]
        return x, log_density, log_jacobian

    @cached_property
    def _tails(self) -> list[_Tail]:
        """Where a value stops at the edge of the floats, SciPy's density stops following it."""
        parameter, tails = self.parameter, []
        with np.errstate(all="ignore"):
            for bound, nearest in zip(
                (parameter.lower, parameter.upper), parameter.inside, strict=True
            ):
                steps = np.reshape(_TAIL_STEPS, (2, *[1] * np.ndim(bound)))
                x = np.where(np.isinf(bound), nearest / steps, bound + steps * (nearest - bound))
                u = self.transform.inverse(x)
                heights = parameter.logpdf(x) + self.transform.forward(np, u)[1]
                slope = np.where(
                    abs(u[1]) > _NEAR_BOUND, np.diff(heights, axis=0) / np.diff(u, axis=0), np.nan
                )
                tails.append(_Tail(u[0], np.sign(u[0]), heights[0], slope[0]))
        return tails

    def scatter(self, u: np.ndarray, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """By rejection under the tangent, since a tail's log density is concave in `u`."""
        shape, (least, most) = (len(u), *self.shape), self.parameter.inside
        values = x.reshape(shape)
        if self.parameter.discrete or not (left := (values <= least) | (values >= most)).any():
            return u
        edge = u.reshape(shape)
        height, slope, found = self(np, edge)[1], self._slope(edge), edge
        left &= slope * edge < 0  # an improper prior's tail does not fall
        for _ in range(_SCATTER_TRIES):
            if not left.any():
                break
            fall, slack = rng.standard_exponential((2, *shape))
            moved = np.where(left, edge - fall / slope, edge)
            taken = left & (self(np, moved)[1] - height + fall > -slack)
            found, left = np.where(taken, moved, found), left & ~taken
        return found.reshape(u.shape)

    def one(self, u: np.ndarray) -> tuple[Any, float, float]:
        if not self.shape:
            return self(FLOATS, u.item())
        x, log_density, log_jacobian = self(np, u.reshape(self.shape))
        return x, _total(log_density, self.size), _total(log_jacobian, self.size)

    def many(self, u: np.ndarray) -> Evaluated:
        shape = (len(u), *self.shape)
        x, log_density, log_jacobian = self(np, u.reshape(shape))
        if self.shape:
            log_density, log_jacobian = _totals(log_density, shape), _totals(log_jacobian, shape)
        return x.reshape(u.shape), log_density, log_jacobian

    def locate(self, x: np.ndarray) -> np.ndarray:
        values, parameter = x.reshape(len(x), *self.shape), self.parameter
        inside = (parameter.lower <= values) & (values <= parameter.upper)
        return np.where(inside, self.transform.inverse(values), np.nan).reshape(x.shape)

    def pullback(self, u: np.ndarray, slope: np.ndarray) -> np.ndarray:
        shaped = u.reshape(len(u), *self.shape)
        total = self._slope(shaped) + self.transform.slope(shaped) * slope.reshape(shaped.shape)
        return total.reshape(u.shape)

    def _slope(self, u: np.ndarray) -> Any:
        step = _STEP * (1 + abs(u))
        return (self(np, u + step)[1] - self(np, u - step)[1]) / (2 * step)


def _total(terms: Any, size: int) -> float:
    """The sum of `terms` once broadcast to `size` elements. For a few, Python beats NumPy."""
    if isinstance(terms, float):
        return terms * size
    total = sum(terms.ravel().tolist()) if size < 64 else float(terms.sum())
    return total * (size // terms.size)


def _totals(terms: Any, shape: tuple[int, ...]) -> Any:
    """The sum by row of `terms`, which broadcast to `shape`; one number if rows are alike."""
    if np.shape(terms) != shape:
        return _total(terms, math.prod(shape[1:]))
    return terms.reshape(shape[0], -1).sum(axis=1)


class _Closed(Density):
    on_floats, through_scipy = True, False

    def __init__(self, parameter: Parameter, transform: Transform, family: str) -> None:
        super().__init__(parameter, transform)
        self.family, self.shapes = family, tuple(map(plain, parameter.shapes))
        self.constant = plain(FORMULAS[family].constant(*parameter.shapes))

    def __call__(self, m: Any, u: Any) -> tuple[Any, Any, Any]:
        x, log_jacobian = self.transform.forward(m, u)
        return x, FORMULAS[self.family].varying(m, u, *self.shapes) + self.constant, log_jacobian

    def _slope(self, u: np.ndarray) -> Any:
        return FORMULAS[self.family].slope(u, *self.shapes)


class _Improper(Density):
    on_floats, through_scipy = True, False

    def __call__(self, m: Any, u: Any) -> tuple[Any, Any, Any]:
        x, log_jacobian = self.transform.forward(m, u)
        if m is FLOATS:  # the density does not fall, so a chain must be stopped at the edge
            return x, log_jacobian if abs(x) < HUGE else -math.inf, log_jacobian
        return x, np.where(abs(x) < HUGE, log_jacobian, -np.inf), log_jacobian

    def _slope(self, u: np.ndarray) -> Any:
        return 0.0 if isinstance(self.transform, Line) else super()._slope(u)


class _JointInBox(Density):
    """A user's density of whole draws, whose elements have bounds but are not independent."""

    one, scatter, pullback = Bijector.one, Bijector.scatter, Bijector.pullback

    def many(self, u: np.ndarray) -> Evaluated:
        shape = (len(u), *self.shape)
        x, terms = self.transform.forward(np, u.reshape(shape))
        log_jacobian = np.broadcast_to(terms, shape).reshape(u.shape).sum(axis=1)
        return x.reshape(u.shape), self.parameter.logpdf(x) + log_jacobian, log_jacobian


class _Discrete(Density):
    on_floats = True

    def __init__(self, parameter: Parameter) -> None:
        super().__init__(parameter, Rounding())
        self.distribution = parameter.distribution
        table = getattr(getattr(self.distribution, "dist", None), "xk", 0)
        if np.any(parameter.loc % 1) or np.any(np.asarray(table) % 1):
            raise InputError(
                f"prior: the discrete parameter {parameter.name!r} takes values that are not whole "
                "numbers. Make it an index, and look the value up in the likelihood."
            )
        self.known: dict[int, float] = {}

    def __call__(self, m: Any, u: Any) -> tuple[Any, Any, Any]:
        x, _ = self.transform.forward(m, u)
        if m is np:
            return x, np.where(abs(x) < _LARGEST_INTEGER, self.distribution.logpmf(x), -np.inf), 0.0
        if x not in self.known:
            if len(self.known) >= _REMEMBERED:
                self.known.clear()
            with np.errstate(all="ignore"):
                self.known[x] = float(self.distribution.logpmf(float(x)))
        return x, self.known[x], 0.0


def density_of(parameter: Parameter | JointParameter, unrolled: bool = False) -> Bijector:
    """`unrolled` gives an angle one periodic coordinate, in place of a sampler's two."""
    if isinstance(parameter, JointParameter):
        return chart_of(parameter)
    if parameter.discrete:
        return _Discrete(parameter)
    if circle_of(parameter):
        return (Unrolled if unrolled else Ring)(parameter)
    given, family = parameter.distribution, parameter.family
    loc, scale = parameter.loc, parameter.scale
    if isinstance(given, stats.Normal):
        family, loc = "norm", np.asarray(given.mean())
        scale = np.asarray(given.standard_deviation())
    elif isinstance(given, stats.Uniform) or (isinstance(given, Flat) and parameter.proper):
        family = "uniform"
    transform = onto(parameter.lower, parameter.upper, loc, scale)
    if isinstance(parameter, CustomParameter) and parameter.joint:
        return _JointInBox(parameter, transform)
    if family in FORMULAS and all(np.isfinite(shape).all() for shape in parameter.shapes):
        return _Closed(parameter, transform, family)
    return (Density if parameter.proper else _Improper)(parameter, transform)


def is_closed(parameter: Parameter | JointParameter) -> bool:
    """Whether one formula and one kind of transform serve every element."""
    density = density_of(parameter)
    return isinstance(density, _Closed | _Improper) and not isinstance(
        density.transform, Elementwise
    )
