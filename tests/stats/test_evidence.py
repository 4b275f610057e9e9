import numpy as np
import pytest
from scipy import stats

from compstat_dist.stats.evidence import stepping_stone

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
