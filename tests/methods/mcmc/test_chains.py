"""`mcmc` against known answers, and what it stores and says."""

import numpy as np
import pytest
from scipy import stats

import compstat_dist as cs
from compstat_dist.engine import sizing
from compstat_dist.methods.mcmc.windows import schedule
from tests.methods.mcmc.models import (
    assert_mean,
    assert_row,
    coin,
    cubic,
    mcmc,
    normal_mean,
    temper,
    two_modes,
    warned,
)
from tests.stores import arrays, assert_prefix, assert_same_bits

both = pytest.mark.parametrize("vectorized", [False, True])


@pytest.mark.parametrize(
    ("heads", "tosses", "vectorized", "kernel"),
    [
        (8, 10, False, "auto"),
        (8, 10, True, "metropolis"),
        (79, 100, False, "metropolis"),
        (79, 100, True, "auto"),
    ],
)
def test_coin(heads, tosses, vectorized, kernel):
    run = mcmc(coin(heads, tosses, vectorized), kernel=kernel)
    exact, p = stats.beta(heads + 1, tosses - heads + 1), run.posterior["p"].values
    assert_row(run, "p", exact.mean())
    assert_mean((p - exact.mean()) ** 2, exact.var())
    assert_mean(p < exact.ppf(0.025), 0.025)
    assert run.warnings == []
    assert ("jump_acceptance" in run.tree.attrs["result"]["kernels"][0]) == (kernel == "auto")


def test_cubic():
    t = mcmc(cubic()).posterior["t"].values
    assert_mean(t, -0.2668)
    assert_mean(t < -1.1547, 0.3015)
    assert_mean(t > 1.1547, 0.1981)


@pytest.mark.parametrize("prior", [cs.Flat(shape=3), stats.norm(0, np.full(3, 1e7))])
def test_correlated_scales_that_differ_by_a_million_from_far_starts(prior):
    mean, sds = np.array([50, -3, 2e5]), np.array([1e-3, 1, 1e3])
    precision = np.linalg.inv(0.1 * np.eye(3) + 0.9)

    def log_likelihood(theta):
        z = (theta["x"] - mean) / sds
        return -0.5 * z @ precision @ z

    run = mcmc(cs.Model({"x": prior}, log_likelihood=log_likelihood), draws=1000)
    assert run.warnings == []
    z = (run.posterior["x"].values - mean) / sds
    for index in range(3):
        assert_mean(z[..., index], 0)
        assert_mean(z[..., index] ** 2, 1)


@pytest.mark.slow
@both
def test_priors_of_every_kind_are_recovered_and_never_left(vectorized):
    prior = {
        "grid": stats.gamma([[2, 3]], scale=[[1], [2]]),
        "count": stats.poisson(2),
        "flags": stats.bernoulli([0.2, 0.7]),
        "new": stats.Uniform(a=1, b=2),
    }

    def log_likelihood(theta):
        assert (theta["grid"] > 0).all() and theta["grid"].shape[-2:] == (2, 2)
        assert np.all(theta["count"] >= 0) and theta["flags"].dtype == np.int64
        assert 0 <= theta["flags"].min() <= theta["flags"].max() <= 1
        assert np.all((theta["new"] > 1) & (theta["new"] < 2))
        theta["grid"] *= -1  # the chain must not notice
        return 0.0 * theta["new"]

    model = cs.Model(prior, log_likelihood=log_likelihood, vectorized=vectorized)
    run = mcmc(model, chains=4, warmup=1000, draws=1500)
    summary, expected = run.summary(), [2, 3, 4, 6, 2, 0.2, 0.7, 1.5]
    assert list(summary.index[[1, 4, 6]]) == ["grid[0, 1]", "count", "flags[1]"]
    assert (abs(summary["estimate"] - expected) < 4 * summary["mcse"]).all()
    assert run.posterior["count"].dtype == np.int64


@both
def test_minus_infinity_marks_a_bound_far_from_a_flat_prior_s_first_draws(vectorized):
    """Five uniform draws on (0, top), of which the largest is 400: Pareto with shape 4."""
    model = cs.Model(
        {"top": cs.Flat(lower=0)},
        log_likelihood=lambda t: np.where(t["top"] > 400, -5 * np.log(t["top"]), -np.inf),
        vectorized=vectorized,
    )
    top = mcmc(model, draws=1000).posterior["top"].values
    assert top.min() > 400
    assert_mean(np.log(top / 400), 1 / 4)


@both
def test_statistics_describe_the_stored_draws(vectorized):
    data, prior = [1.0, 2.0], stats.gamma(2)
    run = mcmc(normal_mean(prior, data, vectorized), chains=3, warmup=100, draws=60)
    found = arrays(run)
    for group, draws in (("", 60), ("warmup_", 100)):
        mu = found[f"{group}posterior/mu"]
        assert mu.shape == (3, draws)
        expected = prior.logpdf(mu) + stats.norm.logpdf(data, mu[..., None]).sum(axis=-1)
        np.testing.assert_allclose(found[f"{group}sample_stats/lp"], expected)
        rates = found[f"{group}sample_stats/acceptance_rate"]
        np.testing.assert_array_equal(rates[:, 1:], np.diff(mu) != 0)


@both
def test_thinning_keeps_the_same_chain(vectorized):
    model = coin(vectorized=vectorized)
    full = arrays(mcmc(model, chains=2, warmup=100, draws=90))
    thinned = arrays(mcmc(model, chains=2, warmup=100, draws=30, thin=3))
    np.testing.assert_array_equal(thinned["posterior/p"], full["posterior/p"][:, 2::3])
    rates = full["sample_stats/acceptance_rate"].reshape(2, 30, 3).mean(axis=2)
    np.testing.assert_allclose(thinned["sample_stats/acceptance_rate"], rates)


def fragile(theta):
    if np.any(theta["x"] > 1):
        raise ValueError("too large")
    return np.where(theta["x"] < -1.5, np.nan, -0.5 * theta["y"].sum(axis=-1) ** 2)


@both
@pytest.mark.parametrize(("method", "own"), [(mcmc, {"thin": 3}), (temper, {"temperatures": 3})])
def test_bits_depend_on_neither_cuts_nor_extension(method, own, vectorized, store, monkeypatch):
    prior = {"x": stats.norm(), "y": stats.expon([0, -1])}
    model = cs.Model(prior, log_likelihood=fragile, vectorized=vectorized)
    arguments = {"chains": 2, "warmup": 130, "on_error": "record", **own}
    whole = arrays(method(model, draws=30, **arguments))
    assert len(np.unique(whole["failures/attempt"])) == len(whole["failures/attempt"]) > 0
    monkeypatch.setattr(sizing.Sizer, "size", lambda self, slots: 7 if vectorized else 3)
    assert_prefix(arrays(method(model, draws=11, store=store, **arguments)), whole)
    assert_same_bits(arrays(method(model, draws=30, store=store, **arguments)), whole)


def test_many_vectorised_chains_are_shared_between_lanes():
    p = mcmc(coin(vectorized=True), chains=131, warmup=200, draws=100).posterior["p"].values
    assert len(np.unique(p[:, -1])) == 131
    assert_mean(p, 0.75)


@pytest.mark.parametrize("warmup", [0, 1, 2, 7, 50, 1000, 12345])
def test_windows_cover_warm_up(warmup):
    assert [n for window in schedule(warmup) for n in window.iterations] == list(range(warmup))


@pytest.mark.parametrize("method", [mcmc, temper])
@pytest.mark.parametrize("warmup", [0, 1, 7])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_the_smallest_runs(method, warmup):
    run = method(coin(), chains=1, warmup=warmup, draws=1)
    assert run.posterior["p"].shape == (1, 1)
    assert np.isnan(run.summary()["mcse"]).all() and warned(run, "cannot be checked")


@pytest.mark.parametrize("method", [mcmc, temper])
@pytest.mark.parametrize("limits", [{"max_time": 1e-9}, {"max_time": 0.2, "warmup": 10**8}])
def test_a_run_without_draws_can_be_read(method, limits, store):
    run = method(coin(), store=store, **limits)
    assert run.status == "partial" and arrays(store)["posterior/p"].size == 0
    assert "p" in run.summary().index and run.summary()["estimate"].isna().all()
    assert len(run.warnings) == 1


def check_two_modes(seeds):
    for seed in seeds:
        for kernel in ("auto", "metropolis"):
            run = mcmc(two_modes(), seed=seed, kernel=kernel)
            if not run.warnings:
                assert_mean(run.posterior["x"] > 0, 0.8)


@pytest.mark.slow
def test_two_modes_are_weighed_or_warned_of():
    check_two_modes(range(2))


@pytest.mark.slow
def test_two_modes_over_many_seeds():
    check_two_modes(range(2, 100))


def test_pooled_tuning_does_not_hide_chains_in_separate_modes():
    def log_likelihood(theta):
        return -0.5 * ((abs(theta["x"]) - 1) / 1e-6) ** 2

    model = cs.Model({"x": stats.norm()}, log_likelihood=log_likelihood)
    run = mcmc(model, initial={"x": [-1, 1, 1, 1]}, chains=4, draws=500)
    assert warned(run, "The chains disagree") and warned(run, "parallel_tempering")


def test_a_mode_that_every_chain_leaves_in_warm_up_is_warned_of():
    """A spike as high as the main mode, but too light to hold a chain."""

    def log_likelihood(theta):
        return np.logaddexp(-0.5 * theta["x"] ** 2, -0.5 * ((theta["x"] - 20) / 1e-4) ** 2)

    model = cs.Model({"x": stats.uniform(-50, 100)}, log_likelihood=log_likelihood)
    run = mcmc(model, initial={"x": [20, 0, 0, 0]}, chains=4, warmup=4000)
    assert run.posterior["x"].max() < 10
    assert warned(run, "high density at x = 20")


def test_a_long_tail_is_not_taken_for_a_lost_mode():
    y, sds = np.array([[28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]])

    def log_likelihood(theta):
        return -0.5 * ((y - theta["mu"][:, None] - theta["tau"][:, None] * theta["z"]) / sds) ** 2

    prior = {"z": stats.norm(np.zeros(8)), "mu": stats.norm(0, 5), "tau": stats.halfcauchy(0, 5)}
    model = cs.Model(prior, log_likelihood=log_likelihood, vectorized=True)
    for seed in range(4, 6):  # each has a chain in warm-up at twice the greatest draw of tau
        assert not warned(mcmc(model, seed=seed), "miss a mode")


def test_a_ridge_that_warm_up_follows_in_is_not_taken_for_a_lost_mode():
    """Far along it the density is as high as in the bulk, but there is little room."""
    y = np.random.default_rng(0).normal(0, 0.4, 80)

    def pull(theta):
        return (y - theta["mu"] - theta["tau"] * theta["z"]) / 0.2**2

    def gradient(theta):
        r = pull(theta)
        return {"z": theta["tau"] * r, "mu": r.sum(), "tau": r @ theta["z"]}

    prior = {"z": stats.norm(np.zeros(80)), "mu": stats.norm(0, 5), "tau": stats.halfnorm(0, 2)}
    model = cs.Model(
        prior, log_likelihood=lambda t: -0.5 * 0.2**2 * (pull(t) ** 2).sum(), gradient=gradient
    )
    run = mcmc(model, initial={"mu": -1.5, "tau": 1.6, "z": (y + 1.5) / 1.6}, chains=4)
    assert run.warnings == []


@pytest.mark.parametrize("vectorized", [False, True])
def test_jumps_follow_a_skewed_posterior(vectorized):
    """With a symmetric t, 54% of the proposals are accepted."""
    prior = {"x": stats.expon(np.zeros(4))}
    model = cs.Model(prior, log_likelihood=lambda theta: -theta["x"], vectorized=vectorized)
    run = mcmc(model, draws=1000)
    assert run.tree["sample_stats/acceptance_rate"].mean() > 0.65
    summary = run.summary()
    assert (abs(summary["estimate"] - 0.5) < 4 * summary["mcse"]).all()


def test_frozen_chains():
    model = cs.Model({"x": cs.Flat()}, log_likelihood=lambda t: 0.0 if t["x"] == 0 else -np.inf)
    run = mcmc(model, chains=4, initial={"x": 0}, warmup=100, draws=300)
    assert warned(run, "4 of 4 chains are frozen") and warned(run, "steps are too large")
    assert run.summary().loc["x", ["mcse", "ess_bulk", "r_hat"]].isna().all()


@both
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_an_improper_posterior_is_warned_of(vectorized):
    prior = {"x": cs.Flat(), "y": stats.norm()}
    model = cs.Model(prior, log_likelihood=lambda t: 0.0 * t["y"], vectorized=vectorized)
    assert warned(mcmc(model, chains=4, draws=500), "The chains disagree")


def test_untuned_and_short_runs_say_what_to_change():
    run = mcmc(coin(), warmup=0, draws=200, chains=1, initial={"p": 0.7})
    for words in ("steps are too small", "effective sample size is below", "With one chain"):
        assert warned(run, words)


@pytest.mark.slow
def test_stated_errors_match_the_spread_over_seeds():
    rows = [mcmc(coin(), seed=s, warmup=300, draws=500).summary().loc["p"] for s in range(200)]
    scores = [(row["estimate"] - 0.75) / row["mcse"] for row in rows]
    assert abs(np.mean(scores)) < 4 / 200**0.5
    assert abs(np.std(scores) - 1) < 4 / 400**0.5
