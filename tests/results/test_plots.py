"""What the plots show. `test_figures` checks the form of every kind of every method."""

import io

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib import pyplot
from scipy import stats

import compstat_dist as cs
from compstat_dist.results.plots import subject
from compstat_dist.results.plots.marks import edges
from compstat_dist.results.run import snapshot_of
from tests.results.figures import ODD, has_band, labels, legend, names, rendered

NAME = "$a^^$ <b>"


@pytest.fixture(autouse=True)
def closed():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def chains():
    """Only x[17] has two modes, in which the chains stay."""
    model = cs.Model(
        {"x": stats.norm(np.zeros(20)), NAME: stats.expon()},
        log_likelihood=lambda t: -(((abs(t["x"][:, 17]) - 1) / 1e-4) ** 2),
        vectorized=True,
    )
    return cs.mcmc(model, chains=8, warmup=600, draws=3000, seed=1, scheduler="sync")


def test_many_parameters_show_the_least_well_mixed_first(chains):
    figure = chains.plot()
    assert labels(figure, "x")[0] == "x[17]" and len(figure.axes) == 16
    assert len(legend(figure)) == 6
    assert "of 21; var_names" in figure.get_suptitle()


def test_var_names_pick_variables_and_elements_and_stay_text(chains):
    figure = chains.plot("posterior", var_names=[NAME, "x[3]"])
    assert labels(figure, "x") == [NAME.replace("$", r"\$"), "x[3]"]
    figure.savefig(io.BytesIO())
    assert len(chains.plot("posterior", var_names="x").axes) == 20


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kind": "pair"}, "Did you mean 'pairs'"),
        ({"kind": "swaps"}, "mcmc has no plot 'swaps'"),
        ({"var_names": "y"}, "var_names: there is no 'y'"),
        ({"var_names": []}, "var_names must be"),
    ],
)
def test_bad_arguments_leave_no_figure(chains, arguments, message):
    with pytest.raises(cs.InputError, match=message):
        chains.plot(**arguments)
    assert not pyplot.get_fignums()


def test_a_large_group_is_sampled_from_end_to_end(chains, monkeypatch):
    monkeypatch.setattr(subject, "_READ_VALUES", 2**17)
    places, found = subject.Subject(snapshot_of(chains), chains.summary).sample("posterior", 2000)
    assert (np.diff(places) > 0).all() and places[0] == 0 and 2980 < places[-1] < 3000
    np.testing.assert_array_equal(found["x[5]"], chains.posterior["x"].values[:, places, 5])


def test_the_bootstrap_marks_the_summary_s_interval():
    run = cs.bootstrap([3, 5, 7, 18, 43, 85, 91, 98, 100, 130, 230, 487], "mean", seed=1)
    marks = [line.get_xdata()[0] for line in run.plot().axes[0].lines]
    assert marks == run.summary().iloc[0][["estimate", "lower", "upper"]].tolist()


def test_an_observed_value_far_beyond_the_null_is_in_view():
    (axes,) = cs.permutation_test((np.arange(30) + 100, np.arange(30)), seed=1).plot().axes
    assert axes.get_xlim()[1] > 100


def test_bins_suit_lattices_constants_and_heavy_tails():
    rng = np.random.default_rng(0)
    np.testing.assert_allclose(edges(rng.integers(3, size=999) / 10), [-0.05, 0.05, 0.15, 0.25])
    assert edges(np.full(9, 7.0))[0] < 7 < edges(np.full(9, 7.0))[-1]
    assert edges(rng.standard_cauchy(10**5))[-1] < 200


def test_states_show_the_stored_means_and_var_names_pick_them():
    space = cs.GaussianStateSpace(np.eye(8), np.eye(8), 1, 1, np.zeros(8), 1)
    run = cs.kalman_filter(space, np.random.default_rng(0).normal(size=(30, 8)))
    assert labels(run.plot(), "y") == ["x[0]", "x[1]", "x[2]", "x[3]", "x[4]", "y[0]"]
    (axes,) = run.plot(var_names="x[7]").axes
    for line in axes.lines:
        group = line.get_label().split()[0]
        np.testing.assert_array_equal(line.get_ydata(), run.tree[group]["mean"][:, 7])
    assert len(axes.lines) == 2


def test_the_ess_of_a_long_series_keeps_its_collapse():
    observed = np.zeros(4500)
    observed[1234] = 40
    space = cs.GaussianStateSpace(0.5, 1, 1, 1, 0, 1)
    run = cs.particle_filter(space, observed, particles=30, replicates=1, seed=1, scheduler="sync")
    drawn = run.plot("ess").axes[0].lines[0].get_ydata()
    assert len(drawn) < 2000 and drawn.min() == run.tree["filtered"]["ess"].min()


def test_a_profile_is_the_log_likelihood_of_one_parameter():
    coin = stats.binom(10, 0.8).logpmf(8)
    model = cs.Model(
        {"p": stats.uniform()}, log_likelihood=lambda t: stats.binom.logpmf(8, 10, t["p"])
    )
    lines = cs.maximum_likelihood(model, starts=2, seed=1).plot().axes[0].lines
    p, height = np.hstack([one.get_data() for one in lines if one.get_label() == "profile"])
    np.testing.assert_allclose(height, stats.binom.logpmf(8, 10, p) - coin, atol=0.02)
    assert height.min() < -5


@pytest.mark.slow
def test_inla_s_marginals_are_densities_and_its_levels_keep_their_names():
    rng = np.random.default_rng(0)
    table = {"y": rng.normal(size=60), "group": np.repeat(["north", "south", NAME], 20)}
    run = cs.inla("y ~ 1", table, family="gaussian", effects=[cs.latent.IID("group")], seed=1)
    for axes in run.plot().axes:
        x, density = axes.lines[0].get_data()
        assert np.trapezoid(density, x) == pytest.approx(1, abs=0.01)
    figure = run.plot("effects")
    figure.savefig(io.BytesIO())
    assert "north" in [tick.get_text() for tick in figure.axes[0].get_yticklabels()]
    assert run.plot("pairs", var_names="group[south]").axes[0].get_xlabel() == "group[south]"


def test_a_large_array_does_not_hide_the_scalars(chains):
    figure = chains.plot("posterior")
    assert labels(figure, "x") == [NAME.replace("$", r"\$"), "x"]
    assert names(figure.axes[1].yaxis) == [f"x[{place}]" for place in range(20)]


def test_a_bootstrapped_curve_is_a_band_with_the_summary_s_ends():
    levels, data = np.linspace(0.1, 0.9, 12), np.random.default_rng(0).normal(size=50)
    options = {"n_resamples": 99, "seed": 1, "scheduler": "sync"}
    run = cs.bootstrap(data, lambda x: np.quantile(x, levels), **options)
    (axes,) = run.plot().axes
    heights = axes.collections[0].get_paths()[0].vertices[:, 1]
    assert set(heights) == {*run.summary()["lower"], *run.summary()["upper"]}
    assert not has_band(run.plot("forest").axes[0])
    run = cs.bootstrap(data, lambda x: pd.Series(np.quantile(x, levels), levels), **options)
    np.testing.assert_allclose(run.plot().axes[0].lines[0].get_xdata(), levels)


def test_of_many_tests_the_smallest_pvalues_are_shown():
    x, y = np.random.default_rng(0).normal(size=(2, 15, 40))
    x[:, 33] += 5
    run = cs.permutation_test((x, y), "mean_difference", n_resamples=99, seed=1, scheduler="sync")
    figure = run.plot()
    assert figure.axes[0].patches[0].get_data().values.sum() == 40
    assert labels(figure, "x")[:2] == ["unadjusted p-value", "statistic[33]"]


def test_simulations_on_a_grid_are_drawn_by_setting():
    model = cs.Model({"mu": stats.norm()}, simulator=lambda t, rng: {"y": rng.normal(t["mu"])})
    grid = pd.DataFrame({"mu": [4.5, 0.5, 2.5]})
    run = cs.simulate(model, draws=20, given=grid, seed=1, scheduler="sync")
    (axes,) = run.plot().axes
    assert has_band(axes) and (axes.get_xlabel(), axes.get_ylabel()) == ("mu", "y")
    np.testing.assert_array_equal(axes.lines[0].get_ydata(), run.summary().iloc[[1, 2, 0], 0])


def test_items_are_categories_and_their_curves_are_bands():
    def work(item, rng):
        return {"top": item, "path": item * np.sin(np.arange(20) / 5)}

    run = cs.for_each(work, {1990: 1.0, 2000: 2.0, 2020: 3.0}, scheduler="sync")
    *curves, forest = run.plot().axes
    assert names(forest.yaxis) == ["1990", "2000", "2020"]
    assert forest.lines[0].get_linestyle() == "None"
    assert [axes.get_ylabel() for axes in curves] == [f"path of {n}" for n in (1990, 2000, 2020)]


def test_an_item_s_output_is_drawn_over_its_coordinate():
    def work(item, rng):
        return {"response": xr.DataArray([item, 0, 5], {"dose": [0.5, 1.0, 4.0]})}

    run = cs.for_each(work, [1.0, 2.0], replicates=3, scheduler="sync")
    for axes in (*run.plot().axes, *run.sel(1).plot().axes):
        assert has_band(axes) and axes.get_xlabel() == "dose"
        assert axes.lines[0].get_xdata().tolist() == [0.5, 1, 4]


class Copy:
    """It predicts the class that X names."""

    def __init__(self, classes):
        self.classes = classes

    def fit(self, X, y):
        return self

    def predict(self, X):
        return self.classes[X[:, 0].astype(int)]


def confusion(classes, observed, predicted):
    options = {"scoring": "accuracy", "cv": 2, "repeats": 2, "seed": 1, "scheduler": "sync"}
    run = cs.cross_validate(Copy(classes), predicted[:, None], classes[observed], **options)
    axes = run.plot().axes[0]
    cells = [int(cell.get_text().replace(",", "")) for cell in axes.texts]
    return axes, np.reshape(cells, (len(axes.get_xticks()), -1))


def test_a_confusion_matrix_counts_every_prediction_in_its_cells():
    observed, predicted = np.repeat([[0, 0, 1, 2], [0, 1, 1, 0]], [6000, 30, 20, 10], axis=1)
    axes, cells = confusion(np.array([10, 20, 70]), observed, predicted)
    assert cells.tolist() == [[12_000, 60, 0], [0, 40, 0], [20, 0, 0]]
    assert names(axes.xaxis) == names(axes.yaxis) == ["10", "20", "70"]


@pytest.mark.slow
def test_the_rarest_of_many_classes_are_joined():
    classes, codes = np.array([*ODD, *map(str, range(30))]), np.arange(400) % (len(ODD) + 30)
    axes, cells = confusion(classes, codes, codes)
    assert cells.shape == (30, 30) and cells.trace() == 800
    assert names(axes.yaxis)[-1] == f"{len(classes) - 29} others"
    rendered(axes.figure)


@pytest.mark.slow
def test_inla_s_walks_are_bands_and_its_numbered_groups_are_categories():
    rng, rows = np.random.default_rng(0), np.arange(120)
    table = {"y": rng.normal(size=120), "u": rows // 6 * 5, "year": rows % 4 * 10}
    effects = [cs.latent.RW1("u"), cs.latent.IID("year")]
    run = cs.inla("y ~ 1", table, family="gaussian", effects=effects, seed=1, scheduler="sync")
    walk, groups = run.plot("effects").axes
    assert has_band(walk) and walk.lines[0].get_xdata().tolist() == list(range(0, 100, 5))
    assert not has_band(groups) and names(groups.yaxis) == ["0", "10", "20", "30"]
