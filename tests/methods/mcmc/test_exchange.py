import math
import re
from runpy import run_path

import numpy as np
import pytest
from scipy import stats

import compstat_dist as cs
from compstat_dist.methods.mcmc.exchange.agreement import disagreement, log_likelihood_ratios
from compstat_dist.methods.mcmc.exchange.ratio import ExchangeRatio
from compstat_dist.results.run import methods_of
from tests.processes import ROOT

COUNTS = np.array([3, 5, 4, 7, 2])
POSTERIOR = stats.gamma(2 + COUNTS.sum(), scale=1 / (1 + len(COUNTS)))
BRIEF = {"draws": 150, "warmup": 150, "chains": 2}


def counts(theta, rng):
    rate = np.asarray(theta["rate"])[..., None]
    return rng.poisson(rate, (*rate.shape[:-1], len(COUNTS)))


def log_density(theta, data):
    return data.sum(axis=-1) * np.log(theta["rate"])


def exchange(simulator=counts, density=log_density, observed=COUNTS, vectorized=False, **options):
    model = cs.Model({"rate": stats.gamma(2)}, simulator=simulator, vectorized=vectorized)
    return cs.exchange(model, observed, density, **{"seed": 1, "scheduler": "sync"} | options)


def errors(run, name="rate", posterior=POSTERIOR):
    """How far the mean and the variance are from the truth, in Monte Carlo standard errors."""
    from arviz_stats.base import array_stats

    draws = run.posterior[name].values
    moments = (draws - posterior.mean()), (draws - posterior.mean()) ** 2 - posterior.var()
    return [abs(one.mean()) / array_stats.mcse(one, method="mean") for one in moments]


@pytest.mark.parametrize(("vectorized", "draws"), [(False, 400), (True, 400)])
def test_a_conjugate_posterior(vectorized, draws):
    run = exchange(vectorized=vectorized, draws=draws, warmup=200)
    assert max(errors(run)) < 4
    assert not any("simulator" in sentence for sentence in run.warnings)
    assert run.tree["observed_data/y"].values.tolist() == COUNTS.tolist()
    assert np.isnan(run.tree["sample_stats/lp"]).all()
    assert "exchange algorithm" in methods_of(run)


def test_that_check_fails_where_the_auxiliary_data_count_too_little(monkeypatch):
    cross = ExchangeRatio._cross
    monkeypatch.setattr(ExchangeRatio, "_cross", lambda *arguments: 0.9 * cross(*arguments))
    assert max(errors(exchange(vectorized=True, draws=400, warmup=200))) > 8


@pytest.mark.parametrize(
    ("simulator", "words"),
    [
        (
            lambda t, rng: counts({"rate": t["rate"] ** 2 / 4}, rng),
            r"by about (1\.[78]|2|2\.[24])\. ",
        ),
        (lambda t, rng: counts({"rate": 0 * t["rate"] + 4.2}, rng), "theta had no effect"),
    ],
)
def test_a_simulator_of_another_density_is_found(simulator, words):
    """The first one's factor is 2, which is estimated on a grid with steps of 9%."""
    run = exchange(simulator, vectorized=True, draws=400, warmup=100)
    assert "do not use these estimates" in run.warnings[0] and re.search(words, run.warnings[0])


@pytest.mark.parametrize("pairs", [3, 300])
def test_the_test_of_agreement_keeps_its_size(pairs):
    """For N(theta, 1), a gap is normal with twice its mean as its variance."""
    rng = np.random.default_rng(0)
    steps = rng.normal(0, 2, (400, pairs))
    gaps = rng.normal(steps**2, 2**0.5 * abs(steps))
    pvalues = np.array([disagreement(log_likelihood_ratios(one).sum(axis=0))[0] for one in gaps])
    assert (pvalues < 0.1).mean() <= 0.1
    assert disagreement(log_likelihood_ratios(-gaps.ravel()).sum(axis=0)) == (0, -1)


@pytest.mark.slow
def test_a_pattern_of_points_whose_number_varies_and_whose_support_moves():
    """A Poisson process of rate 2 on (0, end), with a flat prior: end - 3 is exponential."""

    def points(theta, rng):
        return {"x": rng.uniform(0, theta["end"], rng.poisson(theta["rate"] * theta["end"]))}

    def inside(theta, data):
        data["x"] -= theta["end"]  # which must not reach any other call
        return len(data["x"]) * math.log(theta["rate"]) if (data["x"] < 0).all() else -math.inf

    model = cs.Model({"end": stats.uniform(0, 20), "rate": 2}, simulator=points)
    options = {"draws": 1000, "warmup": 200, "seed": 1, "scheduler": "sync"}
    run = cs.exchange(model, {"x": [0.5, 1.0, 3.0]}, inside, **options)
    assert max(errors(run, "end", stats.expon(3, 0.5))) < 4
    assert not any("simulator" in sentence for sentence in run.warnings)


def fickle(theta, rng):
    if rng.random() < 0.05:
        raise RuntimeError("gave up")
    return counts(theta, rng)


@pytest.mark.parametrize("vectorized", [False, True])
def test_failed_simulations_stop_the_run_or_are_warned_of(vectorized):
    with pytest.raises(cs.UserCodeError, match=r"(?s)simulator raised RuntimeError.*rate = "):
        exchange(fickle, vectorized=vectorized, **BRIEF)
    run = exchange(fickle, vectorized=vectorized, on_error="record", **BRIEF)
    assert any("no longer exact" in sentence for sentence in run.warnings)


@pytest.mark.slow
def test_a_region_where_the_simulator_fails_is_cut_off():
    def bounded(theta, rng):
        if (theta["rate"] > 4).any():
            raise RuntimeError("too high")
        return counts(theta, rng)

    run = exchange(bounded, vectorized=True, on_error="record", chains=8, draws=400, warmup=100)
    row = run.summary().loc["rate"]
    assert abs(row["estimate"] - POSTERIOR.expect(ub=4, conditional=True)) < 4 * row["mcse"]
    assert (run.tree["failures/rate"] > 4).all()


@pytest.mark.parametrize(
    ("bad", "words"),
    [(np.nan, "returned NaN"), (np.inf, r"returned \+inf"), (-np.inf, "the simulator drew")],
)
def test_a_density_that_fails_on_simulated_data_stops_the_run(bad, words):
    def density(theta, data):
        return bad if data[0] == 6 else log_density(theta, data)

    with pytest.raises(cs.UserCodeError, match=f"log_density .*{words}"):
        exchange(density=density, **BRIEF)


def test_it_starts_from_an_earlier_run():
    first = exchange(vectorized=True, chains=8, draws=200, warmup=200)
    run = exchange(vectorized=True, chains=8, draws=300, initial=first, seed=2)
    assert run.tree.attrs["result"]["inherited_tuning"] and max(errors(run)) < 4


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"simulator": None}, "exchange needs a simulator"),
        ({"density": "log"}, r"function of \(theta, data\)"),
        ({"density": lambda theta: 0.0}, "called with simulated data"),
        ({"density": lambda t, y: y * np.log(t["rate"])}, r"returned shape \(5,\).*one number"),
        ({"density": lambda t, y: None}, "returned None"),
        ({"density": lambda t, y: -np.inf}, "log_density was -inf at all"),
        ({"density": lambda t, y: 0.0, "vectorized": True}, "for a batch of"),
        ({"observed": COUNTS[:4]}, r"returns shape \(5,\), but observed has shape \(4,\)"),
        ({"observed": COUNTS[:4], "vectorized": True}, r"\(5,\) after the batch axis"),
        ({"simulator": lambda t, rng: {"n": counts(t, rng)}}, "returns a dict of the shapes"),
        ({"observed": [1, np.nan, 2, 3, 4]}, "needs complete data"),
        ({"observed": "counts"}, "observed must be a number"),
        ({"chains": 10**8}, "chains"),
    ],
)
def test_bad_input(arguments, words):
    with pytest.raises(cs.InputError, match=words):
        exchange(**arguments)


@pytest.mark.slow
def test_the_examples_simulator_is_exact_and_one_sweep_is_found_out():
    ising = run_path(ROOT / "examples/ising.py")
    theta, rng = {"coupling": 0.5, "field": 0.1}, np.random.default_rng(0)
    bits = np.arange(64)[:, None] >> np.arange(6) & 1
    weights = np.exp(ising["log_density"](theta, (2 * bits - 1).reshape(-1, 2, 3)))
    grids = np.array([ising["simulator"](theta, rng, (2, 3)).ravel() for _ in range(30_000)])
    found = np.bincount((grids > 0) @ 2 ** np.arange(6), minlength=64)
    assert stats.chisquare(found, len(grids) * weights / weights.sum()).pvalue > 0.001

    def one_sweep(theta, rng):
        return ising["gibbs_sweeps"](1, rng.logistic(size=(1, 4, 4)), *theta.values())

    model = cs.Model(ising["prior"], simulator=one_sweep)
    run = cs.exchange(model, ising["observed"], ising["log_density"], seed=1, scheduler="sync")
    assert "does not draw from log_density" in run.warnings[0]


@pytest.mark.slow
def test_stated_errors_match_the_spread_over_seeds():
    runs = [exchange(vectorized=True, chains=16, draws=600, warmup=300, seed=s) for s in range(30)]
    rows = [run.summary().loc["rate"] for run in runs]
    z = np.array([(row["estimate"] - POSTERIOR.mean()) / row["mcse"] for row in rows])
    assert abs(z.mean()) < 4 / len(z) ** 0.5
    assert 0.001 < stats.chi2(len(z)).cdf(z @ z) < 0.999
    assert not any("simulator" in sentence for run in runs for sentence in run.warnings)
