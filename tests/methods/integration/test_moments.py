from functools import reduce

import numpy as np
import pytest

from compstat_dist.methods.integration.moments import adjust, moments_of, pooled

_rng = np.random.default_rng(0)
VALUES = _rng.normal(size=(3, 3)) @ _rng.exponential(size=(3, 200))


def test_pooling_pieces_gives_the_moments_of_the_whole():
    found = reduce(pooled, (moments_of(part, 2) for part in np.split(VALUES, [1, 2, 50], axis=1)))
    np.testing.assert_allclose(found.mean, VALUES.mean(axis=1))
    np.testing.assert_allclose(found.norm, VALUES.std(axis=1) * 200**0.5)
    np.testing.assert_allclose(found.correlation, np.corrcoef(VALUES)[:, 1:])


def test_adjusting_gives_the_intercept_of_least_squares():
    known, moments = np.array([0.3, -0.2]), moments_of(VALUES, 2)
    design = np.c_[np.ones(200), VALUES[1:].T - known]
    coefficients, (residual,), *_ = np.linalg.lstsq(design, VALUES[0])
    fit = adjust(moments, np.array([1, 2]), known)
    assert (fit.mean[0], fit.freedom) == (pytest.approx(coefficients[0]), 197)
    variance = residual / 197 * np.linalg.inv(design.T @ design)[0, 0]
    assert (moments.norm[0] * fit.factor) ** 2 * fit.unexplained[0] == pytest.approx(variance)
