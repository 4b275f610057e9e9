"""The diagnostics of many elements at once, against arviz-stats."""

import numpy as np
import pytest
from scipy.special import ndtri
from scipy.stats import rankdata

from compstat_dist.stats.convergence import LEAST_ESS, R_HAT, mean_error, mixing
from compstat_dist.stats.elementwise import mean_error_of_each, mixing_of_each
from compstat_dist.stats.ranks import normal_scores
from tests.stats.chains import FORMS, autoregressive


def assert_agreement(draws):
    """Return which elements deserve a warning."""
    found, rows = mixing_of_each(draws), [mixing(one) for one in draws]
    bulk, tail, r_hat = (np.array([row[name] for row in rows]) for name in found._fields)
    np.testing.assert_allclose([found.ess_bulk, found.ess_tail], [bulk, tail], rtol=1e-4)
    np.testing.assert_allclose(found.r_hat, r_hat, rtol=1e-6)
    np.testing.assert_allclose(mixing_of_each(draws, float), [bulk, tail, r_hat], rtol=1e-9)
    errors = [mean_error(one.astype(float)) for one in draws]
    np.testing.assert_allclose(mean_error_of_each(draws), errors, rtol=1e-9)
    high, few = r_hat > R_HAT, np.minimum(bulk, tail) < LEAST_ESS
    assert np.array_equal(found.r_hat > R_HAT, high)
    assert np.array_equal(np.minimum(found.ess_bulk, found.ess_tail) < LEAST_ESS, few)
    return high | few


@pytest.mark.parametrize("form", FORMS)
def test_the_values_and_verdicts_are_those_of_arviz(form):
    assert assert_agreement(FORMS[form](autoregressive(8, 1000))).any()


@pytest.mark.parametrize("shape", [(1, 1001), (1, 8), (2, 9), (3, 15), (4, 133), (40, 11)])
def test_odd_short_and_lone_chains(shape):
    assert assert_agreement(autoregressive(*shape)).any()


def test_tied_and_nearly_tied_values_are_ranked_within_their_own_row():
    rng = np.random.default_rng(1)
    steps = rng.integers(-20, 20, 200)
    near = 1 + steps * np.finfo(float).eps
    samples = np.array([near, -near, 0.0 * steps, 0.0 * steps, abs(steps), steps * 5e-324])
    scores, ordered = normal_scores(samples)
    assert np.array_equal(ordered, np.sort(samples))
    expected = ndtri((rankdata(samples, axis=1) - 3 / 8) / (200 + 1 / 4))
    np.testing.assert_allclose(scores, expected, rtol=1e-6)
