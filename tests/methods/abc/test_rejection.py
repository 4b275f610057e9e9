import sys
import time

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import compstat_dist as cs
from compstat_dist.engine import driver
from compstat_dist.inference.stopping import FRUITLESS
from compstat_dist.methods.abc import rejection
from tests.engine.models import accept_all, coin
from tests.methods.abc.models import CUBIC, FIXED, MODE_EDGES, abc, assert_near, cubic_model
from tests.processes import write
from tests.stores import arrays, assert_same_bits, done, wait_until

both = pytest.mark.parametrize("vectorized", [False, True])


@both
@pytest.mark.parametrize(("epsilon", "acceptance", "mean", "sd", "masses"), CUBIC)
def test_the_cubic(vectorized, epsilon, acceptance, mean, sd, masses):
    draws = 100_000 if vectorized else 8000
    run = abc(cubic_model(vectorized), 2.0, epsilon=epsilon, draws=draws)
    table, t = run.summary(), run.posterior["t"].values[0]
    assert_near(table.loc["t"], mean)
    assert_near(table.loc["log_evidence"], np.log(acceptance))
    assert abs(table.loc["t", "sd"] ** 2 - sd**2) < 4 * stats.sem((t - t.mean()) ** 2)
    found = np.bincount(np.digitize(t, MODE_EDGES)) / draws
    assert np.abs(found - masses).max() < 4 * 0.5 / np.sqrt(draws)
    assert run.warnings == []


@both
def test_zero_tolerance_gives_the_exact_posterior(vectorized):
    run = abc(coin(vectorized=vectorized), 8, epsilon=0, draws=5000)
    assert stats.kstest(run.posterior["p"].values[0], stats.beta(9, 3).cdf).pvalue > 0.001
    assert_near(run.summary().loc["log_evidence"], -np.log(11))


@pytest.mark.slow
def test_stated_errors_match_the_spread_over_seeds():
    model = coin(vectorized=True)
    tables = [abc(model, 8, epsilon=0, draws=200, seed=seed).summary() for seed in range(150)]
    for row, truth in [("p", 0.75), ("log_evidence", -np.log(11))]:
        z = [(t.loc[row, "estimate"] - truth) / t.loc[row, "mcse"] for t in tables]
        assert abs(np.mean(np.square(z)) - 1) < 4 * np.sqrt(2 / len(z))


@pytest.mark.parametrize("digits", [0, 12])  # many ties, and none
def test_nearest_keeps_exactly_the_nearest(digits, monkeypatch, tmp_path):
    monkeypatch.setattr(rejection, "_FIRST_ROUND", 64)
    log = tmp_path / "calls"

    def simulator(theta, rng):
        output = np.round(rng.normal(20 * theta["p"]), digits)
        with log.open("a") as file:
            print(theta["p"], output, file=file)
        return output

    run = abc(coin(simulator), 10, draws=50, simulations=3000)
    p, output = np.loadtxt(log).T
    distances = np.abs(output - 10)
    assert len(p) == 3000
    nearest = np.sort(np.argsort(distances, kind="stable")[:50])
    np.testing.assert_array_equal(run.posterior["p"][0], p[nearest])
    np.testing.assert_array_equal(run.tree["sample_stats/distance"][0], distances[nearest])
    evidence = run.summary().loc["log_evidence"]
    assert evidence["estimate"] == pytest.approx(np.log(np.mean(distances <= evidence["epsilon"])))


@both
def test_summaries_and_distance_with_array_parameters(vectorized):
    """The mean of four unit normals is sufficient: the posterior is N(0.8 ȳ, 0.2)."""
    observed = {"y": np.array([[1.0, 2, 0, 1], [-1, 0, 0, -1]])}

    def simulator(theta, rng):
        return {"y": rng.normal(theta["mu"][..., None], size=(*theta["mu"].shape, 4))}

    run = abc(
        cs.Model({"mu": stats.norm([0, 0])}, simulator=simulator, vectorized=vectorized),
        observed,
        epsilon=0.15,
        draws=300,
        summaries=lambda output: output["y"].mean(axis=-1),
        distance=lambda simulated, target: np.abs(simulated - target).max(axis=-1),
    )
    assert_near(run.summary().loc["mu[0]"], 0.8)
    assert_near(run.summary().loc["mu[1]"], -0.4)
    np.testing.assert_array_equal(run.tree["observed_data/y"], observed["y"])


@both
def test_the_default_distance_is_euclidean_and_parameters_cannot_be_spoilt(vectorized):
    buffer = np.empty(2)

    def simulator(theta, rng):
        output = theta["x"].copy() if vectorized else buffer
        output[...] = theta["x"]
        theta["x"][...] = 0
        return output

    prior = {"x": cs.Flat(-1, [1, 2]), "k": stats.poisson(2), "z": stats.Normal()}
    run = abc(cs.Model(prior, simulator=simulator, vectorized=vectorized), [0, 1], epsilon=1)
    x = run.posterior["x"].values[0]
    np.testing.assert_allclose(run.tree["sample_stats/distance"][0], np.hypot(*(x - [0, 1]).T))
    assert run.posterior["k"].dtype == np.int64


def test_child_streams_differ_and_repeat_on_any_scheduler(three_workers):
    def simulator(theta, rng):
        return rng.spawn(1)[0].random()

    here = arrays(accept_all(simulator, 500))
    assert len(np.unique(here["sample_stats/distance"])) == 500
    assert_same_bits(arrays(accept_all(simulator, 500, scheduler=three_workers)), here)


@pytest.mark.slow
def test_no_bias_toward_fast_simulations_even_after_a_kill(tmp_path, processes, three_workers):
    script = """
        import sys, time
        from tests.engine.models import accept_all
        sleepy = lambda theta, rng: time.sleep(0.08 * (theta["p"] > 0.5)) or 0
        accept_all(sleepy, 300, scheduler=sys.argv[1], store="run")
    """
    command = [sys.executable, write(tmp_path / "job.py", script), three_workers]
    first = processes.start(*command, cwd=tmp_path)
    wait_until(lambda: done(tmp_path / "run"))
    processes.kill(first)
    assert done(tmp_path / "run") < 300
    assert processes.start(*command, cwd=tmp_path).wait() == 0
    assert_same_bits(arrays(tmp_path / "run"), arrays(accept_all(lambda theta, rng: 0, 300)))


def test_failures_in_a_batch_are_recorded_row_by_row():
    model = coin(lambda theta, rng: np.where(theta["p"] > 0.8, np.nan, 0), vectorized=True)
    run = abc(model, 0, epsilon=0, draws=4000, on_error="record")
    failures = run.tree["failures/p"].values
    assert failures.min() > 0.8
    assert len(failures) + 4000 == run.tree.attrs["result"]["simulations"]
    assert_near(run.summary().loc["log_evidence"], np.log(0.8))


def test_an_unreachable_epsilon_warns_early_and_stops_at_the_cap(monkeypatch, store):
    monkeypatch.setattr(driver, "_EARLY_WARNING_SECONDS", 0)
    with pytest.warns(cs.DiagnosticWarning) as caught:
        run = cs.abc_rejection(coin(vectorized=True), 12.5, epsilon=1, store=store, **FIXED)
    early, final, outside = (str(warning.message) for warning in caught)
    assert "the nearest distance is 2.5. The run stops at 1,000,000" in early
    assert "cap of 1,000,000 simulations with 0 of 1,000 draws" in final
    assert "observed = 12.5 is above all 1,000,000 simulations" in outside
    assert caught[0].filename == __file__
    assert run.status == "partial"
    assert run.posterior.sizes["draw"] == arrays(store)["posterior/p"].size == 0
    assert run.summary()["estimate"].isna().all()


def test_a_raised_cap_carries_on(store):
    assert abc(cubic_model(), 2, epsilon=1, simulations=20_000, store=store).status == "partial"
    assert_same_bits(
        arrays(abc(cubic_model(), 2, epsilon=1, store=store)),
        arrays(abc(cubic_model(), 2, epsilon=1)),
    )


def test_the_default_cap_moves_once_a_draw_is_accepted():
    run = abc(cubic_model(), 2, epsilon=0.01, draws=1000)
    assert run.status == "complete"
    assert run.tree.attrs["result"]["simulations"] > FRUITLESS
    uncapped = abc(cubic_model(), 2, epsilon=0.01, draws=1000, simulations=10**9)
    assert_same_bits(arrays(run), arrays(uncapped))


def test_a_loose_tolerance_and_few_draws_are_doubted():
    few, loose = abc(coin(), 8, epsilon=8, draws=20).warnings
    assert "Only 20 draws" in few
    assert "close to the prior" in loose


def returning(value, vectorized=False):
    return coin(lambda theta, rng: value, vectorized=vectorized)


@pytest.mark.parametrize(
    ("model", "observed", "options", "message"),
    [
        (returning([1, 2]), 0, {}, r"simulator returned shape \(2,\).*shape \(\)"),
        (returning(1.0), [0, 1], {}, r"returned shape \(\).*shape \(2,\)"),
        (returning(np.zeros((2, 3))), np.zeros((3, 2)), {}, r"returned shape \(2, 3\)"),
        (returning(None), 0, {}, "simulator returned None"),
        (returning("1"), 0, {}, "simulator returned '1'"),
        (returning({"a": 1}), {"b": 1}, {}, r"keys \['b'\]"),
        (returning(1.0, True), 0, {}, "first axis is the batch"),
        (coin(vectorized=True), 8, {"summaries": np.mean}, "keep the first axis"),
        (coin(), 8, {"distance": lambda a, b: a - b - 20}, "must not be negative"),
        (coin(), 8, {"distance": lambda a, b: [1, 2]}, "distance must return one number"),
        (coin(vectorized=True), 8, {"distance": lambda a, b: 0}, "for each of the"),
        (coin(), 8, {"distance": "euclid"}, "Did you mean 'euclidean'"),
        (coin(), [1, np.nan], {}, r"observed\[1\] is nan"),
        (coin(), [], {}, "observed is empty"),
        (coin(), ["a"], {}, "observed must be a number"),
        (coin(), 8, {"epsilon": -1}, "epsilon must be"),
        (coin(), 8, {"draws": 0}, "draws must be"),
        (coin(), 8, {"epsilon": None, "simulations": 5}, "cannot give draws"),
        (coin(), 8, {"batch": 5}, "vectorized=True"),
        (coin(None), 8, {}, "needs a simulator"),
        (time.time, 8, {}, "must be a cs.Model"),
        (cs.Model({"x": cs.Flat(0)}, simulator=min), 8, {}, "'x' is improper"),
        (cs.Model({"log_evidence": stats.norm()}, simulator=min), 8, {}, "rename"),
    ],
)
def test_bad_input(model, observed, options, message):
    with pytest.raises(cs.InputError, match=message):
        abc(model, observed, **{"epsilon": 1} | options)


@pytest.mark.parametrize("distance", [None, lambda a, b: abs(a - b)])
@pytest.mark.parametrize("rule", [{"epsilon": 0.1}, {"simulations": 15_000}])
def test_rounding_splits_no_tie_at_the_tolerance(rule, distance):
    def run(unit, **arguments):
        model = coin(lambda t, rng: rng.binomial(10, t["p"]) / unit, vectorized=True)
        return abc(model, 8 / unit, draws=2500, distance=distance, **arguments)

    shares = run(10, **rule)
    counts = run(1, **({"epsilon": 1} if "epsilon" in rule else rule))
    assert shares.summary()["estimate"].equals(counts.summary()["estimate"])


def test_labelled_results_are_matched_by_label():
    def labelled(order):
        return coin(lambda t, rng: pd.Series({"low": t["p"], "high": 10 + t["p"]})[order])

    observed = pd.Series({"low": 0.5, "high": 10.5})
    same, swapped = (
        abc(labelled(order), observed, epsilon=0.5, draws=20)
        for order in (["low", "high"], ["high", "low"])
    )
    assert_same_bits(arrays(swapped), arrays(same))
    with pytest.raises(cs.InputError, match=r"labels \['low', 'high'\]"):
        abc(labelled(["low", "high"]), observed.rename({"low": "least"}), epsilon=1)


def test_masked_values_are_never_unmasked():
    masked = np.ma.array([1.0, -999.0], mask=[False, True])
    with pytest.raises(cs.InputError, match=r"observed\[1\] is nan"):
        abc(coin(lambda t, rng: np.ones(2)), masked, epsilon=1)
    with pytest.raises(cs.UserCodeError, match="returned NaN"):
        abc(coin(lambda t, rng: masked), [1, 1], epsilon=1)
    with pytest.raises(cs.InputError, match="masked values"):
        cs.mcmc(coin(log_likelihood=lambda t: masked * t["p"]), scheduler="sync")
