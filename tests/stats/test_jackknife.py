import numpy as np
import pytest
from numpy.testing import assert_allclose

from compstat_dist.stats import jackknife

rng = np.random.default_rng(0)
SAMPLES = {
    "odd": rng.normal(size=7),
    "even": rng.normal(size=8),
    "three": rng.normal(size=3),
    "tied": np.array([1.0, 3, 3, 2, 3, 3, 9, 3, 4]),
    "outlier": np.array([0.1, 0.5, 1e12, 0.2, 0.9]),
    "far": 1e9 + rng.integers(0, 100, size=9) / 8,
}


@pytest.mark.parametrize("x", SAMPLES.values(), ids=SAMPLES)
def test_closed_forms_match_deleting_each_row(x):
    y = np.arange(len(x)) ** 2.0
    kept = [np.delete(np.arange(len(x)), row) for row in range(len(x))]
    near = x - x[0]
    assert_allclose(jackknife.means(x), [x[k].mean() for k in kept], rtol=1e-12)
    assert_allclose(jackknife.medians(x), [np.median(x[k]) for k in kept], rtol=1e-12)
    assert_allclose(jackknife.variances(x), [near[k].var(ddof=1) for k in kept], rtol=1e-12)
    expected = [np.corrcoef(near[k], y[k])[0, 1] for k in kept]
    assert_allclose(jackknife.correlations(x, y), expected, atol=1e-12)


def test_a_column_left_constant_has_no_correlation():
    values = jackknife.correlations(np.array([0.1, 0.1, 0.7, 0.1]), np.array([1.0, 2, 3, 5]))
    assert np.isnan(values).tolist() == [False, False, True, False]
