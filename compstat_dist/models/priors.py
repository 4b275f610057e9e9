"""One parameter's prior: its shape, its support and its draws."""

import copyreg
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from compstat_dist.errors import InputError
from compstat_dist.models.transforms import HUGE

MOST_ELEMENTS = 10**7
_TINY = float(np.finfo(float).tiny)


def _reduce_normal(normal: Any) -> tuple[Any, ...]:
    return object.__new__, (type(normal),), vars(normal)


# SciPy 1.17 unpickles every `Normal` as the standard one: `__new__` picks that class when it gets
# no arguments. Registering the mend also reaches those inside mixtures and the user's closures.
copyreg.pickle(stats.Normal, _reduce_normal)


@dataclass(frozen=True)
class Flat:
    """A constant prior density between `lower` and `upper`, which may be arrays.

    It is improper unless both bounds are finite: it then has no draws and no evidence.

    >>> Flat(lower=0)
    Flat(lower=0, upper=inf, shape=())
    """

    lower: Any = -math.inf
    upper: Any = math.inf
    shape: int | tuple[int, ...] = ()


@dataclass(frozen=True)
class Circular(Flat):
    """A uniform prior for an angle: `lower` and `upper`, which may be arrays, are the same point.

    Samplers cross that seam, and summaries are circular. Values lie between the bounds.

    >>> Circular(0, 24)  # a time of day
    Circular(lower=0, upper=24, shape=())
    """

    lower: Any = -math.pi
    upper: Any = math.pi


# Standardised draws, `draw(rng, size, *shapes)`, without the 50 µs that SciPy spends on a call.
_DRAWS: dict[str, Callable[..., np.ndarray]] = {
    "uniform": lambda rng, size: rng.random(size),
    "norm": lambda rng, size: rng.standard_normal(size),
    "halfnorm": lambda rng, size: np.abs(rng.standard_normal(size)),
    "expon": lambda rng, size: rng.standard_exponential(size),
    "gamma": lambda rng, size, a: rng.standard_gamma(a, size),
    "beta": lambda rng, size, a, b: rng.beta(a, b, size),
    "lognorm": lambda rng, size, s: rng.lognormal(0, s, size),
    # SciPy's own wrap round the standard circle after moving and scaling, and so leave the support.
    "vonmises": lambda rng, size, kappa: rng.vonmises(0, kappa, size),
    "vonmises_line": lambda rng, size, kappa: rng.vonmises(0, kappa, size),
    "wrapcauchy": lambda rng, size, c: stats.wrapcauchy.rvs(c, size=size, random_state=rng),
}


class Parameter:
    """A checked prior whose elements are independent.

    `family` names one of SciPy's own frozen distributions, and is None for any other; `shapes`,
    `loc` and `scale` are then its arguments. `lower` and `upper` have the parameter's `shape`, as
    have the least and the greatest draw, which are `inside`.
    """

    def __init__(self, name: str, distribution: Any) -> None:
        self.name, self.distribution = name, distribution
        self.family: str | None = None
        self.shapes: tuple[np.ndarray, ...] = ()
        self.loc, self.scale = np.zeros(()), np.ones(())
        self.discrete = False
        try:
            lower, upper = self._support()
            if np.size(lower) > MOST_ELEMENTS:
                raise ValueError(f"its shape may have at most {MOST_ELEMENTS:,} elements")
            self.lower, self.upper = (
                np.array(bound, dtype=float) for bound in np.broadcast_arrays(lower, upper)
            )
        except InputError:
            raise
        except (TypeError, ValueError) as error:
            raise InputError(f"prior: the arguments of {name!r} cannot be used: {error}") from None
        self.shape: tuple[int, ...] = self.lower.shape
        self.size = self.lower.size
        ordered = self.lower <= self.upper if self.discrete else self.lower < self.upper
        if not (self.size and ordered.all()):
            raise InputError(
                f"prior: {name!r} has no values that it can take. Check its arguments: scales "
                "must be positive, and lower bounds below upper ones."
            )
        bounded = np.isfinite(self.lower).all() and np.isfinite(self.upper).all()
        self.proper = bool(bounded) or not isinstance(distribution, Flat)
        least = np.maximum(np.nextafter(self.lower, self.upper), self.lower + _TINY)
        self.inside = (
            np.where(self.lower == -np.inf, -HUGE, least),
            np.where(self.upper == np.inf, HUGE, np.nextafter(self.upper, self.lower)),
        )

    def _support(self) -> tuple[Any, Any]:
        given = self.distribution
        if isinstance(given, Flat):
            lower, upper = np.asarray(given.lower, float), np.asarray(given.upper, float)
            if isinstance(given, Circular) and not np.isfinite(upper - lower).all():
                raise ValueError("the bounds of an angle must be finite, and one turn apart")
            shape = np.broadcast_shapes(given.shape, lower.shape, upper.shape)
            return np.broadcast_to(lower, shape), upper
        generic = stats.rv_continuous | stats.rv_discrete
        if isinstance(given, generic):
            if given.numargs or type(getattr(stats, given.name or "", None)) is type(given):
                raise InputError(
                    f"prior: call the distribution of {self.name!r} with its arguments, "
                    f"as in stats.{given.name}(…)."
                )
            given = self.distribution = given()  # a histogram, or a table of values
        if isinstance(getattr(given, "dist", None), generic):
            self.discrete = isinstance(given.dist, stats.rv_discrete)
            shapes, loc, scale = given.dist._parse_args(*given.args, **given.kwds)
            if any(map(np.ma.is_masked, (*shapes, loc, scale))):
                raise ValueError("some of its arguments are masked")
            self.shapes = tuple(np.asarray(shape, float) for shape in shapes)
            self.loc, self.scale = np.asarray(loc, float), np.asarray(scale, float)
            family = given.dist.name
            if type(getattr(stats, family or "", None)) is type(given.dist):
                self.family = family
            if not (np.isfinite(self.loc).all() and np.isfinite(self.scale).all()):
                raise ValueError("loc and scale must be finite; for no bounds, use cs.Flat")
            shape = np.broadcast_shapes(*(a.shape for a in (*self.shapes, self.loc, self.scale)))
            with np.errstate(invalid="ignore"):
                lower, upper = given.support()
            if self.family == "vonmises":  # SciPy repeats its density along the whole line
                half = np.where(np.isnan(lower), np.nan, np.pi * self.scale)
                lower, upper = self.loc - half, self.loc + half
            return np.broadcast_to(lower, shape), upper
        if not isinstance(given, type) and hasattr(given, "sample") and hasattr(given, "support"):
            self.discrete = any(k.__name__ == "DiscreteDistribution" for k in type(given).__mro__)
            return given.support()
        raise InputError(
            f"prior: {self.name!r} must be a SciPy distribution such as stats.norm(0, 1), "
            "cs.Flat(), an object with logpdf, rvs and support, or a function that returns one of "
            f"those; or else a number or an array that fixes it. It cannot be {repr(given)[:80]}."
        )

    @property
    def identity(self) -> Any:
        """What tells this prior from another, however its arguments were spelled."""
        if self.family is not None:
            return self.family, self.shapes, self.loc, self.scale
        if isinstance(self.distribution, Circular):
            return "circular", self.lower, self.upper
        return (
            (self.lower, self.upper) if isinstance(self.distribution, Flat) else self.distribution
        )

    def logpdf(self, x: Any) -> Any:
        """By element, for a continuous prior that is not `Flat`."""
        return self.distribution.logpdf(x)

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draws of shape `(count, *shape)` from a proper prior, never on a continuous one's bound.

        Half the draws of a Gamma(0.001) round to zero; here their inverse is finite.
        """
        with np.errstate(divide="ignore", over="ignore"):
            values = self._draw(count, rng)
        return values if self.discrete else values.clip(*self.inside, out=values)

    def near_origin(self, count: int, rng: np.random.Generator, reach: float = 1.0) -> np.ndarray:
        """For an improper prior: values up to exp(2 reach) from the bound, or from zero."""
        size, lower, upper = (count, *self.shape), self.lower, self.upper
        below, above = np.isfinite(lower), np.isfinite(upper)
        both, distance = below & above, np.exp(reach * rng.uniform(-2, 2, size))
        between = rng.uniform(np.where(both, lower, 0), np.where(both, upper, 1), size)
        free = distance * rng.choice([-1, 1], size)
        return np.select([both, below, above], [between, lower + distance, upper - distance], free)

    def _draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        size, given = (count, *self.shape), self.distribution
        if self.family in _DRAWS:
            values = _DRAWS[self.family](rng, size, *self.shapes)
            values *= self.scale
            values += self.loc
            return values
        if isinstance(given, Flat):
            return rng.uniform(self.lower, self.upper, size)
        if hasattr(given, "rvs"):
            return np.asarray(
                given.rvs(size=size, random_state=rng), None if self.discrete else float
            )
        return np.asarray(given.sample(count, rng=rng), np.int64 if self.discrete else float)
