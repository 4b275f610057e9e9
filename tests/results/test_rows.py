"""`summary(var_names=)`, and the order of printed rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import compstat_dist as cs
from compstat_dist.results import elements

OPTIONS = {"seed": 1, "scheduler": "sync"}
VALUES = np.random.default_rng(0).normal(size=(30, 2))


def wide_model():
    prior = {"a": stats.norm(np.zeros(85)), "ab": stats.norm([0, 0]), "sigma": stats.expon()}
    prior["z"] = stats.norm(np.zeros(30))
    return cs.Model(prior, simulator=lambda t, rng: t["sigma"], vectorized=True)


@pytest.fixture(scope="module")
def wide():
    return cs.abc_rejection(wide_model(), 1.0, draws=50, simulations=200, batch=200, **OPTIONS)


def test_rows_come_once_in_the_order_asked(wide):
    found = wide.summary(0.8, var_names=["log_evidence", "sigma", "ab[1]", "ab", "a[7]", "sigma"])
    rows = ["log_evidence", "sigma", "ab[1]", "ab[0]", "a[7]"]
    pd.testing.assert_frame_equal(found, wide.summary(0.8).loc[rows])
    assert len(wide.summary(var_names="a")) == 85


def test_only_the_wanted_elements_are_read(wide, monkeypatch):
    read, slabs = [], elements.slabs

    def noting(snapshot, path, places):
        read.append((path, places.tolist()))
        return slabs(snapshot, path, places)

    monkeypatch.setattr(elements, "slabs", noting)
    wide.summary(var_names="a[7]")
    assert read == [("posterior/a", [7])]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("sigm", "no 'sigm'. Did you mean 'sigma'?"),
        (["sigma", "ab[2]"], r"no 'ab\[2\]'. Did you mean 'ab\["),
        ("other", "Choose from .*'a', 'ab', 'sigma', 'z'"),
        ([], "must be a name or a list"),
        (3, "must be a name or a list"),
        ({"a", "z"}, "must be a name or a list"),
    ],
)
def test_bad_names(wide, names, message):
    with pytest.raises(cs.InputError, match=f"var_names.*{message}"):
        wide.summary(var_names=names)


def test_a_parameter_without_draws_yet_is_no_bad_name():
    run = cs.abc_rejection(wide_model(), 1.0, max_time=1e-9, **OPTIONS)
    assert run.summary(var_names="sigma").empty
    with pytest.raises(cs.InputError, match="no 'sigm'"):
        run.summary(var_names="sigm")


def test_labels_may_be_any_text():
    labels = ["a[St. Louis]", "b[x, y]", "a[[0]]", "a.*"]
    run = cs.bootstrap(
        VALUES[:, 0], lambda x: dict(zip(labels, x, strict=False)), n_resamples=20, **OPTIONS
    )
    assert list(run.summary(var_names=["b[x, y]", "a"]).index) == [
        "b[x, y]",
        "a[St. Louis]",
        "a[[0]]",
    ]
    with pytest.raises(cs.InputError, match=r"Did you mean 'a\[St. Louis\]'"):
        run.summary(var_names="a[St Louis]")


def test_a_tests_rows_are_also_named_by_their_output():
    table = pd.DataFrame(VALUES, columns=["left", "right"])
    run = cs.permutation_test((table,), "t", n_resamples=99, **OPTIONS)
    rows = ["statistic[right]", "pvalue[right]", "pvalue[left]"]
    pd.testing.assert_frame_equal(
        run.summary(var_names=["right", "pvalue"]), run.summary().loc[rows]
    )


def test_a_study_keeps_its_items_together():
    run = cs.for_each(lambda n, rng: {"a": np.ones(25), "s": n}, {"y": 1, "x": 2}, **OPTIONS)
    rows = [("y", "s"), ("y", "a[3]"), ("x", "s"), ("x", "a[3]")]
    assert list(run.summary(var_names=["s", "a[3]"]).index) == rows
    assert list(run.sel("x").summary(var_names="s")["estimate"]) == [2]
    assert repr(run).splitlines()[3].split()[:3] == ["y", "s", "1"]


def test_a_simulations_element_has_a_row_for_each_setting():
    given = pd.DataFrame({"k": [1, 2]})
    run = cs.simulate(lambda t, rng: {"y": t["k"] * rng.random(3)}, given=given, draws=5, **OPTIONS)
    assert list(run.summary(var_names="y[1]").index) == ["y[1][k=1]", "y[1][k=2]"]
    assert list(run.summary(var_names="y[2][k=2]").index) == ["y[2][k=2]"]


def printed_labels(run):
    return [line.split()[0] for line in repr(run).splitlines()[2:43]]


def test_printing_puts_scalars_before_long_arrays(wide):
    first = ["sigma", "log_evidence", "ab[0]", "ab[1]", *(f"a[{j}]" for j in range(16))]
    assert printed_labels(wide) == [*first, "...", *(f"z[{j}]" for j in range(10, 30))]
    assert wide._repr_html_().index("sigma") < wide._repr_html_().index("a[0]")
    assert wide.summary().index[0] == "a[0]"

    def outputs(x):
        return {"a": x.mean() * np.ones(60), "s": x.std(), "z": x.mean() * np.ones(19)}

    labels = printed_labels(cs.bootstrap(VALUES[:, 0], outputs, n_resamples=20, **OPTIONS))
    assert labels[:2] + labels[20:23] == ["s", "a[0]", "...", "a[59]", "z[0]"]
