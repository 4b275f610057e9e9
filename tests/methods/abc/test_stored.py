"""`abc_rejection` on a run of `simulate`."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import compstat_dist as cs
from tests.engine.models import calls, coin, logged, toss
from tests.methods.abc.models import (
    CUBIC,
    abc,
    assert_near,
    cubic_model,
    normal_mean,
    simulate,
)
from tests.stores import arrays, assert_same_bits


def test_every_tolerance_from_one_set_of_simulations(store):
    stored = simulate(cubic_model(), draws=400_000, store=store).tree["simulations"]
    t, distances = stored["t"].values, np.abs(stored["output"].values - 2)
    for epsilon, acceptance, mean, *_ in CUBIC:
        run = abc(store, 2.0, epsilon=epsilon, draws=10_000)
        np.testing.assert_array_equal(run.posterior["t"][0], t[distances <= epsilon][:10_000])
        assert_near(run.summary().loc["t"], mean)
        assert_near(run.summary().loc["log_evidence"], np.log(acceptance))
    nearest = abc(store, 2.0, draws=300).posterior["t"][0]
    np.testing.assert_array_equal(nearest, t[np.sort(np.argsort(distances)[:300])])


def test_it_simulates_nothing_and_workers_need_no_disk(tmp_path, three_workers):
    stored = simulate(coin(logged(tmp_path / "calls", toss)), draws=3000)
    options = {"epsilon": 0, "draws": 200, "summaries": lambda heads: heads / 10}
    here, there = abc(stored, 8, **options), abc(stored, 8, scheduler=three_workers, **options)
    assert_same_bits(arrays(there), arrays(here))
    assert len(calls(tmp_path / "calls")) == 3000
    assert_near(here.summary().loc["p"], 0.75)


@pytest.mark.parametrize("wrap", [dict, pd.Series, lambda parts: pd.DataFrame([parts])])
@pytest.mark.parametrize("summaries", [None, lambda output: np.sum(output["low"])])
def test_outputs_come_back_as_they_were_returned(wrap, summaries):
    model = coin(
        lambda t, rng: wrap({"low": t["p"], "high": 10.0}), derived=lambda t: {"q": 1 - t["p"]}
    )
    stored = simulate(model, draws=100)
    run = abc(stored, wrap({"high": 10, "low": 0.3}), draws=10, summaries=summaries)
    np.testing.assert_allclose(run.tree["sample_stats/distance"], abs(run.posterior["q"] - 0.7))


def test_too_few_stored_simulations_then_more(tmp_path, store):
    simulations = tmp_path / "simulations.zarr"
    simulate(normal_mean(), draws=2000, store=simulations)
    short = abc(simulations, 1, epsilon=0.1, draws=200, store=store)
    assert short.status == "partial"
    assert "the end of the stored 2,000 simulations" in short.warnings[0]
    simulate(normal_mean(), draws=10_000, store=simulations)
    assert_same_bits(
        arrays(abc(simulations, 1, epsilon=0.1, draws=200, store=store)),
        arrays(abc(simulations, 1, epsilon=0.1, draws=200)),
    )
    with pytest.raises(cs.InputError, match="the run of simulate differs"):
        abc(simulate(normal_mean(2), draws=2000), 1, epsilon=0.1, draws=200, store=store)


def test_failed_simulations_count_in_the_evidence():
    model = coin(lambda t, rng: np.where(t["p"] > 0.5, np.nan, 0), vectorized=True)
    run = abc(simulate(model, draws=5000, on_error="record"), 0, epsilon=0)
    assert_near(run.summary().loc["log_evidence"], np.log(0.5))
    assert "conditional on success" in run.warnings[-1]


def test_simulations_that_are_not_from_the_prior_are_doubted():
    stored = simulate(normal_mean(), given=abc(normal_mean(), 1, draws=200), draws=2000)
    assert "stands in for the prior" in abc(stored, 1, draws=100).warnings[0]


@pytest.mark.slow
def test_a_submitted_job_reads_them_on_the_schedulers_host(tmp_path, store, one_worker):
    stored = simulate(normal_mean(), draws=5000, store=tmp_path / "simulations.zarr")
    options = {"draws": 100, "seed": 1, "scheduler": one_worker, "store": store}
    run = cs.submit(cs.abc_rejection, stored, 1, **options).wait()
    assert_same_bits(arrays(run), arrays(abc(stored, 1, draws=100)))


def test_bad_input(store):
    stored = simulate(coin(), draws=100, store=store)
    grid = simulate(toss, given=pd.DataFrame({"p": [0.5]}), draws=10)
    tied = simulate(cs.Model({"w": stats.dirichlet([1, 1])}, simulator=lambda t, rng: 1), draws=20)
    for model, options, message in [
        (stored, {"store": store, "overwrite": True}, "holds the simulations"),
        (stored, {"simulations": 101}, "only 100 are stored"),
        (stored, {"draws": 101}, "cannot give draws"),
        (abc(stored, 8, draws=10), {}, "not one of abc_rejection"),
        (store / "absent", {}, "model: there is no run"),
        (grid, {}, "have no prior"),
        (tied, {"adjust": "linear"}, "tied together"),
    ]:
        with pytest.raises(cs.InputError, match=message):
            abc(model, 8, **{"draws": 10} | options)
    assert cs.open_run(store).tree.attrs["method"] == "simulate"
