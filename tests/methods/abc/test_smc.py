import tracemalloc

import numpy as np
import pytest
from scipy import stats

import compstat_dist as cs
from compstat_dist.engine import driver
from tests.engine.models import calls, coin, logged, toss
from tests.methods.abc.models import (
    CUBIC,
    MODE_EDGES,
    abc,
    assert_honest,
    assert_mean,
    assert_near,
    batched,
    cubic_model,
    normal_mean,
    simulate,
    smc,
)
from tests.stores import arrays, assert_same_bits


def spent(run):
    return run.tree.attrs["result"]["simulations"]


@pytest.mark.parametrize(("epsilon", "acceptance", "mean", "sd", "masses"), CUBIC)
def test_the_cubic(epsilon, acceptance, mean, sd, masses):
    run = smc(cubic_model(), 2.0, epsilon=epsilon, draws=10_000)
    table = run.summary()
    assert_near(table.loc["t"], mean)
    assert_near(table.loc["log_evidence"], np.log(acceptance))
    assert_mean(run, lambda d: (d["t"] - mean) ** 2, sd**2)
    for mode, mass in enumerate(masses):
        assert_mean(run, lambda d, mode=mode: np.digitize(d["t"], MODE_EDGES) == mode, mass)
    assert (run.status, run.warnings) == ("complete", [])
    assert table.loc["log_evidence", "epsilon"] == epsilon


def test_it_needs_far_fewer_simulations_than_rejection():
    run = smc(cubic_model(False), 2.0, epsilon=0.1)
    table = run.summary()
    assert_near(table.loc["t"], -0.2668)
    assert_near(table.loc["log_evidence"], -4.30275 + np.log(0.2))
    assert spent(run) / table.loc["t", "ess"] < 0.15 / np.exp(table.loc["log_evidence", "estimate"])


@pytest.mark.parametrize("rule", [{"epsilon": 0}, {"simulations": 10**6}])
def test_zero_tolerance_gives_the_exact_posterior(rule):
    run = smc(coin(vectorized=True), 8, draws=4000, **rule)
    assert_near(run.summary().loc["p"], 0.75)
    assert_mean(run, lambda d: d["p"] < stats.beta(9, 3).ppf(0.1), 0.1)
    assert_near(run.summary().loc["log_evidence"], -np.log(11))
    assert run.status == "complete"
    assert spent(run) < 11 * 4000


def test_the_store_holds_weights_and_every_generation():
    run = smc(cubic_model(), 2.0, epsilon=0.5, draws=500)
    tree, row = run.tree, run.summary().loc["t"]
    weights = np.exp(tree["particles/log_weight"].values)
    assert row["estimate"] == pytest.approx(weights @ tree["particles/t"].values)
    assert row["ess"] == pytest.approx(1 / np.square(weights).sum())
    assert run.posterior.sizes == {"chain": 1, "draw": 500}
    assert np.isin(run.posterior["t"], tree["particles/t"]).all()
    assert tree["sample_stats/distance"].max() <= 0.5
    epsilons, born = tree["generations/epsilon"].values, tree["populations/generation"].values
    assert len(epsilons) > 3
    assert (np.diff(epsilons) < 0).all()
    assert (tree["population_stats/distance"].values <= epsilons[born]).all()
    np.testing.assert_allclose(np.bincount(born, np.exp(tree["populations/log_weight"])), 1)


def test_no_simulation_is_wasted_on_any_scheduler(tmp_path, three_workers):
    for name, rule in {"epsilon": {"epsilon": 0}, "budget": {"simulations": 333}}.items():
        model = coin(logged(tmp_path / name, toss))
        run = smc(model, 8, draws=100, scheduler=three_workers, **rule)
        assert len(calls(tmp_path / name)) == spent(run)
    assert (spent(run), run.status) == (333, "complete")


def test_separate_modes_keep_their_weights():
    model = batched({"x": stats.norm(2, 6)}, lambda t, rng: rng.normal(np.abs(t["x"]), 0.1))
    run = smc(model, 6.0, epsilon=0.05, draws=2000)
    assert_mean(run, lambda d: d["x"] > 0, 1 / (1 + np.exp(-2 / 3)))
    assert spent(run) < 30 * 2000  # rejection takes 115 a draw


def test_discrete_and_continuous_parameters():
    prior = {"n": stats.poisson(20), "p": stats.beta(2, 2), "free": stats.bernoulli(0.1)}
    run = smc(
        batched(prior, lambda t, rng: rng.binomial(t["n"], t["p"])), 22, epsilon=0, draws=3000
    )
    n = np.arange(22, 100)
    joint = stats.poisson(20).pmf(n) * stats.betabinom(n, 2, 2).pmf(22)
    table = run.summary()
    assert_near(table.loc["n"], n @ joint / joint.sum())
    assert_near(table.loc["p"], (24 / (n + 4)) @ joint / joint.sum())
    assert_near(table.loc["free"], 0.1)
    assert_near(table.loc["log_evidence"], np.log(joint.sum()))
    assert run.posterior["n"].dtype == np.int64


def test_a_discrete_parameter_that_the_data_fix():
    model = batched({"k": stats.randint(0, 1000)}, lambda t, rng: t["k"] + rng.random(t["k"].shape))
    run = smc(model, 500.5, epsilon=0.05, draws=300)
    assert (run.posterior["k"] == 500).all()
    assert_near(run.summary().loc["log_evidence"], np.log(1e-4))


def ordered():
    """The prior is uniform on a tenth of the square, so that `a` is Beta(1, 2) on [0, 0.2]."""
    return batched(
        {"a": stats.uniform(), "b": stats.uniform()},
        lambda t, rng: t["a"] + 0 * np.log(t["b"] - 5 * t["a"]),
        constraint=lambda t: t["b"] > 5 * t["a"],
        derived=lambda t: {"gap": t["b"] - 5 * t["a"]},
    )


@pytest.mark.parametrize("method", [abc, smc])
def test_a_constraint_renormalises_the_evidence_and_derived_quantities_are_stored(method):
    run = method(ordered(), 0.15, epsilon=0.001, draws=2000)
    assert_near(run.summary().loc["log_evidence"], np.log(0.002 * 2.5))
    assert_near(run.summary().loc["gap"], 0.125)
    draws = run.posterior
    np.testing.assert_array_equal(draws["gap"], draws["b"] - 5 * draws["a"])


def test_a_simplex():
    model = batched({"w": stats.dirichlet([1, 1, 1])}, lambda t, rng: rng.multinomial(20, t["w"]))
    table = smc(model, [15, 5, 0], epsilon=0, draws=2000).summary()
    for index, count in enumerate([15, 5, 0]):
        assert_near(table.loc[f"w[{index}]"], (count + 1) / 23)
    assert_near(table.loc["log_evidence"], -np.log(231))


@pytest.mark.slow
def test_a_dependent_prior():
    prior = {"m": stats.norm(), "x": lambda t: stats.norm(t["m"], 1)}
    run = smc(batched(prior, lambda t, rng: rng.normal(t["x"])), 3.0, epsilon=0.1, draws=400)
    table = run.summary()
    assert_near(table.loc["m"], 1)
    assert_near(table.loc["x"], 2)
    assert_near(table.loc["log_evidence"], stats.norm(0, 3**0.5).logpdf(3) + np.log(0.2))


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_any_unit(unit):
    model = batched({"m": stats.norm(0, unit)}, lambda t, rng: rng.normal(t["m"], unit))
    assert_near(smc(model, unit, epsilon=0.05 * unit).summary().loc["m"], unit / 2)


def test_a_vague_prior_with_heavy_tails():
    model = batched({"m": stats.cauchy(0, 1e4)}, lambda t, rng: rng.normal(t["m"]))
    run = smc(model, 5e4, epsilon=0.2)
    assert_near(run.summary().loc["m"], 5e4)
    assert_mean(run, lambda d: (d["m"] - 5e4) ** 2, 1 + 0.2**2 / 3)
    assert_near(run.summary().loc["log_evidence"], stats.cauchy(0, 1e4).logpdf(5e4) + np.log(0.4))


def test_recorded_failures_count_as_rejections():
    model = coin(lambda t, rng: np.where(t["p"] > 0.8, np.nan, toss(t, rng)), vectorized=True)
    run = smc(model, 8, epsilon=0, on_error="record")
    assert run.tree["failures/p"].min() > 0.8 >= run.posterior["p"].max()
    assert_near(run.summary().loc["log_evidence"], np.log(stats.beta(9, 3).cdf(0.8) / 11))
    assert "conditional on success" in run.warnings[0]
    with pytest.raises(cs.UserCodeError, match=r"returned NaN\nInputs.*p = "):
        smc(model, 8, epsilon=0)
    with pytest.raises(cs.UserCodeError, match="all failed"):
        smc(coin(lambda t, rng: np.nan), 8, on_error="record")


def test_infinite_distances():
    model = coin(lambda t, rng: np.where(t["p"] < 0.99, np.inf, t["p"]), vectorized=True)
    run = smc(model, 1, epsilon=0.001, draws=200)
    assert_near(run.summary().loc["log_evidence"], np.log(0.001))
    never = smc(coin(lambda t, rng: np.inf), 1, draws=10)
    assert "No simulation had a finite distance" in never.warnings[0]


def test_a_falling_acceptance_rate_stops_it():
    run = smc(normal_mean(), 1.0, draws=300, simulations=10**6, min_acceptance=0.05)
    assert (run.status, run.tree.attrs["result"]["stop"]) == ("complete", "acceptance")
    assert run.tree["generations/acceptance"].min() >= 0.05
    assert spent(run) < 40 * 300
    short = smc(normal_mean(), 1.0, draws=300, epsilon=1e-4, min_acceptance=0.05)
    assert short.status == "partial"
    assert "not the epsilon=0.0001 asked for" in short.warnings[0]


def test_a_cap_warns_early_and_can_be_raised(monkeypatch, store):
    monkeypatch.setattr(driver, "_EARLY_WARNING_SECONDS", 0)
    with pytest.warns(cs.DiagnosticWarning) as caught:
        run = smc(normal_mean(), 1.0, draws=200, epsilon=0.002, simulations=20_000, store=store)
    early, final = (str(warning.message) for warning in caught)
    assert "too few to reach epsilon=0.002" in early
    assert "cap of 20,000 simulations" in final
    assert (run.status, run.posterior.sizes["draw"]) == ("partial", 200)
    assert_same_bits(
        arrays(smc(normal_mean(), 1.0, draws=200, epsilon=0.002, store=store)),
        arrays(smc(normal_mean(), 1.0, draws=200, epsilon=0.002)),
    )


def test_memory_does_not_grow_with_the_square_of_the_particles():
    tracemalloc.start()
    try:
        smc(cubic_model(), 2.0, epsilon=5, draws=50_000)
        assert tracemalloc.get_traced_memory()[1] < 2000 * 50_000
    finally:
        tracemalloc.stop()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "observed", "epsilon", "truths"),
    [
        (cubic_model(), 2, 1, {"t": -0.2729, "log_evidence": np.log(0.027329)}),
        (coin(vectorized=True), 8, 0, {"p": 0.75, "log_evidence": -np.log(11)}),
        (ordered(), 0.15, 0.001, {"gap": 0.125, "log_evidence": np.log(0.005)}),
    ],
)
def test_stated_errors_match_the_spread_over_seeds(model, observed, epsilon, truths):
    runs = (smc(model, observed, epsilon=epsilon, draws=500, seed=seed) for seed in range(120))
    assert_honest([run.summary() for run in runs], truths)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"draws": 5}, "draws must be"),
        ({"min_acceptance": 1}, "min_acceptance must lie between"),
        ({"distance": "adaptive", "epsilon": 1}, "epsilon would mean nothing"),
        ({"simulations": 500}, "cannot give draws"),
        ({"pilot": 100}, "pilot applies only"),
        ({"particles": 100}, "has no argument 'particles'"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(cs.InputError, match=message):
        smc(coin(), 8, **options)


def test_bad_models():
    with pytest.raises(cs.InputError, match="use abc_rejection"):
        smc(simulate(coin(), draws=10), 8)
    with pytest.raises(cs.InputError, match="'generation'; rename"):
        smc(cs.Model({"generation": stats.norm()}, simulator=min), 8)
    with pytest.raises(cs.InputError, match="'log_weight' is taken"):
        smc(coin(derived=lambda t: {"log_weight": 0}), 8)
