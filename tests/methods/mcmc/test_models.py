"""`mcmc` with every part of a model, with stopping on `ess`, and from hard starts."""

import warnings

import numpy as np
import pytest
from scipy import stats

import compstat_dist as cs
from compstat_dist.engine import sizing
from tests.methods.mcmc.models import (
    assert_mean,
    assert_row,
    coin,
    mcmc,
    normal_mean,
    temper,
    warned,
)
from tests.stores import arrays, assert_same_bits

both = pytest.mark.parametrize("vectorized", [False, True])


@both
def test_a_constraint_costs_no_call_and_is_renormalised(vectorized):
    def log_likelihood(theta):
        assert np.all(theta["low"] < theta["high"])
        return np.log(theta["high"])

    model = cs.Model(
        {"low": stats.uniform(), "high": stats.uniform()},
        log_likelihood=log_likelihood,
        constraint=lambda t: t["low"] < t["high"],
        derived=lambda t: {"gap": t["high"] - t["low"]},
        vectorized=vectorized,
    )
    run = temper(model, temperatures=3, chains=2, draws=800)
    assert_row(run, "high", 3 / 4)
    assert_row(run, "gap", 3 / 8)
    assert_row(run, "log_evidence", np.log(2 / 3))
    assert (run.tree["prior/low"] < run.tree["prior/high"]).all()


@pytest.mark.slow
def test_dependent_and_multivariate_priors():
    prior = {
        "top": stats.gamma(3),
        "x": lambda t: stats.uniform(0, t["top"]),
        "shares": stats.dirichlet([1, 2, 3]),
    }
    model = cs.Model(prior, log_likelihood=lambda t: 4 * np.log(t["shares"][0]) - t["top"])
    run = mcmc(model, chains=2, warmup=500, draws=1200)
    for label, mean in {"top": 1.5, "x": 0.75, "shares[0]": 0.5, "shares[2]": 0.3}.items():
        assert_row(run, label, mean)


@both
def test_pointwise_terms_serve_arviz_s_loo(vectorized):
    data = np.random.default_rng(0).normal(size=30)
    run = mcmc(normal_mean(cs.Flat(), data, vectorized), pointwise=True, chains=4, draws=500)
    mu = run.posterior["mu"].values[..., None]
    np.testing.assert_allclose(run.tree["log_likelihood/y"], stats.norm.logpdf(data, mu))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        import arviz as az

        tree = run.tree.load()
        loo = az.loo(az.from_datatree(tree) if hasattr(az, "from_datatree") else tree)
    exact = stats.norm.logpdf(data, (data.sum() - data) / 29, (30 / 29) ** 0.5).sum()
    assert abs((loo.elpd if hasattr(loo, "elpd") else loo.elpd_loo) - exact) < 0.15  # 4 errors


def test_pointwise_needs_terms():
    with pytest.raises(cs.InputError, match="Leave out the sum"):
        mcmc(coin(), pointwise=True)


@pytest.mark.slow
@pytest.mark.parametrize("method", [mcmc, temper])
def test_ess_stops_a_run_and_a_larger_one_extends_it(method, store):
    model, fixed = coin(vectorized=True), {"chains": 4, "warmup": 200, "draws": 20_000}
    first = method(model, ess=500, store=store, **fixed)
    assert first.status == "complete" and 500 <= first.summary().loc["p", "ess_bulk"] < 1500
    second = method(model, ess=2000, store=store, **fixed)
    assert second.summary().loc["p", ["ess_bulk", "ess_tail"]].min() >= 2000
    assert_same_bits(arrays(second), arrays(method(model, ess=2000, **fixed)))


def test_frozen_chains_never_meet_an_ess():
    model = cs.Model({"x": cs.Flat()}, log_likelihood=lambda t: 0.0 if t["x"] == 0 else -np.inf)
    run = mcmc(model, chains=4, initial={"x": 0}, warmup=50, ess=100, draws=600)
    assert run.posterior.sizes["draw"] == 600 and warned(run, "stopped at its cap")


def test_a_posterior_that_equals_its_prior_is_named():
    prior = {"used": stats.norm(), "forgotten": stats.gamma(2)}
    model = cs.Model(prior, log_likelihood=lambda t: -(t["used"] ** 2), vectorized=True)
    (sentence,) = mcmc(model, draws=300).warnings
    assert "posterior of forgotten cannot be told from its prior" in sentence


def test_chains_that_still_drift_are_warned_of():
    model = normal_mean(cs.Flat(), [0.0])
    kernel = cs.kernels.Metropolis(scale=1)
    run = mcmc(model, initial={"mu": 200}, kernel=kernel, chains=4, warmup=100, draws=1000)
    assert warned(run, "4 of 4 chains were still drifting")


def ridge(vectorized, slopes):
    """A regression on columns of very different sizes, under priors that say nothing."""
    rng = np.random.default_rng(0)
    X = rng.normal([1, 50, 2000], [0, 10, 300], (100, 3))
    y = X @ [3, -1, 0.01] + rng.normal(size=100)

    def log_likelihood(t):
        r = y - t["beta"] @ X.T
        return -0.5 * np.vecdot(r, r) / t["sigma"] ** 2 - 100 * np.log(t["sigma"])

    def gradient(t):
        r, s = y - t["beta"] @ X.T, t["sigma"]
        return {"beta": ((r @ X).T / s**2).T, "sigma": np.vecdot(r, r) / s**3 - 100 / s}

    prior = {"beta": stats.norm(np.zeros(3), 1e6), "sigma": stats.invgamma(0.01, scale=0.01)}
    parts = {"log_likelihood": log_likelihood, "gradient": gradient if slopes else None}
    return cs.Model(prior, vectorized=vectorized, **parts), np.linalg.lstsq(X, y)[0]


@pytest.mark.slow
@pytest.mark.parametrize(("vectorized", "slopes"), [(False, False), (True, False), (True, True)])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_warm_up_goes_on_until_chains_from_a_very_wide_prior_arrive(vectorized, slopes):
    model, least_squares = ridge(vectorized, slopes)
    run = mcmc(model, draws=500)
    assert run.warnings == []
    assert run.tree["warmup_posterior"].sizes["draw"] == run.tree.attrs["result"]["warmup"]
    for index, mean in enumerate(least_squares):
        assert_mean(run.posterior["beta"][..., index], mean)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_longer_warm_up_does_not_depend_on_the_tasks(monkeypatch):
    model, _ = ridge(True, False)
    whole = mcmc(model, draws=20, chains=32)
    assert whole.tree.attrs["result"]["warmup"] > 1000
    monkeypatch.setattr(sizing.Sizer, "size", lambda self, slots: 17)
    assert_same_bits(arrays(mcmc(model, draws=20, chains=32)), arrays(whole))
