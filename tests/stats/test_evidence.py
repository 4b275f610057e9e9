import numpy as np
import pytest
from scipy import stats

from compstat_dist.stats.evidence import path_sampling, stepping_stone

BETAS = np.array([0, 0.02, 0.07, 0.2, 0.5, 1])


def exact_draws(rng, draws=400):
    """The log-likelihood of y = 0 with sd 1, under a tempered N(0, 10²) prior."""
    return stats.norm.logpdf(rng.normal(size=(1, draws, 1)) / np.sqrt(0.01 + BETAS))


def test_the_error_includes_the_correlation_between_rungs():
    rng, scores = np.random.default_rng(1), []
    for _ in range(400):
        draws = exact_draws(rng)
        estimate, influence = stepping_stone(BETAS, lambda draws=draws: [draws])
        scores.append((estimate + 3.22650) / (influence.std() / influence.size**0.5))
    assert abs(np.mean(scores)) < 4 / 400**0.5
    assert abs(np.std(scores) - 1) < 4 / 800**0.5


def test_pieces_and_huge_constants_change_nothing():
    draws = exact_draws(np.random.default_rng(1))
    whole, influence = stepping_stone(BETAS, lambda: [draws])
    shifted, same = stepping_stone(BETAS, lambda: np.array_split(draws - 1e6, 3, axis=1))
    assert shifted + 1e6 == pytest.approx(whole, abs=1e-8)
    np.testing.assert_allclose(same, influence)


def test_a_prior_that_never_meets_the_likelihood():
    draws = exact_draws(np.random.default_rng(1))
    draws[..., 0] = -np.inf
    estimate, influence = stepping_stone(BETAS, lambda: [draws])
    assert estimate == -np.inf and np.isnan(influence).all()


@pytest.mark.parametrize("possible", [1, 0.3])
def test_path_sampling_has_honest_errors(possible):
    rng, scores = np.random.default_rng(1), []
    for _ in range(400):
        draws = exact_draws(rng, 1000)
        draws[:, rng.random(1000) > possible, 0] = -np.inf
        estimate, _, influence = path_sampling(BETAS, lambda draws=draws: np.split(draws, 2, 1))
        error = estimate + 3.22650 - np.log(possible)
        scores.append(error / (influence.std() / influence.size**0.5))
    assert abs(np.mean(scores)) < 4 / 400**0.5
    assert abs(np.std(scores) - 1) < 4 / 800**0.5


@pytest.mark.parametrize("rungs", [2, 3, 5, 9, 17])
def test_the_discretisation_error_is_of_the_right_size(rungs):
    """Two values at each rung have the exact mean and variance, for y = 5 under a N(0, 1) prior."""
    betas = np.linspace(0, 1, rungs) ** 2
    gap, variance = 5 / (1 + betas), 1 / (1 + betas)
    mean = -0.5 * (gap**2 + variance + np.log(2 * np.pi))
    draws = mean + np.sqrt(variance**2 / 2 + gap**2 * variance) * np.array([[[-1], [1]]])
    estimate, stated, _ = path_sampling(betas, lambda: [draws])
    error = abs(estimate - stats.norm(0, 2**0.5).logpdf(5))
    assert error < stated
    assert stated == pytest.approx(np.ptp(mean) / 2) if rungs == 2 else stated < 100 * error


def test_path_sampling_gives_nan_where_the_variance_overflows():
    draws = exact_draws(np.random.default_rng(1))
    draws[0, ::2, 0] = -1e300
    assert np.isnan(path_sampling(BETAS, lambda: [draws])[:2]).all()
