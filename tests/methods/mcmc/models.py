"""Models with known posteriors. Each likelihood serves scalar and vectorised calls alike."""

import numpy as np
from scipy import stats
from scipy.special import binom

import compstat_dist as cs


def mcmc(model, **arguments):
    return cs.mcmc(model, **{"seed": 1, "scheduler": "sync"} | arguments)


def temper(model, **arguments):
    small = {"draws": 1000, "warmup": 400, "temperatures": 8}
    return cs.parallel_tempering(model, **{"seed": 1, "scheduler": "sync"} | small | arguments)


def log_normal(x, mean, variance):
    return -0.5 * ((x - mean) ** 2 / variance + np.log(2 * np.pi * variance))


def coin(heads=8, tosses=10, vectorized=False):
    def log_likelihood(theta):
        p = theta["p"]
        return np.log(binom(tosses, heads)) + heads * np.log(p) + (tosses - heads) * np.log1p(-p)

    return cs.Model({"p": stats.uniform()}, log_likelihood=log_likelihood, vectorized=vectorized)


def cubic():
    def log_likelihood(theta):
        t = theta["t"]
        return log_normal(2.0, 2 * (t + 2) * t * (t - 2), 0.1 + t**2)

    return cs.Model({"t": stats.uniform(-10, 20)}, log_likelihood=log_likelihood, vectorized=True)


def two_modes(vectorized=False):
    def log_likelihood(theta):
        right, left = (log_normal(theta["x"], mean, 0.25) for mean in (6, -6))
        return np.logaddexp(np.log(0.8) + right, np.log(0.2) + left)

    prior = {"x": stats.uniform(-50, 100)}
    return cs.Model(prior, log_likelihood=log_likelihood, vectorized=vectorized)


def normal_mean(prior, data, vectorized=True):
    def log_likelihood(theta):
        return log_normal(np.array(data), np.asarray(theta["mu"])[..., None], 1.0)

    return cs.Model({"mu": prior}, log_likelihood=log_likelihood, vectorized=vectorized)


def assert_mean(values, expected):
    """Within four Monte Carlo errors, for values by chain and draw."""
    from compstat_dist.stats.convergence import mean_error

    values = np.asarray(values, float)
    assert abs(values.mean() - expected) < 4 * mean_error(values)


def assert_row(run, label, expected):
    row = run.summary().loc[label]
    assert abs(row["estimate"] - expected) < 4 * row["mcse"]


def warned(run, words):
    return any(words in sentence for sentence in run.warnings)
