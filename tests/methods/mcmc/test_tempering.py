"""`parallel_tempering` against known answers."""

import os
import time

import numpy as np
import pytest
from scipy import stats

import compstat_dist as cs
from compstat_dist.engine import sizing
from tests.methods.mcmc.models import (
    assert_mean,
    assert_row,
    coin,
    cubic,
    log_normal,
    normal_mean,
    temper,
    two_modes,
    warned,
)
from tests.stores import arrays, assert_same_bits


@pytest.mark.slow
@pytest.mark.parametrize(("vectorized", "kernel"), [(False, "auto"), (True, "metropolis")])
def test_two_modes(vectorized, kernel):
    run = temper(two_modes(vectorized), kernel=kernel, draws=2000)
    assert_mean(run.posterior["x"] > 0, 0.8)
    assert_row(run, "log_evidence", -np.log(100))
    assert run.warnings == []


def test_cubic():
    run = temper(cubic())
    assert_row(run, "log_evidence", -4.30275)
    assert_mean(run.posterior["t"] < -1.1547, 0.3015)
    assert_mean(run.posterior["t"] > 1.1547, 0.1981)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "label", "mean", "log_evidence"),
    [
        (coin(), "p", 0.75, -2.39790),
        (coin(79, 100, vectorized=True), "p", 0.78431, -4.61512),
        (normal_mean(stats.norm(0, 10), [0.0]), "mu", 0, -3.22650),
        (normal_mean(stats.Normal(mu=0, sigma=10), [0.0]), "mu", 0, -3.22650),
        (normal_mean(stats.norm(), [1.0, 2.0]), "mu", 1, -3.38718),
    ],
)
def test_evidence(model, label, mean, log_evidence):
    run = temper(model, draws=600)
    assert_row(run, label, mean)
    assert_row(run, "log_evidence", log_evidence)


@pytest.mark.slow
def test_the_ladder_is_tuned_to_equal_rates():
    """The likelihood matters at two scales, so the first ladder is far from even."""

    def log_likelihood(theta):
        return log_normal(theta["x"], 0.0, np.array([1e-10, 1, 1, 1]))

    prior = {"x": stats.norm(np.zeros(4), 10)}
    model = cs.Model(prior, log_likelihood=log_likelihood, vectorized=True)
    run = temper(model, warmup=1600, temperatures=24, chains=2)
    result, row = run.tree.attrs["result"], run.summary().loc["log_evidence"]
    rates = np.array(result["swap_rates"])
    untuned = temper(model, warmup=0, temperatures=24, chains=2, draws=10).tree["ladder/beta"]
    assert (run.tree["ladder/beta"] > 0.01).sum() > (untuned > 0.01).sum()
    assert rates.std() < 0.06  # a rate's own error, from one window and one run, is about 0.03
    assert row["barrier"] == pytest.approx((1 - rates).sum())
    assert row["round_trips"] == sum(result["round_trips"]) > 0
    assert_row(run, "log_evidence", log_normal(0, 0, np.array([100, 101, 101, 101])).sum())


@pytest.mark.slow
@pytest.mark.parametrize("outside", [-np.inf, np.nan])
def test_evidence_counts_the_prior_s_mass_where_the_likelihood_is_zero_or_fails(outside):
    def log_likelihood(theta):
        return np.where(theta["p"] < 0.3, np.log(theta["p"]), outside)

    model = cs.Model({"p": stats.uniform()}, log_likelihood=log_likelihood, vectorized=True)
    run = temper(model, on_error="record", temperatures=4)
    assert_row(run, "log_evidence", np.log(0.3**2 / 2))
    assert_row(run, "p", 0.2)
    assert not warned(run, "blocked")


def test_a_discrete_parameter():
    model = cs.Model(
        {"k": stats.poisson(4)}, log_likelihood=lambda t: -0.5 * t["k"], vectorized=True
    )
    run = temper(model, temperatures=3, chains=2)
    assert_row(run, "k", 4 * np.exp(-0.5))
    assert_row(run, "log_evidence", 4 * np.expm1(-0.5))


def test_a_constant_likelihood_has_an_exact_evidence():
    model = cs.Model({"x": stats.norm()}, log_likelihood=lambda theta: -2.0)
    row = temper(model, draws=50, warmup=50).summary().loc["log_evidence"]
    assert (row["estimate"], row["mcse"]) == (pytest.approx(-2), 0)


def test_too_few_temperatures():
    run = temper(normal_mean(stats.norm(0, 1e6), [0.0]), temperatures=2, draws=300)
    assert warned(run, "Swaps are blocked") and warned(run, "Raise temperatures to 4")
    assert warned(run, "no round trips")


@pytest.mark.slow
def test_the_evidence_s_intervals_cover():
    model = normal_mean(stats.norm(0, 10), [0.0])
    runs = (temper(model, seed=seed, draws=500, warmup=200) for seed in range(200))
    rows = [run.summary().loc["log_evidence"] for run in runs]
    scores = np.array([(row["estimate"] + 3.22650) / row["mcse"] for row in rows])
    assert abs(np.mean(abs(scores) < 1.96) - 0.95) < 3 * (0.95 * 0.05 / 200) ** 0.5
    assert abs(scores.std() - 1) < 4 / 400**0.5


@pytest.mark.parametrize("kernel", ["auto", "slice"])
def test_rungs_spread_over_workers_give_the_same_bits(kernel, three_workers, store, monkeypatch):
    arguments = {"chains": 2, "temperatures": 3, "warmup": 20, "kernel": kernel}
    whole = arrays(temper(two_modes(), draws=12, **arguments))
    monkeypatch.setattr(sizing, "SUBDIVIDE_SECONDS", 0)
    temper(two_modes(), draws=5, scheduler=three_workers, store=store, **arguments)
    assert_same_bits(arrays(temper(two_modes(), draws=12, store=store, **arguments)), whole)


@pytest.mark.slow
def test_one_ladder_of_a_costly_likelihood_uses_several_workers(three_workers, tmp_path):
    def log_likelihood(theta):
        time.sleep(0.03)
        with log.open("a") as file:
            print(os.getpid(), time.monotonic(), file=file)
        return -(theta["x"] ** 2)

    log = tmp_path / "calls"
    model = cs.Model({"x": stats.norm()}, log_likelihood=log_likelihood)
    temper(model, chains=1, temperatures=9, warmup=10, draws=30, scheduler=three_workers)
    workers, times = np.loadtxt(log).T
    assert len(set(workers)) == 3
    assert np.mean(np.diff(np.sort(times)) < 0.03) > 0.3  # calls that overlapped
