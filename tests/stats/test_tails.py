import numpy as np
import pytest
from arviz_stats.base import array_stats

from compstat_dist.stats.tails import Extremes, pareto_k, variance_draws


def extremes_of(values, length, pieces):
    extremes = Extremes(length)
    for piece in np.array_split(np.atleast_2d(values), pieces, axis=1):
        extremes.add(piece)
    return extremes.values()


@pytest.mark.parametrize("pieces", [1, 7, 300])
def test_extremes_do_not_depend_on_the_pieces(pieces):
    values = np.random.default_rng(0).normal(size=(2, 3000)).round(1)
    expected = np.delete(np.sort(values), slice(20, -20), axis=1)
    np.testing.assert_array_equal(extremes_of(values, 20, pieces), expected)


@pytest.mark.parametrize("size", [150, 20_000])
def test_pareto_k_is_that_of_the_whole_sample(size):
    values = np.random.default_rng(0).standard_t(2, size)
    expected = array_stats.pareto_khat(values[None], r_eff=1, tail="both")
    assert pareto_k(extremes_of(values, 1000, 5)[0], size) == pytest.approx(expected)


def test_the_variance_of_a_rare_event_rests_on_its_hits():
    values = (np.arange(10**5) < 7) * 1.0
    mean, norm = values.mean(keepdims=True), values.std(keepdims=True) * len(values) ** 0.5
    assert variance_draws(extremes_of(values, 100, 3), mean, norm) == pytest.approx(7, rel=1e-3)
