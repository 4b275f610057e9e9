"""Gaussian-process classification by Laplace's approximation (Rasmussen and Williams, 2006, §3.4).

A regression on ±1 would not do: it needs short length scales for a sharp border, and then forgets
what lies between its points. A latent function may instead be smooth and steep.
"""

import math

import numpy as np
from scipy.linalg import cho_solve, cholesky
from scipy.special import expit, log_expit

from compstat_dist.methods.optimisation.gaussian_process import matern

_SCALES = (1.0, 0.3, 0.1, 0.03)  # times the root of the dimension
_SDS = (0.3, 3.0, 15.0, 75.0)  # of the log odds; the least suits labels that fall at random
_LEVEL = 2.0  # the prior sd of a constant in the log odds
_STRETCH = 4.0  # of one length scale at a time, among the kernels tried


class Classifier:
    """The likeliest log odds of the true `labels` at the rows of `x`, in the unit cube."""

    def __init__(self, x: np.ndarray, labels: np.ndarray, scales: np.ndarray, sd: float) -> None:
        self.scales, self.sd, self._x = scales, sd, x / scales
        covariance = sd**2 * matern(self._x, self._x)[0] + _LEVEL**2
        signs = np.where(labels, 1.0, -1.0)

        def height(weights: np.ndarray) -> float:
            odds = covariance @ weights
            return log_expit(signs * odds).sum() - weights @ odds / 2

        weights, reached = np.zeros(len(x)), len(x) * math.log(0.5)
        for _ in range(50):  # Newton's steps, halved where they overshoot
            odds = covariance @ weights
            root = np.sqrt(expit(odds) * expit(-odds))
            factor = cholesky(np.eye(len(x)) + root[:, None] * covariance * root, lower=True)
            pull = root**2 * odds + signs * expit(-signs * odds)
            step = pull - root * cho_solve((factor, True), root * (covariance @ pull)) - weights
            while (gain := height(weights + step) - reached) < -1e-6:
                step /= 2
            weights, reached = weights + step, reached + gain
            if gain < 1e-3:
                break
        self._weights = weights
        self.log_evidence: float = reached - np.log(factor.diagonal()).sum()

    def log_chance(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log probability of a true label at each row, and its gradient."""
        scaled = x / self.scales
        correlations, decay = matern(scaled, self._x)
        odds = (self.sd**2 * correlations + _LEVEL**2) @ self._weights
        pull = self.sd**2 * expit(-odds)[:, None] * decay * self._weights
        return log_expit(odds), (pull @ self._x - pull.sum(axis=1)[:, None] * scaled) / self.scales


def classify(x: np.ndarray, labels: np.ndarray) -> Classifier:
    """The best by its evidence on a grid, with each length scale then stretched if that helps."""
    dimensions = x.shape[1]
    grid = (np.full(dimensions, scale * math.sqrt(dimensions)) for scale in _SCALES)
    fits = (Classifier(x, labels, scales, sd) for scales in grid for sd in _SDS)
    best = max(fits, key=lambda fit: fit.log_evidence)
    for stretch in np.where(np.eye(dimensions), _STRETCH, 1):
        other = Classifier(x, labels, best.scales * stretch, best.sd)
        best = max(best, other, key=lambda fit: fit.log_evidence)
    return best
