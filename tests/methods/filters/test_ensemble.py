"""The ensemble filter, against the Kalman filter and the published errors on Lorenz-96."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import compstat_dist as cs
from compstat_dist.methods.filters.ensemble import analyse
from examples import lorenz96
from tests.methods.filters.models import drifting, level, row, simulated, states
from tests.stores import arrays, assert_same_bits


@pytest.mark.parametrize("analysis", ["square_root", "perturbed"])
def test_it_converges_to_the_kalman_filter(analysis):
    space = drifting()
    data = simulated(space, 15)
    kalman = cs.kalman_filter(space, **data)
    exact, errors = states(kalman), []
    for members in (50, 5000):
        run = cs.ensemble_filter(
            space, **data, members=members, analysis=analysis, replicates=12, seed=1
        )
        found = states(run)
        errors.append(float(((found["mean"] - exact["mean"]) ** 2).mean() ** 0.5))
    assert errors[1] < errors[0] / 5
    assert 0.5 < (((found["mean"] - exact["mean"]) / found["mcse"]) ** 2).mean() ** 0.5 < 2
    assert_allclose(found["sd"], exact["sd"], 4.5 / (2 * members) ** 0.5)
    assert abs(row(run)["estimate"] - row(kalman)["estimate"]) < 4 * row(run)["mcse"]
    assert run.warnings == []


@pytest.mark.parametrize(("members", "size", "columns"), [(9, 4, 2), (5, 5, 3), (4, 9, 7)])
def test_the_square_root_update_is_exact_for_the_ensembles_own_covariance(members, size, columns):
    rng = np.random.default_rng(1)
    x, seen, y = (rng.normal(size=shape) for shape in [(members, size), (columns, size), columns])
    cov, residual = np.cov(x.T), y - seen @ x.mean(axis=0)
    forecast = seen @ cov @ seen.T + np.eye(columns)
    gain = cov @ seen.T @ np.linalg.inv(forecast)
    found, distance, log_volume = analyse(x, y - x @ seen.T, False, rng)
    assert_allclose(found.mean(axis=0), x.mean(axis=0) + gain @ residual)
    assert_allclose(np.cov(found.T), cov - gain @ seen @ cov)
    assert distance == pytest.approx(residual @ np.linalg.solve(forecast, residual))
    assert log_volume == pytest.approx(np.linalg.slogdet(forecast)[1])


def test_inflation_follows_each_analysis():
    run = cs.ensemble_filter(level(0), [0, np.nan, np.nan], inflation=1.5, seed=1)
    sd = states(run)["sd"].values.ravel()
    assert_allclose(sd[1:], 1.5 * sd[0])


@pytest.mark.parametrize("t0", [None, -0.05])
def test_spread_members_give_the_same_bits(t0, three_workers):
    job = {"times": lorenz96.times[:4] - lorenz96.times[0], "t0": t0, "members": 10, "seed": 1}
    job |= {"state_space": lorenz96.space, "observed": lorenz96.observed[:4], "replicates": 2}
    spread = cs.ensemble_filter(**job, batch=3, scheduler=three_workers)
    assert_same_bits(arrays(spread), arrays(cs.ensemble_filter(**job)))


def lorenz(length=None, **settings):
    cut = slice(length)
    data = {"observed": lorenz96.observed[cut], "times": lorenz96.times[cut], "t0": 0}
    return cs.ensemble_filter(lorenz96.space, **data, **settings, replicates=1, seed=1)


@pytest.mark.parametrize(
    ("analysis", "members", "inflation", "published"),
    [("perturbed", 40, 1.06, 0.22), ("square_root", 24, 1.013, 0.18)],
)
def test_lorenz96_has_the_published_error(analysis, members, inflation, published):
    """Sakov and Oke (2008), as set up in DAPPER."""
    run = lorenz(analysis=analysis, members=members, inflation=inflation)
    assert lorenz96.error(run) == pytest.approx(published, rel=0.1)
    (warning,) = run.warnings
    assert "One replicate" in warning


def test_divergence_is_flagged():
    assert "diverged" in lorenz(400, members=8).warnings[0]
