import numpy as np
import pytest
from scipy import stats

from compstat_dist.methods.resampling import pvalues
from compstat_dist.stats import ties


@pytest.mark.parametrize("hits", [0, 7, 200])
def test_a_sampled_tail_has_a_binomial_interval_and_an_error_above_zero(hits):
    found = pvalues.sampled(np.array([hits]), 200, 0.9)
    assert found.estimate == (hits + 1) / 201
    assert found[1:3] == pytest.approx(stats.binomtest(hits, 200).proportion_ci(0.9))
    assert found.mcse > 0


def test_two_sided_doubles_the_smaller_tail_and_its_error():
    one, two = (pvalues.sampled(np.array(tails), 200, 0.9) for tails in ([7], [195, 7]))
    assert two == pytest.approx([2 * value for value in one])
    assert pvalues.sampled(np.array([150, 140]), 200, 0.9).estimate == 1


def test_wild_replicates_do_not_widen_ties():
    replicates = np.array([-1e16, *[-0.7, 0.7] * 9, 1e16, np.inf])
    assert ties.tolerance(replicates, -0.7, 1e-14) < 1e-12


def test_noise_is_a_tie_even_where_nearly_all_replicates_are_ties():
    replicates = np.array([0.1] * 5 + [0.1 + 1e-8] * 4 + [1.0])
    assert 1e-8 < ties.tolerance(replicates, 0.1, 1e-6) < 1e-5
