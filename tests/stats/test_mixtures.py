import numpy as np
from scipy import stats

from compstat_dist.stats.mixtures import Mixture, fit_mixture, log_density, sample, separate_modes


def test_a_rounded_coordinate_is_drawn_with_its_stated_density():
    mixture = Mixture(np.ones(1), np.array([[0.3, 1.0]]), np.array([[[0.8, 0], [0.9, 0.5]]]), 1)
    x = sample(mixture, np.zeros(50_000, int), np.random.default_rng(1))
    other = stats.poisson(1, loc=-1).logpmf(x[:, 0]) + stats.norm(x[:, 0] + 0.7, 0.3).logpdf(
        x[:, 1]
    )
    ratios = np.where(x[:, 0] <= 1, np.exp(other - log_density(mixture, x)), 0)
    assert abs(ratios.mean() - stats.poisson(1).cdf(2)) < 4 * stats.sem(ratios)


def test_weighted_modes_are_found_and_one_is_not_split():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(2000, 3))
    assert len(fit_mixture(x, np.ones(2000)).shares) == 1
    x[1000:, 1] += 12
    mixture = fit_mixture(x, np.repeat([4.0, 1.0], 1000))
    shares = np.bincount(separate_modes(mixture), mixture.shares)
    np.testing.assert_allclose(np.sort(shares), [0.2, 0.8], atol=1e-3)
