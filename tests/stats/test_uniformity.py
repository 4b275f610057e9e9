"""The simultaneous band and its test, against simulation."""

import numpy as np
import pytest

from compstat_dist.stats.uniformity import band, counts_below, points_for, uniform_pvalue


@pytest.mark.parametrize("count", [30, 200, 5000])
def test_the_band_holds_whole_curves_as_often_as_it_says(count):
    steps, (least, most) = len(points_for(count)) + 1, band(count, 0.9)
    drawn = np.random.default_rng(0).multinomial(count, np.full(steps, 1 / steps), 20_000)
    counts = drawn.cumsum(axis=1)[:, :-1]
    inside = ((least <= counts) & (counts <= most)).all(axis=1).mean()
    assert 0.9 - 4 * 0.0022 < inside < 0.92  # whole counts make it a little conservative


def test_the_test_rejects_exactly_the_curves_that_leave_the_band():
    least, most = band(40, 0.7)
    for values in np.random.default_rng(1).random((60, 40)):
        counts = counts_below(values)
        assert ((least <= counts) & (counts <= most)).all() == (uniform_pvalue(values) > 0.3)


def test_extreme_and_single_values():
    assert uniform_pvalue(np.zeros(1000)) < 1e-100
    assert uniform_pvalue(np.array([0.2])) == 1
