"""Models with known evidence. Each likelihood serves scalar and vectorised calls alike."""

import numpy as np
from scipy import stats

import compstat_dist as cs
from tests.methods.mcmc.models import log_normal


def nest(model, **arguments):
    return cs.nested_sampling(
        model, **{"seed": 1, "scheduler": "sync", "live_points": 400} | arguments
    )


def correlated(size, correlation=0.9, vectorized=True):
    """A normal likelihood whose neighbours correlate, under a wide normal prior; and its log Z."""
    covariance = correlation ** abs(np.subtract.outer(*[np.arange(size)] * 2))
    whiten = np.linalg.inv(np.linalg.cholesky(covariance))
    constant = np.log(np.diag(whiten)).sum() - size / 2 * np.log(2 * np.pi)

    def log_likelihood(theta):
        return constant - 0.5 * np.square((theta["x"] - 1) @ whiten.T).sum(axis=-1)

    prior = {"x": stats.norm(np.zeros(size), 5)}
    marginal = stats.multivariate_normal(np.zeros(size), covariance + 25 * np.eye(size))
    model = cs.Model(prior, log_likelihood=log_likelihood, vectorized=vectorized)
    return model, marginal.logpdf(np.ones(size))


def separated(size, vectorized=True):
    """Two normal modes with weights 0.8 and 0.2, in a box."""

    def log_likelihood(theta):
        right, left = (log_normal(theta["x"], mean, 0.25).sum(axis=-1) for mean in (3, -3))
        return np.logaddexp(np.log(0.8) + right, np.log(0.2) + left)

    model = cs.Model(
        {"x": stats.uniform(np.full(size, -8), 16)},
        log_likelihood=log_likelihood,
        derived=lambda theta: {"right": theta["x"][..., 0] > 0},
        vectorized=vectorized,
    )
    return model, -size * np.log(16)


def bananas(size):
    """Pairs that each lie along a parabola. The box cuts off under 10⁻⁴ of each."""

    def log_likelihood(theta):
        x, y = theta["x"], theta["y"]
        return (log_normal(x, 0, 1) + log_normal(y, x**2, 0.04)).sum(axis=-1)

    pairs = np.ones(size // 2)
    prior = {"x": stats.uniform(-5 * pairs, 10), "y": stats.uniform(-2 * pairs, 20)}
    model = cs.Model(prior, log_likelihood=log_likelihood, vectorized=True)
    return model, -len(pairs) * np.log(200)


def radiata(table, column):
    """Strength on one measure of density, with its normal-gamma prior written in standard units."""
    y, x = table["y"].to_numpy(), (table[column] - table[column].mean()).to_numpy()

    def coefficients(theta):
        sds = (np.array([0.06, 6]) * theta["tau"][:, None]) ** -0.5
        return {"line": [3000, 185] + sds * theta["z"]}

    def log_likelihood(theta):
        line = coefficients(theta)["line"]
        return log_normal(y, line[:, :1] + line[:, 1:] * x, 1 / theta["tau"][:, None])

    prior = {"tau": stats.gamma(3, scale=1 / 180_000), "z": stats.norm(np.zeros(2))}
    return cs.Model(prior, log_likelihood=log_likelihood, derived=coefficients, vectorized=True)


def assert_honest(errors, stated):
    """95% intervals cover as often as they should, and the stated errors have the right size."""
    scores, count = np.divide(errors, stated), len(errors)
    print(f"covered {np.sum(abs(scores) < 1.96)} of {count}; rms z {np.mean(scores**2) ** 0.5:.2f}")
    assert np.mean(abs(scores) < 1.96) > 0.95 - 3 * (0.95 * 0.05 / count) ** 0.5
    assert abs(np.mean(scores**2) ** 0.5 - 1) < 4 / (2 * count) ** 0.5
