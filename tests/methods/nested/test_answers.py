"""`nested_sampling` against known answers, over every part of a model."""

import numpy as np
import pytest
from scipy import special, stats

import compstat_dist as cs
from tests.methods.mcmc.models import (
    assert_row,
    coin,
    cubic,
    log_normal,
    normal_mean,
    two_modes,
    warned,
)
from tests.methods.nested.models import correlated, nest


def batched(prior, log_likelihood, **parts):
    return cs.Model(prior, log_likelihood=log_likelihood, vectorized=True, **parts)


def assert_share(drawn, expected):
    """Resampling at most doubles the variance of the weighted particles."""
    drawn = np.asarray(drawn)
    assert abs(drawn.mean() - expected) < 4 * (2 * expected * (1 - expected) / drawn.size) ** 0.5


@pytest.mark.parametrize(
    ("model", "label", "mean", "log_evidence"),
    [
        (coin(), "p", 0.75, -2.39790),
        (coin(79, 100, vectorized=True), "p", 0.78431, -4.61512),
        (normal_mean(stats.Normal(mu=0, sigma=10), [0.0]), "mu", 0, -3.22650),
        (normal_mean(stats.norm(), [1.0, 2.0], vectorized=False), "mu", 1, -3.38718),
        (normal_mean(stats.cauchy(), [0.0]), "mu", 0, np.log(special.voigt_profile(0, 1, 1))),
        (normal_mean(cs.Flat(-1e9, 1e9), [3.0]), "mu", 3, -np.log(2e9)),
    ],
)
def test_one_parameter(model, label, mean, log_evidence):
    run = nest(model)
    assert_row(run, label, mean)
    assert_row(run, "log_evidence", log_evidence)
    assert run.warnings == []


def test_cubic():
    run = nest(cubic())
    assert_row(run, "log_evidence", -4.30275)
    assert_row(run, "t", -0.2668)
    assert_share(run.posterior["t"] < -1.1547, 0.3015)
    assert_share(run.posterior["t"] > 1.1547, 0.1981)


@pytest.mark.parametrize("vectorized", [False, True])
def test_two_modes(vectorized):
    run = nest(two_modes(vectorized))
    assert_row(run, "x", 0.8 * 6 - 0.2 * 6)
    assert_share(run.posterior["x"] > 0, 0.8)
    assert_row(run, "log_evidence", -np.log(100))
    assert run.warnings == []


def test_the_store():
    run = nest(normal_mean(stats.norm(0, 10), [0.0]))
    tree, row = run.tree, run.summary().loc["log_evidence"]
    assert special.logsumexp(tree["particles/log_weight"]) == pytest.approx(row["estimate"])
    assert (np.diff(tree["particle_stats/log_likelihood"]) >= 0).all()
    assert stats.kstest(tree["prior/mu"][0], stats.norm(0, 10).cdf).pvalue > 1e-3
    assert run.posterior.sizes == {"chain": 1, "draw": round(run.summary().loc["mu", "ess"])}
    information = (np.log(101) - 100 / 101) / 2
    assert abs(row["information"] - information) < 4 * row["mcse"]


def test_calls_are_counted(tmp_path):
    def log_likelihood(theta):
        with (tmp_path / "calls").open("a") as file:
            print(len(theta["x"]), file=file)
        return -(theta["x"] ** 2)

    run = nest(batched({"x": stats.norm()}, log_likelihood), batch=50)
    sizes = np.loadtxt(tmp_path / "calls")
    assert run.summary().loc["log_evidence", "calls"] == sizes.sum()
    assert sizes.max() <= 50


def test_correlated_parameters():
    model, log_evidence = correlated(5)
    assert_row(nest(model), "log_evidence", log_evidence)


@pytest.mark.parametrize("floor", [-np.inf, np.nan, -1e300, -1e4])
@pytest.mark.parametrize("edge", [0.3, 0.02])
def test_a_floor_under_most_of_the_prior(floor, edge):
    model = batched(
        {"p": stats.uniform()}, lambda t: np.where(t["p"] < edge, np.log(t["p"]), floor)
    )
    run = nest(model, on_error="record", live_points=100)
    assert_row(run, "log_evidence", np.log(edge**2 / 2))
    assert_row(run, "p", 2 * edge / 3)
    assert warned(run, "calls failed") == np.isnan(floor)


def test_a_cake_of_narrow_tiers():
    """Each tier covers a twentieth of the one below, and holds about as much of the evidence."""

    def log_likelihood(theta):
        tier = np.floor(-np.log(abs(theta["x"]).max(axis=-1)) * 2 / np.log(20))
        return np.log(20) * np.minimum(tier, 4)

    run = nest(batched({"x": stats.uniform([-1, -1], 2)}, log_likelihood))
    assert_row(run, "log_evidence", np.log(4 * 0.95 + 1))
    assert run.summary().loc["log_evidence", "mcse"] < 0.2
    assert run.warnings == []


def test_a_constant_likelihood_is_exact_but_may_hide_a_peak():
    run = nest(batched({"x": stats.norm()}, lambda t: np.full(len(t["x"]), -2.0)))
    row = run.summary().loc["log_evidence"]
    assert row["estimate"] == pytest.approx(-2)
    assert row["mcse"] < 1e-3
    assert_row(run, "x", 0)
    assert warned(run, "had one value at all 6,400 draws")


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_discrete_parameter(vectorized):
    prior = {"k": stats.poisson(4)}
    run = nest(cs.Model(prior, log_likelihood=lambda t: -0.5 * t["k"], vectorized=vectorized))
    assert_row(run, "k", 4 * np.exp(-0.5))
    assert_row(run, "log_evidence", 4 * np.expm1(-0.5))
    assert run.posterior["k"].dtype == np.int64


def test_indicators_beside_a_continuous_parameter():
    gains = np.linspace(-3, 3, 8)
    prior = {"on": stats.bernoulli(np.full(8, 0.3)), "mu": stats.norm(0, 10)}
    run = nest(batched(prior, lambda t: t["on"] @ gains + log_normal(0.0, t["mu"], 1.0)))
    totals = 0.7 + 0.3 * np.exp(gains)
    assert_row(run, "log_evidence", np.log(totals).sum() - 3.22650)
    for index in (0, 4, 7):
        assert_row(run, f"on[{index}]", 1 - 0.7 / totals[index])


def test_a_dependent_prior():
    prior = {"top": stats.norm(), "mu": lambda t: stats.norm(t["top"], 1)}
    model = cs.Model(prior, log_likelihood=lambda t: log_normal(2.0, t["mu"], 1.0))
    run = nest(model, live_points=60)
    assert_row(run, "log_evidence", log_normal(2, 0, 3))
    assert_row(run, "top", 2 / 3)


def test_multivariate_priors():
    counts, covariance = np.array([6, 1, 3]), np.array([[1, 0.8], [0.8, 1]])

    def log_likelihood(theta):
        return np.log(theta["shares"]) @ counts + log_normal(1.0, theta["x"], 0.5).sum(axis=-1)

    prior = {"shares": stats.dirichlet([1, 1, 1]), "x": stats.multivariate_normal(cov=covariance)}
    run = nest(batched(prior, log_likelihood))
    expected = special.gammaln(counts + 1).sum() - special.gammaln(13) + np.log(2)
    expected += stats.multivariate_normal(cov=covariance + np.eye(2) / 2).logpdf([1, 1])
    assert_row(run, "log_evidence", expected)
    assert_row(run, "shares[0]", 7 / 13)


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_constraint_renormalises_the_prior(vectorized):
    def log_likelihood(theta):
        assert np.all(theta["low"] < theta["high"])
        return 5 * np.log(theta["high"] - theta["low"])

    model = cs.Model(
        {"low": stats.uniform(), "high": stats.uniform()},
        log_likelihood=log_likelihood,
        constraint=lambda t: t["low"] < t["high"],
        derived=lambda t: {"gap": t["high"] - t["low"]},
        vectorized=vectorized,
    )
    run = nest(model, live_points=200)
    assert_row(run, "log_evidence", np.log(2 * special.beta(6, 2)))
    assert_row(run, "gap", 6 / 8)


def test_a_vague_prior_under_which_a_textbook_formula_overflows():
    y = np.array([0.5, -1.0, 2.0, 0.3])

    def log_likelihood(theta):
        with np.errstate(all="ignore"):
            return log_normal(y, 0.0, 1 / theta["tau"][:, None])

    run = nest(batched({"tau": stats.gamma(0.01, scale=100)}, log_likelihood))
    assert_row(run, "log_evidence", stats.multivariate_t(shape=np.eye(4), df=0.02).logpdf(y))


def test_a_smaller_dlogz_finds_a_spike_within_a_slab():
    def log_likelihood(theta):
        slab, spike = (log_normal(theta["x"], 0.0, v).sum(axis=-1) for v in (1e-2, 1e-8))
        return np.logaddexp(slab, spike + np.log(9))

    run = nest(batched({"x": stats.uniform([-1, -1], 2)}, log_likelihood), dlogz=1e-6)
    assert_row(run, "log_evidence", np.log(10 / 4))
