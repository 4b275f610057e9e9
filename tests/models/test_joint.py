"""Multivariate and dependent priors, constraints and derived quantities."""

import numpy as np
import pytest
from scipy import stats

import compstat_dist as cs
from compstat_dist.models.derived import derive
from compstat_dist.models.prior_draws import sample_prior
from compstat_dist.models.space import Space, log_prior
from tests.models.test_space import CLOSED, GENERIC, space_of

SCALE = np.array([[2, 0.5, 0], [0.5, 1, 0.3], [0, 0.3, 3]])
JOINT = {
    "normal": stats.multivariate_normal([1, 2, 3], SCALE),
    "normal of one": stats.multivariate_normal(1, 4),
    "t": stats.multivariate_t([1, 2, 3], SCALE, df=4),
    "dirichlet": stats.dirichlet([0.7, 2, 3]),
    "wishart": stats.wishart(5, SCALE),
    "invwishart": stats.invwishart(6, SCALE),
    "invwishart of one": stats.invwishart(6, 2.0),
    "matrix": stats.matrix_normal(np.ones((2, 3)), colcov=SCALE),
}
HIERARCHY = {
    "top": stats.gamma(3),
    "k": stats.randint(1, 4),
    "mu": lambda t: stats.uniform(0, t["top"]),
    "x": lambda t: stats.norm(t["mu"], [t["top"], t["k"]]),
    "w": lambda t: stats.dirichlet([t["top"] + 1, 2, 3]),
}


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def differences(function, positions):
    steps = 1e-6 * np.eye(positions.shape[1])
    columns = [(function(positions + h) - function(positions - h)) / 2e-6 for h in steps]
    return np.stack(columns, axis=-1)


@pytest.mark.parametrize("name", JOINT)
def test_density_jacobian_and_inverse(name, rng):
    prior, space = JOINT[name], space_of(JOINT[name])
    positions = rng.uniform(-1.5, 1.5, (10, space.size))
    values, density, log_jacobian = space.evaluate(positions)
    theta = space.name(values)
    np.testing.assert_allclose(density - log_jacobian, [prior.logpdf(x) for x in theta["x"]])
    free = (
        np.ravel_multi_index(np.tril_indices(3), (3, 3)) if space.size == 6 < space.width else ...
    )
    slopes = differences(lambda u: space.evaluate(u)[0][:, free][:, : space.size], positions)
    np.testing.assert_allclose(log_jacobian, np.linalg.slogdet(slopes)[1], atol=1e-6)
    np.testing.assert_allclose(space.locate(theta, rng), positions, atol=1e-9)
    one, _, *densities = space.evaluate_one(positions[0])
    np.testing.assert_allclose(one["x"], theta["x"][0], strict=True)
    np.testing.assert_allclose(densities, [density[0], log_jacobian[0]])


@pytest.mark.parametrize("prior", [*JOINT.values(), stats.multinomial(4, [0.2, 0.3, 0.5])])
@pytest.mark.filterwarnings("error")
def test_extreme_positions_give_no_nan(prior):
    space = space_of(prior)
    for u in (-np.inf, -800, -40, 40, 800, 1e300, np.nan):
        position = np.full(space.size, float(u))
        assert space.evaluate(position[None])[1][0] == space.evaluate_one(position)[2] < np.inf


@pytest.mark.parametrize(
    "prior",
    [
        *({"x": one} for one in (*CLOSED.values(), *GENERIC.values(), *JOINT.values())),
        {"a": cs.Flat(), "b": cs.Flat(upper=1), "c": cs.Flat([0, -np.inf])},
        HIERARCHY,
    ],
)
def test_gradient(prior, rng):
    space = Space(cs.Model(prior))
    positions, slopes = rng.uniform(0.6, 1.4, (3, space.size)), rng.normal(size=(3, space.width))

    def total(u):
        values, density, _ = space.evaluate(u)
        return density + np.vecdot(values, slopes)

    found = space.gradient(positions, space.evaluate(positions)[0], slopes)
    np.testing.assert_allclose(found, differences(total, positions), rtol=1e-4, atol=1e-4)


@pytest.mark.slow
def test_a_hierarchy_s_density_is_the_product_of_its_conditionals(rng):
    model = cs.Model(HIERARCHY)
    draws = sample_prior(model, 300, rng)
    top, k, mu, x, w = draws.values()
    assert stats.kstest(mu / top, "uniform").pvalue > 1e-4
    assert stats.kstest((x[:, 1] - mu) / k, "norm").pvalue > 1e-4
    expected = stats.gamma(3).logpdf(top) - np.log(3 * top)
    expected += stats.norm.logpdf(x[:, 0], mu, top) + stats.norm.logpdf(x[:, 1], mu, k)
    expected += [stats.dirichlet([a + 1, 2, 3]).logpdf(b) for a, b in zip(top, w, strict=True)]
    np.testing.assert_allclose(log_prior(model, draws), expected)
    assert (log_prior(model, draws | {"mu": 1.01 * top}) == -np.inf).all()
    assert (log_prior(model, draws | {"top": -top}) == -np.inf).all()
    assert (log_prior(model, draws | {"w": 1.01 * w}) == -np.inf).all()


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_constraint_truncates_the_prior(vectorized, rng):
    prior = {"a": stats.uniform(), "b": stats.uniform()}
    model = cs.Model(prior, constraint=lambda t: t["a"] < t["b"], vectorized=vectorized)
    draws = sample_prior(model, 1000, rng)
    assert len(draws["a"]) == 1000 and stats.kstest(draws["a"], stats.beta(1, 2).cdf).pvalue > 1e-4
    both = {"a": np.array([0.1, 0.9]), "b": np.array([0.5, 0.5])}
    np.testing.assert_allclose(log_prior(model, both), [0, -np.inf], atol=1e-12)


@pytest.mark.parametrize(
    ("constraint", "error", "message"),
    [
        (lambda t: t["a"] > 9, cs.InputError, "allowed 0 of"),
        (lambda t: t["a"], cs.InputError, "True or False"),
        (lambda t: t["b"], cs.UserCodeError, "The constraint raised KeyError"),
    ],
)
def test_bad_constraints(constraint, error, message, rng):
    with pytest.raises(error, match=message):
        sample_prior(cs.Model({"a": stats.norm()}, constraint=constraint, vectorized=True), 5, rng)


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda t: stats.norm(t["later"]), cs.InputError, "asked for 'later'.*before it: a"),
        (lambda t: stats.norm(0, t["a"]), cs.InputError, "no values.*was given a = -"),
        (lambda t: t["a"], cs.InputError, "must be a SciPy distribution"),
        (lambda t: stats.norm() if t["a"] > 0 else stats.poisson(1), cs.InputError, "same kind"),
        (lambda t: 1 / 0, cs.UserCodeError, "The prior of x raised ZeroDivisionError"),
        (stats.dirichlet, cs.InputError, "call the distribution"),
        (stats.normal_inverse_gamma(), cs.InputError, "not one array"),
    ],
)
def test_bad_priors(function, error, message):
    with pytest.raises(error, match=message):
        cs.Model({"a": stats.norm(), "x": function, "later": stats.norm()})


def test_a_prior_without_coordinates_has_draws_alone(rng):
    model = cs.Model({"x": stats.uniform_direction(3)})
    assert sample_prior(model, 2, rng)["x"].shape == (2, 3)
    with pytest.raises(cs.InputError, match="'x' is a uniform_direction"):
        Space(model)


@pytest.mark.parametrize(
    ("derived", "message"),
    [
        (lambda t: t["a"], "must return a dict"),
        (lambda t: {"a": 1}, "'a' is taken"),
        (lambda t: {"b": "text"}, "must be numbers"),
        (lambda t: {"b": [1] * int(t["a"])}, "same names and shapes"),
    ],
)
def test_bad_derived_quantities(derived, message):
    with pytest.raises(cs.InputError, match=message):
        derive(cs.Model({"a": stats.norm()}, derived=derived), {"a": np.array([1.0, 2.0])})
