"""Dependent priors: traced into the table, or called without SciPy's costly freezing."""

import math
from contextlib import suppress
from math import exp

import cloudpickle
import numpy as np
import pytest
import scipy.stats
from scipy import special, stats
from scipy.stats import gamma
from scipy.stats._distn_infrastructure import rv_frozen

import compstat_dist as cs
from compstat_dist.engine.code.fingerprint import Fingerprint
from compstat_dist.models import tape
from compstat_dist.models.model import prior_identity
from compstat_dist.models.prior_draws import sample_prior
from compstat_dist.models.space import Space, log_prior
from tests.models.test_joint import differences
from tests.models.test_table import random_inputs, through_buffers

U = np.linspace(-1, 1, 4)
DESIGN = np.arange(12.0).reshape(4, 3) / 10
SPREAD = 1.0
PARENTS = {
    "a": stats.norm(0, 1),
    "s": stats.halfcauchy(0, 2),
    "v": stats.norm(np.zeros(3)),
    "w": stats.dirichlet([1, 2, 3]),
    "g": stats.logistic(),
    "k": stats.randint(1, 4),
}


def centred(mean):
    return scipy.stats.norm(mean, math.sqrt(2 + math.sin(mean)))


def catches_errors(t):
    with suppress(Exception):
        if t["a"] > 50:
            return stats.norm(0, 2)
    return stats.norm(0, 1)


def closing_over(family):
    return lambda t: family(1 + (t["a"] > 0))


TRACED = {
    "eight schools": lambda t: stats.norm(np.full(8, t["a"]), t["s"]),
    "regression": lambda t: stats.norm(t["a"] + t["g"] * U, scale=t["s"]),
    "matrix": lambda t: stats.laplace(DESIGN @ t["v"] - t["v"].mean(), [[1], [t["s"]]]),
    "groups": lambda t: stats.cauchy(t["v"][[0, 2, 2, 1]], t["w"][0] * t["k"]),
    "t": lambda t: stats.t(1 + t["s"], -t["a"], t["w"]),
    "gamma": lambda t: gamma(t["s"], t["a"], 1 / t["w"]),
    "invgamma": lambda t: stats.invgamma([t["s"], 2], scale=abs(t["a"])),
    "lognorm": lambda t: stats.lognorm(t["s"], scale=np.exp(t["v"])),
    "expon": lambda t: stats.expon(t["a"], 2 ** t["g"]),
    "halfnorm": lambda t: stats.halfnorm(np.tanh(t["v"]), t["s"] ** t["a"]),
    "halfcauchy": lambda t: stats.halfcauchy(np.cos(t["a"]), np.sqrt((t["v"] ** 2).sum())),
    "beta": lambda t: stats.beta(special.expit(t["v"]) * t["s"], 1 - t["w"], t["a"], t["s"]),
    "uniform": lambda t: stats.uniform(0, t["s"]),
    "logarithms": lambda t: stats.norm(np.log(t["w"]) + np.expm1(t["a"]), np.log1p(t["s"])),
    "math": lambda t: stats.norm(math.log(t["s"]), math.exp(t["a"]) + exp(t["g"])),
    "helper": lambda t: centred(t["a"]),
    "Normal": lambda t: stats.Normal(mu=t["v"], sigma=t["s"]),
    "Uniform": lambda t: stats.Uniform(a=t["a"], b=t["a"] + t["s"]),
    "flat above": lambda t: cs.Flat(t["a"], shape=2),
    "flat below": lambda t: cs.Flat(upper=t["v"]),
    "flat between": lambda t: cs.Flat(-1, t["s"]),
    "constant": lambda t: stats.norm(1, 2),
}
UNTRACED = {
    "branch": lambda t: stats.norm(0, 1 if t["a"] > 0 else 2),
    "rare branch": lambda t: stats.norm(0, 2 if t["a"] == 50 else 1),
    "caught branch": catches_errors,
    "branch on a type": lambda t: stats.norm(t["a"] if isinstance(t["a"], float) else 0),
    "closure": closing_over(stats.gamma),
    "index": lambda t: stats.norm(t["v"][t["k"] - 1]),
    "family": lambda t: stats.logistic(t["a"], t["s"]),
}
EVERY = TRACED | UNTRACED


def space_with(function):
    return Space(cs.Model(PARENTS | {"x": function}))


@pytest.mark.parametrize("name", EVERY)
def test_density_and_gradient(name):
    space = space_with(EVERY[name])
    assert (space.table is not None) == (name in TRACED)
    positions, slopes = random_inputs(space, 2)
    positions[0, -1] *= -1
    values, density, log_jacobian, gradients = through_buffers(space, positions, slopes)
    for row, position in enumerate(positions):
        theta, *rest = space.evaluate_one(position)
        assert rest == [pytest.approx(one[row]) for one in (values, density, log_jacobian)]
        assert (type(theta["a"]), type(theta["k"]), theta["v"].shape) == (float, int, (3,))
        expected = sum(np.sum(PARENTS[p].logpdf(theta[p])) for p in "asvwg") - np.log(3)
        if name == "flat between":
            expected -= np.log(1 + theta["s"])
        elif not name.startswith("flat"):
            expected += np.sum(EVERY[name](theta).logpdf(theta["x"]))
        assert density[row] - log_jacobian[row] == pytest.approx(expected, rel=1e-9)

    def total(u):
        values, density, _ = space.evaluate(u)
        return density + np.vecdot(values, slopes)

    error = 1e-6 if name in TRACED else 1e-4  # of a central difference, and of a forward one
    np.testing.assert_allclose(gradients, differences(total, positions), rtol=error, atol=error)
    np.testing.assert_array_equal(gradients, space.gradient(positions, values, slopes))


def test_a_long_chain_of_dependent_priors():
    prior = {"x0": stats.norm()}
    for i in range(1, 12):
        prior[f"x{i}"] = lambda t, before=f"x{i - 1}": stats.norm(t[before], 2)
    space, u = Space(cs.Model(prior)), np.ones((1, 12))
    values, _, _, gradients = through_buffers(space, u, u)
    np.testing.assert_allclose(values[0], np.arange(1, 24, 2))
    np.testing.assert_allclose(gradients[0], [11, *range(21, 0, -2)])
    assert space.table is not None


@pytest.mark.parametrize(
    "function",
    [
        lambda t: stats.norm(0, t["a"]),
        lambda t: stats.expon(0, t["a"]),
        lambda t: stats.uniform(0, t["a"]),
        lambda t: stats.gamma(t["a"]),
        lambda t: stats.beta(1, t["a"]),
        lambda t: stats.t(t["a"]),
        lambda t: cs.Flat(0, t["a"]),
    ],
)
@pytest.mark.filterwarnings("error")
def test_an_invalid_argument_has_no_density(function):
    space = Space(cs.Model({"a": stats.norm(8), "x": function}))
    positions = np.array([[-8.5, 0.3], [-8, 0.3], [np.nan, 0.3], [-7.5, 0.3]])
    assert space.table is not None
    assert np.isneginf(space.evaluate(positions)[1]).tolist() == [True, True, True, False]
    assert space.evaluate_one(positions[0])[::2] == ({}, -np.inf)


def test_a_large_shape_keeps_its_digits():
    space = Space(cs.Model({"df": stats.lognorm(9), "x": lambda t: stats.t(t["df"])}))
    positions = np.column_stack([np.arange(-10.0, 60, 2), np.ones(35)])
    found, expected = space.table.evaluate(positions), space.by_bijectors(positions)
    np.testing.assert_allclose(found[1], expected[1], rtol=0, atol=1e-8)


@pytest.mark.parametrize("name", ["eight schools", "gamma", "helper", *UNTRACED])
def test_scipy_freezes_nothing_at_a_step_or_a_draw(name, monkeypatch):
    space, frozen = space_with(EVERY[name]), []
    positions, slopes = random_inputs(space, 2)
    real = rv_frozen.__init__
    monkeypatch.setattr(rv_frozen, "__init__", lambda *a, **k: frozen.append(1) or real(*a, **k))
    through_buffers(space, positions, slopes)
    draws = sample_prior(space.model, 3, np.random.default_rng(1))
    assert np.isfinite(log_prior(space.model, draws)).all()
    assert not frozen
    stats.norm()
    assert frozen


def test_a_traced_function_is_not_called_again_even_after_pickling():
    calls = []
    space = space_with(lambda t: calls.append(1) or stats.norm(t["a"], t["s"]))
    positions, slopes = random_inputs(space, 2)
    identity = Fingerprint(prior_identity(space.model)).whole
    before = len(calls)
    expected = through_buffers(space, positions, slopes)
    del calls[before:]
    assert Fingerprint(prior_identity(space.model)).whole == identity
    copy = cloudpickle.loads(cloudpickle.dumps(space))
    np.testing.assert_equal(through_buffers(copy, positions, slopes), expected)
    copy.evaluate_one(positions[0])
    assert len(copy.parameters[-1].function.__closure__[0].cell_contents) == before


@pytest.mark.parametrize("family", ["norm", "logistic"])
def test_a_changed_global_reaches_the_next_space(family, monkeypatch):
    model = cs.Model({"a": stats.norm(), "x": lambda t: getattr(stats, family)(t["a"], SPREAD)})
    assert Space(model).evaluate_one(np.ones(2))[1] == [1, 2]
    monkeypatch.setitem(globals(), "SPREAD", 5.0)
    assert Space(model).evaluate_one(np.ones(2))[1] == [1, 6]


def test_a_function_that_can_tell_a_stand_in_gets_none():
    options = {"family": stats.norm}
    space = space_with(lambda t: stats.norm(100 if options["family"] is stats.norm else 0))
    assert space.evaluate_one(np.ones(space.size))[0]["x"] == 101


def test_a_function_may_assign_to_a_global(monkeypatch):
    def prior(t):
        global SPREAD
        SPREAD = t["s"]
        return stats.logistic(0, SPREAD)

    monkeypatch.setitem(globals(), "SPREAD", 1.0)
    space = space_with(prior)
    assert space.evaluate_one(np.ones(space.size))[0]["s"] == SPREAD


def test_a_tape_that_is_too_long_is_dropped(monkeypatch):
    monkeypatch.setattr(tape, "MOST_OPERATIONS", 10)
    assert space_with(TRACED["matrix"]).table is None
    assert space_with(TRACED["eight schools"]).table is not None


def test_an_untraced_function_s_error_is_its_own():
    model = cs.Model({"a": stats.norm(), "x": lambda t: stats.norm(1 / (t["a"] < 9))})
    with pytest.raises(cs.UserCodeError, match="The prior of x raised ZeroDivisionError") as caught:
        Space(model).evaluate_one(np.array([10.0, 0]))
    assert "stand_ins" not in str(caught.value)
