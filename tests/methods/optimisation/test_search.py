import io
import math
import sys
import time

import numpy as np
import pytest
from matplotlib import pyplot
from scipy.optimize import approx_fprime

import compstat_dist as cs
from benchmarks.optimisation import TASKS, ours
from compstat_dist.methods.optimisation import surrogate
from compstat_dist.methods.optimisation.acquisition import Acquisition
from compstat_dist.methods.optimisation.classification import classify
from compstat_dist.methods.optimisation.gaussian_process import Process
from tests.processes import call, write

LINE, SQUARE = {"x": (0, 1)}, {"x": (0, 1), "y": (0, 1)}


def search(function, bounds, evaluations, **options):
    options = {"direction": "minimize", "seed": 1, "scheduler": "sync"} | options
    return cs.bayes_optimize(function, bounds, evaluations=evaluations, **options)


def table(run):
    return run.tree["evaluations"].to_dataset().to_dataframe()


def warned(run, words):
    return any(words in sentence for sentence in run.warnings)


def bowl(theta):
    return (theta["x"] - 0.3) ** 2 + (theta.get("y", 0.4) - 0.4) ** 2


def noisy_bowl(theta, rng):
    return rng.normal(bowl(theta), 0.05)


def test_a_batch_does_not_repeat_its_point():
    run = search(lambda t: -((t["x"] - 0.3) ** 2), LINE, 32, direction="maximize", batch=4)
    tried, rows = table(run), run.summary()
    assert run.tree["evaluation_stats/batch"].values.tolist() == [0] * 8 + sorted(
        [*range(1, 7)] * 4
    )
    assert np.diff(np.sort(tried["x"].to_numpy().reshape(-1, 4))).min() >= 1e-3
    assert tried["x"].is_unique
    assert rows["estimate"].tolist() == tried.loc[tried["value"].idxmax(), ["x", "value"]].tolist()
    assert rows.loc["best", "evaluation"] == tried["value"].idxmax()
    assert rows.loc["x", "estimate"] == pytest.approx(0.3, abs=1e-3)
    assert (rows["mcse"] == 0).all() and run.warnings == []


def test_the_start_is_stratified_on_the_log_scale():
    run = search(lambda t: t["rate"], {"rate": (1e-8, 1, "log")}, 8)
    assert sorted(np.floor(np.log10(table(run)["rate"]))) == [*range(-8, 0)]
    assert warned(run, "chosen blindly")


def test_log_and_integer_bounds():
    def loss(t):
        assert type(t["n"]) is type(t["width"]) is int and type(t["rate"]) is float
        assert 1e-6 <= t["rate"] <= 1 and -5 <= t["n"] <= 20 and 1 <= t["width"] <= 4096
        return (
            math.log10(t["rate"] / 1e-4) ** 2
            + (t["n"] - 7) ** 2 / 9
            + math.log(t["width"] / 6) ** 2
        )

    bounds = {
        "rate": (1e-6, 1, "log"),
        "n": (-5, 20, "integer"),
        "width": (1, 4096, "log", "integer"),
    }
    run = search(loss, bounds, 44)
    assert run.summary()["estimate"][:3].tolist() == [pytest.approx(1e-4, rel=0.1), 7, 6]
    assert table(run)["n"].dtype == np.int64


def test_a_large_grid_is_searched_without_repeats():
    bounds = dict.fromkeys("abc", (0, 99, "integer"))
    run = search(lambda t: (t["a"] - 17) ** 2 + (t["b"] - 60) ** 2 + (t["c"] - 81) ** 2, bounds, 60)
    assert run.summary()["estimate"].tolist() == [17, 60, 81, 0]
    assert not table(run).duplicated().any()


@pytest.mark.parametrize("batch", [1, 5, 50])
def test_a_small_grid_is_exhausted(batch, store):
    bounds = {"a": (1, 4, "integer", "log"), "b": (-1, 1, "integer")}
    for evaluations in (30, 40):
        run = search(
            lambda t: abs(t["a"] - 2) + t["b"] ** 2, bounds, evaluations, batch=batch, store=store
        )
        assert len(table(run)) == len(table(run).drop_duplicates()) == 12
        assert run.status == "complete" and run.summary()["estimate"].tolist() == [2, 0, 0]
        assert len(run.warnings) == 1 and warned(run, f"after 12 of {evaluations} evaluations")


def test_a_small_noisy_grid_is_repeated():
    run = search(
        lambda t, rng: rng.normal(abs(t["n"] - 2), 0.5), {"n": (0, 4, "integer")}, 40, batch=2
    )
    counts, best = table(run)["n"].value_counts(), run.summary().loc["best"]
    assert counts.sum() == 40 and counts.idxmax() == run.summary().loc["n", "estimate"] == 2
    assert abs(best["estimate"]) < 4 * best["sd"] < 4 * 0.25


def test_a_constant_is_explored_evenly_and_warned_of():
    run = search(lambda t: 7, LINE, 24)
    assert np.diff(np.r_[0, np.sort(table(run)["x"]), 1]).max() < 2 / 24
    assert run.summary().loc["best", "estimate"] == 7
    assert len(run.warnings) == 1 and warned(run, "constant, at 7")


@pytest.mark.parametrize(("scale", "shift"), [(1e-200, 0), (1e200, 0), (1, 1e9)])
def test_units_do_not_matter(scale, shift):
    run = search(lambda t: scale * bowl({"x": t["x"] / 1e6}) + shift, {"x": (0, 1e6)}, 16)
    assert run.summary().loc["x", "estimate"] == pytest.approx(3e5, rel=0.01)


def test_huge_values_do_not_hide_the_small_ones():
    run = search(lambda t: math.expm1(40 * bowl(t)), SQUARE, 40)
    assert table(run)["value"].max() > 1e4 and bowl(run.summary()["estimate"]) < 1e-3


@pytest.mark.parametrize("penalty", [1e10, sys.float_info.max])
def test_a_huge_penalty_marks_a_region_as_infeasible(penalty):
    run = search(lambda t: penalty if t["x"] + t["y"] > 1 else bowl(t), SQUARE, 28)
    assert run.summary().loc["best", "estimate"] < 1e-4 and run.warnings == []


def test_noise_does_not_flatter_the_best():
    run = search(noisy_bowl, SQUARE, 60)
    best, truth = run.summary().loc["best"], bowl(run.summary()["estimate"])
    assert abs(best["estimate"] - truth) < 4 * best["mcse"] and best["mcse"] < 0.05 / 2
    assert table(run)["value"].min() < best["lower"] and truth < 0.05
    assert run.tree["kernel/noise"].item() == pytest.approx(0.05, rel=4 / math.sqrt(2 * 60))
    assert run.warnings == []


def test_one_repeat_tells_noise_from_fine_detail():
    rough = search(lambda t: bowl(t) + 0.05 * math.sin(1e7 * t["x"]), LINE, 40)
    assert table(rough).duplicated().sum() == 1
    assert rough.summary().loc["best", "estimate"] == table(rough)["value"].min()

    errors = np.random.default_rng(0).normal(0, 0.05, 40).tolist()
    noisy = search(lambda t: bowl(t) + errors.pop(), LINE, 40)
    assert noisy.tree.attrs["result"]["noisy"] and noisy.summary().loc["best", "sd"] > 0


def test_pure_noise_is_warned_of():
    assert warned(search(lambda t, rng: rng.normal(), LINE, 40), "large beside the differences")


@pytest.mark.parametrize("outcome", [lambda: 1 / 0, lambda: math.nan, lambda: -math.inf])
def test_a_failing_region_is_recorded_and_avoided(outcome):
    def partial(theta):
        return outcome() if theta["x"] + theta["y"] > 1 else bowl(theta)

    with pytest.raises(cs.UserCodeError, match=r"Inputs: x = .*, y = "):
        search(partial, SQUARE, 40)
    run = search(partial, SQUARE, 40, on_error="record")
    failed = table(run)["value"].isna()
    assert run.tree["failures/attempt"].values.tolist() == np.flatnonzero(failed).tolist()
    assert failed[8:].mean() < 0.25  # half of the square fails
    assert run.summary().loc["best", "estimate"] < 1e-4 and warned(run, "conditional on success")


def test_an_optimum_on_the_border_of_an_infinitely_bad_region():
    run = search(lambda t: -math.inf if t["x"] > 0.6 else t["x"], LINE, 30, direction="maximize")
    assert "failures" not in run.tree.children
    assert 0.595 < run.summary().loc["best", "estimate"] <= 0.6


def test_a_function_that_never_gives_a_value():
    with pytest.raises(cs.UserCodeError, match="first 12 calls all failed"):
        search(lambda t: math.nan, LINE, 12, on_error="record")
    run = search(lambda t: math.inf, LINE, 12)
    assert run.summary()["estimate"].isna().all() and warned(run, "no best point")
    for kind in ("best", "evaluations"):
        run.plot(kind).savefig(io.BytesIO())
    pyplot.close("all")


def test_an_edge_is_reached_exactly_and_warned_of():
    run = search(lambda t: t["x"], {"x": (0.003, 7, "log")}, 16)
    assert run.summary().loc["x", "estimate"] == 0.003
    assert warned(run, "edge of the bounds, at x = 0.003")


def test_a_search_that_is_still_gaining_is_warned_of():
    bounds = dict.fromkeys("abcdef", (-1, 1))
    run = search(lambda t: sum((x - 0.2) ** 2 for x in t.values()), bounds, 20)
    assert warned(run, "has not settled")


@pytest.mark.slow
def test_a_deep_narrow_well_is_found_beside_a_wide_one():
    def wells(theta):
        x = np.array(list(theta.values()))
        return -np.exp(-8 * ((x - 0.25) ** 2).sum()) - 1.3 * np.exp(-25 * ((x - 0.8) ** 2).sum())

    bounds = dict.fromkeys("abcd", (0, 1))
    bests = [table(search(wells, bounds, 100, seed=seed))["value"].min() for seed in range(10)]
    assert np.median(bests) < -1.2  # the wide well is 1 deep


def test_a_long_history_is_thinned(monkeypatch):
    monkeypatch.setattr(surrogate, "_FITTED", 12)
    monkeypatch.setattr(surrogate, "_CONDITIONED", 20)
    assert search(bowl, SQUARE, 40).summary().loc["best", "estimate"] < 1e-4


def test_every_evaluation_is_committed_at_once(tmp_path, store):
    script = f"""
        import os, signal
        import compstat_dist as cs

        def last_gasp(theta):
            with open("calls", "a") as calls:
                calls.write(".")
            if os.path.getsize("calls") == 11:
                os.kill(os.getpid(), signal.SIGKILL)
            return theta["x"] ** 2

        options = dict(evaluations=16, scheduler="sync", store={str(store)!r})
        cs.bayes_optimize(last_gasp, {{"x": (-1, 1)}}, direction="minimize", **options)
    """
    write(tmp_path / "job.py", script)
    assert call(sys.executable, "job.py", cwd=tmp_path).returncode == -9
    assert len(table(cs.open_run(store))) == 10
    assert call(sys.executable, "job.py", cwd=tmp_path).returncode == 0
    assert len((tmp_path / "calls").read_text()) == 16 + 2  # the one lost, and one repeated


@pytest.mark.slow
def test_a_batch_runs_side_by_side(three_workers, tmp_path):
    def meet(theta):
        (tmp_path / str(theta["x"])).touch()
        deadline = time.monotonic() + 20
        while len(list(tmp_path.iterdir())) % 3:
            assert time.monotonic() < deadline
            time.sleep(0.01)
        time.sleep(0.3)
        return theta["x"] ** 2

    assert len(table(search(meet, LINE, 12, batch=3, scheduler=three_workers))) == 12


def test_the_acquisition_s_gradient():
    rng = np.random.default_rng(0)
    x = rng.random((20, 2))
    process = Process(x, np.sin(5 * x).sum(axis=1), np.array([0.3, 0.5]), 0.01)
    worth = Acquisition(process, -1.0, classify(x, x[:, 0] < 0.6))
    for place in rng.random((10, 2)):
        numerical = approx_fprime(place, lambda p: worth(p[None])[0][0], 1e-8)
        np.testing.assert_allclose(worth(place[None], slopes=True)[1][0], numerical, 1e-3, 1e-2)


def test_the_plot_follows_the_record():
    run = search(lambda t: -bowl(t), SQUARE, 16, direction="maximize")
    line = run.plot().axes[0].lines[0]
    assert line.get_ydata().tolist() == table(run)["value"].cummax().tolist()
    assert [axes.get_xlabel() for axes in run.plot("evaluations", var_names="y").axes] == ["y"]
    pyplot.close("all")


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.name)
def test_median_regret(task):
    assert 0 <= np.median([ours(task, seed) for seed in range(20)]) < task.limit


@pytest.mark.slow
def test_the_interval_of_a_noisy_best_covers():
    tables = [search(noisy_bowl, SQUARE, 48, seed=seed).summary() for seed in range(60)]
    hits = [t["lower"]["best"] <= bowl(t["estimate"]) <= t["upper"]["best"] for t in tables]
    assert np.mean(hits) > 0.95 - 3 * math.sqrt(0.95 * 0.05 / 60)
