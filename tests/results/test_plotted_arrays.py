"""Plots of arrays with coordinates, and predictive checks, on runs that are filled by hand."""

import tracemalloc

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

from compstat_dist.results.plots import canvas, overview, subject, text
from compstat_dist.results.plots.predictive import predictive
from compstat_dist.store.held import HeldRun
from tests.results.figures import ODD, has_band, labels, legend, names, rendered


def noise(*shape):
    return np.random.default_rng(shape).normal(size=(2, 200, *shape))


def held(group, variables, observed=None, **coordinates):
    """Each variable is its draws, and then the names of its dimensions."""
    run = HeldRun()
    for name, keys in coordinates.items():
        run.put(group, {name: keys}, [name])
    for name, (draws, *dims) in variables.items():
        run.append(group, {name: draws}, ["chain", "draw", *dims])
    run.put("observed_data", observed or {})
    return run


def drawn(plot, run, wanted=None):
    with np.errstate(all="ignore"):
        plot(subject.Subject(run, None, wanted), figure := Figure(layout="constrained"))
    canvas.legend(figure)
    text.set_fonts(figure)
    return figure


def forest(draws, wanted=None, **coordinates):
    run = held("posterior", {"a": (draws, *coordinates)}, **coordinates)
    return drawn(overview.forest, run, wanted)


def check(draws, observed=None, **coordinates):
    data = None if observed is None else {"y": observed}
    run = held("posterior_predictive", {"y": (draws, *coordinates)}, data, **coordinates)
    return drawn(predictive, run)


@pytest.mark.parametrize(
    ("dimension", "keys", "is_band"),
    [
        ("county", ["Aitkin", "Anoka", "b[1], c"], False),
        ("subject", [301, 5, 12], False),
        ("day_id", [1, 2, 3], False),
        ("birth_year", [2001, 1990, 1995], True),
        ("strain", [0.5, 0.1, 2.5], True),
        ("visit", ["2020-03-01", "2020-01-01", "2020-02-01 12:00:00+01:00"], True),
    ],
)
def test_a_coordinate_gives_a_band_or_names(dimension, keys, is_band):
    (axes,) = forest(draws := noise(3), **{dimension: keys}).axes
    means, line = draws.mean(axis=(0, 1)), axes.lines[0]
    assert has_band(axes) == is_band
    if is_band:
        assert (axes.get_xlabel(), axes.get_ylabel()) == (dimension, "a")
        np.testing.assert_allclose(line.get_ydata(), means[np.argsort(keys)])
    else:
        assert (axes.get_ylabel(), names(axes.yaxis)) == (dimension, list(map(str, keys)))
        assert line.get_linestyle() == "None"
        np.testing.assert_allclose(line.get_xdata(), means)


def test_an_array_of_two_dimensions_is_sliced_and_its_labels_pick_elements():
    draws, keys = noise(12, 2), {"county": list("abcdefghijkl"), "term": ["level", "slope"]}
    figure = forest(draws, **keys)
    assert labels(figure, "x") == ["a[:, level]", "a[:, slope]"]
    np.testing.assert_allclose(figure.axes[1].lines[0].get_xdata(), draws[..., 1].mean((0, 1)))
    (axes,) = forest(draws, ["a[k, slope]", "a[b, level]"], **keys).axes
    assert names(axes.yaxis) == ["a[k, slope]", "a[b, level]"]
    np.testing.assert_allclose(axes.lines[0].get_xdata(), draws[..., [10, 1], [1, 0]].mean((0, 1)))


def test_85_groups_are_named_and_hundreds_are_ranked():
    counties = [f"county {number}" for number in range(85)]
    figure = forest(noise(85), county=counties)
    assert [name for axes in figure.axes for name in names(axes.yaxis)] == counties
    (axes,) = forest(noise(400), county=np.arange(400)).axes
    assert axes.get_xlabel() == "county, ranked by mean"
    assert (np.diff(axes.lines[0].get_ydata()) >= 0).all()


def test_a_bare_array_is_a_curve_only_if_it_is_smooth():
    run = held("posterior", {"walk": (noise(50).cumsum(axis=2),), "groups": (noise(20),)})
    assert list(map(has_band, drawn(overview.marginals, run).axes)) == [True, False]


def test_names_stay_text_and_stay_apart():
    with matplotlib.rc_context({"text.parse_math": False}):
        (axes,) = rendered(forest(noise(len(ODD)), **{"$_$": ODD})).axes
    shown = names(axes.yaxis)
    assert shown[:6] == [r"\$x\$", r"a\$b\$c\frac", "_leading", "50%", "<b>", "two lines"]
    assert len(set(shown)) == len(ODD) and "Москва" in shown
    assert shown[6] in ("東京", r"\u6771\u4eac") and axes.get_ylabel() == r"\$_\$"


def test_a_character_that_the_font_lacks_comes_from_another():
    with matplotlib.rc_context({"font.family": "STIXGeneral"}):
        (axes,) = rendered(forest(noise(2), town=["Երևան", "Oslo"])).axes
    assert names(axes.yaxis)[0] == "Երևան"


def test_ticks_have_no_offset_and_counts_have_no_fractions():
    run = held("posterior", {"near": (2 + noise() * 1e-9,), "count": (noise() > 0,)})
    near, count = rendered(drawn(overview.marginals, run)).axes
    assert all(abs(float(tick) - 2) < 1e-7 for tick in names(near.xaxis))
    assert not (count.get_xticks() % 1).any()


def test_a_predicted_scalar_has_a_line_at_the_observed_value():
    figure = check(noise(), [7.0])
    assert figure.axes[0].lines[0].get_xdata()[0] == 7 < figure.axes[0].get_xlim()[1]
    assert legend(figure) == ["predicted", "observed value"]


def test_counts_are_compared_without_missing_values_or_failed_simulations():
    draws = np.tile(np.repeat([0.0, 1, 2], 50), (2, 200, 1))
    draws[0] = np.nan
    axes = check(draws, np.repeat([0, 1, np.nan], [70, 30, 50])).axes[0]
    assert [bar.get_height() for bar in axes.patches] == [70, 30]
    assert axes.lines[0].get_ydata().tolist() == [50, 50]


def test_a_predicted_curve_is_a_band_among_the_observed_points():
    times = np.linspace(0, 1, 120)
    values, curve = check(noise(120), observed := np.sin(times), time=times).axes
    assert values.lines[1].get_ydata().sum() == 120
    assert has_band(curve) and curve.get_xlabel() == "time"
    np.testing.assert_array_equal(curve.lines[1].get_ydata(), observed)
    heights = curve.collections[0].get_paths()[0].vertices[:, 1]
    assert np.abs(heights).mean() == pytest.approx(1.96, abs=0.05)


@pytest.mark.parametrize("observed", [None, np.zeros(7), np.full(4, np.nan)])
def test_predictions_without_matching_data_stand_alone(observed):
    figure = check(noise(4) > 0, observed, site=list("abcd"))
    assert legend(figure) == ["predicted mean and 95% interval"]
    assert figure.get_suptitle() == "Posterior predictive distribution"


def test_a_variable_whose_simulations_all_failed_says_so():
    (axes,) = check(noise(120) * np.nan, np.arange(120.0)).axes
    assert axes.texts[0].get_text() == "no finite predictions"


@pytest.mark.slow
def test_a_check_of_100_000_observations_reads_a_part_in_little_memory():
    rng, read = np.random.default_rng(0), []

    class Endless(HeldRun):
        def _chunk(self, spec, number):
            if spec.path != "posterior_predictive/y":
                return super()._chunk(spec, number)
            read.append(number)
            return rng.normal(size=spec.chunk_shape)

    run = Endless()
    run.append("posterior_predictive", {"y": np.zeros((4, 1, 100_000))}, ["chain", "draw"])
    run.specs["posterior_predictive/y"] = run.specs["posterior_predictive/y"].grown(1000)
    run.put("observed_data", {"y": rng.normal(size=100_000)})
    tracemalloc.start()
    (axes,) = drawn(predictive, run).axes
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150e6 and len(read) < 300
    predicted, observed = axes.lines[0].get_ydata()[::2], axes.lines[1].get_ydata()
    assert (abs(predicted - observed) < 5 * np.sqrt(predicted + 1)).all()
