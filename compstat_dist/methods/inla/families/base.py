"""What a family of responses must give. A new one is a subclass, and a line in `FAMILIES`."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import stats

from compstat_dist.methods.inla.hyperparameters import POSITIVE, Support

Pair = tuple[np.ndarray, np.ndarray]
Faults = Iterator[tuple[np.ndarray, str]]  # which rows break a rule, and that rule in words


@dataclass(frozen=True)
class Responses:
    """Each array has a value for each row."""

    y: np.ndarray
    size: np.ndarray  # the exposure or the trials, else 1; but 0 where the response is missing
    event: np.ndarray  # false where a time is censored

    def take(self, rows: np.ndarray) -> "Responses":
        return Responses(self.y[rows], self.size[rows], self.event[rows])

    @cached_property
    def log_y(self) -> np.ndarray:
        return np.log(self.y)

    @cached_property
    def distinct(self) -> Pair:
        """The different responses, and each row's place among them."""
        return np.unique(self.y, return_inverse=True)


class FamilyParameter(NamedTuple):
    """A hyperparameter of the family, with its default prior."""

    name: str
    prior: Any
    guesses: tuple[float, float, float]  # from which its mode is sought, the likeliest first
    support: Support = POSITIVE


def log_normal(name: str, median: float, log_sd: float = 2) -> FamilyParameter:
    """A positive parameter of which only the order of magnitude is known."""
    prior = stats.lognorm(log_sd, scale=median)
    return FamilyParameter(name, prior, (median, 3 * median, median / 3))


@dataclass
class ResponseFamily(ABC):
    """The distribution of each row of `data`, as a function of its linear predictor `eta`.

    A subclass adds a field for each of its `parameters`. The last axis of `eta` follows the rows.
    """

    data: Responses

    words: ClassVar[str]  # for a paper's methods
    sizes: ClassVar[str | None] = None  # the argument of `inla` that gives `data.size`
    censored: ClassVar[bool] = False  # whether it reads `data.event`
    discrete: ClassVar[bool] = False
    quadratic: ClassVar[bool] = False  # whether `log` is, so that Laplace's method is exact
    concave: ClassVar[bool] = True  # whether `log` is
    if_overdispersed: ClassVar[str | None] = None  # what to try, if the mean fixes the variance

    @staticmethod
    def faults(data: Responses) -> Faults:
        """The responses that lie outside the support."""
        yield from ()

    @staticmethod
    @abstractmethod
    def location(data: Responses) -> tuple[float, float]:
        """Rough values of the predictor's mean and spread, which scale the default priors."""

    @staticmethod
    def parameters(data: Responses) -> list[FamilyParameter]:
        return []

    @abstractmethod
    def log(self, eta: np.ndarray) -> np.ndarray:
        """Each row's log density, with its constants."""

    @abstractmethod
    def slopes(self, eta: np.ndarray) -> Pair:
        """The first derivatives of `log` by `eta`, and minus the second."""

    def higher(self, eta: np.ndarray) -> Pair:
        """The third and fourth derivatives, by central differences of the second."""
        step = self.width / 100
        below, here, above = (self.slopes(eta + shift)[1] for shift in (-step, 0, step))
        return (below - above) / (2 * step), (2 * here - below - above) / step**2

    @property
    def width(self) -> float:
        """A change of `eta` over which the second derivative changes markedly."""
        return 1.0

    @abstractmethod
    def cdf(self, eta: np.ndarray) -> np.ndarray:
        """The probability of a response up to that of each row."""

    @abstractmethod
    def mean(self, eta: np.ndarray) -> np.ndarray: ...

    def moments(self, eta: np.ndarray) -> Pair:
        """With `if_overdispersed`: the mean and variance, or NaN for a row that cannot show it."""
        raise NotImplementedError

    @abstractmethod
    def sample(self, eta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A new response for each row. Like `mean`, it reads only the sizes of `data`."""
