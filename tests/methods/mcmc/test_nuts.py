"""The compiled NUTS, its metric and its warm-up."""

import warnings

import numpy as np
import pytest
from scipy import stats

import compstat_dist as cs
from compstat_dist.methods.mcmc.kernels import nuts
from compstat_dist.methods.mcmc.kernels.base import MoveConfig, Trace
from compstat_dist.methods.mcmc.kernels.mass_matrix import HamiltonianTuning, fit_metric
from compstat_dist.methods.mcmc.kernels.nuts_chains import NutsChains
from compstat_dist.models.imported.program import VectorFunction
from tests.stores import arrays, assert_same_bits

OPTIONS = {"seed": 1, "scheduler": "sync"}


class LogGammas(VectorFunction):
    """Logs of Gamma(2) variables, with a wall at -1. The gradient may be a wrong one."""

    def __init__(self, weight=1.0, slope=1.0):
        self.weight, self.slope = weight, slope

    def __call__(self, x):
        log_density = np.where((x > -1).all(axis=1), (2 * x - np.exp(x)).sum(axis=1), -np.inf)
        return np.column_stack([self.weight * log_density, self.slope * (2 - np.exp(x))])


def least_pvalue(density, max_depth=10):
    rng, gamma, (count, size) = np.random.default_rng(1), stats.gamma(2), (5000, 3)
    levels = stats.uniform(low := gamma.cdf(np.exp(-1)), 1 - low)
    x = np.log(gamma.ppf(levels.rvs((count, size), rng)))
    axes = np.linalg.qr(rng.normal(size=(size, 2)))[0].T
    tuning = HamiltonianTuning(np.array([0.3, 0.5, 1.0]), axes, np.array([0.5, 1.7]), 0.6)
    chains = NutsChains(MoveConfig("sample", tuning, None, x.shape, None), 0.8, max_depth)
    chains.put(x, density(x))
    with np.errstate(all="ignore"):
        made = chains.run(density, range(12), rng.bit_generator.random_raw(count)).transitions
    assert made["n_steps"].max() >= min(15, 2**max_depth - 1)
    return stats.kstest(gamma.cdf(np.exp(chains.positions)), levels.cdf).pvalue.min()


@pytest.mark.parametrize(("density", "max_depth"), [(LogGammas(), 10), (LogGammas(slope=0.6), 2)])
def test_it_leaves_the_target_invariant_whatever_the_gradient(density, max_depth):
    assert least_pvalue(density, max_depth) > 1e-3


def test_that_check_fails_with_wrong_weights():
    assert least_pvalue(LogGammas(weight=0.7)) < 1e-3


def test_its_random_numbers_are_sfc64s_and_normal():
    bits = np.random.SFC64(1)
    state = bits.state["state"]["state"].copy()
    assert [nuts._uniform(state) for _ in range(5)] == np.random.Generator(bits).random(5).tolist()
    firsts = np.empty((20_000, 3))
    for iteration, row in enumerate(firsts):
        nuts._seed(state, np.uint64(5), iteration)
        nuts._fill_normal(state, row)
    assert stats.kstest(firsts, stats.norm.cdf).pvalue.min() > 1e-3
    correlations = np.corrcoef(np.hstack([firsts[1:], firsts[:-1]]).T) - np.eye(6)
    assert abs(correlations).max() < 4 / len(firsts) ** 0.5


def fitted(covariance):
    rng, size = np.random.default_rng(1), len(covariance)
    x = rng.multivariate_normal(np.zeros(size), covariance, (80, 8))
    g = -x @ np.linalg.inv(covariance)
    old = HamiltonianTuning.diagonal(np.ones(size), 1.0)
    tuning = fit_metric(old, Trace(x, np.zeros((80, 8)), g), late=True)
    root = tuning.scales[:, None] * (
        np.eye(size) + tuning.axes.T * (tuning.lengths - 1) @ tuning.axes
    )
    left = np.linalg.eigvalsh(np.linalg.solve(root, np.linalg.solve(root, covariance).T))
    return len(tuning.lengths), (left.max() / left.min()) ** 0.5


def test_the_metric_has_as_many_axes_as_pay():
    rng = np.random.default_rng(0)
    assert fitted(np.diag(np.geomspace(1e-6, 1e6, 300)))[0] == 0
    loadings = rng.normal(size=(600, 3)) / 2
    rank, condition = fitted(np.eye(600) + loadings @ loadings.T)  # 13 before
    assert 3 <= rank <= 12
    assert condition < 3
    turned = np.linalg.qr(rng.normal(size=(20, 20)))[0] * np.geomspace(0.01, 10, 20)
    rank, condition = fitted(turned @ turned.T)
    assert rank >= 16
    assert condition < 1.5


def ridge(scale=1.0):
    precision = np.linalg.inv(np.array([[1, 0.9999], [0.9999, 1]]) * scale**2)
    return cs.Model(
        {"x": stats.norm([0, 0], 1000)},
        log_likelihood=lambda t: -0.5 * t["x"] @ precision @ t["x"],
        gradient=lambda t: {"x": -precision @ t["x"]},
    )


@pytest.mark.parametrize("scale", [1e-6, 1.0])
def test_a_short_warm_up_finds_a_narrow_ridge_from_far_away(scale):
    run = cs.mcmc(ridge(scale), draws=300, **OPTIONS)
    table = run.summary()
    assert (abs(table["estimate"]) < 4 * table["mcse"]).all()
    assert table["sd"].to_numpy() == pytest.approx(scale, rel=0.1)
    assert run.tree["sample_stats/n_steps"].sum() < 8 * table["ess_bulk"].min()
    assert run.tree.attrs["result"]["warmup"] <= 400


def test_chains_come_in_from_a_log_density_of_minus_ten_to_the_hundred():
    model = cs.Model(
        {"x": cs.Flat(shape=2)},
        log_likelihood=lambda t: -np.cosh(100 * t["x"]).sum(),
        gradient=lambda t: {"x": -100 * np.sinh(100 * t["x"])},
    )
    starts = np.linspace(-2.5, 2.5, 16).reshape(8, 2)
    assert not cs.mcmc(model, initial={"x": starts}, draws=500, **OPTIONS).warnings


def test_thinning_keeps_every_third_draw_and_sums_the_steps():
    every, thinned = (cs.mcmc(ridge(), draws=90 // n, thin=n, **OPTIONS).tree for n in (1, 3))
    assert (thinned["posterior/x"].values == every["posterior/x"].values[:, 2::3]).all()
    for name, total in (("n_steps", np.sum), ("acceptance_rate", np.mean)):
        grouped = every[f"sample_stats/{name}"].values.reshape(8, 30, 3)
        np.testing.assert_allclose(thinned[f"sample_stats/{name}"], total(grouped, axis=2))


def test_functions_may_change_and_keep_their_theta():
    def spoiling(function):
        def call(theta):
            result = function(theta)
            theta.pop("x")[:] = 0
            return result

        return call

    plain = ridge()
    parts = {role: spoiling(getattr(plain, role)) for role in ("log_likelihood", "gradient")}
    runs = (cs.mcmc(one, draws=20, **OPTIONS) for one in (plain, cs.Model(plain.prior, **parts)))
    assert_same_bits(*map(arrays, runs))


@pytest.mark.parametrize(("size", "told"), [(50, False), (51, True)])
def test_a_large_model_without_a_gradient_is_told_at_the_start(size, told):
    model = cs.Model({"x": stats.norm(np.zeros(size))}, log_likelihood=lambda t: 1 / 0)
    with warnings.catch_warnings(record=True) as caught, pytest.raises(cs.CompstatError):
        warnings.simplefilter("always")
        cs.mcmc(model, **OPTIONS)
    assert any('gradient="jax"' in str(one.message) for one in caught) == told


def test_a_chain_that_needs_a_far_shorter_step_keeps_one():
    """Each mode holds its chains, and one is a hundred times narrower."""

    def parts(x):
        return -0.5 * x**2, -0.5 * ((x - 30) / 0.01) ** 2

    def gradient(theta):
        wide, narrow = parts(x := theta["x"])
        return {"x": -x if wide > narrow else (30 - x) / 0.01**2}

    model = cs.Model(
        {"x": stats.norm(0, 100)}, log_likelihood=lambda t: max(parts(t["x"])), gradient=gradient
    )
    run = cs.mcmc(model, initial={"x": [30.003] + [0.5] * 7}, **OPTIONS)
    assert run.posterior["x"][0].std() == pytest.approx(0.01, rel=0.15)
    assert not any("frozen" in sentence for sentence in run.warnings)
