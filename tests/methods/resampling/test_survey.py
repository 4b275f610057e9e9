"""Sampling weights, against the linearised errors of R's `survey` 4.5, which `survey.R` prints."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import compstat_dist as cs

SYNC = {"seed": 1, "scheduler": "sync"}
DESIGN = {"strata": "stratum", "clusters": "psu", "weights": "w"}


def households():
    i = np.arange(600)
    stratum = i % 20
    psu = (i // 20) % (2 + (stratum % 4 == 0))
    x = 3 + np.sin(i) + np.cos(7 * stratum + 3 * psu) / 2
    columns = {"x": x, "y": x + np.cos(i * i) + np.sin(stratum * (1 + psu))}
    columns |= {"stratum": stratum, "psu": psu, "w": 10 + i % 7 * 5 + stratum}
    return pd.DataFrame(columns | {"group": np.where(i % 3 == 0, "a", "b")})


def total(rows):
    return (rows["w"] * rows["y"]).sum()


@pytest.mark.parametrize(
    ("statistic", "options", "estimates", "errors"),
    [
        (total, {}, 60362.364734, 2432.240331),
        ("mean", {"columns": "y"}, 2.919582333, 0.116005222),
        (np.average, {"columns": "y"}, 2.919582333, 0.116005222),
        ("mean", {"columns": "y", "clusters": None}, 2.919582333, 0.05022162955),
        ("ratio_of_means", {"columns": ["y", "x"]}, 0.97124690252, 0.03449951698),
        ("var", {"columns": "y"}, 1.5665405828, 0.1038348234),
        ("y ~ x", {}, [-0.06173035378, 0.9917825162], [0.22794516667, 0.06662757893]),
        ("mean_difference", {"value": "y", "by": "group"}, 0.1835439443, 0.1549418476),
    ],
)
def test_estimates_and_errors_are_those_of_r(statistic, options, estimates, errors):
    count = 1999 if callable(statistic) else 19_999
    run = cs.bootstrap(households(), statistic, n_resamples=count, **DESIGN | options, **SYNC)
    table = run.summary()
    assert_allclose(table["estimate"], estimates, rtol=1e-8)
    # Only a total is linear. The others' errors differ by terms of the order of 1 / clusters.
    allowed = 4 * table["mcse"] + (statistic is not total) * np.array(errors) / 45
    assert (abs(table["sd"] - errors) < allowed).all()
    assert run.warnings == []


def test_a_quantile_is_that_of_r():
    """R's error is Woodruff's, which agrees only roughly with any bootstrap."""
    options = {"columns": "y", "q": 0.75, "n_resamples": 1999, **DESIGN, **SYNC}
    row = cs.bootstrap(households(), "quantile", **options).summary().iloc[0]
    assert row["estimate"] == pytest.approx(3.850124442)
    assert row["sd"] == pytest.approx(0.131470217, rel=0.2)


@pytest.mark.parametrize("weights", [None, 1, np.full(240, 7.5)])
def test_two_clusters_a_stratum_give_the_unbiased_error(weights):
    y = np.random.default_rng(0).normal(size=(20, 2, 1)) + np.zeros(6)
    labels = {"strata": np.arange(240) // 12, "clusters": np.arange(240) // 6, "weights": weights}
    row = cs.bootstrap(y.ravel(), "mean", **labels, **SYNC).summary().iloc[0]
    assert abs(row["sd"] - np.linalg.norm(np.diff(y[..., 0])) / 40) < 4 * row["mcse"]


@pytest.mark.parametrize(
    ("statistic", "columns"),
    [
        ("median", {"columns": "y"}),
        ("corr", {"columns": ["x", "y"]}),
        ("auc", {"value": "y", "by": "group"}),
    ],
)
def test_whole_weights_are_repeated_rows(statistic, columns):
    table, options = (
        households().assign(w=np.arange(600) % 4),
        {"n_resamples": 2, **SYNC, **columns},
    )
    weighted = cs.bootstrap(table, statistic, weights="w", **options)
    repeated = cs.bootstrap(table.loc[table.index.repeat(table["w"])], statistic, **options)
    assert_allclose(weighted.summary()["estimate"], repeated.summary()["estimate"])


def test_other_weights_are_another_job(store):
    options = {"columns": "y", "n_resamples": 99, "store": store, **DESIGN, **SYNC}
    cs.bootstrap(households(), "mean", **options)
    with pytest.raises(cs.InputError, match="weights"):
        cs.bootstrap(households().eval("w = w + 1"), "mean", **options)


@pytest.mark.parametrize(
    ("statistic", "options", "message"),
    [
        ("mean", {"weights": -np.ones(600)}, "weights: row 1 .* not negative"),
        ("mean", {"weights": "group"}, "must be a finite number"),
        ("mean", {"weights": np.full(600, np.nan)}, "needs a weight"),
        ("mean", {"weights": 0}, "all zero"),
        ("mean", {"weights": np.ones(5)}, "weights has 5"),
        ("t", {"weights": "w"}, "no weighted form"),
        (np.mean, {"weights": "w"}, "no way to see them"),
        ("mean", {"weights": "w", "block_length": 5}, "different ways"),
    ],
)
def test_bad_weights(statistic, options, message):
    with pytest.raises(cs.InputError, match=message):
        cs.bootstrap(households(), statistic, columns="y", **options)


def test_a_small_domain_is_warned_of_and_does_not_stop_the_run():
    table = households().assign(few=lambda t: (t["stratum"] < 3) & (t["psu"] == 0))
    run = cs.bootstrap(table, "mean_difference", value="y", by="few", **DESIGN, **SYNC)
    assert "count as about 3 equal ones" in run.warnings[0]
    assert "no value of the statistic" in run.warnings[1]
