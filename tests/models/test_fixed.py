"""A number or an array in the prior dict."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import compstat_dist as cs
from compstat_dist.models.prior_draws import sample_prior
from compstat_dist.models.space import Space
from tests.models.answers import SYNC, assert_near, slow

PRIOR = {"sigma": 2.0, "mu": stats.norm(0, 2), "y": [1.0, 3.0]}
MEAN = 4 / 3  # of the posterior of mu
EVIDENCE = stats.multivariate_normal([0, 0], [[8, 4], [4, 8]]).logpdf([1, 3])


def residuals(theta):
    return (theta["y"].T - theta["mu"]) / theta["sigma"]


def log_likelihood(theta):
    return -0.5 * (residuals(theta) ** 2).sum(axis=0) - np.log(math.tau * theta["sigma"] ** 2)


def normal_model(vectorized=False, **changes):
    return cs.Model(
        PRIOR | changes,
        log_likelihood=log_likelihood,
        gradient=lambda t: {"mu": residuals(t).sum(axis=0) / t["sigma"]},
        simulator=lambda t, rng: rng.normal(t["mu"], t["sigma"] / math.sqrt(2)),
        constraint=lambda t: t["mu"] < 100 * t["sigma"],
        derived=lambda t: {"z": t["mu"] / t["sigma"]},
        vectorized=vectorized,
    )


FITS = {
    "walk": lambda m: cs.mcmc(m, kernel="metropolis", chains=4, draws=300, warmup=200, **SYNC),
    "nuts": lambda m: cs.mcmc(m, kernel="nuts", chains=4, draws=500, **SYNC),
    "tempering": lambda m: cs.parallel_tempering(m, temperatures=3, draws=200, warmup=100, **SYNC),
    "smc": lambda m: cs.smc(m, draws=1000, **SYNC),
    "nested": lambda m: cs.nested_sampling(m, live_points=200, **SYNC),
    "abc": lambda m: cs.abc_rejection(m, 2.0, draws=200, epsilon=0.2, adjust="linear", **SYNC),
    "abc_smc": lambda m: cs.abc_smc(m, 2.0, draws=300, epsilon=0.2, **SYNC),
}


@pytest.mark.parametrize("vectorized", [pytest.param(False, marks=slow), True])
@pytest.mark.parametrize(
    "method", [m if m in ("walk", "abc") else pytest.param(m, marks=slow) for m in FITS]
)
def test_every_function_gets_the_values_and_no_result_has_them(method, vectorized):
    run = FITS[method](normal_model(vectorized))
    summary = run.summary()
    assert set(run.posterior) == {"mu", "z"}
    assert_near(summary.loc["mu"], MEAN)
    assert_near(summary.loc["z"], MEAN / 2)
    if method in ("tempering", "smc", "nested"):
        assert_near(summary.loc["log_evidence"], EVIDENCE)
    assert not any("frozen" in one or "one value" in one for one in run.warnings)


def test_aic_counts_the_free_parameters():
    summary = cs.maximum_likelihood(normal_model(), starts=2, **SYNC).summary()["estimate"]
    assert summary["mu"] == pytest.approx(2, abs=1e-4)
    assert summary["aic"] == pytest.approx(2 - 2 * summary["log_likelihood"])


def test_values_keep_their_type_and_order_and_are_safe_from_edits():
    weights = np.ones((2, 3))
    prior = {"n": 10, "p": stats.uniform(), "on": True, "w": weights, "k": pd.Series([1, 2])}
    model = cs.Model(prior, derived=lambda theta: theta)
    weights[:] = 0
    model.derived({"p": 0.5})["w"][:] = 0
    theta = model.derived({"p": 0.5})
    assert list(theta) == list(prior) and list(model.prior) == ["p"]
    assert type(theta["n"]) is int and theta["on"] is True and theta["k"].dtype == np.int64
    assert (theta["w"] == 1).all()
    batch = cs.Model(prior, derived=lambda theta: theta, vectorized=True).derived({"p": np.ones(5)})
    assert batch["n"].tolist() == [10] * 5 and batch["w"].shape == (5, 2, 3)


def test_a_dependent_prior_gets_them_wherever_they_are_listed():
    model = cs.Model(
        {
            "first": lambda t: stats.norm(0, t["tau"]),
            "x": lambda t: stats.norm(t["first"], t["tau"] * t["w"]),
            "tau": 3.0,
            "w": [1, 2],
        }
    )
    draws = sample_prior(model, 100, np.random.default_rng(1))
    assert stats.kstest((draws["x"][:, 1] - draws["first"]) / 6, "norm").pvalue > 1e-4
    np.testing.assert_allclose(Space(model).by_bijectors(np.ones((1, 3)))[0], [[3, 6, 9]])


@slow
def test_a_dependent_prior_that_reads_them_is_still_traced():
    prior = {"w": [1, 2], "a": stats.norm(), "x": lambda t: stats.norm(t["a"], t["w"])}
    assert Space(cs.Model(prior)).table is not None


@pytest.mark.parametrize("vectorized", [False, True])
def test_gibbs_draws_and_proposals_get_them(vectorized):
    def draw(theta, rng):
        return {"mu": rng.normal(theta["y"].sum(axis=-1) / 3, theta["sigma"] / math.sqrt(3))}

    def propose(theta, rng):
        return {"mu": rng.normal(theta["mu"], theta["sigma"])}, 0

    kernel = [cs.kernels.Gibbs("mu", draw), cs.kernels.Metropolis("mu", propose=propose)]
    run = cs.mcmc(normal_model(vectorized), kernel=kernel, chains=2, draws=100, warmup=0, **SYNC)
    assert_near(run.summary().loc["mu"], MEAN)


@slow
@pytest.mark.parametrize("vectorized", [False, True])
def test_jax_gets_them(vectorized):
    pytest.importorskip("jax")

    def terms(theta):
        return -0.5 * ((theta["y"].at[0].get() + theta["y"][1]) / 2 - theta["mu"]) ** 2 / 2

    model = cs.Model(PRIOR, log_likelihood=terms, gradient="jax", vectorized=vectorized)
    assert_near(cs.mcmc(model, chains=4, draws=300, warmup=200, **SYNC).summary().loc["mu"], MEAN)


@slow
@pytest.mark.parametrize("prior", [PRIOR, normal_model(vectorized=True)])
def test_build_gets_them_unbatched(prior):
    def build(theta):
        assert theta["y"].shape == (2,)
        return cs.GaussianStateSpace(
            1, 1, 0, theta["sigma"] ** 2, initial_mean=theta["mu"], initial_cov=0
        )

    run = cs.pmmh(prior, build, [1, 3], particles=2, chains=2, draws=300, warmup=100, **SYNC)
    assert_near(run.summary().loc["mu"], MEAN)
    summary = cs.smc2(prior, build, [1, 3], particles=2, draws=400, **SYNC).summary()
    assert_near(summary.loc["log_evidence"], EVIDENCE)


def test_a_changed_value_or_function_is_named(store):
    def model(sigma=2.0, shift=0):
        prior = PRIOR | {"sigma": sigma}
        return cs.Model(prior, simulator=lambda t, rng: rng.normal(t["mu"] + shift, t["sigma"]))

    options = SYNC | {"store": store}
    cs.simulate(model(), draws=5, **options)
    assert cs.simulate(model(), draws=10, **options).status == "complete"
    with pytest.raises(cs.InputError, match="the fixed value of sigma differs"):
        cs.simulate(model(sigma=2.5), draws=10, allow_changed_code=True, **options)
    with pytest.raises(cs.InputError, match=r"shift \(from 0 to 1\)"):
        cs.simulate(model(shift=1), draws=10, **options)
    other = cs.Model(PRIOR, simulator=lambda t, rng: rng.normal(t["mu"]))
    with pytest.raises(cs.InputError, match=r"simulator.* changed"):
        cs.simulate(other, draws=10, **options)


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_model_with_nothing_free_is_simulated_but_not_fitted(vectorized):
    model = normal_model(vectorized, mu=5)
    assert_near(cs.simulate(model, draws=200, **SYNC).summary().iloc[0], 5)
    run = cs.simulate(model, draws=20, given=pd.DataFrame({"unused": [1, 2]}), **SYNC)
    assert any("unused" in warning for warning in run.warnings)
    for fit in (cs.mcmc, cs.smc, cs.maximum_likelihood, lambda m: cs.abc_rejection(m, 1.0)):
        with pytest.raises(cs.InputError, match="every parameter is fixed"):
            fit(model)
    with pytest.raises(cs.InputError, match="every parameter is fixed"):
        cs.pmmh({"a": 1}, lambda theta: None, [1.0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: cs.mcmc(m, initial={"sigma": 2.0}), "initial: 'sigma' is fixed"),
        (lambda m: cs.mcmc(m, kernel=cs.kernels.Slice("sigma")), "kernel: 'sigma' is fixed"),
        (lambda m: cs.simulate(m, given=pd.DataFrame({"sigma": [1]})), "given: 'sigma' is fixed"),
        (lambda m: cs.Model({"p": (0, 1)}), "For bounds, use cs.Flat"),
        (lambda m: cs.Model({"p": [1, np.nan]}), "cannot be fixed at NaN"),
        (lambda m: cs.Model({"p": []}), "an empty array"),
        (lambda m: cs.Model({"p": "2"}), "a number or an array that fixes it"),
        (lambda m: cs.Model({"a/b": 1}), "cannot be a name"),
        (lambda m: cs.Model(PRIOR, simulator=lambda theta: 0), r"function of \(theta, rng\)"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(cs.InputError, match=message):
        call(normal_model())
