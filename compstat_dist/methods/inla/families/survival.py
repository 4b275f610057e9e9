"""Times to an event. A censored one counts by the probability of surviving that long."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gamma

from compstat_dist.methods.inla.families.base import (
    FamilyParameter,
    Faults,
    Pair,
    ResponseFamily,
    Responses,
    log_normal,
)


class _Survival(ResponseFamily):
    censored = True

    @staticmethod
    def faults(data: Responses) -> Faults:
        yield data.y <= 0, "A survival time must be above 0"


@dataclass
class Weibull(_Survival):
    """An accelerated failure time: survival to t has the probability exp(−(t / exp(eta))^shape)."""

    shape: float

    words = "Weibull accelerated failure times, whose log scale was the predictor"

    @staticmethod
    def location(data: Responses) -> tuple[float, float]:
        return math.log(data.y.mean()), 1.0

    @staticmethod
    def parameters(data: Responses) -> list[FamilyParameter]:
        return [log_normal("shape", 1, log_sd=1.5)]

    @property
    def width(self) -> float:
        return 1 / self.shape

    def _log_hazard(self, eta: np.ndarray) -> np.ndarray:
        """Of the cumulative hazard."""
        return self.shape * (self.data.log_y - eta)

    def log(self, eta: np.ndarray) -> np.ndarray:
        z = self._log_hazard(eta)
        return self.data.event * (z + np.log(self.shape) - self.data.log_y) - np.exp(z)

    def slopes(self, eta: np.ndarray) -> Pair:
        hazard = np.exp(self._log_hazard(eta))
        return self.shape * (hazard - self.data.event), self.shape**2 * hazard

    def cdf(self, eta: np.ndarray) -> np.ndarray:
        return -np.expm1(-np.exp(self._log_hazard(eta)))

    def mean(self, eta: np.ndarray) -> np.ndarray:
        return np.exp(eta) * gamma(1 + 1 / self.shape)

    def sample(self, eta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return np.exp(eta) * rng.weibull(self.shape, eta.shape)


class PiecewiseExponential(_Survival):
    """A stretch of time `y` under the constant hazard exp(eta). `cox.py` cuts times into those."""

    words = "Cox proportional hazards"

    @staticmethod
    def location(data: Responses) -> tuple[float, float]:
        return math.log(data.event.sum() / data.y.sum()), 1.0

    def log(self, eta: np.ndarray) -> np.ndarray:
        return self.data.event * eta - self.data.y * np.exp(eta)

    def slopes(self, eta: np.ndarray) -> Pair:
        return self.data.event - (hazard := self.data.y * np.exp(eta)), hazard

    def higher(self, eta: np.ndarray) -> Pair:
        return -(hazard := self.slopes(eta)[1]), -hazard

    def cdf(self, eta: np.ndarray) -> np.ndarray:
        return -np.expm1(-self.slopes(eta)[1])

    def mean(self, eta: np.ndarray) -> np.ndarray:
        return np.exp(-eta)

    def sample(self, eta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.exponential(np.exp(-eta))
