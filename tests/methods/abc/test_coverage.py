import numpy as np
import pytest
from scipy import stats

import compstat_dist as cs
from tests.engine.models import coin
from tests.methods.abc.models import FIXED, assert_near, batched, normal_mean, simulate


def check(model, observed, **options):
    return cs.abc_coverage(model, observed, **FIXED | options)


@pytest.mark.parametrize("distance", [None, "mad", lambda a, b: np.abs(a - b)])
def test_a_loose_tolerance_fails_and_a_tight_one_passes(distance):
    stored = simulate(normal_mean(0.1), draws=5000)
    loose, tight = (check(stored, 0.5, draws=n, distance=distance) for n in (2000, 100))
    assert "too wide for m" in loose.warnings[0]
    assert tight.warnings == []
    assert_near(tight.summary(0.8).loc["m"], 0.8)


def test_adjustment_mends_a_loose_tolerance():
    run = check(
        normal_mean(0.1), 0.5, epsilon=0.5, simulations=2000, adjust="linear", replicates=60
    )
    assert run.warnings == []
    assert run.summary().loc["m", "pvalue"] > 0.001


def test_a_posterior_that_is_pulled_toward_the_prior_is_called_off_centre():
    run = check(normal_mean(0.5), 2.5, epsilon=1.5, simulations=10_000)
    assert "too low for m" in run.warnings[0]


def test_discrete_parameters_have_uniform_ranks():
    model = batched({"k": stats.bernoulli(0.3)}, lambda t, rng: rng.binomial(3, 0.3 + 0.4 * t["k"]))
    assert check(model, 2, epsilon=0, simulations=5000).warnings == []


def test_a_check_without_power_says_so():
    starved, few = check(normal_mean(), 0, epsilon=0.001, simulations=1000, replicates=20).warnings
    assert "had under 20 draws" in starved
    assert "20 replicates" in few
    with pytest.raises(cs.InputError, match="replicates=200 needs more"):
        check(coin(), 8, draws=10, simulations=100)


@pytest.mark.slow
def test_an_exact_method_is_seldom_blamed():
    options = {"epsilon": 0, "draws": 200, "simulations": 4000, "replicates": 100}
    runs = (check(coin(vectorized=True), 8, seed=seed, **options) for seed in range(100))
    pvalues = np.array([run.summary().loc["p", "pvalue"] for run in runs])
    assert np.mean(pvalues < 0.05) < 0.05 + 3 * np.sqrt(0.05 * 0.95 / 100)


def test_fits_of_few_draws_raise_no_false_alarms():
    """The data say nothing of these 200 parameters, so each one's fit is exact."""
    model = cs.Model(
        {"b": stats.norm(np.zeros(200))},
        simulator=lambda t, rng: rng.normal(size=len(t["b"])),
        vectorized=True,
    )
    check = cs.abc_coverage(model, 0.0, epsilon=1, draws=40, seed=1, scheduler="sync")
    assert (check.summary()["pvalue"] < 0.05).mean() < 0.05 + 4 * np.sqrt(0.05 * 0.95 / 200)
