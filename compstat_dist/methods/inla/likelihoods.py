"""The likelihoods, as functions of the linear predictor `eta`.

A row's `size` is its exposure or its trials. It is zero for a missing response, in every family.
"""

import math
from abc import ABC, abstractmethod

import numpy as np
from scipy.special import expit, gammaln, xlogy

Pair = tuple[np.ndarray, np.ndarray]


class ResponseFamily(ABC):
    """`centre` and `scale` are rough values of the predictor's mean and spread."""

    quadratic = False
    centre, scale = 0.0, 1.0

    def __init__(self, y: np.ndarray, size: np.ndarray) -> None:
        self.y, self.size = y, size

    @abstractmethod
    def log(self, eta: np.ndarray, noise: float) -> float:
        """The log-likelihood with its constants. `noise` is the sd of a Gaussian response."""

    @abstractmethod
    def slopes(self, eta: np.ndarray, noise: float) -> Pair:
        """The log-likelihood's first derivatives by `eta`, and minus the second."""

    @abstractmethod
    def higher(self, eta: np.ndarray) -> Pair:
        """The log-likelihood's third and fourth derivatives by `eta`."""


class Normal(ResponseFamily):
    quadratic = True

    def __init__(self, y: np.ndarray, size: np.ndarray) -> None:
        super().__init__(y, size)
        self.centre = float(y[size > 0].mean())
        self.scale = float(y[size > 0].std()) or abs(self.centre) or 1.0

    def log(self, eta: np.ndarray, noise: float) -> float:
        squares = self.size @ ((self.y - eta) / noise) ** 2
        return -0.5 * squares - self.size.sum() * np.log(noise * math.sqrt(math.tau))

    def slopes(self, eta: np.ndarray, noise: float) -> Pair:
        weights = self.size / noise / noise
        return weights * (self.y - eta), weights

    def higher(self, eta: np.ndarray) -> Pair:
        return np.zeros_like(eta), np.zeros_like(eta)


class Poisson(ResponseFamily):
    def __init__(self, y: np.ndarray, size: np.ndarray) -> None:
        super().__init__(y, size)
        self.centre = math.log((y.sum() + 0.5) / size.sum())
        # Measured from each row's own rate, so that the terms of large counts do not cancel.
        self._own = np.log(np.divide(y + 0.5, size, out=np.ones_like(y), where=size > 0))
        self._means = np.where(size > 0, y + 0.5, 0)
        self._constant = (xlogy(y, self._means) - self._means - gammaln(y + 1)).sum()

    def log(self, eta: np.ndarray, noise: float) -> float:
        gap = np.where(self.size > 0, eta - self._own, 0)
        return (self.y * gap - self._means * np.expm1(gap)).sum() + self._constant

    def slopes(self, eta: np.ndarray, noise: float) -> Pair:
        mean = self.size * np.exp(np.where(self.size > 0, eta, 0))
        return self.y - mean, mean

    def higher(self, eta: np.ndarray) -> Pair:
        mean = self.slopes(eta, math.nan)[1]
        return -mean, -mean


class Binomial(ResponseFamily):
    def __init__(self, y: np.ndarray, size: np.ndarray) -> None:
        super().__init__(y, size)
        self.centre = math.log((y.sum() + 0.5) / ((size - y).sum() + 0.5))
        self._constant = (gammaln(size + 1) - gammaln(y + 1) - gammaln(size - y + 1)).sum()

    def log(self, eta: np.ndarray, noise: float) -> float:
        against = np.where(eta > 0, self.size - self.y, self.y)
        return self._constant - against @ abs(eta) - self.size @ np.log1p(np.exp(-abs(eta)))

    def slopes(self, eta: np.ndarray, noise: float) -> Pair:
        p, q = expit(eta), expit(-eta)
        return self.y * q - (self.size - self.y) * p, self.size * p * q

    def higher(self, eta: np.ndarray) -> Pair:
        p, q = expit(eta), expit(-eta)
        weights = self.size * p * q
        return weights * (p - q), weights * (6 * p * q - 1)


FAMILIES: dict[str, type[ResponseFamily]] = {
    "gaussian": Normal,
    "poisson": Poisson,
    "binomial": Binomial,
}
