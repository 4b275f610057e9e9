"""The latent marginals at given hyperparameters, beyond the Gaussian approximation.

They are the simplified Laplace approximation of Rue, Martino and Chopin (2009),
written as moments. With Σ the Gaussian's covariance, A the design, v the predictor's variances and
d₃ the log-likelihood's third derivatives, the mean moves by ΣAᵀ(d₃v)/2, and the third cumulant of
a node x is the sum over rows of d₃ cov(x, η)³.
"""

from typing import Any

import numpy as np

from compstat_dist.methods.inla.model import Fit, LatentModel

_MOST_SKEW = 0.95  # a skew-normal reaches 0.995


def corrected_mean(model: LatentModel, fit: Fit) -> np.ndarray:
    return fit.mode if model.likelihood.quadratic else _Expansion(model, fit).mean


class _Expansion:
    def __init__(self, model: LatentModel, fit: Fit) -> None:
        design = model.design
        self.variances, self.crossed = fit.gaussian.covariances(design)
        self.spread = np.bincount(model.rows, design.data * self.crossed, design.shape[0]).clip(0)
        self.third, self.fourth = model.likelihood.higher(design @ fit.mode)
        self.pull = model.transposed @ (self.third * self.spread)
        self.mean = fit.mode + fit.gaussian.solve(self.pull) / 2


def conditional_marginals(model: LatentModel, fit: Fit) -> dict[str, Any]:
    """`mean`, `variance` and `skewness` of x and then of the predictor, whose skewness is left 0.

    An effect's third cumulants count only the rows of its own level, which keeps the cost linear.
    `strain` is each coefficient's squared skewness or its excess kurtosis, whichever is larger, and
    `next_term` a rough value of what Laplace's method leaves out of log p(u, y).
    """
    design, count, terms = model.design, len(model.coefficients.terms), _Expansion(model, fit)
    sds = np.sqrt(np.where(terms.variances > 0, terms.variances, np.inf))
    skewness, strain = np.zeros(len(sds)), np.zeros(count)
    if not model.likelihood.quadratic:
        loadings = terms.crossed / sds[design.indices]
        cubes = terms.third[model.rows] * loadings * loadings * loadings
        skewness += np.bincount(design.indices, cubes, len(sds))
        for j in range(count):
            loadings = design @ fit.gaussian.solve(np.eye(1, len(sds), j)[0]) / sds[j]
            squares = loadings**2
            skewness[j] = terms.third @ (squares * loadings)
            strain[j] = max(skewness[j] ** 2, abs(terms.fourth @ squares**2))
    # The second-order term of Shun and McCullagh (1995), with correlations in place of their cubes.
    next_term = terms.fourth @ terms.spread**2 / 8 + 5 / 12 * terms.pull @ (terms.mean - fit.mode)
    return {
        "mean": np.concatenate([terms.mean, design @ terms.mean]),
        "variance": np.concatenate([terms.variances, terms.spread]),
        "skewness": np.concatenate([skewness.clip(-_MOST_SKEW, _MOST_SKEW), 0 * terms.spread]),
        "strain": strain,
        "next_term": float(next_term),
    }
