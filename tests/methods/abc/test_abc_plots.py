import io

import numpy as np
import pytest
from matplotlib import pyplot
from scipy import stats

import compstat_dist as cs

OPTIONS = {"seed": 1, "scheduler": "sync"}
WIDE = cs.Model(
    {"b": stats.norm(np.zeros(20))},
    simulator=lambda t, rng: rng.normal(t["b"][:, 17], 0.1),
    vectorized=True,
)


@pytest.fixture(autouse=True)
def closed():
    yield
    pyplot.close("all")


@pytest.mark.parametrize("adjust", [None, "linear"])
def test_the_tolerance_parts_the_kept_from_the_rejected(adjust):
    run = cs.abc_rejection(WIDE, 1.0, draws=200, simulations=4000, adjust=adjust, **OPTIONS)
    kept, rejected, tolerance = run.plot("distance", var_names="b[17]").axes[0].lines
    epsilon = run.summary().loc["log_evidence", "epsilon"]
    assert tolerance.get_xdata()[0] == pytest.approx(epsilon)
    assert kept.get_xdata().max() == epsilon < rejected.get_xdata().min()
    drawn = run.tree["unadjusted/b" if adjust else "posterior/b"].values[..., 17]
    np.testing.assert_array_equal(kept.get_ydata(), drawn.ravel())


def test_a_descent_to_exact_matches_stays_in_view():
    coin = cs.Model({"p": stats.uniform()}, simulator=lambda t, rng: rng.binomial(100, t["p"]))
    run = cs.abc_smc(coin, 79, epsilon=0, draws=100, **OPTIONS)
    figure = run.plot("tolerance")
    figure.savefig(io.BytesIO())
    for axes, name in zip(figure.axes, ("epsilon", "acceptance"), strict=True):
        np.testing.assert_array_equal(axes.lines[0].get_ydata(), run.tree["generations"][name])
    assert figure.axes[0].get_ylim()[0] < 0


def test_the_least_even_ranks_come_first():
    figure = cs.abc_coverage(WIDE, 0.0, epsilon=1, draws=100, **OPTIONS).plot()
    assert figure.axes[0].get_title() == "b[17]" and len(figure.axes) == 12
    assert figure.axes[0].patches[1].get_data().values.sum() == 200
