import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import compstat_dist as cs
from compstat_dist.methods.resampling.jackknife_values import acceleration

LAW_SCHOOLS = Path(__file__).parents[3] / "examples" / "law_schools.csv"
HOURS = [3, 5, 7, 18, 43, 85, 91, 98, 100, 130, 230, 487]  # Davison and Hinkley (1997)
bootstrap = partial(cs.bootstrap, seed=1, scheduler="sync")


def acceleration_of(run):
    stored = (run.tree["jackknife"][name].to_numpy() for name in ("statistic", "stratum", "kept"))
    return acceleration(*stored, run.tree.attrs["result"]["jackknife_share"])


def assert_ends(data, statistic, expected, rounding):
    """The mean of each interval's ends over 20 seeds is within 4 of its standard errors.

    `rounding` is the uncertainty of the expected figures themselves.
    """
    runs = [bootstrap(data, statistic, n_resamples=20_000, seed=seed) for seed in range(20)]
    for interval, known in expected.items():
        ends = np.array(
            [run.summary(interval=interval).iloc[0][["lower", "upper"]] for run in runs]
        )
        assert (abs(ends.mean(axis=0) - known) < 4 * stats.sem(ends) + rounding[interval]).all()


def test_law_schools():
    frame = pd.read_csv(LAW_SCHOOLS)
    run = bootstrap(frame, "corr", columns=["LSAT", "GPA"], n_resamples=200_000)
    row = run.summary().loc["statistic"]
    assert list(row.index[4:]) == ["mcse", "bias", "mcse_lower", "mcse_upper"]
    assert row["estimate"] == pytest.approx(0.776374, abs=5e-7)
    assert abs(row["sd"] - 0.1336) < 4 * row["mcse"]
    assert (run.status, run.warnings) == ("complete", [])
    expected = {"percentile": (0.460, 0.962), "bca": (0.33, 0.942)}
    assert_ends(frame, "corr", expected, {"percentile": 5e-4, "bca": np.array([5e-3, 5e-4])})


@pytest.mark.parametrize("statistic", ["mean", np.mean, lambda x: x.sum() / len(x)])
def test_air_conditioning_standard_error_and_acceleration(statistic):
    run = bootstrap(HOURS, statistic, n_resamples=50_000)
    row = run.summary().loc["statistic"]
    assert abs(row["sd"] - 37.6526) < 4 * row["mcse"]
    assert abs(row["bias"]) < 4 * 37.6526 / np.sqrt(50_000)
    assert acceleration_of(run) == pytest.approx(0.093798, abs=5e-7)


def test_air_conditioning_intervals():
    expected = {"percentile": (46.75, 191.17), "bca": (56.9, 226.0)}
    assert_ends(HOURS, "mean", expected, {"percentile": 0.005, "bca": 0.05})


def test_intervals_equal_scipys_from_the_same_replicates():
    rng = np.random.default_rng(0)
    data = (rng.exponential(size=30), rng.exponential(size=20))
    run = bootstrap(data, "mean_difference", n_resamples=2000)
    peer = partial(stats.bootstrap, data, lambda a, b: a.mean() - b.mean(), confidence_level=0.9)
    earlier = peer(n_resamples=2, method="percentile", rng=0)
    earlier.bootstrap_distribution = run.tree["replicates/statistic"].to_numpy()
    for interval in ("BCa", "percentile", "basic"):
        theirs = peer(n_resamples=0, bootstrap_result=earlier, method=interval)
        ours = run.summary(0.9, interval=interval).iloc[0][["lower", "upper", "sd"]]
        assert_allclose(ours, [*theirs.confidence_interval, theirs.standard_error])


@pytest.mark.parametrize("statistic", ["mean_difference", lambda a, b: a.mean() - b.mean()])
def test_two_sample_acceleration(statistic):
    a, b = [1, 2, 3, 10], [0, 1, 5]
    found = [acceleration_of(bootstrap(d, statistic, n_resamples=2)) for d in ((a, b), (b, a))]
    assert found == pytest.approx([0.035318, -0.035318], abs=5e-7)


def test_a_large_sorted_sample_gets_a_grouped_jackknife_with_the_same_acceleration():
    x = np.sort(np.random.default_rng(0).lognormal(sigma=1.5, size=2001))
    runs = [bootstrap(x, statistic, n_resamples=2) for statistic in (np.mean, np.sum)]
    assert runs[0].tree["jackknife"].sizes == {"deletion": 400}
    exact = acceleration_of(bootstrap(x, "mean", n_resamples=2))
    grouped = np.array([acceleration_of(run) for run in runs])
    error = 0.41 / 400  # that of a skewness of 400 values, over 6√400
    assert np.abs(grouped - exact).max() < 4 * error < exact / 5


@pytest.mark.parametrize("value", [7, 0.1])
@pytest.mark.parametrize("statistic", ["mean", np.mean])
def test_constant_data_give_a_flagged_point(statistic, value):
    with pytest.warns(cs.DiagnosticWarning, match="degenerate"):
        run = bootstrap([value] * 8, statistic)
    row = run.summary().loc["statistic"]
    assert row["lower"] == row["upper"] == pytest.approx(value, rel=1e-15)
    assert row["sd"] == row["mcse"] == 0
    assert len(run.warnings) == 1


@pytest.mark.parametrize("statistic", ["median", np.median])
def test_a_flat_jackknife_gives_a_finite_interval_and_names_the_fallback(statistic):
    run = bootstrap([1, 2, 3, 3, 3, 3, 3, 4, 9], statistic)
    assert np.isfinite(run.summary().to_numpy()).all()
    assert any("falls back to an acceleration of 0" in sentence for sentence in run.warnings)


def test_replicates_all_on_one_side_fall_back_to_percentiles():
    run = bootstrap(np.arange(40), lambda x: len(set(x)), n_resamples=500)
    assert run.summary().equals(run.summary(interval="percentile"))
    assert any("falls back to the percentile" in sentence for sentence in run.warnings)


@pytest.mark.parametrize(
    ("data", "statistic", "count", "words"),
    [
        (HOURS, "mean", 100, "that end is rough"),
        (HOURS, "mean", 1, "One replicate"),
        ([5], "mean", 100, "one row"),
        ((HOURS, [5]), "mean_difference", 9999, "one row"),
        (np.array(HOURS) + 1e16, "mean", 9999, "Subtract a constant"),
    ],
)
def test_doubts_are_stated(data, statistic, count, words):
    run = bootstrap(data, statistic, n_resamples=count)
    assert any(words in sentence for sentence in run.warnings)
    assert np.isfinite(run.summary().loc["statistic", "estimate"])


def test_ties_do_not_move_the_interval_when_the_unit_changes():
    x = np.array([0, 1, 1, 2, 3, 3, 7])
    whole, tenths = (bootstrap(data, np.mean).summary() for data in (x, x / 10))
    assert_allclose(tenths * 10, whole, rtol=1e-9)


@pytest.mark.parametrize(
    ("statistic", "rows"),
    [
        (lambda x: np.array([x.mean()]), ["statistic"]),
        (lambda x: [x.mean(), x.max()], ["statistic[0]", "statistic[1]"]),
        (lambda x, axis: np.stack([x.mean(axis), x.max(axis)]), ["statistic[0]", "statistic[1]"]),
        (lambda x: {"mean": x.mean(), "max": x.max()}, ["mean", "max"]),
        (lambda x, axis: {"mean": x.mean(axis), "max": x.max(axis)}, ["mean", "max"]),
        (lambda x: pd.Series({"mean": x.mean(), "a/b": x.max()}), ["mean", "a/b"]),
        (lambda x: pd.DataFrame({"v": [x.mean(), x.max()]}, ["a", "b"]), ["a, v", "b, v"]),
    ],
)
def test_outputs_name_the_rows(statistic, rows):
    run, single = (bootstrap(HOURS, s, n_resamples=50) for s in (statistic, lambda x: x.mean()))
    summary = run.summary()
    assert list(summary.index) == rows
    assert_allclose(summary["estimate"], [np.mean(HOURS), 487][: len(rows)])
    assert run.tree["replicates/statistic"].dims == ("replicate", "output")[: len(rows)]
    if "axis" not in statistic.__code__.co_varnames:
        assert_allclose(summary.iloc[0], single.summary().iloc[0])


def test_outputs_are_matched_by_name_not_by_place():
    labels = pd.Series(["a"] * 20 + ["b"] * 21)
    by_count, by_name = (
        bootstrap(labels, statistic, n_resamples=50).summary().loc[["a", "b"]]
        for statistic in (lambda x: x.value_counts(), lambda x: x.value_counts().sort_index())
    )
    assert by_count.equals(by_name)


def test_the_statistic_gets_the_kind_of_the_data_with_a_fresh_index():
    frame = pd.DataFrame({"x": [1, 2, 4], "y": [2.0, 4, 8], "s": list("abc")}, index=[7, 7, 9])

    def statistic(table, series, matrix):
        assert table.dtypes.equals(frame.dtypes)
        assert (table["y"] == 2 * table["x"]).all()
        assert table.index.equals(pd.RangeIndex(len(table)))
        assert series.index.equals(pd.RangeIndex(len(series)))
        assert matrix.shape[1:] == (2,)
        return table["x"].sum() + series.sum() + matrix.sum()

    run = bootstrap((frame, frame["y"], [[1, 2], [3, 4]]), statistic, n_resamples=20)
    assert run.summary().loc["statistic", "estimate"] == 7 + 14 + 10


@pytest.mark.parametrize("kind", [np.array, pd.Series, pd.DataFrame])
def test_a_statistic_may_change_its_argument(kind):
    def rude(x):
        x *= 2
        return np.asarray(x).sum()

    data = kind(HOURS)
    changed, kept = (
        bootstrap(data, statistic, n_resamples=30).tree
        for statistic in (rude, lambda x: 2 * np.asarray(x).sum())
    )
    assert changed.equals(kept)
    assert_array_equal(np.ravel(data), HOURS)


@pytest.mark.slow
def test_the_stated_error_of_sd_matches_its_spread_over_seeds():
    rows = pd.concat(
        bootstrap(HOURS, "mean", n_resamples=500, seed=s).summary() for s in range(400)
    )
    assert abs(rows["mcse"].mean() / rows["sd"].std() - 1) < 4 / np.sqrt(2 * 400)


@pytest.mark.slow
def test_law_schools_start_no_cluster_with_a_cold_cache(tmp_path):
    script = (
        "import sys, pandas, compstat_dist as cs\n"
        "run = cs.bootstrap(pandas.read_csv(sys.argv[1]), 'corr', n_resamples=200_000)\n"
        "print(run.status, 'distributed' in sys.modules)"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", script, LAW_SCHOOLS]
    assert subprocess.check_output(command, env=environment, text=True) == "complete False\n"
    compiled = {path.name.partition("-")[0].partition(".")[2] for path in tmp_path.rglob("*.nbi")}
    assert compiled == {"step", "draw", "correlations"}
