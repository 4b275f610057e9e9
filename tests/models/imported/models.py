"""One conjugate model in Stan, PyMC, NumPyro and JAX, and its exact posterior."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import compstat_dist as cs
from compstat_dist.models.imported.stan.toolchain import find_toolchain

STAN = Path(__file__).with_name("scores.stan")
Y = np.arange(6.0).reshape(2, 3) / 3 + np.random.default_rng(0).normal(size=(4, 2, 3))
DATA = {"N": 4, "y": Y, "sd": 1.5, "least": -np.inf, "row": 1, "most_generated": np.inf}
PRECISION = 1 / 4 + len(Y) / 1.5**2
MEANS = Y.sum(axis=0) / 1.5**2 / PRECISION
EXACT = {
    **{f"mu[{i}, {j}]": stats.norm(MEANS[i, j], PRECISION**-0.5) for i, j in np.ndindex(2, 3)},
    **{f"shares[{i}]": stats.beta(a, 10 - a) for i, a in enumerate([2, 3, 5])},
    **{f"first_column[{i}]": stats.norm(MEANS[i, 0], PRECISION**-0.5) for i in range(2)},
    "rate": stats.gamma(3, scale=1 / 2),
}
LOG_EVIDENCE = stats.multivariate_normal(cov=4 + 1.5**2 * np.eye(4)).logpdf(Y.reshape(4, 6).T).sum()


def assert_exact(run, exact=EXACT):
    table = run.summary()
    for name, distribution in exact.items():
        row = table.loc[name]
        assert abs(row["estimate"] - distribution.mean()) < 4 * row["mcse"], name
        # The relative error of an sd is at most that of the mean, in sds, for a kurtosis of 5.
        assert abs(row["sd"] / distribution.std() - 1) < 8 * row["mcse"] / row["sd"], name


def require_stan():
    try:
        find_toolchain()
    except cs.InputError as absent:
        pytest.skip(str(absent))


def stan(**changes):
    require_stan()
    return cs.Model.from_stan(STAN, DATA | changes)


def built_in_pymc(y=Y):
    import pymc as pm

    with pm.Model() as model:
        mu = pm.Normal("mu", 0, 2, shape=(2, 3))
        pm.Dirichlet("shares", np.array([2.0, 3, 5]))
        pm.Gamma("rate", 3, 2)
        pm.Deterministic("first_column", mu[:, 0])
        pm.Normal("y", mu, 1.5, observed=pm.Data("scores", y))
    return model


@cache
def pymc():
    return cs.Model.from_pymc(built_in_pymc())


def scores(y, sd=1.5):
    import numpyro
    import numpyro.distributions as dist

    mu = numpyro.sample("mu", dist.Normal(0, 2).expand([2, 3]))
    numpyro.sample("shares", dist.Dirichlet(np.array([2.0, 3, 5])))
    numpyro.sample("rate", dist.Gamma(3, 2))
    numpyro.deterministic("first_column", mu[:, 0])
    numpyro.sample("y", dist.Normal(mu, sd), obs=y)


@cache
def numpyro():
    return cs.Model.from_numpyro(scores, Y, sd=1.5)


def terms(theta):
    from jax.scipy.stats import norm

    return norm.logpdf(Y, theta["mu"], 1.5).ravel()


def jax():
    prior = {
        "mu": stats.norm(np.zeros((2, 3)), 2),
        "shares": stats.dirichlet([2, 3, 5]),
        "rate": stats.gamma(3, scale=1 / 2),
    }
    derived = lambda theta: {"first_column": theta["mu"][:, 0]}  # noqa: E731
    return cs.Model(prior, log_likelihood=terms, gradient="jax", derived=derived)
