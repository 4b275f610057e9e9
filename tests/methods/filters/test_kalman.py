"""The Kalman and unscented filters, against conditioning on the joint distribution."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import compstat_dist as cs
from compstat_dist.methods.filters import kalman
from tests.methods.filters.models import (
    SEEN,
    conditioned,
    drifting,
    level,
    row,
    simulated,
    states,
)

both = pytest.mark.parametrize("method", [cs.kalman_filter, cs.unscented_filter])
SPACES = {
    "functions": drifting(lambda x, t: x @ SEEN.T + t),
    "exact autoregression": cs.GaussianStateSpace(
        [[0.5, 0.3], [1, 0]], [1, 0], [1, 0], 0, [0, 0], [[2, 1], [1, 2]]
    ),
    "known start, noise of rank one": cs.GaussianStateSpace(
        [[1, 1, 0], [0, 1, 0], [0, 0, 1]], SEEN, np.outer([1, 2, 0], [1, 2, 0]), 1, [0, 1, 5], 0
    ),
    "forgetful": cs.GaussianStateSpace(np.zeros((2, 2)), np.eye(2), [1, 0], 0.5, [3, 3], 1),
}


@both
@pytest.mark.parametrize("name", SPACES)
def test_it_equals_the_joint_distribution(method, name, monkeypatch):
    monkeypatch.setattr(kalman, "_PIECE_VALUES", 40)  # so that the smoother reads several pieces
    space = SPACES[name]
    data = simulated(space, 15, uneven=name == "functions")
    run = method(space, **data)
    log_likelihood, mean, sd = conditioned(space, **data)
    assert (row(run)["estimate"], row(run)["mcse"]) == (pytest.approx(log_likelihood), 0)
    assert_allclose(states(run, "smoothed")["mean"], mean, atol=1e-7)
    assert_allclose(states(run, "smoothed")["sd"], sd, atol=1e-7)
    assert states(run)["mean"].dims == ("time", "state")
    assert_allclose(states(run)["time"], data["times"])
    for count in (1, 4, 6):
        _, mean, sd = conditioned(space, data["observed"][:count], data["times"][:count], 0)
        assert_allclose(states(run)["mean"][count - 1], mean[-1], atol=1e-7)
        assert_allclose(states(run)["sd"][count - 1], sd[-1], atol=1e-7)
    assert run.warnings == []


@both
def test_the_nile(method, reference):
    flow = pd.read_csv(reference / "nile.csv")
    run = method(level(1469.1, 15099, 1e7), flow["flow"], times=flow["year"])
    assert row(run)["estimate"] == pytest.approx(-641.5855785, abs=1e-6)


@pytest.mark.parametrize(("prior", "error"), [(1e16, 1e-8), (1e30, 1.0), (1e-200, 1e-200)])
def test_a_vague_prior_and_sharp_data_lose_no_digits(prior, error):
    observed = error**0.5 * np.array([1.0, 3.0, 2.0, 6.0])
    run = cs.kalman_filter(level(0, error, prior), observed)
    variances = [float(1 / (1 / Fraction(prior) + n / Fraction(error))) for n in range(1, 5)]
    assert_allclose(states(run)["sd"][:, 0] ** 2, variances, 1e-12)
    assert_allclose(states(run)["mean"][:, 0], observed.cumsum() / error * variances, 1e-12)
    assert_allclose(states(run, "smoothed")["sd"] ** 2, variances[-1], 1e-12)


def test_nearly_equal_observations_keep_their_difference():
    """The covariance form of the update loses all of this case."""
    gap = 2.0**-30
    space = cs.GaussianStateSpace(np.eye(2), [[1, 1], [1, 1 + gap]], 0, gap**2, [0, 0], 1)
    found = states(cs.kalman_filter(space, [[0, 0]]))["sd"][0]
    assert_allclose(found**2, 0.4, 1e-5)


def test_sigma_points_carry_a_quadratic_exactly():
    space = cs.GaussianStateSpace(lambda x, t, dt: x**2, 1, 0.5, 1, 2, 3)
    found = states(cs.unscented_filter(space, [np.nan, 50], times=[1, 2], t0=0))
    assert_allclose([found["mean"][0, 0], found["sd"][0, 0] ** 2], [4 + 3, 48 + 18 + 0.5])


def test_the_unscented_filter_follows_a_nonlinear_model():
    def swing(x, t, dt):
        return x + 0.2 * np.stack([x[:, 1], -np.sin(x[:, 0])], axis=1)

    space = cs.GaussianStateSpace(swing, lambda x, t: np.sin(x[:, 0]), 1e-3, 0.02, [0.8, 0], 0.02)
    observed = 0.7 * np.cos(0.19 * np.arange(30))
    found = states(cs.unscented_filter(space, observed))
    exact = states(cs.particle_filter(space, observed, particles=10_000, replicates=2, seed=1))
    assert (abs(found["mean"] - exact["mean"]) < 0.15 * exact["sd"]).all()
    assert_allclose(found["sd"], exact["sd"], 0.1)
    with pytest.raises(cs.InputError, match=r"observation is not linear.*unscented_filter"):
        cs.kalman_filter(space, observed)


def test_a_model_that_does_not_fit_is_flagged_with_the_time():
    observed = np.r_[np.zeros(120), 30 * (-1.0) ** np.arange(30)]
    (warning,) = cs.unscented_filter(level(), observed).warnings
    assert "From about observation 120 (time 120)" in warning


def test_matrices_over_uneven_steps_are_flagged():
    (warning,) = cs.kalman_filter(level(), [1, 2, 3], times=[0, 1, 5]).warnings
    assert "write transition_cov as a function of dt" in warning
    assert not cs.kalman_filter(level(), [1, 2, 3], times=[0.1, 0.2, 0.3], t0=0).warnings


def test_the_smoother_can_be_left_out():
    run = cs.kalman_filter(level(), pd.Series([1, None, 3], dtype="Int64"), smooth=False)
    assert set(run.tree.children) == {"filtered", "observed_data"}
    assert states(run)["log_likelihood"][1] == 0
