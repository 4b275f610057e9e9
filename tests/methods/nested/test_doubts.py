"""What `nested_sampling` refuses, and what it warns of."""

import numpy as np
import pytest
from scipy import stats

import compstat_dist as cs
from tests.methods.mcmc.models import coin, normal_mean, warned
from tests.methods.nested.models import correlated, nest


def of(log_likelihood, name="x", **parts):
    return cs.Model({name: stats.uniform()}, log_likelihood=log_likelihood, **parts)


@pytest.mark.parametrize("method", [cs.nested_sampling, cs.parallel_tempering, cs.smc])
@pytest.mark.parametrize("prior", [cs.Flat(), cs.Flat(lower=0), lambda t: cs.Flat(lower=t["a"])])
def test_an_improper_prior_is_refused(method, prior):
    model = cs.Model({"a": stats.norm(), "mu": prior}, log_likelihood=lambda t: -(t["mu"] ** 2))
    with pytest.raises(cs.InputError, match="'mu' is improper"):
        method(model)


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (coin(), {"live_points": 5}, "live_points"),
        (coin(), {"live_points": 100.5}, "live_points"),
        (coin(), {"dlogz": 0}, "dlogz must be a positive number"),
        (coin(), {"dlogz": np.nan}, "dlogz must be a positive number"),
        (coin(), {"steps": 0}, "steps"),
        (coin(), {"batch": -1}, "batch"),
        (coin(), {"nlive": 500}, "live_points"),
        (of(None), {}, "needs a log_likelihood"),
        (of(lambda t: 0.0, "log_weight"), {}, "rename that parameter"),
        (of(lambda t: 0.0, derived=lambda t: {"log_weight": 1}), {}, "rename that quantity"),
        (of(lambda t: t["x"].sum(), vectorized=True), {}, "for a batch of"),
        (of(lambda t: -np.inf), {"live_points": 30}, "-inf at all but 0 of 7,680 draws"),
    ],
)
def test_bad_input(model, arguments, message):
    with pytest.raises(cs.InputError, match=message):
        nest(model, **arguments)


def test_a_failure_names_its_inputs():
    with pytest.raises(cs.UserCodeError, match=r"returned NaN\nInputs: x = 0\.[89]"):
        nest(of(lambda t: np.nan if t["x"] > 0.8 else t["x"]))


def test_a_likelihood_that_always_fails_stops_soon():
    with pytest.raises(cs.UserCodeError, match="first 100 calls all failed"):
        nest(of(lambda t: np.nan), on_error="record")


@pytest.mark.slow
@pytest.mark.parametrize("on_error", ["raise", "record"])
def test_a_likelihood_that_always_breaks_down_says_so(on_error):
    with pytest.raises(cs.UserCodeError, match="ZeroDivisionError"):
        nest(of(lambda t: t["x"] / 0), on_error=on_error)


def test_an_overflow_beside_the_peak_is_a_failure():
    with pytest.raises(cs.UserCodeError, match="OverflowError"):
        nest(of(lambda t: 20 * t["x"] if t["x"] < 0.9 else 10.0**400))


def test_short_chains():
    assert warned(nest(correlated(8)[0], steps=2, live_points=200), "set steps to 8 or more")


def test_a_random_likelihood():
    noise = np.random.default_rng(1)
    model = of(lambda t: noise.normal(0, 4, len(t["x"])), vectorized=True)
    assert warned(nest(model, live_points=60, steps=20), "stayed close to their parents")


def test_too_few_live_points():
    assert warned(nest(correlated(4)[0], live_points=30), "Raise live_points to 100")


def test_a_large_error():
    run = nest(normal_mean(stats.norm(0, 1e17), [0.0]), live_points=30)
    assert warned(run, "too large to tell close models apart")


def test_few_draws_of_positive_likelihood():
    model = of(lambda t: np.where(t["x"] < 0.002, np.log(t["x"]), -np.inf), vectorized=True)
    run = nest(model, live_points=100)
    assert warned(run, "of 25,600 draws from the prior had a positive likelihood")
    row = run.summary().loc["log_evidence"]
    assert abs(row["estimate"] - np.log(0.002**2 / 2)) < 4 * row["mcse"]


def test_an_unfinished_run_has_no_estimates_and_is_not_compared():
    runs = {"cut": nest(correlated(30)[0], max_time=0.5), "whole": nest(coin())}
    assert runs["cut"].summary()["estimate"].isna().all()
    with pytest.raises(cs.InputError, match=r"'cut' has no estimate.*same call carries on"):
        cs.compare(runs)
