"""A summary shows the digits that its Monte Carlo error supports."""

import math
import re

import numpy as np
import pandas as pd
import pytest

import compstat_dist as cs
from compstat_dist.methods.resampling.pvalues import sampled
from compstat_dist.results.rounding import pvalue_bound, rounded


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


@pytest.mark.parametrize("sides", [1, 2])
@pytest.mark.parametrize("count", [2, 3, 10, 64, 999, 9999, 10_000, 123_456, 10**9])
def test_a_pvalue_is_a_bound_just_when_no_replicate_is_extreme(count, sides):
    extremes = np.unique(np.minimum([0, 1, 2, 5, count // 2, count], count))
    found = sampled(np.tile(extremes, (sides, 1)), count)
    floor, *others = map(pvalue_bound, found.estimate, found.mcse)
    assert not any(others)
    assert 1 - 1e-12 <= float(floor.removeprefix("< ")) / (sides / (count + 1)) < 1.1


APART = np.arange(40.0), np.arange(40.0) + 100
OPTIONS = {"seed": 1, "scheduler": "sync"}


def shown(run, label):
    (line,) = [line for line in repr(run).splitlines() if line.startswith(f"{label} ")]
    return " ".join(line.split()[1:])


@pytest.mark.parametrize(("alternative", "bound"), [("less", 0.0001), ("two-sided", 0.0002)])
def test_a_printed_pvalue_at_its_floor(alternative, bound):
    run = cs.permutation_test(APART, alternative=alternative, n_resamples=9999, **OPTIONS)
    assert shown(run, "pvalue").startswith(f"< {bound} ")
    assert f"&lt; {bound}" in run._repr_html_()
    assert run.summary().loc["pvalue", "estimate"] == bound


def test_an_exact_pvalue_has_no_floor():
    run = cs.permutation_test(([1, 2, 3], [7, 8, 9]), alternative="less", **OPTIONS)
    assert shown(run, "pvalue").startswith("0.05 ")


def test_adjusted_pvalues_and_those_of_items_and_of_a_wild_bootstrap():
    a, b = (np.column_stack([one, APART[0]]) for one in APART)
    run = cs.permutation_test((a, b), "welch_t", n_resamples=999, **OPTIONS)
    assert re.findall(r"< (\S+)", shown(run, "pvalue[0]")) == ["0.002", "0.002", "0.004"]
    assert "<" not in shown(run, "pvalue[1]")

    def test(item, rng):
        return cs.permutation_test(APART, n_resamples=99)

    assert "< 0.02 " in repr(cs.for_each(test, ["a"], **OPTIONS))
    table = pd.DataFrame({"x": APART[0], "y": APART[0] + np.cos(APART[0])})
    assert "< 0.01 " in shown(
        cs.bootstrap(table, "y ~ x", wild=True, n_resamples=99, **OPTIONS), "x"
    )


def test_only_a_tests_row_is_a_pvalue_and_a_computed_one_is_never_zero():
    row = {"estimate": 0.5, "sd": 1.0, "mcse": 0.5, "pvalue": 0.0}
    cells = rounded(pd.DataFrame([row], ["pvalue"])).loc["pvalue"]
    assert (cells["estimate"], cells["pvalue"]) == ("0.5", "< 1e-10")


def test_control_characters_are_shown_as_escapes():
    with pytest.warns(cs.DiagnosticWarning) as said:
        run = cs.bootstrap([1, 2], lambda x: {"a\x1b[2J\n\x9b": 1, "b": x[0]}, n_resamples=9)
    assert r"a\x1b[2J\n\x9b " in repr(run)
    everything = repr(run) + run._repr_html_() + "".join(str(one.message) for one in said)
    assert not {"\x1b", "\x9b"} & set(everything)
