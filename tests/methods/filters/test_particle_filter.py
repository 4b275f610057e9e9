"""The particle filter, against the Kalman filter."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import compstat_dist as cs
from compstat_dist.inference.filtering.genealogy import Genealogy
from tests.methods.filters.models import drifting, level, row, simulated, states, walk


def assert_like(run, kalman, group):
    """Errors from 16 replicates or more, at tens of times."""
    found, exact = states(run, group), states(kalman, group)
    assert (abs(found["mean"] - exact["mean"]) <= 5.5 * found["mcse"] + 1e-12).all()
    assert (abs(found["sd"] - exact["sd"]) <= 5.5 * found["mcse"] + 1e-6).all()
    assert abs(row(run)["estimate"] - row(kalman)["estimate"]) < 4 * row(run)["mcse"]


@pytest.mark.parametrize("proposal", ["bootstrap", "guided"])
def test_it_filters_and_smooths_like_the_kalman_filter(proposal):
    space = drifting()
    data = simulated(space, 15)
    kalman = cs.kalman_filter(space, **data)
    run = cs.particle_filter(
        space, **data, particles=3000, replicates=32, proposal=proposal, trajectories=50, seed=1
    )
    assert_like(run, kalman, "filtered")
    assert_like(run, kalman, "smoothed")
    paths, exact = run.tree["trajectories/x"], states(kalman, "smoothed")
    assert paths.sizes == {"trajectory": 1600, "time": 15, "state": 3}
    assert (abs(paths.mean("trajectory") - exact["mean"]) < 5 * exact["sd"] / 1600**0.5).all()
    assert run.warnings == []


@pytest.mark.parametrize(
    "settings",
    [
        {"resampling": "systematic", "ess_threshold": 1},
        {"resampling": "stratified"},
        {"resampling": "multinomial", "ess_threshold": 0.8},
        {"ess_threshold": 0},
    ],
)
def test_the_likelihood_of_five_particles_is_unbiased(settings):
    observed = [0.5, np.nan, 2.0, 1.0]
    exact = row(cs.kalman_filter(level(), observed))["estimate"]
    run = cs.particle_filter(walk(), observed, particles=5, replicates=2000, seed=1, **settings)
    logs = run.tree["replicates/statistic"].values
    ratios = np.exp(logs - exact)
    assert abs(ratios.mean() - 1) < 4 * stats.sem(ratios)
    assert logs.mean() < exact - 8 * stats.sem(logs)  # which a mean of the logs would not be


def towards(x, y, t, dt, rng):
    sd, centre = (dt / (1 + dt)) ** 0.5, (x + dt * y) / (1 + dt)
    new = rng.normal(centre, sd)
    return new, (stats.norm.logpdf(new, x, dt**0.5) - stats.norm.logpdf(new, centre, sd))[:, 0]


def test_a_proposal_of_ones_own_lowers_the_error():
    space = level(lambda t, dt: 20 * dt)
    data = simulated(space, 12)
    data["times"] = 20 * data["times"]
    kalman = cs.kalman_filter(level(lambda t, dt: dt), **data)
    guided = cs.particle_filter(walk(proposal=towards), **data, seed=1)
    plain = cs.particle_filter(walk(proposal=towards), **data, proposal="bootstrap", seed=1)
    assert_like(guided, kalman, "filtered")
    assert row(guided)["mcse"] < row(plain)["mcse"] / 2


def test_guided_particles_take_exact_observations():
    space, observed = (
        cs.GaussianStateSpace([[0.5, 0.3], [1, 0]], [1, 0], 1, 0, [0, 0], 1),
        [1, 2, 0],
    )
    run = cs.particle_filter(space, observed, proposal="guided", seed=1)
    exact = row(cs.kalman_filter(space, observed))["estimate"]
    assert abs(row(run)["estimate"] - exact) < 4 * row(run)["mcse"]


def test_terms_of_missing_columns_are_left_out():
    space = cs.GaussianStateSpace(1, [[1], [1]], lambda t, dt: dt, 1, 0, 1)
    data = simulated(space, 12)
    run = cs.particle_filter(walk(), **data, replicates=32, seed=1)
    assert_like(run, cs.kalman_filter(space, **data), "filtered")
    summed = walk(log_observation=lambda y, x, t: -((y - x) ** 2).sum(axis=1))
    with pytest.raises(cs.UserCodeError, match=r"observation 5 .*row with missing values"):
        cs.particle_filter(summed, **data)


def test_degeneracy_names_the_time():
    run = cs.particle_filter(walk(), [0, 1, 14, 13], times=[10, 11, 12, 13], seed=1)
    assert "degenerates at observation 2 (time 12)" in run.warnings[0]
    assert "Raise particles to about" in run.warnings[1]


def boxed():
    return walk(log_observation=lambda y, x, t: np.where(abs(y - x) < 0.5, 0.0, -np.inf))


def test_zero_weights_name_the_observation():
    with pytest.raises(cs.InputError, match=r"weight zero at observation 2 \(time 2\)"):
        cs.particle_filter(boxed(), [0, 0, 50, 0], seed=1)
    run = cs.particle_filter(boxed(), [np.nan, 2], particles=5, replicates=1000, seed=1)
    assert "every weight became zero, most often at observation 1" in run.warnings[0]
    exact = np.log(np.diff(stats.norm.cdf([1.5, 2.5], 0, 2**0.5)).item())
    assert abs(row(run)["estimate"] - exact) < 4 * row(run)["mcse"]


def test_few_ancestors_are_flagged():
    run = cs.particle_filter(walk(), np.zeros(200), particles=50, replicates=2, trajectories=1)
    assert any("trajectories descend from as few as" in warning for warning in run.warnings)


def test_pruning_changes_no_trajectory():
    rng, whole, pruned = np.random.default_rng(1), Genealogy(), Genealogy()
    for time in range(300):
        x, parents = rng.normal(size=(20, 2)), rng.integers(20, size=20) if time % 3 else None
        whole.add(x, parents)
        pruned.add(x, parents)
        pruned = Genealogy(pruned.saved()) if time % 7 == 0 else pruned
    paths = whole.trajectories(np.arange(20))
    assert_array_equal(pruned.trajectories(np.arange(20)), paths)
    assert len(pruned.saved().states) < 300 * 20 / 8
    assert_allclose(pruned.smoothed(np.full(20, 0.05))[0], paths.mean(axis=0))


def test_memory_does_not_grow_with_particles_times_time():
    def peak(length):
        tracemalloc.start()
        try:
            cs.particle_filter(
                walk(), np.zeros(length), particles=10_000, replicates=1, scheduler="sync"
            )
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(1000) - peak(10) < 0.05 * 1000 * 10_000 * 8


@pytest.mark.slow
def test_the_stated_error_matches_the_spread_over_seeds():
    data = simulated(level(), 40, uneven=False)
    exact = row(cs.kalman_filter(level(), **data))["estimate"]
    rows = [row(cs.particle_filter(walk(), **data, particles=200, seed=s)) for s in range(200)]
    covered = sum(one["lower"] < exact < one["upper"] for one in rows)
    assert abs(covered - 190) < 3 * (200 * 0.95 * 0.05) ** 0.5
