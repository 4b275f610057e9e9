import math

import numpy as np
import pytest

import compstat_dist as cs

JOB = {"function": lambda t: t["x"], "bounds": {"x": (0, 1)}, "direction": "minimize"}


def search(**changes):
    return cs.bayes_optimize(**JOB | {"evaluations": 4, "seed": 1, "scheduler": "sync"} | changes)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (5, "must be two numbers"),
        (("0", "1"), "must be two numbers"),
        ((0, math.nan), "must be two numbers"),
        ((0, math.inf), "finite range"),
        ((1, 0), "Swap them"),
        ((1, 1), "fixed value"),
        ((0, 1, "log"), "above 0"),
        ((0, 2.5, "integer"), "whole ends"),
        ((0, 9, "int"), "Did you mean 'integer'"),
        ((0, 1, 0.1), "what follows the two ends cannot be 0.1"),
        ((1e12, 1e12 + 1), "too narrow"),
    ],
)
def test_bad_ranges(given, message):
    with pytest.raises(cs.InputError, match=rf"bounds\['x'\].*{message}"):
        search(bounds={"x": given})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"bounds": {}}, "map names to pairs"),
        ({"bounds": [(0, 1)]}, "map names to pairs"),
        ({"bounds": {"best": (0, 1)}}, "the results use the name 'best'"),
        ({"bounds": {"a/b": (0, 1)}}, "cannot be a name"),
        ({"direction": "maximise"}, "Did you mean 'maximize'"),
        ({"batch": 0}, "batch must be"),
        ({"evaluations": 2.5}, "evaluations must be"),
        ({"function": 3}, "function must be a function"),
        ({"function": lambda x, y: x}, r"must take \(theta\) or \(theta, rng\)"),
        ({"function": lambda t: None}, "one real number, but at x = .* it returned None"),
        ({"function": lambda t: [1, 2]}, "one real number"),
    ],
)
def test_bad_arguments(changes, message):
    with pytest.raises(cs.InputError, match=message):
        search(**changes)


def test_equal_bounds_resume_and_others_are_refused(store):
    first = search(store=store).summary()
    assert search(store=store, bounds={"x": np.array([0.0, 1.0])}).summary().equals(first)
    for changes in ({"bounds": {"x": (0, 2)}}, {"direction": "maximize"}, {"batch": 2}):
        with pytest.raises(cs.InputError, match=f"different job: {next(iter(changes))} was"):
            search(store=store, **changes)


def test_the_function_may_change_theta_and_return_an_array_of_one():
    run = search(function=lambda t: np.array([t.pop("x")]), evaluations=1)
    assert run.summary().loc["best", "estimate"] == run.summary().loc["x", "estimate"]
