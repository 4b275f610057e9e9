"""What the plots show. The contract suite draws every kind for every method."""

import io

import numpy as np
import pytest
from matplotlib import pyplot
from scipy import stats

import compstat_dist as cs
from compstat_dist.results.plots import subject
from compstat_dist.results.plots.canvas import edges
from compstat_dist.results.run import snapshot_of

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


def titles(figure):
    return [axes.get_title() for axes in figure.axes if axes.get_title()]


def test_many_parameters_show_the_least_well_mixed_first(chains):
    figure = chains.plot()
    assert titles(figure)[0] == "x[17]" and len(titles(figure)) == 8
    assert "of 21; var_names" in figure.get_suptitle()


def test_var_names_pick_variables_and_elements_and_stay_text(chains):
    figure = chains.plot("posterior", var_names=[NAME, "x[3]"])
    assert titles(figure) == [NAME.replace("$", r"\$"), "x[3]"]
    figure.savefig(io.BytesIO())
    assert len(titles(chains.plot("posterior", var_names="x"))) == 20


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
    assert titles(run.plot()) == ["x[0]", "x[1]", "x[2]", "x[3]", "x[4]", "y[0]"]
    (axes,) = run.plot(var_names="x[7]").axes
    for line in axes.lines:
        np.testing.assert_array_equal(line.get_ydata(), run.tree[line.get_label()]["mean"][:, 7])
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
    assert "north" in [tick.get_text() for tick in figure.axes[0].get_xticklabels()]
    assert run.plot("pairs", var_names="group[south]").axes[0].get_xlabel() == "group[south]"
