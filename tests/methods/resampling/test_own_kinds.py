"""Polars, Arrow and xarray data keep their columns and labels."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr

import compstat_dist as cs

OPTIONS = {"seed": 1, "scheduler": "sync", "n_resamples": 99}
TABLE = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=["x", "y"])
TRIAL = TABLE.assign(arm=list("ba") * 15)
each_kind = pytest.mark.parametrize("kind", [pl.from_pandas, pa.table, pd.DataFrame.to_xarray])


@each_kind
@pytest.mark.parametrize(
    ("method", "statistic", "design"),
    [
        (cs.bootstrap, "mean", {"columns": ["x", "y"], "strata": "arm"}),
        (cs.bootstrap, "y ~ x + arm", {}),
        (cs.permutation_test, "welch_t", {"value": ["x", "y"], "by": "arm"}),
    ],
)
def test_the_result_is_that_of_pandas(kind, method, statistic, design):
    ours, plain = (method(one, statistic, **design, **OPTIONS) for one in (kind(TRIAL), TRIAL))
    assert ours.summary().equals(plain.summary())


@each_kind
def test_a_function_gets_the_same_kind(kind):
    own = type(kind(TABLE))

    def statistic(rows):
        return np.mean(np.asarray(rows["y"])) if type(rows) is own else np.nan

    plain = cs.bootstrap(TABLE, lambda rows: rows["y"].to_numpy().mean(), **OPTIONS)
    assert cs.bootstrap(kind(TABLE), statistic, **OPTIONS).summary().equals(plain.summary())


def test_a_function_that_was_written_for_an_array_still_works():
    def correlation(rows):
        return np.corrcoef(rows.T)[0, 1]

    run = cs.bootstrap(pl.from_pandas(TABLE), correlation, **OPTIONS)
    assert run.summary()["estimate"].item() == pytest.approx(TABLE["x"].corr(TABLE["y"]))


def test_the_groups_of_a_polars_categorical_are_sorted():
    table = pl.from_pandas(TRIAL).cast({"arm": pl.Categorical})
    assert cs.permutation_test(table, value="y", by="arm", **OPTIONS).tree.result["groups"] == [
        "a",
        "b",
    ]


def test_a_data_array_names_its_outputs():
    values = np.random.default_rng(0).normal(size=(9, 2, 3))
    cube = xr.DataArray(values, {"gene": ["p", "q"], "hour": [1, 2, 4]}, ("mouse", "gene", "hour"))
    table = cs.bootstrap(cube, "mean", **OPTIONS).summary()
    assert table["estimate"]["q, 4"] == pytest.approx(values[:, 1, 2].mean())
    picked = cs.bootstrap(cube, lambda x: x.sel(gene="q", hour=4).mean(), **OPTIONS).summary()
    assert picked["estimate"].item() == pytest.approx(values[:, 1, 2].mean())


def test_a_lazy_table_is_refused():
    with pytest.raises(cs.InputError, match="collect it first"):
        cs.bootstrap(pl.from_pandas(TABLE).lazy(), "mean")
