import numpy as np
import pytest
from numpy.testing import assert_allclose

from compstat_dist.methods.resampling import jackknife_values


def test_an_outlier_does_not_blur_the_sum_without_it():
    assert jackknife_values.sums_of_others(np.array([0.1, 1e30, 0.2]))[1] == 0.1 + 0.2


@pytest.mark.parametrize("n", [7, 8, 30])
def test_medians_match_deleting_each_group(n):
    rng = np.random.default_rng(n)
    x, groups = np.sort(rng.integers(20, size=n)), rng.permutation(n) % 4 - 1
    expected = [np.median(x[groups != group]) for group in range(3)]
    assert_allclose(jackknife_values.medians_without(x, groups), expected)


def test_groups_give_the_acceleration_of_their_summed_influences():
    x = np.random.default_rng(0).exponential(size=(4, 3))
    values = np.array([np.delete(x, group, axis=0).mean() for group in range(4)])
    u = (x - x.mean()).sum(axis=1)
    found = jackknife_values.acceleration(values, np.zeros(4, int), np.full(4, 0.75), 1)
    assert found == pytest.approx((u**3).sum() / (6 * (u**2).sum() ** 1.5))


@pytest.mark.parametrize("values", [[0.3, 0.1 + 0.2, 0.3], [1.0, np.nan, 2.0], []])
def test_no_acceleration_from_rounding_noise_or_gaps(values):
    ones = np.ones(len(values), int)
    assert np.isnan(jackknife_values.acceleration(np.array(values), ones, ones, 1))
