"""A summary shows the digits that its Monte Carlo error supports."""

import math

import pandas as pd
import pytest

import compstat_dist as cs
from compstat_dist.results.rounding import rounded


@pytest.mark.parametrize(
    ("estimate", "sd", "mcse", "shown"),
    [
        (0.749617, 0.12, 0.0014, "0.750"),
        (0.749617, 0.12, 0.03, "0.75"),
        (18349.2, 4000, 130, "18300"),
        (-0.0004, 1, 0.02, "0.00"),
        (3.14159e-9, 1e-9, 2e-11, "3.14e-09"),
        (6.0221e23, 1e22, 3e20, "6.022e+23"),
        (1e9 + 0.12345, 0.5, 0.004, "1000000000.123"),
        (874 / 12870, 0, 0, "0.0679099"),
        (1234567.891, 0.2, 0, "1234567.891"),
        (0.749617, 0.12, math.nan, "0.75"),
        (math.nan, math.nan, math.nan, "-"),
        (-math.inf, 0, 0, "-inf"),
        (2.5, math.inf, math.inf, "2.5"),
    ],
)
def test_an_estimate(estimate, sd, mcse, shown):
    table = pd.DataFrame({"estimate": [estimate], "sd": [sd], "mcse": [mcse]})
    assert rounded(table).loc[0, "estimate"] == shown


def test_a_run_shows_its_table_and_warnings():
    run = cs.bootstrap([1, 2, 3, 10], lambda x: {"<b>$a$": x.mean() / 3}, n_resamples=50, seed=1)
    assert "Run of bootstrap: complete" in repr(run) and "1.33333" in repr(run)
    assert "Warning: Fewer than 10" in repr(run)
    assert "&lt;b&gt;$a$" in run._repr_html_() and "<b>$a$" not in run._repr_html_()


def test_a_run_whose_store_is_gone_says_so(store):
    run = cs.bootstrap([1, 2, 3, 10], "mean", seed=1, store=store)
    cs.bootstrap([1, 2, 3, 10], "mean", seed=2, store=store, overwrite=True)
    assert "cannot be read" in repr(run)
