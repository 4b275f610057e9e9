"""What is refused, before any network is trained."""

import sys

import numpy as np
import pytest
from scipy import stats

import compstat_dist as cs
from tests.methods.neural.models import infer, normal, stored


def wide(size):
    return cs.Model({"x": stats.norm(np.zeros(size))}, simulator=lambda t, rng: t["x"][0])


@pytest.mark.parametrize(
    ("model", "observed", "arguments", "message"),
    [
        (normal(), [1, np.nan], {}, r"observed\[1\] is nan"),
        (normal(), [1, 2, 3], {}, r"returned shape \(50, 2\)"),
        (normal(), np.zeros(501), {}, "at most 500 numbers, not 501"),
        (normal(), [1, 2], {"simulations": 99}, "from 100 to 1,000,000"),
        (normal(), [1, 2], {"simulations": 10**9}, "from 100 to 1,000,000"),
        (normal(), [1, 2], {"summaries": "learned"}, "summaries must be a function"),
        (normal(), [1, 2], {"draws": 0}, "draws"),
        (wide(101), 1, {}, "at most 100 unknown numbers"),
        (wide(2), 1, {"batch": 10}, "vectorized=True"),
        (cs.Model({"x": cs.Flat()}, simulator=lambda t, rng: 1), 1, {}, "improper"),
        (cs.Model({"x": stats.norm()}, log_likelihood=lambda t: 0.0), 1, {}, "simulator"),
    ],
)
def test_bad_arguments(model, observed, arguments, message):
    with pytest.raises(cs.InputError, match=message):
        infer(model, observed, **arguments)


def test_bad_stored_simulations():
    with pytest.raises(cs.InputError, match="only 200 are stored"):
        infer(stored(normal(), 200), [1, 2], simulations=201)
    simplex = cs.Model({"p": stats.dirichlet([1, 1, 1])}, simulator=lambda t, rng: t["p"][0])
    with pytest.raises(cs.InputError, match="tied together"):
        infer(stored(simplex, 100), 0.5)


def test_a_nan_is_an_error_unless_failures_are_recorded():
    def simulator(theta, rng):
        return np.where(theta["mu"] > -1.5, np.nan, theta["mu"])

    with pytest.raises(cs.UserCodeError, match="returned NaN"):
        infer(normal(simulator), -2)
    with pytest.raises(cs.UserCodeError, match=r"Only \d+ of the 300 simulations"):
        infer(normal(simulator), -2, simulations=300, on_error="record")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "equinox", None)
    with pytest.raises(cs.InputError, match=r"compstat-dist\[neural\]"):
        infer(normal(), [1, 2])
