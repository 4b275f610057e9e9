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
