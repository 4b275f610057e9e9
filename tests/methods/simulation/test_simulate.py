import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import compstat_dist as cs
from tests.engine.models import coin, toss
from tests.methods.abc.models import abc, assert_honest, assert_near, batched, simulate, smc
from tests.processes import compstat, write
from tests.stores import arrays, assert_same_bits

both = pytest.mark.parametrize("vectorized", [False, True])


@both
def test_the_prior_predictive(vectorized):
    def simulator(theta, rng):
        heads = toss(theta, rng)
        return {"heads": heads, "most": heads > 5, "pair": np.stack([heads, 10 - heads], axis=-1)}

    model = coin(simulator, vectorized=vectorized, derived=lambda t: {"q": 1 - t["p"]})
    run = simulate(model, draws=4000)
    stored, table = run.tree["simulations"], run.summary()
    assert list(table.index) == ["heads", "most", "pair[0]", "pair[1]"]
    assert_near(table.loc["heads"], 5)
    assert_near(table.loc["most"], 5 / 11)
    assert stats.chisquare(np.bincount(stored["pair"][:, 0])).pvalue > 0.001
    assert stored["pair"].dims == ("simulation", "pair_dim_0")
    np.testing.assert_array_equal(stored["q"], 1 - stored["p"])
    assert np.corrcoef(stored["p"], stored["heads"])[0, 1] > 0.85


@pytest.mark.parametrize("fit", [abc, smc])
def test_the_posterior_predictive(fit):
    posterior = fit(coin(vectorized=True), 8, epsilon=0, draws=1000)
    run = simulate(coin(), given=posterior, draws=3000)
    assert_near(run.summary().loc["output"], 7.5)
    used, held = run.tree["simulations/p"].values, posterior.posterior["p"].values[0]
    np.testing.assert_array_equal(np.sort(used), np.sort(np.tile(held, 3)))


@pytest.mark.slow
def test_predictive_errors_include_those_of_the_posterior():
    model = coin(vectorized=True)
    posteriors = (abc(model, 8, epsilon=0, draws=200, seed=seed) for seed in range(150))
    runs = (simulate(model, given=one, draws=4000, seed=n) for n, one in enumerate(posteriors))
    assert_honest([run.summary() for run in runs], {"output": 7.5})


@both
def test_a_grid_of_settings_with_the_rest_from_the_prior(vectorized, store):
    def simulator(theta, rng):
        return rng.binomial(theta["n"], theta["p"]) * np.where(theta["side"] == "up", 1, -1)

    grid = pd.DataFrame({"n": [2, 20], "side": ["up", "down"]})
    run = simulate(coin(simulator, vectorized=vectorized), given=grid, draws=500, store=store)
    table = run.summary()
    assert_near(table.loc["output[n=2, side=up]"], 1)
    assert_near(table.loc["output[n=20, side=down]"], -10)
    assert table["simulations"].tolist() == [500, 500]
    assert arrays(store)["simulations/side"][:3].tolist() == ["up", "down", "up"]


@pytest.mark.slow
def test_a_study_whose_code_calls_our_methods(three_workers):
    def study(theta, rng):
        samples = rng.normal([[theta["effect"]], [0]], size=(2, 5))
        test = cs.permutation_test(tuple(samples), lambda a, b: a.sum(), n_resamples=99, seed=rng)
        return {"found": test.summary().loc["pvalue", "estimate"] <= 0.2}

    options = {"given": pd.DataFrame({"effect": [0, 4]}), "draws": 15}
    run = simulate(study, **options)
    null, strong = (row for _, row in run.summary().iterrows())
    assert_near(null, 0.2)
    assert strong["estimate"] == strong["upper"] == 1 > strong["lower"]
    assert strong["mcse"] > 0
    assert_same_bits(arrays(simulate(study, scheduler=three_workers, **options)), arrays(run))


def test_inner_runs_say_each_kind_of_warning_once(monkeypatch):
    def study(theta, rng):
        far = np.arange(10) + 100, np.arange(10)
        test = cs.permutation_test(far, n_resamples=rng.integers(100, 200), seed=rng)
        return len(test.warnings)

    monkeypatch.setattr("compstat_dist.launch._said_by_inner_runs", set())
    with pytest.warns(cs.DiagnosticWarning) as caught:
        run = simulate(study, given=pd.DataFrame({"n": [1]}), draws=5)
    assert (run.tree["simulations"]["output"] == 1).all()
    assert sum("as extreme as the data" in str(one.message) for one in caught) == 1


def test_large_outputs_stream_to_the_store(store):
    model = coin(lambda theta, rng: np.full((250, 200), theta["p"]))
    tracemalloc.start()
    try:
        run = simulate(model, draws=250, store=store)
        fitted = abc(run, np.full((250, 200), 0.5), draws=10, summaries=np.mean)
        assert tracemalloc.get_traced_memory()[1] < 25e6  # of 100 MB
    finally:
        tracemalloc.stop()
    assert abs(fitted.posterior["p"] - 0.5).max() < 0.1


@both
def test_failures(vectorized):
    model = coin(lambda t, rng: np.where(t["p"] > 0.8, np.nan, t["p"]), vectorized=vectorized)
    with pytest.raises(cs.UserCodeError, match=r"returned NaN\nInputs.*p = "):
        simulate(model)
    run = simulate(model, on_error="record")
    kept, failed = run.tree["simulations/p"], run.tree["failures/p"]
    assert (len(kept) + len(failed), kept.max() <= 0.8 < failed.min()) == (1000, True)
    assert "conditional on success" in run.warnings[0]
    grid = simulate(model, given=pd.DataFrame({"p": [0.1, 0.9]}), draws=20, on_error="record")
    assert "Only 0 of the simulations at the setting [p=0.9]" in grid.warnings[1]
    assert grid.summary()["estimate"].isna().tolist() == [False, True]


def test_a_reused_buffer_is_copied():
    buffer = np.empty(2)
    stored = simulate(coin(lambda t, rng: buffer.fill(t["p"]) or buffer)).tree["simulations"]
    np.testing.assert_array_equal(stored["output"][:, 1], stored["p"])


@pytest.mark.slow
def test_job_files_name_tables_and_stores_beside_them(tmp_path):
    (folder := tmp_path / "jobs").mkdir()
    write(folder / "grid.csv", "p\n0.0\n1.0\n")
    write(folder / "coin.py", "def toss(theta, rng): return rng.binomial(10, theta['p'])")
    write(folder / "grid.toml", 'method="simulate"\nmodel="coin.py:toss"\ngiven="grid.csv"')
    simulate(coin(), store=folder / "prior.zarr")
    write(folder / "fit.toml", 'method="abc_rejection"\nmodel="prior.zarr"\nobserved=8\ndraws=50')
    for job in ("grid", "fit"):
        finished = compstat("run", f"jobs/{job}.toml", cwd=tmp_path)
        assert finished.returncode == 0, finished.stderr
    assert cs.open_run(folder / "grid.zarr").summary()["estimate"].tolist() == [0, 10]


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (toss, {}, "must be a cs.Model"),
        (coin(lambda t, rng: "text"), {}, "must return a number"),
        (coin(lambda t, rng: {}), {}, "no outputs"),
        (coin(lambda t, rng: {"p": 1}), {}, "has the name of a parameter"),
        (coin(lambda t, rng: np.ones((2, rng.integers(1, 3)))), {}, "same names and shapes"),
        (coin(lambda t, rng: 1, vectorized=True), {}, "first axis is the batch"),
        (batched({"x": cs.Flat(0)}, min), {}, "'x' is improper"),
        (coin(), {"given": 3}, "given must be a DataFrame, a run or its store"),
        (coin(), {"given": pd.DataFrame({"p": []})}, "must have a row"),
        (coin(), {"given": pd.DataFrame({"p": [2]})}, "outside the support"),
        (coin(), {"given": pd.DataFrame({"n": [1, None]})}, "missing in row 1"),
        (coin(), {"given": pd.DataFrame({"f": [min]})}, "must hold text, numbers"),
        (coin(), {"batch": 10}, "vectorized=True"),
    ],
)
def test_bad_input(model, options, message):
    with pytest.raises(cs.InputError, match=message):
        simulate(model, **options)


def test_a_posterior_of_other_parameters_is_refused():
    with pytest.raises(cs.InputError, match="no posterior draws of 'm'"):
        simulate(batched({"m": stats.norm()}, min), given=abc(coin(), 8, draws=10))


def test_a_posterior_whose_labels_are_in_another_order_is_refused():
    def model(names):
        labels = {"dims": {"m": "group"}, "coords": {"group": names}}
        return cs.Model({"m": stats.norm([0, 0])}, simulator=lambda t, rng: t["m"][0], **labels)

    fit = cs.abc_rejection(model(["a", "b"]), 0, epsilon=1, draws=10, scheduler="sync")
    with pytest.raises(cs.InputError, match=r"m\[a\] where the model has m\[b\]"):
        simulate(model(["b", "a"]), given=fit)
