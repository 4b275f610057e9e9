"""Summaries in pieces equal those made at once, and printing shows a screenful."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import compstat_dist as cs
from compstat_dist.methods.simulation import summary as simulate
from compstat_dist.results import elements
from compstat_dist.store import columns, layout

OPTIONS = {"seed": 1, "scheduler": "sync"}
X = np.random.default_rng(0).exponential(size=(30, 12))


def outputs(theta, rng):
    y = rng.normal(theta["m"][:, None], size=(len(theta["m"]), 12))
    y[y[:, 0] > 2.5] = np.nan
    return {"y": y, "above": y[:, 1] > theta.get("cut", 0)}


def error_of_mean(x):
    return x.std(axis=0) / len(x) ** 0.5


MODEL = cs.Model(
    {"m": stats.norm()}, simulator=outputs, log_likelihood=lambda t: -(t["m"] ** 2), vectorized=True
)
RECORD = OPTIONS | {"on_error": "record"}
RUNS = {
    "prior": lambda: cs.simulate(MODEL, draws=3000, **RECORD),
    "settings": lambda: cs.simulate(MODEL, given=pd.DataFrame({"cut": [0, 1, 2]}), **RECORD),
    "posterior": lambda: cs.simulate(MODEL, given=RUNS["mcmc"](), draws=3000, **RECORD),
    "mcmc": lambda: cs.mcmc(MODEL, chains=4, draws=500, warmup=100, **OPTIONS),
    "bootstrap": lambda: cs.bootstrap(
        X, lambda x: x.mean(axis=0), n_resamples=1500, standard_error=error_of_mean, **OPTIONS
    ),
}


@pytest.mark.parametrize("name", RUNS)
def test_a_summary_does_not_depend_on_how_much_memory_it_may_take(name, monkeypatch):
    monkeypatch.setattr(layout, "CHUNK_BYTES", 4096)
    run = RUNS[name]()
    intervals = [{"interval": one} for one in ("bca", "studentized")] * (name == "bootstrap") or [
        {}
    ]
    whole = [run.summary(**choice) for choice in intervals]
    monkeypatch.setattr(columns, "_PIECE_VALUES", 300)
    for values in (10_000, 700):  # several elements at a time; a part of one, through a file
        for module in (columns, simulate):
            monkeypatch.setattr(module, "SLAB_VALUES", values)
        for choice, expected in zip(intervals, whole, strict=True):
            pd.testing.assert_frame_equal(run.summary(**choice), expected, rtol=1e-9)


def test_simulations_are_described_as_numpy_would():
    run = RUNS["settings"]()
    y, table = run.tree["simulations"].to_dataset(), run.summary()
    own = y["y"].values[y["cut"].values == 1, 3]
    expected = [own.mean(), own.std(ddof=1), *np.quantile(own, [0.025, 0.975])]
    np.testing.assert_allclose(table.loc["y[3][cut=1]"].iloc[:4], expected)
    assert table.loc["y[3][cut=1]", "simulations"] == len(own) < 1000


@pytest.mark.slow
def test_memory_does_not_grow_with_the_draws(store):
    model = cs.Model({"m": stats.norm()}, simulator=lambda t, rng: t["m"], vectorized=True)
    peaks = []
    for draws in (5 * 10**6, 3 * 10**7):
        run = cs.simulate(model, draws=draws, store=store, **OPTIONS)
        tracemalloc.start()
        row = run.summary().loc["output"]
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert abs(row["upper"] - 1.959964) < 4 * 2.7 / draws**0.5
    assert peaks[1] < 1.5 * peaks[0] < 100 * 2**20


WIDE = {
    "simulate": lambda: cs.simulate(
        cs.Model({"m": stats.norm()}, simulator=lambda t, rng: {"a": rng.random(500), "b": 1.0}),
        draws=50,
        **OPTIONS,
    ),
    "bootstrap": lambda: cs.bootstrap(X[:, 0], lambda x: x.mean() * np.arange(501), n_resamples=50),
    "test": lambda: cs.permutation_test(
        (X[:9, 0], X[9:, 0]), lambda a, b: a.mean() * np.arange(300), n_resamples=50
    ),
    "integrate": lambda: cs.integrate(
        lambda u: u[:, None] ** np.arange(60), stats.uniform(), draws=200
    ),
}


@pytest.mark.parametrize("name", WIDE)
def test_printing_shows_the_first_and_the_last_rows(name):
    from compstat_dist.results.rounding import rounded
    from compstat_dist.results.rows import scalars_first

    run = WIDE[name]()
    lines, table = repr(run).splitlines(), rounded(scalars_first(run.summary()), name == "test")
    assert lines[43] == f"{len(table) - 40} more rows are in summary()."
    for line, row in ((2, 0), (21, 19), (23, -20), (42, -1)):
        assert lines[line].split() == " ".join([table.index[row], *table.iloc[row]]).split()


def test_printing_a_wide_run_that_was_just_opened_says_that_it_is_unchecked(store):
    run = cs.integrate(lambda u: u[:, None] * np.arange(300), stats.norm(), draws=50, store=store)
    opened = cs.open_run(store)
    assert "too many values to check" in repr(opened)
    assert opened.warnings == run.warnings != []
    assert repr(opened) == repr(run) and "too many values" not in repr(run)


def test_printing_a_very_long_run_says_that_it_rests_on_a_part(monkeypatch):
    monkeypatch.setattr(elements, "_READ_VALUES", 1000)
    run = cs.bootstrap(X[:, 0], "mean", n_resamples=4000, **OPTIONS)
    assert "rest on the first 25% of the draws" in repr(run)
    assert "4,000 of 4,000" in repr(run)


def test_printing_many_replicates_just_opened_says_that_they_are_unchecked(monkeypatch, store):
    monkeypatch.setattr(elements, "_READ_VALUES", 1000)
    run = cs.bootstrap(np.ones(30), "mean", n_resamples=4000, store=store, **OPTIONS)
    opened = cs.open_run(store)
    assert "too many values to check" in repr(opened)
    assert opened.warnings == run.warnings != []
    assert repr(opened) == repr(run)
