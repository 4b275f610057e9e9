"""Unconstrained densities, against SciPy's own."""

import cloudpickle
import numpy as np
import pytest
from scipy import integrate, stats

import compstat_dist as cs
from compstat_dist.models.densities import FORMULAS, Density, density_of
from compstat_dist.models.model import parameters
from compstat_dist.models.space import Space

CLOSED = {
    "norm": stats.norm(1, 2),
    "cauchy": stats.cauchy(-1, 3),
    "laplace": stats.laplace(2, 0.5),
    "t": stats.t(3, 1, 2),
    "expon": stats.expon(1, 2),
    "gamma": stats.gamma(2.5, -1, 3),
    "invgamma": stats.invgamma(3, 1, 2),
    "lognorm": stats.lognorm(0.7, 1, 2),
    "halfnorm": stats.halfnorm(1, 2),
    "halfcauchy": stats.halfcauchy(-1, 5),
    "uniform": stats.uniform(-3, 5),
    "beta": stats.beta(2, 0.7, 1, 3),
    "Normal": stats.Normal(mu=1, sigma=2),
    "standard Normal": stats.Normal(),
    "Uniform": stats.Uniform(a=-1, b=3),
    "array": stats.gamma([[1, 2, 3]], scale=[[1], [2]]),
    "array of one scale": stats.norm([0, 1, 2], 3),
}
GENERIC = {
    "logistic": stats.logistic(1, 2),
    "bounded above": stats.weibull_max(2, 1, 3),
    "pareto": stats.pareto(3, scale=2),
    "mixed bounds": stats.truncnorm([-np.inf, 0, -1, -np.inf], [np.inf, np.inf, 2, 1]),
    "new-style": stats.truncate(stats.Normal(), lb=0.5),
    "mixture": stats.Mixture([stats.Normal(mu=-2, sigma=1), stats.Normal(mu=2, sigma=1)]),
    "t without tails": stats.t(np.inf),
}


def space_of(prior):
    return cloudpickle.loads(cloudpickle.dumps(Space(cs.Model({"x": prior}))))


def test_every_formula_is_checked_and_used():
    assert set(FORMULAS) <= set(CLOSED)
    for prior in CLOSED.values():
        assert type(density_of(*parameters(cs.Model({"x": prior})))) is not Density


@pytest.mark.parametrize("name", [*CLOSED, *GENERIC])
def test_density_jacobian_and_inverse(name):
    prior, rng = (CLOSED | GENERIC)[name], np.random.default_rng(1)
    space = space_of(prior)
    positions = rng.uniform(-3, 3, (20, space.size))
    values, log_prior, log_jacobian = space.evaluate(positions)
    theta = space.name(values)
    expected = prior.logpdf(theta["x"]).reshape(20, -1).sum(axis=1)
    np.testing.assert_allclose(log_prior - log_jacobian, expected, rtol=1e-10, atol=1e-10)
    slopes = (space.evaluate(positions + 1e-6)[0] - space.evaluate(positions - 1e-6)[0]) / 2e-6
    np.testing.assert_allclose(log_jacobian, np.log(abs(slopes)).sum(axis=1), atol=1e-6)
    np.testing.assert_allclose(space.locate(theta, rng), positions, atol=1e-10)
    for row, position in enumerate(positions):
        one, flat, *densities = space.evaluate_one(position)
        np.testing.assert_allclose(one["x"], theta["x"][row], atol=1e-12)
        np.testing.assert_allclose(flat, values[row], atol=1e-12)
        np.testing.assert_allclose(densities, [log_prior[row], log_jacobian[row]], atol=1e-10)


@pytest.mark.parametrize(
    "prior", [*CLOSED.values(), *GENERIC.values(), cs.Flat(0), cs.Flat(upper=2), cs.Flat(1, 2)]
)
@pytest.mark.filterwarnings("error")
def test_extreme_positions_are_inside_the_support_or_refused(prior):
    space = space_of(prior)
    (parameter,) = space.parameters
    lower, upper = parameter.lower.ravel(), parameter.upper.ravel()
    for u in (-np.inf, -1e300, -800, -40, 40, 800, 1e300, np.inf, np.nan):
        position = np.full(space.size, float(u))
        (values,), (log_prior,), _ = space.evaluate(position[None])
        _, flat, one, _ = space.evaluate_one(position)
        for x, density in ((values, log_prior), (flat, one)):
            assert density == -np.inf or (np.isfinite(density) and all((lower < x) & (x < upper)))


def test_mass_that_rounds_onto_a_bound_is_kept():
    space = space_of(stats.beta(0.01, 0.01))
    mass, _ = integrate.quad(lambda u: np.exp(space.evaluate_one(np.array([u]))[2]), 0, np.inf)
    assert mass == pytest.approx(0.5)


def test_flat_priors_are_flat_on_the_natural_scale():
    space = Space(cs.Model({"a": cs.Flat([0, -np.inf]), "b": cs.Flat(1, 5), "c": cs.Flat()}))
    _, log_prior, log_jacobian = space.evaluate(np.random.default_rng(1).normal(size=(5, 4)))
    np.testing.assert_allclose(log_prior - log_jacobian, -np.log(4))


def test_integers_have_cells_of_width_one():
    space = space_of(stats.poisson(3))
    values, log_prior, _ = space.evaluate(np.array([[-0.6], [-0.4], [1.6], [2.4]]))
    np.testing.assert_allclose(log_prior, stats.poisson(3).logpmf([-1, 0, 2, 2]))
    assert space.name(values)["x"].dtype == np.int64
    theta, _, one, _ = space.evaluate_one(np.array([1.6]))
    assert (theta, type(theta["x"]), one) == ({"x": 2}, int, log_prior[2])


@pytest.mark.parametrize(
    "prior", [stats.poisson(3, loc=0.5), stats.rv_discrete(values=([0.5, 1], [0.5, 0.5]))]
)
def test_fractional_discrete_values_are_refused(prior):
    with pytest.raises(cs.InputError, match="'x' takes values that are not whole"):
        space_of(prior)
