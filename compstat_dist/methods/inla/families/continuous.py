"""Measurements: on the whole line, above zero, and between zero and one."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from compstat_dist.methods.inla.families.base import (
    FamilyParameter,
    Faults,
    Pair,
    ResponseFamily,
    Responses,
    log_normal,
)
from compstat_dist.methods.inla.hyperparameters import default_sd_prior


def _noise(name: str, scale: float) -> FamilyParameter:
    return FamilyParameter(name, default_sd_prior(scale), (scale / 2, scale, scale / 10))


@dataclass
class Normal(ResponseFamily):
    sd: float

    words, quadratic = "a Gaussian response", True

    @staticmethod
    def location(data: Responses) -> tuple[float, float]:
        centre = float(data.y.mean())
        return centre, float(data.y.std()) or abs(centre) or 1.0

    @staticmethod
    def parameters(data: Responses) -> list[FamilyParameter]:
        return [_noise("sd_noise", Normal.location(data)[1])]

    @property
    def width(self) -> float:
        return self.sd

    def log(self, eta: np.ndarray) -> np.ndarray:
        return -0.5 * ((self.data.y - eta) / self.sd) ** 2 - np.log(self.sd * math.sqrt(math.tau))

    def slopes(self, eta: np.ndarray) -> Pair:
        weights = np.full(eta.shape, 1 / self.sd / self.sd)
        return weights * (self.data.y - eta), weights

    def higher(self, eta: np.ndarray) -> Pair:
        return np.zeros_like(eta), np.zeros_like(eta)

    def cdf(self, eta: np.ndarray) -> np.ndarray:
        return special.ndtr((self.data.y - eta) / self.sd)

    def mean(self, eta: np.ndarray) -> np.ndarray:
        return eta

    def sample(self, eta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.normal(eta, self.sd)


@dataclass
class StudentT(ResponseFamily):
    """`mean` gives the centre, which is the mean only if `df` is above 1."""

    scale: float
    df: float

    words, concave = "a Student t response", False

    @staticmethod
    def location(data: Responses) -> tuple[float, float]:
        """From the central 90%, so that outliers do not widen the priors."""
        low, centre, high = map(float, np.quantile(data.y, [0.05, 0.5, 0.95]))
        return centre, (high - low) / 3.29 or Normal.location(data)[1]

    @staticmethod
    def parameters(data: Responses) -> list[FamilyParameter]:
        df = FamilyParameter("df", stats.gamma(2, scale=10), (5, 15, 3))
        return [_noise("scale", StudentT.location(data)[1]), df]

    @property
    def width(self) -> float:
        return self.scale

    def log(self, eta: np.ndarray) -> np.ndarray:
        constant = special.betaln(0.5, self.df / 2) + np.log(self.scale * np.sqrt(self.df))
        squares = ((self.data.y - eta) / self.scale) ** 2
        return -(self.df + 1) / 2 * np.log1p(squares / self.df) - constant

    def slopes(self, eta: np.ndarray) -> Pair:
        gap, core = self.data.y - eta, self.df * self.scale**2
        weights = (self.df + 1) / (total := core + gap * gap)
        return weights * gap, weights * (core - gap * gap) / total

    def cdf(self, eta: np.ndarray) -> np.ndarray:
        return special.stdtr(self.df, (self.data.y - eta) / self.scale)

    def mean(self, eta: np.ndarray) -> np.ndarray:
        return eta

    def sample(self, eta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return eta + self.scale * rng.standard_t(self.df, eta.shape)


@dataclass
class Gamma(ResponseFamily):
    """The mean is exp(eta), and the variance is mean² / `shape`."""

    shape: float

    words = "a gamma response on a log link, with the variance μ²/shape"

    @staticmethod
    def faults(data: Responses) -> Faults:
        yield data.y <= 0, "A gamma response must be above 0"

    @staticmethod
    def location(data: Responses) -> tuple[float, float]:
        return math.log(data.y.mean()), 1.0

    @staticmethod
    def parameters(data: Responses) -> list[FamilyParameter]:
        return [log_normal("shape", 1 / (float((data.y / data.y.mean()).var()) or 1.0))]

    def log(self, eta: np.ndarray) -> np.ndarray:
        shape, gap = self.shape, self.data.log_y - eta
        constant = shape * (np.log(shape) - 1) - special.gammaln(shape)
        return constant + shape * (gap - np.expm1(gap)) - self.data.log_y

    def slopes(self, eta: np.ndarray) -> Pair:
        weights = self.shape * np.exp(self.data.log_y - eta)
        return weights - self.shape, weights

    def cdf(self, eta: np.ndarray) -> np.ndarray:
        return special.gammainc(self.shape, self.slopes(eta)[1])

    def mean(self, eta: np.ndarray) -> np.ndarray:
        return np.exp(eta)

    def sample(self, eta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.gamma(self.shape, np.exp(eta) / self.shape)


@dataclass
class Beta(ResponseFamily):
    """The mean μ is expit(eta), and the variance is μ(1 − μ) / (1 + `precision`)."""

    precision: float

    words = "a beta response on a logit link, with the variance μ(1 − μ)/(1 + precision)"
    concave = False

    @staticmethod
    def faults(data: Responses) -> Faults:
        rule = 'A beta response must be above 0 and below 1. For counts, use family="binomial"'
        yield (data.y <= 0) | (data.y >= 1), rule

    @staticmethod
    def location(data: Responses) -> tuple[float, float]:
        return float(special.logit(data.y.mean())), 1.0

    @staticmethod
    def parameters(data: Responses) -> list[FamilyParameter]:
        most = float(data.y.mean() * (1 - data.y.mean()))  # of a variance
        return [log_normal("precision", most / (float(data.y.var()) or most))]

    def _shapes(self, eta: np.ndarray) -> Pair:
        a, b = (np.maximum(self.precision * special.expit(one), 1e-150) for one in (eta, -eta))
        return a, b

    def log(self, eta: np.ndarray) -> np.ndarray:
        a, b = self._shapes(eta)
        return (a - 1) * self.data.log_y + (b - 1) * np.log1p(-self.data.y) - special.betaln(a, b)

    def slopes(self, eta: np.ndarray) -> Pair:
        a, b = self._shapes(eta)
        rate = a * b / self.precision  # of `a` with `eta`
        first = rate * (special.logit(self.data.y) - special.digamma(a) + special.digamma(b))
        information = rate * rate * (special.zeta(2, a) + special.zeta(2, b))
        return first, information - first * (b - a) / self.precision

    def cdf(self, eta: np.ndarray) -> np.ndarray:
        return special.betainc(*self._shapes(eta), self.data.y)

    def mean(self, eta: np.ndarray) -> np.ndarray:
        return special.expit(eta)

    def sample(self, eta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.beta(*self._shapes(eta))
