"""What a store says of its model."""

import json

import numpy as np
import pytest
from scipy import stats

import compstat_dist as cs
from compstat_dist.models.description import describe_model
from tests.models.answers import SYNC
from tests.models.test_custom import Exponential

WORDS = {
    "Normal(0, 10)": stats.norm(np.zeros(50), scale=10),
    "Normal(5, 2)": stats.Normal(mu=5, sigma=2),
    "Normal([1, 2], 1)": stats.norm([1, 2]),
    "Normal(100,000 values from 0 to 99999, 1)": stats.norm(np.arange(10**5)),
    "HalfNormal(2.5)": stats.halfnorm(0, 2.5),
    "HalfNormal(loc=2.5, scale=1)": stats.halfnorm(2.5),
    "Uniform(2, 5)": stats.uniform(2, 3),
    "Uniform(0, 1)": cs.Flat(0, 1),
    "Gamma(shape=2, scale=0.5)": stats.gamma(2, scale=0.5),
    "Exponential(scale=4)": stats.expon(scale=4),
    "LogNormal(meanlog=0, sdlog=2)": stats.lognorm(2),
    "StudentT(df=3, scale=1)": stats.t(3),
    "Beta(2, 3)": stats.beta(2, 3),
    "TruncatedNormal(1, 2, lower=-1, upper=inf)": stats.truncnorm(-1, np.inf, 1, 2),
    "WeibullMin(c=2, scale=1)": stats.weibull_min(2),
    "Poisson(3)": stats.poisson(3),
    "Binomial(n=10, p=0.3)": stats.binom(10, 0.3),
    "DiscreteUniform(1, 6)": stats.randint(1, 7),
    "Dirichlet(alpha=[1, 2])": stats.dirichlet([1, 2]),
    "Wishart(df=3, scale=[[1, 0], [0, 1]])": stats.wishart(3, np.eye(2)),
    "MultivariateNormal(mean=9 values of 0, cov=81 values from 0 to 1)": stats.multivariate_normal(
        np.zeros(9)
    ),
    "MultivariateStudentT(df=4, loc=[0], shape=[[1]])": stats.multivariate_t(df=4),
    "Multinomial(n=3, p=[0.5, 0.5])": stats.multinomial(3, [0.5, 0.5]),
    "MatrixNormal(mean=[[0]], rowcov=[[1]], colcov=[[1]])": stats.matrix_normal(),
    "LKJ(2, eta=1)": cs.LKJ(2),
    "uniform on the circle": cs.Circular(),
    "uniform on the circle from 0 to 24": cs.Circular(0, 24),
    "flat": cs.Flat(),
    "flat above 0": cs.Flat(0),
    "Exponential": Exponential(1.0),
    "Mixture": stats.Mixture([stats.Normal(), stats.Normal(mu=3, sigma=1)]),
}


@pytest.mark.parametrize("words", WORDS)
def test_words(words):
    assert describe_model(cs.Model({"x": WORDS[words]}))["priors"] == {"x": words}


def test_a_run_stores_it():
    prior = {
        "mu": stats.uniform([0, 1]),
        "tau": 2.5,
        "x": lambda t: stats.norm(t["mu"], t["tau"]),
        "hour": cs.Circular(0, 24, shape=3),
        "R": cs.LKJ(2),
        "w": np.arange(1000),
    }
    run = cs.simulate(cs.Model(prior, simulator=lambda t, rng: 0), draws=2, **SYNC)
    stored = run._snapshot.attributes["model"]
    assert stored.pop("priors")["x"] == "Normal, with arguments that depend on mu and tau"
    assert stored == {
        "parameters": ["mu", "x", "hour", "R"],
        "fixed": {"tau": "2.5", "w": "1,000 values from 0 to 999"},
        "circular": {"hour": [0, 24]},
        "bounds": {"mu": [[0, 1], [1, 2]]},
        "correlations": ["R"],
        "constrained": False,
    }


def test_it_stays_small():
    wide = np.arange(10.0**6)
    model = cs.Model({"a": stats.uniform(wide), "b": wide, "c": cs.Circular(shape=10**6)})
    assert len(json.dumps(describe_model(model), allow_nan=False)) < 500


@pytest.mark.slow
def test_an_imported_model_names_its_language():
    numpyro = pytest.importorskip("numpyro")
    model = cs.Model.from_numpyro(lambda: numpyro.sample("x", numpyro.distributions.Normal()))
    expected = {"parameters": ["x"], "priors": {}, "fixed": {}, "language": "NumPyro"}
    assert describe_model(model) == expected | {"constrained": False}
