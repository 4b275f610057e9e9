"""Cuts, extension, partial runs and failures."""

import itertools
from functools import partial

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import compstat_dist as cs
from compstat_dist.engine.sizing import Sizer
from compstat_dist.store.writer import Writer

bootstrap = partial(cs.bootstrap, seed=1, scheduler="sync")
permute = partial(cs.permutation_test, seed=1, scheduler="sync")
X, Y = np.random.default_rng(0).normal(size=(2, 701))
SMALL = (X[:6], Y[:6])  # 924 arrangements


def difference(a, b):
    return a.mean() - b.mean()


def fragile(x, axis=-1):
    if (x[..., 0] > 1.5).any():
        raise ValueError("too big")
    return np.where(x[..., 1] > 1.5, np.nan, x.mean(axis))


def fragile_pair(a, b):
    return np.nan if a.min() > -0.2 else difference(a, b)


JOBS = {
    "named": partial(bootstrap, X, "std"),
    "median": partial(bootstrap, X, "median"),
    "function": partial(bootstrap, X, lambda x: {"a": x @ x, "b": x.max()}),
    "batched": partial(bootstrap, X, np.mean),
    "failing": partial(bootstrap, X, lambda x: fragile(x), on_error="record"),
    "failing batch": partial(bootstrap, X, fragile, on_error="record"),
    "clusters": partial(bootstrap, X, np.mean, clusters=np.arange(701) % 30),
    "strata": partial(bootstrap, X, "median", strata=X > 0),
    "blocks": partial(bootstrap, X, "mean", block_length=7.5, block_kind="stationary"),
    "studentized": partial(bootstrap, X[:9], np.mean, standard_error="jackknife"),
    "failing errors": partial(
        bootstrap, X, "mean", standard_error=lambda x: abs(fragile(x)), on_error="record"
    ),
    "simulated": partial(bootstrap, X, "mean", simulator=lambda x, rng: rng.normal(x)),
    "paired": partial(permute, (X, Y), kind="paired"),
    "associated": partial(permute, (X, Y), lambda x, y: x @ y, kind="association"),
    "shuffled": partial(permute, (X, Y), "welch_t"),
    "shuffled function": partial(permute, (X, Y), difference),
    "becomes exact": partial(permute, SMALL),
    "becomes exact, failing": partial(permute, SMALL, fragile_pair, on_error="record"),
}


@pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)
def test_neither_cuts_nor_extension_change_the_arrays(job, monkeypatch, tmp_path):
    whole = job(n_resamples=1000).tree.load()
    sizes = itertools.cycle([1, 7, 2, 30])
    monkeypatch.setattr(Sizer, "size", lambda self, slots: next(sizes))
    for count in (100, 251, 1000):
        run = job(n_resamples=count, store=tmp_path / "run")
    assert run.status == "complete"
    assert whole.equals(xr.open_datatree(tmp_path / "run", engine="zarr"))


@pytest.mark.parametrize("statistic", ["mean", np.mean, lambda x: x.mean()])
def test_no_replicate_repeats(statistic):
    values = bootstrap(X, statistic, n_resamples=3000).tree["replicates/statistic"]
    assert len(np.unique(values)) == 3000


def child_draw(data, rng):
    return [rng.spawn(1)[0].random()]


@pytest.mark.parametrize("method", [cs.bootstrap, cs.monte_carlo_test])
def test_a_simulators_child_streams_repeat_neither_in_a_run_nor_in_its_extension(method, store):
    job = partial(method, [0.5], lambda x: x[0], simulator=child_draw, seed=1, scheduler="sync")
    first, longer = (
        job(n_resamples=count, store=store).tree["replicates/statistic"].values
        for count in (100, 250)
    )
    assert np.array_equal(longer[:100], first)
    assert len(np.unique(longer)) == len(longer) == 250


def test_a_null_simulator_that_gives_nan_neither_passes_nor_stalls():
    def job(limit, **options):
        def draw(data, rng):
            return [np.nan if (p := rng.random()) > limit else p]

        return cs.monte_carlo_test([0.4], lambda x: x[0], draw, seed=1, scheduler="sync", **options)

    with pytest.raises(cs.UserCodeError, match=r"simulator, on resample .* returned NaN"):
        job(0.8)
    with pytest.raises(cs.UserCodeError, match="first 100 resamples all failed"):
        job(0, n_resamples=10**9, on_error="record")
    run = job(0.8, n_resamples=1000, alternative="less", on_error="record")
    row = run.summary().loc["pvalue"]
    assert abs(run.tree["failures"].sizes["failure"] - 200) < 4 * np.sqrt(1000 * 0.2 * 0.8)
    assert abs(row["estimate"] - 0.4 / 0.8) < 4 * row["mcse"]


def test_a_smaller_count_keeps_an_enumeration(tmp_path):
    exact = permute(SMALL, n_resamples=1000, store=tmp_path).summary()
    with pytest.warns(cs.DiagnosticWarning, match="uncut"):
        assert permute(SMALL, n_resamples=100, store=tmp_path).summary().equals(exact)
    assert permute(SMALL, n_resamples=5000, store=tmp_path).summary().equals(exact)


@pytest.mark.parametrize("count", [100, 200, 1000])
def test_a_kill_just_after_the_sample_is_withdrawn_loses_nothing(count, monkeypatch, tmp_path):
    class Killed(BaseException):
        pass

    def drop_and_die(writer, group, drop=Writer.drop):
        drop(writer, group)
        raise Killed

    job = JOBS["becomes exact, failing"]
    job(n_resamples=100, store=tmp_path)
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Writer, "drop", drop_and_die)
        job(n_resamples=1000, store=tmp_path)
    assert cs.open_run(tmp_path).tree.equals(job(n_resamples=100).tree)
    assert job(n_resamples=count, store=tmp_path).tree.equals(job(n_resamples=count).tree)


def test_a_partial_enumeration_gives_bounds_and_no_estimate(tmp_path):
    def stops(a, b):
        if X[0] not in a:  # the second half of the ranks
            raise RuntimeError("stop")
        return difference(a, b)

    with pytest.raises(cs.UserCodeError, match="resample 462"):
        permute(SMALL, stops, store=tmp_path, alternative="less")
    run = cs.open_run(tmp_path)
    row, exact = (r.summary().loc["pvalue"] for r in (run, permute(SMALL, alternative="less")))
    assert np.isnan(row["estimate"])
    assert 0 < row["lower"] <= exact["estimate"] <= row["upper"]
    assert any("not a random sample" in sentence for sentence in run.warnings)


@pytest.mark.parametrize("on_error", ["raise", "record"])
@pytest.mark.parametrize("method", [bootstrap, permute])
def test_a_failure_on_the_original_data_ends_a_run_that_can_still_be_read(
    method, on_error, tmp_path
):
    with pytest.raises(cs.UserCodeError, match="original data, raised ZeroDivisionError"):
        method(SMALL, lambda a, b: 1 / 0, store=tmp_path, on_error=on_error)
    run = cs.open_run(tmp_path)
    assert run.status == "failed"
    assert run.summary().isna().all(axis=None)
    assert len(run.warnings) == 1


def test_a_run_that_ends_in_its_jackknife_has_only_an_estimate(tmp_path):
    with pytest.raises(cs.UserCodeError, match="jackknife sample"):
        bootstrap(X[:9], lambda x: x.mean() if X[5] in x else np.nan, store=tmp_path)
    run = cs.open_run(tmp_path)
    assert run.summary().loc["statistic"].dropna().to_dict() == {"estimate": X[:9].mean()}
    assert len(run.warnings) == 1


def test_a_failed_jackknife_can_be_recorded():
    run = bootstrap(X[:9], lambda x: x @ np.ones(9), on_error="record")
    assert run.tree["failures/attempt"].to_numpy().tolist() == list(range(-9, 0))
    assert run.tree["failures/rows"][0].to_numpy().tolist() == [*range(1, 9), -1]
    assert np.isfinite(run.summary().to_numpy()).all()
    assert any("acceleration of 0" in sentence for sentence in run.warnings)


@pytest.mark.parametrize("statistic", [fragile, lambda x: fragile(x)])
def test_exactly_the_resamples_at_fault_are_recorded_and_left_out(statistic):
    run = bootstrap(X, statistic, n_resamples=1000, on_error="record")
    values, failures = run.tree["replicates/statistic"].to_numpy(), run.tree["failures"]
    assert failures["attempt"].to_numpy().tolist() == np.flatnonzero(np.isnan(values)).tolist()
    assert (X[failures["rows"][:, :2]].max(axis=1) > 1.5).all()
    rate = 1 - np.mean(X <= 1.5) ** 2
    assert abs(np.isnan(values).mean() - rate) < 4 * np.sqrt(rate * (1 - rate) / 1000)
    assert run.summary().loc["statistic", "sd"] == pytest.approx(np.nanstd(values, ddof=1))
    assert "conditional on success" in run.warnings[0]


def test_an_exception_shows_the_rows_and_the_users_traceback():
    with pytest.raises(cs.UserCodeError, match=r"(?s)on resample \d+.*rows = \[.*in fragile"):
        bootstrap(X, lambda x: fragile(x) if x[0] > 1.5 else 0.0)


def test_a_constant_resample_has_no_correlation():
    data = np.array([[0.1, 1], [0.1, 2], [0.7, 4]]) + 1e9
    with pytest.raises(cs.UserCodeError, match="a column is constant"):
        bootstrap(data, "corr")
    failed = bootstrap(data, "corr", n_resamples=3000, on_error="record").tree["failures/attempt"]
    assert abs(len(failed) / 3000 - 1 / 3) < 4 * np.sqrt(2 / 9 / 3000)  # (2³ + 1³)/3³


def test_a_failure_beyond_the_count_is_none():
    data = np.column_stack([X[:5], Y[:5]])
    first = int(bootstrap(data, "corr", on_error="record").tree["failures/attempt"][0])
    assert bootstrap(data, "corr", n_resamples=first).status == "complete"
    with pytest.raises(cs.UserCodeError, match=f"resample {first},"):
        bootstrap(data, "corr", n_resamples=first + 1)


def test_a_missing_output_is_a_failure():
    frame = pd.DataFrame({"g": list("aaabbb"), "y": X[:6]})
    with pytest.raises(cs.UserCodeError, match=r"returned no value for '[ab]'"):
        bootstrap(frame, lambda f: f.groupby("g")["y"].mean())


def test_failed_arrangements_count_in_neither_part_of_the_pvalue():
    run = permute(SMALL, fragile_pair, alternative="greater", on_error="record")
    values = run.tree["replicates/statistic"].to_numpy()
    assert np.isnan(values).any()
    expected = np.mean(values[~np.isnan(values)] >= values[0])
    assert run.summary().loc["pvalue", "estimate"] == pytest.approx(expected)


def test_a_statistic_that_always_fails_stops_soon():
    with pytest.raises(cs.UserCodeError, match="first 100 resamples all failed"):
        bootstrap(
            X[:50],
            lambda x: 1 if len(set(x)) == len(x) else np.nan,
            n_resamples=10**9,
            on_error="record",
        )


@pytest.mark.parametrize(
    ("changed", "words"),
    [
        (partial(bootstrap, Y, "mean"), "data differs"),
        (partial(bootstrap, X, "std"), "statistic was 'mean'"),
        (partial(bootstrap, X, np.mean), "statistic was 'mean'"),
    ],
)
def test_another_job_is_refused(changed, words, tmp_path):
    bootstrap(X, "mean", n_resamples=10, store=tmp_path)
    with pytest.raises(cs.InputError, match=words):
        changed(store=tmp_path)
