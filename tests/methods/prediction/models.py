"""A normal linear model with known noise, whose posterior and held-out densities are exact."""

import numpy as np
from scipy import stats

import compstat_dist as cs

_RNG = np.random.default_rng(0)
X = _RNG.normal(size=(30, 3))
Y = X @ [1.0, 0.5, 0.0] + _RNG.normal(size=30)


def regression(x=X, y=Y, **changes):
    arguments = {
        "prior": {"beta": stats.norm(np.zeros(x.shape[1]), 2)},
        "log_likelihood": lambda theta: -0.5 * (y - theta["beta"] @ x.T) ** 2 - 0.9189385332,
        "simulator": lambda theta, rng: rng.normal(theta["beta"] @ x.T),
        "vectorized": True,
    }
    return cs.Model(**arguments | changes)


def posterior(x=X, y=Y):
    covariance = np.linalg.inv(x.T @ x + np.eye(x.shape[1]) / 4)
    return covariance @ x.T @ y, covariance


def predictive(new, x=X, y=Y):
    mean, covariance = posterior(x, y)
    return stats.norm(new @ mean, np.sqrt(1 + np.vecdot(new @ covariance, new)))


def exact_loo(x=X, y=Y):
    others = (np.arange(len(y)) != row for row in range(len(y)))
    return np.array([predictive(x[i], x[o], y[o]).logpdf(y[i]) for i, o in enumerate(others)])


def fit(x=X, y=Y, seed=1, **options):
    return cs.mcmc(regression(x, y), draws=500, chains=16, seed=seed, scheduler="sync", **options)
