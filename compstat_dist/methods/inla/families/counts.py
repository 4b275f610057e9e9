"""Counts. All but the binomial have the mean `exposure` × exp(eta), before any zero inflation."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import stats
from scipy.special import betainc, betaln, expit, gammaincc, gammaln, xlogy

from compstat_dist.methods.inla.families.base import (
    FamilyParameter,
    Faults,
    Pair,
    ResponseFamily,
    Responses,
    log_normal,
)
from compstat_dist.methods.inla.hyperparameters import SHARE

_LARGEST_RATE = 1e18  # from which NumPy draws a Poisson count
_ZERO_PROBABILITY = FamilyParameter("zero_probability", stats.uniform(), (0.2, 0.5, 0.05), SHARE)


def _not_counts(data: Responses) -> tuple[np.ndarray, str]:
    return (data.y < 0) | (data.y % 1 != 0), "In this family the response must be a count"


def _poisson_draws(rates: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.where(rates < _LARGEST_RATE, rng.poisson(np.minimum(rates, _LARGEST_RATE)), rates)


class _Rate(ResponseFamily):
    sizes, discrete = "exposure", True

    @staticmethod
    def faults(data: Responses) -> Faults:
        yield _not_counts(data)
        yield (data.y > 0) & (data.size == 0), "A count above 0 needs an exposure above 0"

    @staticmethod
    def location(data: Responses) -> tuple[float, float]:
        return math.log((data.y.sum() + 0.5) / data.size.sum()), 1.0

    def mean(self, eta: np.ndarray) -> np.ndarray:
        return self.data.size * np.exp(eta)


class Poisson(_Rate):
    words = "a Poisson response on a log link"
    if_overdispersed = (
        'family="negative_binomial", or "zero_inflated_poisson" if the excess is of zeros'
    )

    @cached_property
    def _own(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`log` is measured from each row's own rate, so that large counts do not cancel."""
        y, means = self.data.y, self.data.y + 0.5
        return np.log(means / self.data.size), means, xlogy(y, means) - means - gammaln(y + 1)

    def log(self, eta: np.ndarray) -> np.ndarray:
        log_rates, means, constant = self._own
        return self.data.y * (gap := eta - log_rates) - means * np.expm1(gap) + constant

    def slopes(self, eta: np.ndarray) -> Pair:
        return self.data.y - (mean := self.mean(eta)), mean

    def higher(self, eta: np.ndarray) -> Pair:
        return -(mean := self.mean(eta)), -mean

    def cdf(self, eta: np.ndarray) -> np.ndarray:
        return gammaincc(self.data.y + 1, self.mean(eta))

    def moments(self, eta: np.ndarray) -> Pair:
        return (mean := self.mean(eta)), mean

    def sample(self, eta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return _poisson_draws(self.mean(eta), rng)


@dataclass
class NegativeBinomial(_Rate):
    """The variance is mean + mean² / `size`."""

    size: float

    words = "a negative binomial response on a log link, with the variance μ + μ²/size"

    @staticmethod
    def parameters(data: Responses) -> list[FamilyParameter]:
        return [log_normal("size", 5)]

    @cached_property
    def _constant(self) -> np.ndarray:
        y, places = self.data.distinct
        return (-betaln(self.size, y + 1) - np.log(y + self.size))[places]

    def _odds(self, eta: np.ndarray) -> np.ndarray:
        return np.maximum(self.mean(eta) / self.size, 1e-300)

    def log(self, eta: np.ndarray) -> np.ndarray:
        odds = self._odds(eta)
        return self._constant - self.data.y * np.log1p(1 / odds) - self.size * np.log1p(odds)

    def slopes(self, eta: np.ndarray) -> Pair:
        q = 1 / (1 + (odds := self._odds(eta)))
        return (self.data.y - self.size * odds) * q, (self.data.y + self.size) * odds * q * q

    def cdf(self, eta: np.ndarray) -> np.ndarray:
        return betainc(self.size, self.data.y + 1, 1 / (1 + self._odds(eta)))

    def sample(self, eta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return _poisson_draws(rng.gamma(self.size, self._odds(eta)), rng)


class _ZeroInflated(_Rate):
    """Zero with the probability `zero_probability`, and else a draw from `counts`."""

    zero_probability: float
    counts: ResponseFamily
    concave = False

    def log(self, eta: np.ndarray) -> np.ndarray:
        counted = self.counts.log(eta) + np.log1p(-self.zero_probability)
        either = np.logaddexp(counted, np.log(self.zero_probability))
        return np.where(self.data.y == 0, either, counted)

    def slopes(self, eta: np.ndarray) -> Pair:
        log_odds = np.log1p(-self.zero_probability) - np.log(self.zero_probability)
        counted = np.where(self.data.y == 0, expit(self.counts.log(eta) + log_odds), 1)
        first, weights = self.counts.slopes(eta)
        return counted * first, counted * weights - counted * (1 - counted) * first * first

    def cdf(self, eta: np.ndarray) -> np.ndarray:
        return self.zero_probability + (1 - self.zero_probability) * self.counts.cdf(eta)

    def mean(self, eta: np.ndarray) -> np.ndarray:
        return (1 - self.zero_probability) * self.counts.mean(eta)

    def sample(self, eta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.counts.sample(eta, rng) * (rng.random(eta.shape) >= self.zero_probability)


@dataclass
class ZeroInflatedPoisson(_ZeroInflated):
    zero_probability: float

    words = "a Poisson response on a log link, with a constant probability of an extra zero"
    if_overdispersed = 'family="zero_inflated_negative_binomial"'

    def __post_init__(self) -> None:
        self.counts = Poisson(self.data)

    @staticmethod
    def parameters(data: Responses) -> list[FamilyParameter]:
        return [_ZERO_PROBABILITY]

    def moments(self, eta: np.ndarray) -> Pair:
        """Of the counts above zero, since the zeros' variance would hide theirs."""
        rate = self.counts.mean(eta)
        mean = np.where(self.data.y > 0, rate / -np.expm1(-rate), np.nan)
        return mean, mean * (1 + rate - mean)


@dataclass
class ZeroInflatedNegativeBinomial(_ZeroInflated):
    size: float
    zero_probability: float

    words = f"{NegativeBinomial.words} and a constant probability of an extra zero"

    def __post_init__(self) -> None:
        self.counts = NegativeBinomial(self.data, self.size)

    @staticmethod
    def parameters(data: Responses) -> list[FamilyParameter]:
        return [*NegativeBinomial.parameters(data), _ZERO_PROBABILITY]


class Binomial(ResponseFamily):
    words, sizes, discrete = "a binomial response on a logit link", "trials", True
    if_overdispersed = "an effect for each row, as (1 | row) with a column that numbers them"

    @staticmethod
    def faults(data: Responses) -> Faults:
        rule = "A binomial response must be a count: multiply a proportion by its trials"
        yield (data.y > 0) & (data.y < 1), rule
        yield _not_counts(data)
        yield data.y > data.size, "That is more than its trials, which are 1 unless given"

    @staticmethod
    def location(data: Responses) -> tuple[float, float]:
        return math.log((data.y.sum() + 0.5) / ((data.size - data.y).sum() + 0.5)), 1.0

    @cached_property
    def _constant(self) -> np.ndarray:
        y, trials = self.data.y, self.data.size
        return gammaln(trials + 1) - gammaln(y + 1) - gammaln(trials - y + 1)

    def log(self, eta: np.ndarray) -> np.ndarray:
        y, trials = self.data.y, self.data.size
        against = np.where(eta > 0, trials - y, y)
        return self._constant - against * abs(eta) - trials * np.log1p(np.exp(-abs(eta)))

    def slopes(self, eta: np.ndarray) -> Pair:
        p, q, y, trials = expit(eta), expit(-eta), self.data.y, self.data.size
        return y * q - (trials - y) * p, trials * p * q

    def higher(self, eta: np.ndarray) -> Pair:
        p, q = expit(eta), expit(-eta)
        weights = self.data.size * p * q
        return weights * (p - q), weights * (6 * p * q - 1)

    def cdf(self, eta: np.ndarray) -> np.ndarray:
        failures = self.data.size - self.data.y
        return np.where(failures, betainc(failures.clip(1), self.data.y + 1, expit(-eta)), 1)

    def mean(self, eta: np.ndarray) -> np.ndarray:
        return self.data.size * expit(eta)

    def moments(self, eta: np.ndarray) -> Pair:
        mean = np.where(self.data.size > 1, self.mean(eta), np.nan)
        return mean, mean * expit(-eta)

    def sample(self, eta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.binomial(self.data.size.astype(np.int64), expit(eta)).astype(float)
