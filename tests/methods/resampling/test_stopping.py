"""`mcse=`."""

import itertools
from functools import partial

import numpy as np
import pytest

import compstat_dist as cs
from compstat_dist.engine.sizing import Sizer

OPTIONS = {"seed": 1, "scheduler": "sync"}
X, Y = np.random.default_rng(0).normal(size=(2, 40))
JOBS = {
    "bootstrap": (partial(cs.bootstrap, X, "mean", **OPTIONS), 0.001),
    "outputs": (partial(cs.bootstrap, X, lambda x: [x.mean(), 3 * x[1:].mean()], **OPTIONS), 0.004),
    "permutation": (partial(cs.permutation_test, (X, Y), **OPTIONS), 0.005),
    "monte_carlo": (
        partial(cs.monte_carlo_test, X, np.mean, lambda x, rng: rng.normal(size=40), **OPTIONS),
        0.015,
    ),
}
each_job = pytest.mark.parametrize(("job", "target"), JOBS.values(), ids=JOBS)


@each_job
def test_it_stops_soon_after_the_error_is_reached(job, target):
    run = job(mcse=target)
    assert (run.status, run.warnings) == ("complete", [])
    assert 0.8 * target < run.summary()["mcse"].max() <= target


@each_job
def test_neither_cuts_nor_a_tighter_target_change_where(job, target, monkeypatch, store):
    whole = job(mcse=target).tree.load()
    sizes = itertools.cycle([1, 700, 2, 30])
    monkeypatch.setattr(Sizer, "size", lambda self, seconds: next(sizes))
    for wanted in (2 * target, target, 3 * target):
        run = job(mcse=wanted, store=store)
    assert run.tree.equals(whole)


@each_job
def test_the_count_is_a_cap(job, target):
    run = job(mcse=target / 10, n_resamples=1500)
    assert run.tree["replicates"].sizes["replicate"] == 1500
    assert "cap of n_resamples=1,500" in run.warnings[-1]


@pytest.mark.slow
def test_a_run_without_a_hit_does_not_stop_on_an_error_of_zero():
    data = ([1, 0], np.zeros(1998))  # the exact p-value is 0.001
    scores = []
    for seed in range(30):
        options = OPTIONS | {"mcse": 0.0002, "n_resamples": 10**6, "seed": seed}
        run = cs.permutation_test(data, alternative="greater", **options)
        row = run.summary().loc["pvalue"]
        assert run.tree["replicates"].sizes["replicate"] > 15_000
        scores.append((row["estimate"] - 0.001) / row["mcse"])
    assert abs(np.mean(scores)) < 4 / np.sqrt(30)
    assert abs(np.std(scores) - 1) < 4 / np.sqrt(60)


def test_a_bootstrap_that_seldom_varies_does_not_stop_on_an_error_of_zero():
    x = np.append(np.zeros(19), np.ones(6))  # a resample's median is 1 with a chance of 0.002
    for seed in range(15):
        row = cs.bootstrap(x, "median", mcse=0.003, **OPTIONS | {"seed": seed}).summary().iloc[0]
        assert row["sd"] > 0.03


def test_few_arrangements_are_still_enumerated():
    run = cs.permutation_test((X[:8], Y[:8]), mcse=0.01, **OPTIONS)
    assert run.summary()["mcse"].tolist() == [0, 0]
