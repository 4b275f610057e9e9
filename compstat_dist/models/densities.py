"""One parameter's prior as a density on the real line.

SciPy spends 30 to 70 µs on a call of `logpdf`, so the common families have formulas here. They
give the density of the unconstrained coordinate `u`, which stays exact where the value itself
rounds towards a bound, as much of a Beta(0.01, 0.01) does.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from scipy.special import betaln, gammaln

from compstat_dist.errors import InputError
from compstat_dist.models.priors import Flat, Parameter
from compstat_dist.models.transforms import Rounding, Transform, onto, plain

_LOG_ROOT_TAU = 0.5 * math.log(math.tau)
_REMEMBERED = 4096  # masses of a discrete scalar


class _Formula(NamedTuple):
    varying: Callable[..., Any]  # of `(m, u, *shapes)`
    constant: Callable[..., Any]  # of `shapes`


def _beta(m: Any, u: Any, a: Any = 1.0, b: Any = 1.0) -> Any:
    size = abs(u)
    return 0.5 * (a * (u - size) - b * (u + size)) - (a + b) * m.log1p(m.exp(-size))


# With x standardised, u is x on the line, log x on the half-line, and logit x on the interval.
FORMULAS = {
    "norm": _Formula(lambda m, u: -0.5 * u * u, lambda: -_LOG_ROOT_TAU),
    "cauchy": _Formula(lambda m, u: -m.log1p(u * u), lambda: -math.log(math.pi)),
    "laplace": _Formula(lambda m, u: -abs(u), lambda: -math.log(2)),
    "t": _Formula(
        lambda m, u, df: -0.5 * (df + 1) * m.log1p(u * u / df),
        lambda df: -betaln(0.5, df / 2) - 0.5 * np.log(df),
    ),
    "expon": _Formula(lambda m, u: u - m.exp(u), lambda: 0.0),
    "gamma": _Formula(lambda m, u, a: a * u - m.exp(u), lambda a: -gammaln(a)),
    "invgamma": _Formula(lambda m, u, a: -a * u - m.exp(-u), lambda a: -gammaln(a)),
    "lognorm": _Formula(
        lambda m, u, s: -0.5 * u * u / (s * s), lambda s: -np.log(s) - _LOG_ROOT_TAU
    ),
    "halfnorm": _Formula(lambda m, u: u - 0.5 * m.exp(2 * u), lambda: math.log(2) - _LOG_ROOT_TAU),
    "halfcauchy": _Formula(
        lambda m, u: -abs(u) - m.log1p(m.exp(-2 * abs(u))), lambda: math.log(2 / math.pi)
    ),
    "uniform": _Formula(_beta, lambda: 0.0),
    "beta": _Formula(_beta, lambda a, b: -betaln(a, b)),
}


class Density:
    """Called with `(m, u)`, it gives by element the value, log p(u) and the log Jacobian.

    This one serves any continuous prior, through SciPy. `on_floats` says that it needs no NumPy.
    """

    on_floats = False

    def __init__(self, parameter: Parameter, transform: Transform) -> None:
        self.distribution, self.transform = parameter.distribution, transform

    def __call__(self, m: Any, u: Any) -> tuple[Any, Any, Any]:
        x, log_jacobian = self.transform.forward(m, u)
        return x, self.distribution.logpdf(x) + log_jacobian, log_jacobian


class _Closed(Density):
    on_floats = True

    def __init__(self, transform: Transform, family: str, shapes: tuple[Any, ...]) -> None:
        self.transform, self.family, self.shapes = transform, family, tuple(map(plain, shapes))
        self.constant = plain(FORMULAS[family].constant(*shapes))

    def __call__(self, m: Any, u: Any) -> tuple[Any, Any, Any]:
        x, log_jacobian = self.transform.forward(m, u)
        return x, FORMULAS[self.family].varying(m, u, *self.shapes) + self.constant, log_jacobian


class _Improper(Density):
    on_floats = True

    def __call__(self, m: Any, u: Any) -> tuple[Any, Any, Any]:
        x, log_jacobian = self.transform.forward(m, u)
        return x, log_jacobian + 0.0 * u, log_jacobian


class _Discrete(Density):
    on_floats = True

    def __init__(self, parameter: Parameter) -> None:
        super().__init__(parameter, Rounding())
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
            return x, self.distribution.logpmf(x), 0.0
        if x not in self.known:
            if len(self.known) >= _REMEMBERED:
                self.known.clear()
            with np.errstate(all="ignore"):
                self.known[x] = float(self.distribution.logpmf(float(x)))
        return x, self.known[x], 0.0


def density_of(parameter: Parameter) -> Density:
    if parameter.discrete:
        return _Discrete(parameter)
    given, family = parameter.distribution, parameter.family
    loc, scale = parameter.loc, parameter.scale
    if isinstance(given, stats.Normal):
        family, loc, scale = (
            "norm",
            np.asarray(given.mean()),
            np.asarray(given.standard_deviation()),
        )
    elif isinstance(given, stats.Uniform) or (isinstance(given, Flat) and parameter.proper):
        family = "uniform"
    transform = onto(parameter.lower, parameter.upper, loc, scale)
    if family in FORMULAS and all(np.isfinite(shape).all() for shape in parameter.shapes):
        return _Closed(transform, family, parameter.shapes)
    return (Density if parameter.proper else _Improper)(parameter, transform)
