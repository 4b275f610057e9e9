"""Scaled distances, learned summaries, and data that the model cannot give."""

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import mahalanobis

import compstat_dist as cs
from tests.engine.models import calls, coin, logged, toss
from tests.methods.abc.models import (
    abc,
    assert_mean,
    assert_near,
    batched,
    normal_mean,
    simulate,
    smc,
)


def mixed(theta, rng):
    """Correlated outputs of very different sizes."""
    signal, noise = rng.normal(theta["m"], 0.5), rng.normal(size=len(theta["m"]))
    return np.stack([1e-3 * signal, 1e3 * (noise + signal)], axis=-1)


@pytest.mark.parametrize("distance", ["mad", "mahalanobis"])
def test_scaled_distances_are_as_defined(distance):
    stored, observed = simulate(batched({"m": stats.norm()}, mixed), draws=3000), [1e-3, 500]
    outputs = stored.tree["simulations/output"].values
    if distance == "mad":
        inverse = np.diag(stats.median_abs_deviation(outputs[:500]) ** -2.0)
    else:
        inverse = np.linalg.inv(np.cov(outputs[:500].T))
    expected = np.sort([mahalanobis(row, observed, inverse) for row in outputs])[:100]
    run = abc(stored, observed, draws=100, distance=distance, pilot=500)
    np.testing.assert_allclose(np.sort(run.tree["sample_stats/distance"][0]), expected)


@pytest.mark.parametrize("method", [abc, smc])
@pytest.mark.parametrize("distance", ["mad", "mahalanobis"])
def test_constant_and_repeated_summaries_do_no_harm(method, distance):
    def summaries(y):
        return np.stack([y, y, 0 * y + 3], axis=-1)

    run = method(normal_mean(), 1.0, draws=500, summaries=summaries, distance=distance)
    assert_near(run.summary().loc["m"], 0.5)
    assert run.warnings == []


@pytest.mark.parametrize("method", [abc, smc])
def test_the_pilot_counts_among_the_simulations(method, tmp_path):
    model = coin(logged(tmp_path / "calls", lambda theta, rng: rng.normal(theta["p"])))
    run = method(model, 0.5, draws=100, simulations=1500, distance="mad")
    assert len(calls(tmp_path / "calls")) == 1500
    assert np.isin(run.posterior["p"], run.tree["pilot/p"]).any()


def test_an_adaptive_distance_turns_to_the_summary_that_tells():
    """Under the prior the first summary varies most; near the posterior it hardly does."""

    def simulator(theta, rng):
        return np.stack([rng.normal(theta["m"], 0.1), rng.normal(0 * theta["m"])], axis=-1)

    model = batched({"m": stats.norm(0, 100)}, simulator)
    fixed, adaptive = (
        smc(model, [0, 0], draws=500, simulations=40_000, distance=distance)
        for distance in ("mad", "adaptive")
    )
    assert adaptive.summary().loc["m", "sd"] < 0.12 < 1 < fixed.summary().loc["m", "sd"]
    assert_near(adaptive.summary().loc["m"], 0)
    first, *_, last = adaptive.tree["generation_stats/scale"].values
    assert last[0] < first[0] / 100


def sample_of_thirty(theta, rng):
    return rng.normal(theta["m"][:, None], theta["s"][:, None], (len(theta["m"]), 30))


@pytest.mark.parametrize("method", [abc, smc])
def test_learned_summaries_find_the_sufficient_ones(method):
    model = batched({"m": stats.norm(0, 2), "s": stats.uniform(0.2, 3)}, sample_of_thirty)
    y = 1 + stats.zscore(np.random.default_rng(0).normal(size=30))
    m, s = np.meshgrid(np.linspace(-1, 3, 200), np.linspace(0.2, 3.2, 200))
    density = stats.norm(0, 2).pdf(m) * np.exp(-15 * (1 + (m - 1) ** 2) / s**2) / s**30
    options = {"draws": 200, "simulations": 60_000}
    learned = method(model, y, summaries=[lambda y: np.sort(y, axis=-1), "learned"], **options)
    plain = abc(model, y, **options)
    for name, grid in {"m": m, "s": s}.items():
        mean = np.average(grid, weights=density)
        sd = np.average((grid - mean) ** 2, weights=density) ** 0.5
        assert_near(learned.summary().loc[name], mean)
        assert learned.summary().loc[name, "sd"] < 1.3 * sd
    assert plain.summary().loc["s", "estimate"] < mean - 2 * sd


def test_learned_summaries_see_modes_that_cancel_and_name_what_they_miss():
    def simulator(theta, rng):
        noise = rng.normal(size=(len(theta["x"]), 8))
        return np.column_stack([rng.normal(np.abs(theta["x"]), 0.05), noise])

    model = batched({"x": stats.uniform(-3, 6), "idle": stats.norm()}, simulator)
    run = abc(model, [2] + [0] * 8, draws=300, summaries="learned")
    assert np.abs(np.abs(run.posterior["x"]) - 2).mean() < 0.15
    assert_mean(run, lambda d: d["x"] > 0, 0.5)
    assert "next to nothing about idle" in run.warnings[0]


@pytest.mark.parametrize("method", [abc, smc])
@pytest.mark.parametrize("distance", [None, "mad", lambda a, b: abs(a["heads"] - b["heads"])])
def test_data_beyond_every_simulation_are_named(method, distance):
    model = coin(lambda t, rng: {"heads": toss(t, rng)}, vectorized=True)
    run = method(model, {"heads": 12}, draws=100, distance=distance)
    assert any("heads = 12 is above" in w for w in run.warnings)


@pytest.mark.parametrize("method", [abc, smc])
def test_data_that_are_only_jointly_impossible_are_doubted(method):
    model = batched({"m": stats.norm()}, lambda t, rng: rng.normal([t["m"], t["m"]], 0.05).T)
    assert "seem to lie outside" in method(model, [1, -1], draws=200).warnings[0]
    assert method(model, [1, 1], draws=200).warnings == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"distance": "adaptive"}, "needs the generations of abc_smc"),
        ({"distance": "mad", "pilot": 3}, "too small"),
        ({"distance": "mad", "pilot": 200, "simulations": 100}, "exceeds the 100 simulations"),
        ({"summaries": "learnt"}, "summaries must be a function"),
        ({"summaries": "learned", "distance": max}, "built-in distance"),
        ({"adjust": "quadratic"}, "adjust"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(cs.InputError, match=message):
        abc(coin(), 8, draws=10, **options)
