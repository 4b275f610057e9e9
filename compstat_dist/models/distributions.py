"""A distribution that is sampled in batches: independent marginals, or a joint one of SciPy's."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import ndtri

from compstat_dist.errors import InputError
from compstat_dist.models.priors import Flat, Parameter

_NEW_STYLE = {"ppf": "icdf", "std": "standard_deviation"}
# Standardised quantiles, without SciPy's checks of every element.
_QUANTILES: dict[str | None, Callable[[np.ndarray], np.ndarray]] = {
    "uniform": lambda u: u,
    "norm": ndtri,
    "expon": lambda u: -np.log1p(-u),
}
_BATCH_LAST = ("dirichlet_frozen", "wishart_frozen", "invwishart_frozen")  # in their `logpdf`


def method_of(distribution: Any, name: str) -> Callable[..., Any]:
    """A method of a frozen SciPy distribution, or its counterpart in a new-style one."""
    return getattr(distribution, name if hasattr(distribution, name) else _NEW_STYLE[name])


class Distribution(ABC):
    """A batch of draws has shape `(count, *shape)`.

    `discrete`, `lower` and `upper` have an entry an element; a bound that is unknown is infinite.
    `identity` tells it from another, and `invertible` says whether it has a `quantile`.
    """

    shape: tuple[int, ...]
    discrete: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    identity: Any
    invertible = True

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @abstractmethod
    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray: ...

    @abstractmethod
    def log_density(self, x: np.ndarray) -> np.ndarray:
        """One value a draw."""

    def quantile(self, u: np.ndarray) -> np.ndarray:
        """The draws that belong to `(count, size)` points inside the unit cube."""
        raise TypeError("this distribution has no quantile function")


class Marginals(Distribution):
    """One univariate distribution, or a list whose elements are laid end to end."""

    def __init__(self, parts: Sequence[Parameter], listed: bool) -> None:
        self.parts = parts
        self.shape = (sum(part.size for part in parts),) if listed else parts[0].shape
        self.discrete = np.concatenate([np.full(part.size, part.discrete) for part in parts])
        self.lower = np.concatenate([part.lower.ravel() for part in parts])
        self.upper = np.concatenate([part.upper.ravel() for part in parts])
        self.identity = self.shape, [part.identity for part in parts]

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self._join([part.sample(count, rng) for part in self.parts])

    def log_density(self, x: np.ndarray) -> np.ndarray:
        total = np.zeros(len(x))
        for part, values in self._split(x):
            density = method_of(part.distribution, "logpmf" if part.discrete else "logpdf")
            with np.errstate(all="ignore"):
                total += np.reshape(density(values), (len(x), -1)).sum(axis=1)
        return total

    def quantile(self, u: np.ndarray) -> np.ndarray:
        return self._join([_quantile(part, values) for part, values in self._split(u)])

    def _split(self, x: np.ndarray) -> Iterator[tuple[Parameter, np.ndarray]]:
        flat, start = x.reshape(len(x), self.size), 0
        for part in self.parts:
            yield part, flat[:, start : start + part.size].reshape(len(x), *part.shape)
            start += part.size

    def _join(self, pieces: list[np.ndarray]) -> np.ndarray:
        flat = [piece.reshape(len(piece), -1) for piece in pieces]
        return (flat[0] if len(flat) == 1 else np.hstack(flat)).reshape(-1, *self.shape)


def _quantile(part: Parameter, u: np.ndarray) -> np.ndarray:
    if part.family in _QUANTILES:
        return _QUANTILES[part.family](u) * part.scale + part.loc
    values = np.asarray(method_of(part.distribution, "ppf")(u))
    table = getattr(getattr(part.distribution, "dist", None), "xk", 0)
    whole = part.discrete and not np.any(part.loc % 1) and not np.any(np.asarray(table) % 1)
    return values.astype(np.int64) if whole else values


class Joint(Distribution):
    """A frozen multivariate distribution."""

    invertible = False

    def __init__(self, frozen: Any) -> None:
        self.frozen = self.identity = frozen
        trial = frozen.rvs(size=2, random_state=np.random.default_rng(0))
        if isinstance(trial, tuple) or np.iscomplexobj(trial):
            raise TypeError("a draw is not one array of real numbers")
        self.shape = np.shape(trial)[1:]
        self.discrete = np.full(self.size, hasattr(frozen, "logpmf"))
        self.lower, self.upper = np.full(self.size, -np.inf), np.full(self.size, np.inf)

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return np.reshape(self.frozen.rvs(size=count, random_state=rng), (count, *self.shape))

    def log_density(self, x: np.ndarray) -> np.ndarray:
        density = self.frozen.logpmf if self.discrete.all() else self.frozen.logpdf
        last = type(self.frozen).__name__ in _BATCH_LAST
        with np.errstate(all="ignore"):
            return np.reshape(density(np.moveaxis(x, 0, -1) if last else x), len(x))


class JointNormal(Joint):
    """Maps the first coordinates of the cube, where Sobol points are best, to the widest axes."""

    invertible = True

    def __init__(self, frozen: Any) -> None:
        super().__init__(frozen)
        self.identity = self.mean, covariance = np.array(frozen.mean), np.array(frozen.cov)
        variances, axes = np.linalg.eigh(covariance)
        self.factor = np.ascontiguousarray((axes * np.sqrt(variances.clip(0))).T[::-1])
        self.singular = frozen.cov_object.rank < self.size

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self._from_standard(rng.standard_normal((count, self.size)))

    def quantile(self, u: np.ndarray) -> np.ndarray:
        return self._from_standard(ndtri(u))

    def _from_standard(self, z: np.ndarray) -> np.ndarray:
        return (z @ self.factor + self.mean).reshape(-1, *self.shape)


def as_distribution(argument: str, given: Any) -> Distribution:
    """The checked distribution that the user gave as `argument`."""
    if isinstance(given, list | tuple) and given:
        parts = [_marginal(f"{argument}[{j}]", part) for j, part in enumerate(given)]
        return Marginals(parts, listed=True)
    kind = type(given).__name__
    if kind == "multivariate_normal_frozen":
        return JointNormal(given)
    if hasattr(given, "rvs") and not hasattr(given, "support"):
        if isinstance(given, type) or kind.endswith("_gen"):
            raise InputError(f"{argument}: call the distribution with its arguments.")
        try:
            return Joint(given)
        except Exception as error:
            raise InputError(
                f"{argument} cannot be sampled with rvs(size=…, random_state=…): {error}"
            ) from None
    return Marginals([_marginal(argument, given)], listed=False)


def _marginal(argument: str, given: Any) -> Parameter:
    if not isinstance(given, Flat) and not hasattr(given, "support"):
        wanted = (
            "a univariate SciPy distribution such as stats.norm(0, 1)"
            if argument.endswith("]")
            else "a SciPy distribution such as stats.norm(0, 1), or a list of independent ones"
        )
        raise InputError(f"{argument} must be {wanted}, not {repr(given)[:80]}.")
    try:
        part = Parameter(argument, given)
    except InputError as error:
        raise InputError(str(error).replace("prior:", f"{argument}:", 1)) from None
    if not part.proper:
        raise InputError(f"{argument} is improper, so it has no draws. Give it finite bounds.")
    if isinstance(given, Flat):
        return Parameter(argument, stats.uniform(part.lower, part.upper - part.lower))
    return part


def require_density(argument: str, distribution: Distribution, x: np.ndarray) -> None:
    """Refuse a distribution whose density cannot be had at draws like `x`."""
    if isinstance(distribution, JointNormal) and distribution.singular:
        raise InputError(
            f"{argument} has a singular covariance, and so no density. Use fewer dimensions."
        )
    try:
        distribution.log_density(x)
    except Exception as error:
        raise InputError(
            f"{argument}: its density is needed, but cannot be evaluated at the draws "
            f"({type(error).__name__}: {error}). Use distributions that have logpdf or logpmf, "
            "on one space."
        ) from None
