"""The compiled table of fixed priors, against the bijectors."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

import compstat_dist as cs
from compstat_dist.models import table_kernels, transforms
from compstat_dist.models.densities import FORMULAS
from compstat_dist.models.space import Space
from compstat_dist.models.tabulation import FAMILIES
from tests.models.test_joint import HIERARCHY, JOINT
from tests.models.test_space import CLOSED, GENERIC

COMPILED = CLOSED | {
    "flat": cs.Flat(shape=2),
    "flat above": cs.Flat([0, 3]),
    "flat below": cs.Flat(upper=2),
    "flat between": cs.Flat(1, 5),
    "vague": stats.gamma(0.001, scale=1000),
    "tiny scale": stats.invgamma(0.001, scale=1e-200),
    "huge scale": stats.lognorm(3, scale=1e200),
}
OTHERS = GENERIC | JOINT | {"count": stats.poisson(3), "mixed flat": cs.Flat([0, -np.inf])}
EXTREMES = [0, 1e-9, 20, 40, 300, 692, 700, 720, 800, 1e150, 1e300, 1e302, np.inf, np.nan]


def through_buffers(space, positions, slopes):
    buffers, gradients = space.buffers(len(positions)), np.full(positions.shape, np.nan)
    for at in (positions[::-1] + 1, positions):  # the first pass must leave no trace
        buffers.forward(at)
        buffers.slopes[:] = slopes
        buffers.backward(at, gradients)
    return buffers.values, buffers.log_prior, buffers.log_jacobian, gradients


def random_inputs(space, rows):
    rng = np.random.default_rng(1)
    return rng.uniform(0.6, 2, (rows, space.size)), rng.normal(size=(rows, space.width))


def test_the_kernels_know_every_formula_and_the_edge_of_the_floats():
    assert set(FAMILIES) == set(FORMULAS)
    assert table_kernels._HUGE == transforms.HUGE


@pytest.mark.parametrize("name", [*COMPILED, *OTHERS])
def test_buffers_agree_with_the_bijectors(name):
    space = Space(cs.Model({"a": stats.t(4), "x": (COMPILED | OTHERS)[name], "b": stats.expon()}))
    assert len(space.table.others) == (name in OTHERS)
    positions, slopes = random_inputs(space, 6)
    positions[::2] *= -0.2 if name == "count" else -1
    *found, gradients = through_buffers(space, positions, slopes)
    for ours, theirs in zip(found, space.evaluate(positions), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-12, atol=1e-12)
    np.testing.assert_allclose(gradients, space.gradient(positions, found[0], slopes), atol=1e-8)


@pytest.mark.parametrize("name", COMPILED)
@pytest.mark.filterwarnings("error")
def test_extreme_coordinates_agree_with_the_bijectors(name):
    space = Space(cs.Model({"x": COMPILED[name]}))
    positions = np.outer([*EXTREMES, *np.negative(EXTREMES)], np.ones(space.size))
    slopes = np.ones(positions.shape)
    values, log_prior, log_jacobian, gradients = through_buffers(space, positions, slopes)
    expected = space.evaluate(positions)
    np.testing.assert_allclose(log_prior, expected[1], rtol=1e-12)
    inside, (parameter,) = log_prior > -np.inf, space.parameters
    np.testing.assert_allclose(values[inside], expected[0][inside], rtol=1e-12)
    np.testing.assert_allclose(log_jacobian[inside], expected[2][inside], rtol=1e-12)
    assert (values[inside] > parameter.lower.ravel()).all()
    assert (values[inside] < parameter.upper.ravel()).all()
    wanted = space.gradient(positions, values, slopes)
    np.testing.assert_allclose(gradients[inside], wanted[inside], rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize(
    "prior",
    [
        COMPILED,
        HIERARCHY,
        {"s": stats.expon(), "x": lambda t: stats.t(t["s"], np.arange(20) * t["s"])},
        *({"x": one} for one in OTHERS.values()),
    ],
)
def test_a_row_s_bits_do_not_depend_on_the_others(prior):
    space = Space(cs.Model(prior))
    positions, slopes = random_inputs(space, 5)
    positions[1] = np.nan
    together = through_buffers(space, positions, slopes)
    assert together[1][1] == -np.inf
    for row in (0, 2, 4):
        alone = through_buffers(space, positions[[row]], slopes[[row]])
        for one, all_rows in zip(alone, together, strict=True):
            np.testing.assert_array_equal(one[0], all_rows[row])


@pytest.mark.parametrize("vectorized", [False, True])
def test_buffers_apply_the_constraint_inside_the_support_only(vectorized):
    def constraint(theta):
        assert np.isfinite(theta["x"]).all()
        return theta["x"] > 0

    space = Space(cs.Model({"x": stats.norm()}, constraint=constraint, vectorized=vectorized))
    buffers = space.buffers(3)
    buffers.forward(np.array([[1], [-1], [np.nan]]))
    np.testing.assert_allclose(buffers.log_prior, [stats.norm.logpdf(1), -np.inf, -np.inf])


def test_arrays_of_the_wrong_shape_are_refused():
    buffers = Space(cs.Model({"x": stats.norm([0, 0])})).buffers(3)
    with pytest.raises(ValueError, match="must have shape"):
        buffers.forward(np.zeros((3, 1)))
    with pytest.raises(ValueError, match="must have shape"):
        buffers.backward(np.zeros((3, 2)), np.zeros((2, 2)))


@pytest.mark.slow
def test_fixed_priors_need_no_numba_without_buffers():
    script = """if True:
        import sys, numpy as np, compstat_dist as cs
        from compstat_dist.models.space import Space
        space, u = Space(cs.Model({"x": cs.Flat(0)})), np.zeros((1, 1))
        space.evaluate_one(u[0]), space.gradient(u, space.evaluate(u)[0], u)
        print("numba" in sys.modules)
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
