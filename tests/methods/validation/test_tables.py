"""Polars, Arrow and xarray tables as the `X` of `cross_validate`."""

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import compstat_dist as cs
from tests.methods.validation.test_cross_validate import Forecaster, X, Y, estimates, validate
from tests.methods.validation.test_scorers import WEIGHTS
from tests.stores import arrays, assert_same_bits

FRAME = pd.DataFrame(X, columns=list("abc"))
KINDS = [pl.from_pandas, pa.Table.from_pandas, xr.DataArray, xr.Dataset]
BY_NAME = make_pipeline(make_column_transformer(("passthrough", ["c", "a"])), Ridge())


@pytest.mark.parametrize("kind", KINDS)
def test_a_table_keeps_its_columns(kind):
    whole, given = FRAME.assign(y=Y, w=WEIGHTS), {"y": "y", "sample_weight": "w", "cv": 2}
    ours, expected = (validate(Ridge(), table, **given) for table in (kind(whole), whole))
    assert estimates(ours) == pytest.approx(estimates(expected))
    ours, expected = (validate(BY_NAME, table, cv=2) for table in (kind(FRAME), FRAME))
    assert estimates(ours) == pytest.approx(estimates(expected))


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS[:3])
def test_a_table_whose_columns_are_not_named_is_the_same_job_as_its_array(kind, store):
    by_position = Forecaster(abs)
    validate(by_position, X, store=store)
    extended = validate(by_position, kind(FRAME), store=store, repeats=2)
    assert_same_bits(arrays(extended), arrays(validate(by_position, X, repeats=2)))


def test_an_estimator_that_misses_the_columns_is_told_how_to_get_them():
    class Named(Forecaster):
        def predict(self, X):
            return X["a"]

    with pytest.raises(cs.UserCodeError, match="let y name a column of X"):
        validate(Named(None), pl.from_pandas(FRAME))


def test_a_lazy_table_is_refused():
    with pytest.raises(cs.InputError, match="collect it first"):
        validate(X=pl.from_pandas(FRAME).lazy())
