import numpy as np
import pytest
from scipy.signal import lfilter

from compstat_dist.stats import convergence
from compstat_dist.stats.convergence import bfmi, frozen_chains, mean_error, mixing


def autoregressive(chains, draws, rho=0.8):
    """Unit variance, and (1 − rho) / (1 + rho) effective draws a draw."""
    noise = np.random.default_rng(1).normal(0, (1 - rho**2) ** 0.5, (chains, draws + 100))
    return lfilter([1], [1, -rho], noise)[:, 100:]


@pytest.mark.parametrize("unit", [1, 1e-20, 1e100])
def test_sizes_and_error_of_a_known_process(unit):
    draws = unit * autoregressive(4, 20_000)
    effective = draws.size / 9  # its estimate has a relative sd of about 3%
    assert mixing(draws)["ess_bulk"] == pytest.approx(effective, rel=0.12)
    assert mean_error(draws) / unit == pytest.approx(effective**-0.5, rel=0.06)
    assert mixing(draws)["r_hat"] < 1.01


def test_batch_means_of_a_long_run_agree_with_the_direct_estimates(monkeypatch):
    draws = np.exp(autoregressive(4, 50_000))
    direct, error = mixing(draws), mean_error(draws)
    monkeypatch.setattr(convergence, "LONGEST", 20_000)
    assert mixing(draws) != direct
    assert mixing(draws) == pytest.approx(direct, rel=0.1)
    assert mean_error(draws) == pytest.approx(error, rel=0.05)


def test_disagreement_shows_between_chains_and_within_one():
    draws = autoregressive(2, 1000) + np.array([[0], [3]])
    assert mixing(draws)["r_hat"] > 1.5
    assert mixing(draws.reshape(1, -1)[:, 1:])["r_hat"] > 1.5


def test_frozen_or_short_chains_have_no_diagnostics():
    one_frozen = autoregressive(4, 500)
    one_frozen[2] = 0.0
    assert frozen_chains(one_frozen).tolist() == [2]
    for draws in (np.full((4, 500), 1.5), one_frozen, autoregressive(4, 3), np.empty((4, 0))):
        assert np.isnan([*mixing(draws).values(), mean_error(draws)]).all()


def test_an_integer_may_rest_in_some_chains():
    draws = np.zeros((4, 500), int)
    assert len(frozen_chains(draws)) == 4
    draws[0, 7] = 1
    assert not len(frozen_chains(draws))


def test_bfmi_is_that_of_arviz_and_leaves_out_unknown_energies():
    from arviz_stats.base import array_stats

    energy = 1e6 + autoregressive(4, 1000)
    expected = array_stats.bfmi(energy)
    assert bfmi(energy) == pytest.approx(expected)
    assert bfmi(np.pad(energy, [(0, 0), (3, 0)], constant_values=np.nan)) == pytest.approx(expected)
    assert np.isnan(bfmi(np.array([[0.1] * 7, [np.inf] * 7]))).all()
