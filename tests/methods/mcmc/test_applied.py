"""Models as they are written in practice, from vague priors and with textbook formulas."""

import numpy as np
import pytest
from scipy import special, stats

import compstat_dist as cs
from tests.methods.mcmc.models import assert_row, log_normal, mcmc, warned

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_formula_may_break_down_far_from_the_posterior(vectorized):
    y = np.arange(100) < 30

    def log_likelihood(theta):
        p = 1 / (1 + np.exp(-np.asarray(theta["odds"])[..., None]))
        return y * np.log(p) + (1 - y) * np.log(1 - p)

    assert np.isnan(log_likelihood({"odds": 50.0})).any()
    prior = {"odds": stats.uniform(-500, 1000)}
    model = cs.Model(prior, log_likelihood=log_likelihood, vectorized=vectorized)
    run = mcmc(model, chains=4, draws=1000)
    assert not run.warnings
    assert_row(run, "odds", special.digamma(30) - special.digamma(70))


def test_a_covariance_may_be_singular_far_from_the_posterior():
    y = np.array([11.0, 12, 13])  # seen 20 times

    def log_likelihood(theta):
        root = np.linalg.cholesky(theta["v"] + np.eye(3))
        return -10 * (np.linalg.solve(root, y) ** 2).sum() - 20 * np.log(np.diag(root)).sum()

    with pytest.raises(np.linalg.LinAlgError):
        log_likelihood({"v": 2.0**60})
    model = cs.Model({"v": stats.lognorm(40)}, log_likelihood=log_likelihood)
    run = mcmc(model, warmup=300, draws=100)  # one of 8 starts is beyond exp(46)
    assert 100 < run.posterior["v"].median() < 200


@pytest.mark.parametrize("initial", [None, {"x": 1.0}])
def test_a_formula_that_breaks_down_everywhere_is_named(initial):
    model = cs.Model({"x": stats.norm()}, log_likelihood=lambda t: 0 * np.log(0 * t["x"]))
    with pytest.raises(cs.UserCodeError, match="returned NaN"):
        mcmc(model, initial=initial)


def test_a_vague_precision_can_be_inverted_in_a_dependent_prior():
    prior = {
        "precision": stats.gamma(0.001, scale=1000),
        "effect": lambda theta: stats.norm(0, np.sqrt(1 / theta["precision"])),
    }
    model = cs.Model(prior, log_likelihood=lambda theta: log_normal(theta["effect"], 3, 1))
    assert np.isfinite(mcmc(model, chains=2, warmup=0, draws=2).posterior["effect"]).all()


def test_an_integer_that_is_certain_lets_ess_stop():
    def certain(theta):
        return -1000.0 * (theta["k"] != 2) - 0.5 * theta.get("x", 0) ** 2

    prior = {"k": stats.randint(0, 4), "x": stats.norm()}
    arguments = {"chains": 4, "warmup": 200, "ess": 400, "draws": 1500}
    run = mcmc(cs.Model(prior, log_likelihood=certain), **arguments)
    (sentence,) = run.warnings
    assert "All draws of k have one value" in sentence and run.posterior.sizes["draw"] < 1500
    alone = mcmc(cs.Model({"k": prior["k"]}, log_likelihood=certain), **arguments)
    assert warned(alone, "stopped at its cap")


@pytest.mark.slow
def test_hmc_frees_a_chain_from_a_narrow_ridge():
    y, size = np.random.default_rng(0).normal(0, 0.35, 60), 20  # groups' means, and their size

    def residuals(theta):
        return y - theta["mu"][:, None] - theta["tau"][:, None] * theta["z"]

    def gradient(theta):
        pull = size * residuals(theta)
        return {
            "mu": pull.sum(axis=1),
            "tau": np.vecdot(pull, theta["z"]),
            "z": pull * theta["tau"][:, None],
        }

    model = cs.Model(
        {"mu": stats.norm(0, 10), "tau": stats.halfnorm(0, 2), "z": stats.norm(np.zeros(60))},
        log_likelihood=lambda theta: -size / 2 * residuals(theta) ** 2,
        gradient=gradient,
        vectorized=True,
    )
    far = {"mu": -9.0, "tau": 9.0, "z": 1 + y / 9}
    initial = [far, *[{"mu": 0.0, "tau": 0.3, "z": y}] * 15]
    assert mcmc(model, initial=initial, draws=20).posterior["tau"].max() < 1
