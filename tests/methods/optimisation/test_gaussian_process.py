import numpy as np
import pytest
from scipy import integrate, stats
from scipy.optimize import approx_fprime

from compstat_dist.methods.optimisation.classification import classify
from compstat_dist.methods.optimisation.gaussian_process import Process, misfit
from compstat_dist.methods.optimisation.improvement import log_improvement

X, NEW = np.split(np.random.default_rng(0).random((35, 3)), [30])
Y, SCALES = np.sin(4 * X[:, 0]) + X[:, 1] ** 2, np.array([0.4, 0.7, 2.0])


def test_predictions_match_scikit_learn():
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    kernel = kernels.Matern(SCALES, nu=2.5)
    inverse = np.linalg.inv(kernel(X) + 0.01 * np.eye(len(X)))
    level = (inverse @ Y).sum() / inverse.sum()
    variance = (Y - level) @ inverse @ (Y - level) / len(Y)
    peer = GaussianProcessRegressor(variance * kernel, alpha=0.01 * variance, optimizer=None)
    mean, sd = peer.fit(X, Y - level).predict(NEW, return_std=True)
    np.testing.assert_allclose(Process(X, Y, SCALES, 0.01).predict(NEW)[:2], [level + mean, sd])
    constant = len(Y) / 2 * (1 + np.log(2 * np.pi))
    ours = misfit(X, Y, SCALES, 0.01).value
    assert ours + constant == pytest.approx(-peer.log_marginal_likelihood_value_)


def test_the_misfit_s_derivatives():
    def value(v):
        return misfit(X, v[4:], np.exp(v[:3]), np.exp(v[3])).value

    numerical = approx_fprime(np.r_[np.log(SCALES), np.log(0.01), Y], value, 1e-7)
    np.testing.assert_allclose(np.hstack(misfit(X, Y, SCALES, 0.01)[1:]), numerical, atol=1e-3)


def test_a_belief_removes_doubt_and_keeps_the_mean():
    process = Process(X, Y, SCALES, 0.01)
    before = process.predict(NEW)
    assert process.believe(NEW[0]) == pytest.approx(before.mean[0])
    after = process.predict(NEW)
    np.testing.assert_allclose(after.mean, before.mean)
    assert after.sd[0] < 1e-3 * before.sd[0] and (after.sd <= before.sd).all()


@pytest.mark.parametrize("z", [8, 0.5, 0, -3, -50, -999, -1001, -1e7])
def test_log_improvement_matches_quadrature(z):
    """E max(0, z + N) = φ(z) ∫ t exp(zt − t²/2) dt, and its derivative is Φ(z)."""
    unit = 1 / max(1, -z)
    area = integrate.quad(lambda u: u * np.exp(z * u * unit - (u * unit) ** 2 / 2), 0, 60)[0]
    (value,), (slope,) = log_improvement(np.array([float(z)]))
    assert value == pytest.approx(stats.norm.logpdf(z) + np.log(area * unit**2), rel=1e-9)
    expected = np.exp(stats.norm.logcdf(z) - value) if z > -1e4 else -z
    assert slope == pytest.approx(expected, rel=1e-6)


def test_a_border_is_sharp_and_chance_is_flat():
    rng = np.random.default_rng(1)
    x, new = rng.random((2, 150, 2))
    chances = np.exp(classify(x, x.sum(axis=1) < 1).log_chance(new)[0])
    assert (chances[new.sum(axis=1) < 0.85] > 0.9).all()
    assert (chances[new.sum(axis=1) > 1.15] < 0.1).all()
    chances = np.exp(classify(x, rng.random(150) < 0.7).log_chance(new)[0])
    assert np.abs(chances - 0.7).max() < 4 * np.sqrt(0.7 * 0.3 / 150)
