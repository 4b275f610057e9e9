import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib import pyplot
from scipy import stats

import compstat_dist as cs
from compstat_dist.results.run import methods_of
from tests.methods.abc.models import abc, smc
from tests.methods.simulation.test_ragged import paths, process
from tests.stores import arrays, assert_same_bits

DATA = np.array([0.2, 1.1, 0.7, 1.6])


def sample(theta, rng):
    m = np.asarray(theta["m"])[..., None]
    return np.where(m < -1.5, np.nan, rng.normal(m, size=(*m.shape[:-1], 4)))


def ends(data):
    data.sort(axis=-1)  # in place, which must not reach the kept outputs
    return data[..., [0, -1]]


def normal(vectorized=False, simulator=sample):
    return cs.Model({"m": stats.norm()}, simulator=simulator, vectorized=vectorized)


CALLS = {
    "within": (abc, False, {"epsilon": 1}),
    "pilot": (abc, True, {"epsilon": 0.5, "distance": "mad", "pilot": 100, "batch": 64}),
    "nearest": (abc, False, {"simulations": 400, "adjust": "linear"}),
    "smc": (smc, False, {"simulations": 200}),
    "smc adjusted": (smc, True, {"simulations": 400, "distance": "mad", "adjust": "linear"}),
}


@pytest.mark.parametrize("keep", ["outputs", pytest.param("summaries", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "call", [pytest.param(c, marks=[pytest.mark.slow] * (c == "smc adjusted")) for c in CALLS]
)
def test_each_draw_keeps_its_own_simulation_and_none_changes(call, keep):
    method, vectorized, options = CALLS[call]
    options = options | {"draws": 40, "summaries": ends, "on_error": "record"}
    plain = method(normal(vectorized), DATA, **options)
    run = method(normal(vectorized), DATA, keep=keep, **options)
    before = {p: one for p, one in arrays(plain).items() if not p.startswith("observed_data")}
    assert_same_bits({p: one for p, one in arrays(run).items() if p in before}, before)
    assert run.summary().equals(plain.summary()) and run.warnings == plain.warnings
    assert methods_of(run) == methods_of(plain)

    tree, name = run.tree, {"outputs": "y", "summaries": "summaries"}[keep]
    attempts = np.r_[tree["simulation_stats/attempt"], tree["failures/attempt"]]
    assert sorted(attempts) == list(range(tree.attrs["result"]["simulations"]))
    rows, predicted = tree["sample_stats/simulation"][0], tree["posterior_predictive"][name][0]
    assert np.array_equal(predicted, tree["simulations/output"].values[rows])
    assert list(tree["observed_data"].data_vars) == [name]
    observed = tree["observed_data"][name].values
    if keep == "outputs":
        assert np.array_equal(observed, DATA) and (np.diff(predicted) < 0).any()
        predicted, observed = ends(predicted.values.copy()), ends(observed.copy())
    scale = tree["distance/scale"].values if "distance" in options else 1
    distances = np.linalg.norm((predicted - observed) / scale, axis=1)
    assert np.allclose(distances, tree["sample_stats/distance"][0])
    if "adjust" not in options:
        assert np.array_equal(tree["posterior/m"][0], tree["simulations/m"].values[rows])


def test_kept_simulations_serve_other_data():
    options = {"draws": 30, "simulations": 600, "on_error": "record"}
    fresh = abc(normal(), -DATA, summaries=ends, **options)
    outputs = abc(normal(), DATA, keep="outputs", **options)
    summaries = abc(normal(), DATA, summaries=ends, keep="summaries", **options)
    again = abc(outputs, -DATA, summaries=ends, draws=30, keep="summaries")
    for run in (again, abc(summaries, ends(-DATA), draws=30)):
        pd.testing.assert_frame_equal(run.summary(), fresh.summary())
    assert again.tree["posterior_predictive/summaries"].shape == (1, 30, 2)
    refused = [
        (summaries, "summarised twice"),
        (fresh, 'With keep="outputs"'),
        (again, "give the run that made those"),
        (smc(normal(), DATA, keep="outputs", **options), "not from the prior"),
    ]
    for run, words in refused:
        with pytest.raises(cs.InputError, match=words):
            abc(run, DATA, summaries=ends, draws=30)


@pytest.mark.parametrize(
    "labelled",
    [
        lambda x, order: pd.Series(x, list("abcd")).iloc[order],
        lambda x, order: {"x": xr.DataArray(x, {"site": list("abcd")})[order]},
    ],
)
def test_predictions_are_in_the_order_of_the_observed_labels(labelled):
    def simulator(theta, rng):
        return labelled(10 * np.arange(4) + theta["m"], rng.permutation(4))

    observed = labelled(10.0 * np.arange(4), [2, 0, 3, 1])
    tree = abc(normal(False, simulator), observed, draws=5, simulations=20, keep="outputs").tree
    ((name, data),) = tree["observed_data"].data_vars.items()
    predicted = tree["posterior_predictive"][name]
    assert predicted[data.dims[0]].values.tolist() == list("cadb")
    assert np.allclose(predicted.values - data.values, tree["posterior/m"].values[..., None])


def test_outputs_of_varying_length():
    def count(data):
        return len(data["times"])

    observed = {"times": [0.1, 0.2], "marks": [[0, 0], [1, -1]], "total": 0.3}
    tree = abc(process(), observed, summaries=count, epsilon=0, draws=20, keep="outputs").tree
    accepted = [paths(tree, "times")[row] for row in tree["sample_stats/simulation"].values[0]]
    assert list(map(len, accepted)) == [2] * 20
    assert list(tree["posterior_predictive"].data_vars) == ["total"]
    assert np.array_equal(tree["posterior_predictive/total"][0], np.sum(accepted, axis=1))


@pytest.mark.slow
@pytest.mark.parametrize("keep", ["outputs", "summaries"])
def test_the_predictive_plots(keep):
    run = smc(normal(True), DATA, summaries=ends, draws=50, keep=keep, on_error="record")
    figure = run.plot("predictive")
    assert "accepted as near the data" in figure.get_suptitle()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # ArviZ 0.23 announces its successor
        import arviz as az

        if hasattr(az, "plot_ppc"):
            assert np.ravel(az.plot_ppc(az.from_datatree(run.tree.load())))[0].has_data()
        else:
            assert az.plot_ppc_dist(run.tree.load()).viz
    pyplot.close("all")


def test_bad_input(store):
    with pytest.raises(cs.InputError, match="keep"):
        abc(normal(), DATA, keep="output")
    words = normal(False, lambda theta, rng: {"x": "many", "n": theta["m"]})
    options = {"summaries": lambda data: data["n"], "draws": 5, "on_error": "record"}
    with pytest.raises(cs.InputError, match="keep: these results cannot be stored"):
        abc(words, {"n": 1}, keep="outputs", **options)
    abc(words, {"n": 1}, keep="summaries", store=store, **options)
    with pytest.raises(cs.InputError, match="keep was 'summaries' and is now None"):
        abc(words, {"n": 1}, store=store, **options)
