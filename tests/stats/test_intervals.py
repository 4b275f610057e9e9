import numpy as np
import pytest

from compstat_dist.stats import intervals


def test_bca_levels_stay_ordered_past_the_pole():
    lower, upper = intervals.bca_levels(1 - 1e-12, below=0.7, acceleration=0.16)
    assert 0 < lower < 0.5
    assert upper == 1


def test_unequal_groups_give_the_acceleration_of_their_summed_influences():
    x = np.random.default_rng(0).exponential(size=11)
    groups = np.array_split(np.arange(11), 4)
    values = np.array([np.delete(x, group).mean() for group in groups])
    u = np.array([(x[group] - x.mean()).sum() for group in groups])
    found = intervals.acceleration(values, np.zeros(4), np.array([len(g) for g in groups]))
    assert found == pytest.approx((u**3).sum() / (6 * (u**2).sum() ** 1.5))


@pytest.mark.parametrize("values", [[0.3, 0.1 + 0.2, 0.3], [1.0, np.nan, 2.0], []])
def test_no_acceleration_from_rounding_noise_or_gaps(values):
    ones = np.ones(len(values))
    assert np.isnan(intervals.acceleration(np.array(values), ones, ones))


def test_the_error_of_sd_matches_its_spread_for_skewed_replicates():
    runs = np.random.default_rng(0).gamma(4, size=(1000, 2000))
    _, sd, mcse = np.array([intervals.describe_replicates(run, 0.0) for run in runs]).T
    ratio = np.sqrt(np.mean(mcse**2)) / sd.std(ddof=1)
    assert abs(ratio - 1) < 4 / np.sqrt(2 * len(runs))


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_replicates_are_described_at_any_scale(scale):
    x = np.array([1.0, 2, 4, 9])
    bias, sd, _ = intervals.describe_replicates(x * scale, 3 * scale)
    assert (bias / scale, sd / scale) == pytest.approx((1, x.std(ddof=1)))
