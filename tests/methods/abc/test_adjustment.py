import numpy as np
import pytest
from scipy import stats

import compstat_dist as cs
from tests.engine.models import coin
from tests.methods.abc.models import (
    abc,
    assert_honest,
    assert_mean,
    assert_near,
    batched,
    normal_mean,
    simulate,
    smc,
)

both = pytest.mark.parametrize("method", [abc, smc])


@both
def test_it_is_exact_for_a_linear_normal_model(method):
    model = normal_mean(derived=lambda t: {"square": t["m"] ** 2})
    run = method(model, 2.0, epsilon=1.5, draws=5000, adjust="linear")
    assert_near(run.summary().loc["m"], 1)
    assert_near(run.summary().loc["square"], 1.5)
    np.testing.assert_array_equal(run.posterior["square"], run.posterior["m"] ** 2)
    assert run.tree["unadjusted/m"].mean() < 0.9
    assert_near(
        run.summary().loc["log_evidence"], np.log(np.diff(stats.norm(0, 2**0.5).cdf([0.5, 3.5]))[0])
    )
    assert run.warnings == []


@both
def test_draws_stay_inside_the_bounds(method):
    model = coin(lambda t, rng: rng.normal(t["p"], 0.1), vectorized=True)
    run = method(model, 1.05, epsilon=0.4, draws=5000, adjust="linear")
    exact = stats.truncnorm(-10.5, -0.5, 1.05, 0.1)
    assert run.posterior["p"].max() < 1
    assert_near(run.summary().loc["p"], exact.mean())
    assert_mean(run, lambda d: d["p"] > exact.ppf(0.9), 0.1)


def test_a_scale_is_moved_on_the_log_scale():
    model = batched({"s": stats.lognorm(1)}, lambda t, rng: rng.normal(np.log(t["s"])))
    run = abc(model, -2.0, epsilon=1.5, draws=5000, adjust="linear")
    assert_mean(run, lambda d: np.log(d["s"]), -1)
    assert_mean(run, lambda d: (np.log(d["s"]) + 1) ** 2, 0.5)


@both
def test_modes_stay_apart(method):
    """One line through both would be flat, and leave each as wide as the tolerance."""
    model = batched({"x": stats.uniform(-10, 20)}, lambda t, rng: rng.normal(np.abs(t["x"]), 0.1))
    run = method(model, 5.0, epsilon=1.5, draws=3000, adjust="linear")
    assert_mean(run, lambda d: d["x"] > 0, 0.5)
    assert_mean(run, lambda d: (np.abs(d["x"]) - 5) ** 2, 0.01)
    assert run.warnings == []


def test_a_relation_that_is_not_linear_is_doubted():
    model = batched({"x": stats.uniform(-3, 6)}, lambda t, rng: rng.normal(t["x"] ** 2, 0.05))
    run = abc(model, 0.1, epsilon=2, draws=2000, adjust="linear")
    assert any("still disagree about x" in warning for warning in run.warnings)


def test_a_constraint_and_a_simplex_hold():
    ordered = batched(
        {"a": stats.norm(), "b": stats.norm()},
        lambda t, rng: rng.normal([t["a"], t["b"]], 0.3).T,
        constraint=lambda t: t["a"] < t["b"],
        derived=lambda t: {"gap": t["b"] - t["a"]},
    )
    run = abc(ordered, [0.3, 0], epsilon=1.2, adjust="linear")
    assert run.posterior["gap"].min() > 0
    assert any("only part of the way" in warning for warning in run.warnings)
    stored = abc(simulate(ordered, draws=5000), [0.3, 0], draws=500, adjust="linear")
    assert any("not its constraint" in warning for warning in stored.warnings)
    assert any("draws lack gap" in warning for warning in stored.warnings)

    shares = batched({"w": stats.dirichlet([1, 1, 1])}, lambda t, rng: rng.multinomial(50, t["w"]))
    run = abc(shares, [25, 15, 10], epsilon=7, adjust="linear")
    np.testing.assert_allclose(run.posterior["w"].sum("w_dim_0"), 1)
    assert_near(run.summary().loc["w[0]"], 26 / 53)


def test_what_cannot_be_moved_is_said():
    prior = {"m": stats.norm(), "k": stats.poisson(2)}
    model = batched(prior, lambda t, rng: rng.normal(t["m"] + t["k"], size=(9, len(t["m"]))).T)
    run = abc(model, np.full(9, 2.0), draws=30, adjust="linear")
    np.testing.assert_array_equal(run.posterior["m"][0], run.tree["unadjusted/m"])
    assert run.posterior["k"].dtype == np.int64
    assert any("was not adjusted" in warning for warning in run.warnings)
    assert any("k still has the error" in warning for warning in run.warnings)
    with pytest.raises(cs.InputError, match="has none"):
        abc(batched({"k": stats.poisson(2)}, min), 2, adjust="linear")


def test_exact_matches_and_no_matches():
    options = {"epsilon": 0, "draws": 200, "simulations": 5000}
    plain, moved = (abc(coin(), 8, adjust=adjust, **options) for adjust in (None, "linear"))
    assert moved.posterior.equals(plain.posterior)
    assert abc(coin(), 8.5, adjust="linear", **options).status == "partial"


@pytest.mark.slow
@both
def test_stated_errors_include_those_of_the_slopes(method):
    model = batched({"m": stats.norm([0] * 4)}, lambda t, rng: rng.normal(t["m"]))
    options = {"epsilon": 3, "draws": 500, "adjust": "linear"}
    tables = [method(model, [2] * 4, seed=seed, **options).summary() for seed in range(120)]
    assert_honest(tables, {"m[0]": 1, "m[3]": 1})
