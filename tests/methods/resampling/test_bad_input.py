import io
import re
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import compstat_dist as cs

X = [1.0, 2.0, 4.0, 8.0]
FRAME = pd.DataFrame({"LSAT": [1, 2, 3, 5], "GPA": X, "g": list("aabb")})


def table(text):
    return pd.read_csv(io.StringIO(text))


BOOTSTRAP = [
    ([1, 2, np.nan], "mean", {}, "data: row 3 (index 2) is NaN"),
    ([1, None, 3], np.mean, {}, "row 2 (index 1) is None"),
    ([1, -np.inf, np.inf], np.mean, {}, "row 2 (index 1) is -inf, and 1 more"),
    ([1, "two", 3], np.mean, {}, "row 2 (index 1) is 'two'"),
    (["a", "b"], "mean", {}, "needs numbers"),
    ([[1, 2], [3, np.nan]], "corr", {}, "row 2 (index 1) of column 1 is NaN"),
    (np.ma.array(X, mask=[0, 0, 1, 0]), "mean", {}, "row 3 (index 2) is NaN"),
    (pd.Series([1, None], ["u", "v"], "Int64"), "mean", {}, "row 2 (index 'v') is <NA>"),
    ([1j, 2], "mean", {}, "complex128"),
    (pd.Series(pd.date_range("2020", periods=3)), "mean", {}, "Convert them to real numbers"),
    (table("x,y\n1,2\n3,\n"), "corr", {}, "row 2 (index 1) of column 'y'"),
    (table("x,y\n1,2\n3,4\n5,6kg\n"), "corr", {}, "column 'y' is '6kg'"),
    (table("x,y\n1,2\n3,4\n5,6kg\n"), len, {}, "column 'y' is '6kg'"),
    (table("x,y\n"), "corr", {}, "data is empty"),
    ([], "mean", {}, "data is empty"),
    ((), "mean", {}, "empty tuple"),
    ((X, []), "mean_difference", {}, "data[1] is empty"),
    ((1, 2, 3), "mean", {}, "Give one sample as a list"),
    ([X, [1]], "mean_difference", {}, "as a tuple"),
    ({"x": X}, "mean", {}, "Make it a DataFrame"),
    ("law.csv", "mean", {}, "read_table"),
    (FRAME, "corr", {"columns": ["LSAT", "gpa "]}, "Did you mean 'GPA'?"),
    (FRAME, "corr", {"columns": ["GPA", "GPA"]}, "different columns"),
    (FRAME[["GPA", "GPA"]], "corr", {}, "two columns named 'GPA'"),
    (X, "mean", {"columns": ["x"]}, "columns picks from a DataFrame"),
    (FRAME, "mean", {}, "Pick from 'LSAT', 'GPA', 'g' with `columns`"),
    (FRAME, "corr", {}, "has 3 columns"),
    (X, "corr", {}, "has 1 column"),
    ((X, X), "corr", {}, "column_stack"),
    (X, "welch_t", {}, "needs two independent samples"),
    ([1], "var", {}, "needs at least 2"),
    ([[1, 1], [2, 1]], "corr", {}, "a column is constant"),
    ([[1, 1], [2, -1]], "ratio_of_means", {}, "second column is zero"),
    (X, "meen", {}, "Did you mean 'mean'?"),
    (X, None, {}, "statistic must be a function"),
    ((X, X), lambda x: 0, {}, "called with 2 samples"),
    ((X, X), np.mean, {}, "called with 2 samples"),
    (X, "mean", {"n_resamples": 0}, "n_resamples must be"),
    (X, "mean", {"n_resample": 9}, "Did you mean 'n_resamples'?"),
    (X, "mean", {"mcse": 0}, "mcse must be a positive number"),
    (X, "mean", {"nan_policy": "drop"}, "nan_policy cannot be 'drop'"),
    ([np.nan], "mean", {"nan_policy": "omit"}, "missing values is empty"),
    (X, "mean", {"clusters": "g"}, "Give an array of labels"),
    (X, "mean", {"clusters": [1, 2]}, "clusters has 2 labels, but data has 4 rows"),
    (X, "mean", {"strata": [1, 1, None, 2]}, "strata: row 3 (index 2) is NaN"),
    (X, "mean", {"strata": np.ones((4, 2))}, "flat array of labels"),
    (FRAME["GPA"], "mean", {"strata": FRAME["g"][::-1]}, "in another order"),
    (FRAME, len, {"clusters": "G"}, "clusters: data has no column 'G'"),
    (X, "mean", {"clusters": list("abba"), "strata": FRAME["g"]}, "'b' has rows in two strata"),
    ((X, X), "welch_t", {"clusters": list("aabb")}, "'a' has rows in two samples"),
    (FRAME, len, {"by": "g"}, "by needs `value`"),
    (X, "mean", {"block_length": 3}, "more than half of the 4 rows"),
    (X, "mean", {"block_length": 1.5}, "block_length must be a whole number"),
    (X, "mean", {"block_kind": "moving"}, "needs block_length"),
    (X, "mean", {"block_length": 2, "block_kind": "circle"}, "Did you mean 'circular'?"),
    (X, "mean", {"block_length": 2, "strata": X}, "strata and block_length are different"),
    (X, "mean", {"simulator": len}, "a function of (data, rng), but it takes"),
    (X, "mean", {"simulator": "normal"}, "but it is 'normal'"),
    (X, "median", {"standard_error": "jackknife"}, "does not serve a median"),
    (X, "mean", {"standard_error": True}, "Choose from 'jackknife'"),
]
PERMUTATION = [
    (([1, 2, np.nan, 4], [2, 3, 4, 5]), {}, "data[0]: row 3 (index 2) is NaN"),
    (X, {}, "two or more samples"),
    ((X,), {}, "two or more samples"),
    ((X, X, X), {}, "data holds 3 samples"),
    ((X, X), {"statistic": "mean"}, "does not compare samples"),
    ((X, X), {"alternative": "two_sided"}, "Did you mean 'two-sided'?"),
    ((X, X), {"by": "g"}, "value is needed"),
    ((X, [[1, 2]]), {"statistic": max}, "same columns"),
    (([1, 1], [1, 1]), {"statistic": "welch_t"}, "both samples are constant"),
    (FRAME, {}, "by is needed"),
    (FRAME, {"value": "GPA"}, "value needs `by`"),
    (FRAME, {"by": "g"}, "value is needed"),
    (FRAME, {"by": ["g"], "value": "GPA"}, "by must name a column"),
    (FRAME, {"by": "G", "value": "GPA"}, "by: data has no column 'G'. Did you mean 'g'?"),
    (FRAME, {"by": "g", "value": "GAP"}, "value: data has no column 'GAP'"),
    (FRAME, {"by": "g", "value": "g"}, "two different columns"),
    (FRAME, {"by": "LSAT", "value": "GPA"}, "has 4 groups"),
    (FRAME[:2], {"by": "g", "value": "GPA"}, "has one group ('a')"),
    (FRAME[:3], {"by": "g", "value": "GPA", "statistic": "welch_t"}, "group 'b' has 1 row"),
    (table("y,g\n1,a\n2,\n3,b\n"), {"by": "g", "value": "y"}, "Every row needs a label"),
    (table("y,g\n1,b\n2,b\nx,a\n"), {"by": "g", "value": "y"}, "row 3 (index 2) of column 'y'"),
    ((X, X), {"kind": "pairs"}, "Did you mean 'paired'?"),
    ((X, X[:3]), {"kind": "paired"}, "have 4 and 3 rows"),
    (FRAME[:3], {"by": "g", "value": "GPA", "kind": "paired"}, "row 2, of group 'a', has no"),
    (FRAME, {"by": "g", "value": "GPA", "clusters": [1, 2, 1, 3]}, "give them as `strata`"),
    ((X, X), {"kind": "paired", "clusters": ([1, 1, 2, 2], [1, 2, 1, 2])}, "another cluster"),
    ((X, X), {"kind": "association"}, "Use 'corr'"),
    ((X, X), {"statistic": "corr"}, 'Add kind="association"'),
    (FRAME, {"statistic": "corr", "kind": "association"}, "two samples or columns, not 3"),
    ((X, [1] * 4), {"statistic": "corr", "kind": "association"}, "a column is constant"),
]


@pytest.mark.parametrize(("data", "statistic", "options", "words"), BOOTSTRAP)
def test_bootstrap_refuses_before_it_makes_a_store(data, statistic, options, words, tmp_path):
    with pytest.raises(cs.InputError, match=re.escape(words)):
        cs.bootstrap(data, statistic, scheduler="sync", store=tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(("data", "options", "words"), PERMUTATION)
def test_permutation_refuses_before_it_makes_a_store(data, options, words, tmp_path):
    with pytest.raises(cs.InputError, match=re.escape(words)):
        cs.permutation_test(data, scheduler="sync", store=tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("statistic", "words"),
    [
        (lambda x: None, "must return a real number"),
        (lambda x: "3", "must return a real number"),
        (lambda x: [1, [2, 3]], "must return a real number"),
        (lambda x: [], "no numbers"),
        (lambda x: pd.Series([1, 2], ["a", "a"]), "names repeat"),
        (lambda x, axis: x.mean(), "must reduce along that axis"),
        (lambda x, axis: np.stack([x.min(axis), x.max(axis)], axis=-1), "outputs first"),
        (lambda x, axis: x.sum(axis) / len(x), "not len(x)"),
        (lambda x, axis: x.max(axis) - x.mean(), "pass it to every reduction"),
    ],
)
def test_a_wrong_result_is_refused_by_the_first_task(statistic, words, tmp_path):
    with pytest.raises(cs.InputError, match=re.escape(words)):
        cs.bootstrap(X, statistic, scheduler="sync", store=tmp_path, on_error="record")
    assert not cs.open_run(tmp_path).tree.children


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"simulator": lambda x, rng: 3.0}, "returned 3.0, but it must return a data set like"),
        ({"simulator": lambda x, rng: np.ones((4, 2))}, "returned shape (4, 2)"),
        ({"standard_error": lambda x: [1, 2]}, "the same names and shapes"),
        ({"standard_error": lambda x: -1}, "cannot be negative"),
        ({}, 'standard_error="jackknife"'),
    ],
)
def test_wrong_simulations_and_standard_errors_are_refused(options, words):
    with pytest.raises(cs.InputError, match=re.escape(words)):
        cs.bootstrap(X, "mean", scheduler="sync", **options).summary(interval="studentized")


def test_a_shape_that_varies_is_refused():
    with pytest.raises(cs.InputError, match="same shape every time"):
        cs.bootstrap(X, np.unique_values, scheduler="sync")


def test_an_unknown_interval_is_refused():
    with pytest.raises(cs.InputError, match="Did you mean 'percentile'"):
        cs.bootstrap(X, "mean", scheduler="sync").summary(interval="percent")


@pytest.mark.parametrize(
    ("data", "columns"),
    [
        (np.array(X, dtype=np.float32)[::-1], None),
        (np.broadcast_to(np.array(X)[:, None], (4, 1)), None),
        ([Decimal(x) for x in X], None),
        (pd.Series(X, dtype="Float64"), None),
        (pd.Series(X, dtype="category"), None),
        (FRAME.assign(other=np.nan), "GPA"),
        (FRAME.assign(other=np.nan), ["GPA"]),
    ],
)
def test_numbers_in_other_forms_are_taken(data, columns):
    run = cs.bootstrap(data, "mean", columns=columns, n_resamples=9, scheduler="sync")
    assert run.summary().loc["statistic", "estimate"] == 3.75


def test_another_library_s_keyword_is_answered_with_ours():
    with pytest.raises(cs.InputError, match=r"no argument 'random_state'\. Did you mean 'seed'"):
        cs.bootstrap(X, "mean", random_state=1)
