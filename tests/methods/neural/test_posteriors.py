"""Posteriors that are known exactly, and the warnings where the networks cannot be trusted."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import compstat_dist as cs
from compstat_dist.methods.neural import tasks
from compstat_dist.results.run import methods_of
from tests.methods.neural.models import assert_posterior, infer, normal, pair, stored
from tests.stores import arrays, assert_prefix, assert_same_bits

pytestmark = pytest.mark.slow
SD = 3**-0.5


def test_a_normal_mean_with_a_derived_quantity_and_more_draws(store):
    model = normal(derived=lambda theta: {"twice": 2 * theta["mu"]})
    first = arrays(infer(model, [1, 2], draws=700, store=store))
    run = infer(model, [1, 2], draws=3000, store=store)
    assert_posterior(run, [1, 2], [SD, 2 * SD])
    assert run.warnings == []
    assert "from 1,000 simulations in 5 rounds" in methods_of(run)
    assert_prefix(first, arrays(store))
    assert_same_bits(arrays(store), arrays(infer(model, [1, 2], draws=3000)))


def test_a_vague_prior():
    run = infer(normal(sd=10_000), [30, 31], simulations=2000)
    assert_posterior(run, 30.5, 0.5**0.5)


def test_outputs_of_very_different_scales():
    def simulator(theta, rng):
        a, b, c = rng.normal(theta["mu"], size=3)
        return {"a": 1e9 * a, "b": 1e-9 * b, "c": np.exp(5 * c)}

    model = cs.Model({"mu": stats.norm()}, simulator=simulator)
    assert_posterior(infer(model, {"a": 1e9, "b": 2e-9, "c": np.exp(5)}), 1, 0.5)


def test_counts_with_a_fixed_total_and_a_simplex():
    prior, exact = stats.dirichlet([1, 1, 1]), stats.dirichlet([21, 9, 3])
    model = cs.Model({"p": prior}, simulator=lambda t, rng: rng.multinomial(30, t["p"]))
    run = infer(model, [20, 8, 2])
    assert_posterior(run, exact.mean(), exact.var() ** 0.5)
    assert run.warnings == []
    assert "fixed total" in " ".join(infer(model, [20, 8, 3], simulations=300).warnings)


def test_a_discrete_parameter_and_a_count_of_zero():
    model = cs.Model(
        {"n": stats.poisson(6)}, simulator=lambda t, rng: rng.binomial(t["n"], 0.3), vectorized=True
    )
    run = infer(model, 0, simulations=2000)
    assert_posterior(run, 4.2, 4.2**0.5)
    assert run.posterior["n"].dtype == np.int64


@pytest.mark.parametrize(
    ("prior", "simulator", "observed", "likelihood"),
    [
        (
            stats.lognorm(1, scale=20),
            lambda t, rng: rng.normal(t["x"], 1.5),
            -2,
            stats.norm(-2, 1.5).pdf,
        ),
        (
            stats.norm(),
            lambda t, rng: rng.normal(t["x"], 0.3).clip(-2.5),
            -2.5,
            stats.norm(-2.5, 0.3).sf,
        ),
    ],
    ids=["negative", "censored"],
)
def test_what_the_first_round_did_not_show(prior, simulator, observed, likelihood):
    grid = np.linspace(-10, 20, 3000)
    weights = prior.pdf(grid) * likelihood(grid)
    sd = np.cov(grid, aweights=weights) ** 0.5
    run = infer(cs.Model({"x": prior}, simulator=simulator, vectorized=True), observed)
    assert_posterior(run, np.average(grid, weights=weights), sd)


def test_an_angle_at_the_seam():
    def simulator(theta, rng):
        return rng.normal([np.cos(theta["angle"]), np.sin(theta["angle"])], 0.3)

    row = infer(cs.Model({"angle": cs.Circular()}, simulator=simulator), [-1, 0]).summary().iloc[0]
    assert np.pi - abs(row["estimate"]) < 4 * row["mcse"] < 0.4
    assert row["sd"] == pytest.approx(0.31, rel=0.2)


@pytest.mark.parametrize("keep", [False, True], ids=["aimed", "stored"])
def test_failures_that_depend_on_the_parameter(keep):
    def simulator(theta, rng):
        return np.where(theta["mu"][:, None] > 1, np.nan, pair(theta, rng))

    model = stored(normal(simulator), on_error="record") if keep else normal(simulator)
    run, exact = infer(model, [1, 2], on_error="record"), stats.truncnorm(-np.inf, 0, 1, SD)
    assert_posterior(run, exact.mean(), exact.std())
    assert (run.posterior["mu"] > 1.1).mean() < 0.01
    assert "chance of success was learnt" in methods_of(run)


@pytest.fixture(scope="module")
def trained():
    def simulator(theta, rng):
        return pd.Series(rng.normal(theta["mu"] * np.array([1, -1])), ["a", "b"])

    simulations = stored(cs.Model({"mu": stats.norm()}, simulator=simulator))
    return infer(simulations, pd.Series({"a": 1, "b": -2}))


def test_trained_networks_serve_other_data(trained, monkeypatch, three_workers, store):
    assert_posterior(trained, 1, SD)
    monkeypatch.setattr(tasks, "train", lambda *_: pytest.fail("a network was trained"))
    observed = pd.Series({"b": 0.5, "a": -1})
    run = infer(trained, observed)
    assert_posterior(run, -0.5, SD)
    assert run.warnings == trained.warnings == []
    assert "2,000 stored simulations" in methods_of(run)
    again = infer(run, observed, scheduler=three_workers, store=store)
    assert_same_bits(arrays(store), arrays(run))
    assert again.summary().equals(run.summary())


def test_trained_networks_refuse_what_they_do_not_know(trained):
    with pytest.raises(cs.InputError, match="laid out as when"):
        infer(trained, pd.Series({"a": 1, "c": 2}))
    with pytest.raises(cs.InputError, match="summaries must be as they were"):
        infer(trained, [1, 2], summaries=np.sort)
    with pytest.raises(cs.InputError, match="leave out simulations"):
        infer(trained, [1, 2], simulations=5000)
    with pytest.raises(cs.InputError, match="aimed its simulations at its own data"):
        infer(infer(normal(), [1, 2], simulations=300), [0, 0])


@pytest.mark.parametrize(
    ("a", "b", "words"), [(20, -20, r"['a'] is 20, and was"), (4, 4, "likely together")]
)
def test_data_unlike_any_simulation(trained, a, b, words):
    assert words in " ".join(infer(trained, pd.Series({"a": a, "b": b})).warnings)


def test_networks_that_disagree(monkeypatch):
    def shifted(problem, lesson, simulations, member, rng):
        simulations.summaries = simulations.summaries + (member - 1.5)
        return finish(problem, lesson, simulations, member, rng)

    finish = tasks.finish
    monkeypatch.setattr(tasks, "finish", shifted)
    assert "disagree about mu" in " ".join(infer(normal(), [1, 2], simulations=300).warnings)


@pytest.mark.parametrize("keep", [False, True], ids=["aimed", "stored"])
def test_overconfident_networks_are_caught_on_held_out_simulations(keep, monkeypatch):
    def overconfident(shape, weights, examples, *rest):
        quiet = (
            examples.inputs[:, None] * 0.5 + (examples.ends - examples.inputs[:, None] * 0.5) / 3
        )
        return train(shape, weights, examples._replace(ends=quiet), *rest)

    train = tasks.train
    monkeypatch.setattr(tasks, "train", overconfident)
    warnings = infer(stored(normal()) if keep else normal(), [1, 2]).warnings
    assert "miscalibrated: on held-out simulations their posterior is too" in " ".join(warnings)
