"""The latent marginals at given hyperparameters, beyond the Gaussian approximation.

They are the simplified Laplace approximation of Rue, Martino and Chopin (2009),
written as moments. With Σ the Gaussian's covariance, A the design, v the predictor's variances and
d₃ the log-likelihood's third derivatives, the mean moves by ΣAᵀ(d₃v)/2, and the third cumulant of
a node x is the sum over rows of d₃ cov(x, η)³.
"""

import numpy as np

from compstat_dist.inference.rows import join
from compstat_dist.methods.inla.model import Fit, LatentModel
from compstat_dist.records import record

_MOST_SKEW = 0.95  # a skew-normal reaches 0.995


@record
class Conditional:
    """The marginals of x and then of the predictor, whose skewness is left at 0."""

    mean: np.ndarray
    variance: np.ndarray
    skewness: np.ndarray
    strain: np.ndarray  # each coefficient's squared skewness or excess kurtosis, the larger
    next_term: float  # a rough value of what Laplace's method leaves out of log p(u, y)


def corrected_mean(model: LatentModel, fit: Fit) -> np.ndarray:
    return fit.mode if fit.family.quadratic else Expansion(model, fit).mean


class Expansion:
    """The terms of the corrections. `spread`, `third` and `fourth` are v, d₃ and d₄ by row."""

    def __init__(self, model: LatentModel, fit: Fit) -> None:
        design, likelihood = model.design, model.likelihood
        self.variances, self.crossed = fit.gaussian.covariances(design)
        self.spread = np.bincount(model.rows, design.data * self.crossed, design.shape[0]).clip(0)
        higher = fit.family.higher((design @ fit.mode)[likelihood.seen])
        self.third, self.fourth = map(likelihood.scattered, higher)
        self.pull = model.transposed @ (self.third * self.spread)
        self.mean = fit.mode + fit.gaussian.solve(self.pull) / 2


def conditional_marginals(model: LatentModel, fit: Fit, terms: Expansion) -> Conditional:
    """An effect's third cumulants count only the rows of its own level, so the cost is linear."""
    design, count = model.design, len(model.coefficients.terms)
    sds = np.sqrt(np.where(terms.variances > 0, terms.variances, np.inf))
    skewness, strain = np.zeros(len(sds)), np.zeros(count)
    if not fit.family.quadratic:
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
    rows = slice(len(model.likelihood.data.y))
    mean = join([terms.mean, (design @ terms.mean)[rows]])
    variance = join([terms.variances, terms.spread[rows]])
    skewness = join([skewness.clip(-_MOST_SKEW, _MOST_SKEW), 0 * terms.spread[rows]])
    return Conditional(mean, variance, skewness, strain, float(next_term))
