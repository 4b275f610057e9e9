import numpy as np
import pytest

from compstat_dist.stats.ancestors import SCHEMES, resample
from compstat_dist.stats.weights import (
    effective_size,
    normalise,
    weighted_moments,
    weighted_quantiles,
)


def test_weights_neither_underflow_nor_get_dropped():
    weights, total = normalise(np.array([-1000.0, -1001.0, -np.inf]))
    np.testing.assert_allclose(weights, [0.731, 0.269, 0], atol=5e-4)
    assert total == pytest.approx(-1000 + np.log1p(np.exp(-1)))
    values, weights = np.array([0, 10]), np.array([0.9, 0.1])
    assert weighted_moments(values, weights).mean == pytest.approx(1)
    assert values[resample(weights, 1000, np.random.default_rng(1))].mean() == pytest.approx(1)
    assert weighted_quantiles(values, weights, [0.85, 0.95]).tolist() == [0, 10]


def test_zero_weights_are_reported_and_not_divided_by():
    weights, total = normalise(np.full(3, -np.inf))
    assert (weights.tolist(), total, effective_size(weights)) == ([0, 0, 0], -np.inf, 0)


@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_equal_weights_give_the_usual_moments_at_any_scale(unit):
    x = np.random.default_rng(1).normal(size=50)
    found = np.array(weighted_moments(x * unit, np.full(50, 0.02))) / unit
    np.testing.assert_allclose(found, [x.mean(), x.std(ddof=1), x.std(ddof=1) / 50**0.5])


def test_the_error_of_a_weighted_mean_matches_its_spread():
    z = []
    for x in np.random.default_rng(1).normal(0, 2, (500, 400)):
        mean, _, error = weighted_moments(x, normalise(x**2 / 8 - (x - 1) ** 2 / 2)[0])
        z.append((mean - 1) / error)
    assert abs(np.mean(np.square(z)) - 1) < 4 * np.sqrt(2 / len(z))


@pytest.mark.parametrize("scheme", SCHEMES)
def test_resampling_is_unbiased(scheme):
    rng, weights = np.random.default_rng(1), np.array([0, 5, 0.3, 0, 2.7, 2, 0])
    counts = np.array(
        [np.bincount(resample(weights, 7, rng, scheme), minlength=7) for _ in range(3000)]
    )
    expected = 0.7 * weights
    assert (np.abs(counts.mean(axis=0) - expected) <= 4 * np.sqrt(expected / 3000)).all()
    assert (np.abs(counts - expected).max() < 1) == (scheme == "systematic")
