"""Every route to the evidence gives the known answers, with errors that cover."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import compstat_dist as cs
from tests.methods.mcmc.models import coin, cubic, log_normal, temper
from tests.methods.nested.models import (
    assert_honest,
    bananas,
    correlated,
    nest,
    radiata,
    separated,
)

KNOWN = {"coin": (coin(vectorized=True), -2.39790), "cubic": (cubic(), -4.30275)}
ROUTES = {"nested": ["log_evidence"], "tempering": ["log_evidence", "log_evidence_path"]}


@pytest.fixture
def pines(reference):
    """The table, and the log evidences of the two regressions."""
    known = json.loads((reference / "radiata_pine.json").read_text())["OPENED"]
    table = pd.read_csv(reference / "radiata_pine.csv")
    return table, {"x": known["log_evidence_1"], "z": known["log_evidence_2"]}


def estimates(route, model, seed):
    """The estimate and its sd, by row, from a small run."""
    if route == "nested":
        run = nest(model, seed=seed, live_points=150)
    else:
        run = temper(model, seed=seed, chains=1, draws=800, warmup=200)
    return run.summary().loc[ROUTES[route], ["estimate", "sd"]].to_numpy().T


@pytest.mark.parametrize("name", KNOWN)
def test_path_sampling(name):
    model, log_evidence = KNOWN[name]
    row = temper(model, chains=2).summary().loc["log_evidence_path"]
    assert abs(row["estimate"] - log_evidence) < 4 * row["sd"]
    assert row["sd"] == pytest.approx(np.hypot(row["mcse"], row["discretization"]))


def test_a_short_ladder_shows_in_the_discretisation_error():
    row = temper(cubic(), chains=2, temperatures=3).summary().loc["log_evidence_path"]
    assert row["discretization"] > 3 * row["mcse"]
    assert abs(row["estimate"] + 4.30275) < 2 * row["sd"]


@pytest.mark.slow
@pytest.mark.parametrize("fit", [nest, temper])
def test_the_bayes_factor_of_the_pines(fit, pines):
    table, known = pines
    found = cs.compare({c: fit(radiata(table, c), seed=seed) for seed, c in enumerate(known)})
    assert (abs(found["log_evidence"] - pd.Series(known)) < 4 * found["mcse"]).all()
    assert abs(found.loc["x", "log_bayes_factor"] + np.log(4553.65)) < 4 * np.hypot(*found["mcse"])


@pytest.mark.slow
def test_inla_gives_the_bayes_factor_of_the_pines(pines):
    """Their coefficients' prior scales with the noise, so that is integrated out here."""
    table, known = pines
    taus, found = np.geomspace(3e-6, 4e-5, 13), {}
    for column in known:
        logs = stats.gamma(3, scale=1 / 180_000).logpdf(taus) + np.log(taus)
        for index, sd in enumerate(taus**-0.5):
            priors = {
                "Intercept": stats.norm(3000, sd / 0.06**0.5),
                "c": stats.norm(185, sd / 6**0.5),
            }
            data = table.assign(c=table[column] - table[column].mean())
            run = cs.inla("y ~ c", data, priors=priors, noise_prior=sd, draws=1, scheduler="sync")
            logs[index] += run.summary().loc["log_evidence", "estimate"]
        found[column] = special.logsumexp(logs) + np.log(np.log(taus[1] / taus[0]))
    assert found == pytest.approx(known, abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("name", KNOWN)
def test_coverage(name, route):
    model, log_evidence = KNOWN[name]
    for found, stated in np.transpose([estimates(route, model, s) for s in range(100)], (2, 1, 0)):
        assert_honest(found - log_evidence, stated)


@pytest.mark.slow
@pytest.mark.parametrize("route", ROUTES)
def test_coverage_on_the_pines(route, pines):
    """Of each evidence, and of the Bayes factor."""
    table, known = pines
    misses, errors = [], []
    for first, column in enumerate(known):
        rows = [estimates(route, radiata(table, column), seed) for seed in range(first, 200, 2)]
        found, stated = np.transpose(rows, (1, 2, 0))
        misses.append(found - known[column])
        errors.append(stated)
    misses.append(np.subtract(*misses))
    errors.append(np.hypot(*errors))
    for missed, stated in zip(np.vstack(misses), np.vstack(errors), strict=True):
        assert_honest(missed, stated)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("problem", "seeds"),
    [(correlated(10), 20), (separated(10), 8), (correlated(30), 3), (bananas(2), 10)],
)
def test_harder_likelihoods(problem, seeds):
    model, log_evidence = problem
    rows = [nest(model, seed=seed).summary().loc["log_evidence"] for seed in range(seeds)]
    scores = np.array([(row["estimate"] - log_evidence) / row["mcse"] for row in rows])
    assert abs(scores.sum()) < 3.5 * seeds**0.5
    assert stats.chi2(seeds).sf(scores @ scores) > 1e-3


Y = np.array([0.3, 2.1, 1.4, -0.2, 1.9, 0.8])


def level(theta):
    """Independent states around the mean. They and the observations have half the variance each."""
    return cs.StateSpace(
        lambda n, rng: rng.normal(theta["mu"], 0.5**0.5, (n, 1)),
        lambda x, t, dt, rng: rng.normal(theta["mu"], 0.5**0.5, x.shape),
        lambda y, x, t: log_normal(y, x[:, 0], 0.5),
    )


def test_compare_takes_every_route():
    """One model, a normal mean under a N(0, 2²) prior, so every Bayes factor is 1."""
    prior = {"mu": stats.norm(0, 2)}
    model = cs.Model(
        prior, log_likelihood=lambda t: log_normal(Y, t["mu"][:, None], 1.0), vectorized=True
    )
    fixed = {"seed": 1, "scheduler": "sync"}
    runs = {
        "nested": nest(model),
        "tempering": temper(model, chains=2),
        "smc": cs.smc(model, draws=2000, **fixed),
        "smc2": cs.smc2(prior, level, Y, particles=50, draws=200, **fixed),
        "inla": cs.inla("y ~ 1", {"y": Y}, priors=prior["mu"], noise_prior=1.0, **fixed),
    }
    table = cs.compare(runs)
    exact = stats.multivariate_normal(cov=np.eye(len(Y)) + 4).logpdf(Y)
    assert (abs(table["log_evidence"] - exact) < 4 * table["mcse"] + 1e-8).all()
    assert table["probability"].sum() == pytest.approx(1)
    other = cs.inla("y ~ 1", {"y": Y + 1}, noise_prior=1.0, **fixed)
    with pytest.raises(cs.InputError, match="'smc2' and 'inla' differ in their responses"):
        cs.compare(runs | {"inla": other})


def test_compare_refuses_inla_runs_of_other_data_or_without_a_proper_prior():
    def fit(y=Y, **arguments):
        return cs.inla("y ~ 1", {"y": y}, noise_prior=1.0, draws=1, scheduler="sync", **arguments)

    with pytest.raises(cs.InputError, match=r"differ in their responses.*same rows"):
        cs.compare({"all": fit(), "most": fit(Y[1:])})
    with pytest.raises(cs.InputError, match="Intercept is improper"):
        cs.compare({"flat": fit(priors=cs.Flat()), "normal": fit()})


def test_compare_warns_of_a_default_prior_that_decides_the_bayes_factor(recwarn):
    def fit(formula, **arguments):
        data = {"y": Y, "x": np.arange(len(Y))}
        return cs.inla(formula, data, noise_prior=1.0, draws=1, scheduler="sync", **arguments)

    cs.compare({"level": fit("y ~ 1"), "line": fit("y ~ x", priors={"x": stats.norm()})})
    assert not any("default prior" in str(warning.message) for warning in recwarn)
    with pytest.warns(cs.DiagnosticWarning, match="'line' has a default prior for x"):
        cs.compare({"level": fit("y ~ 1"), "line": fit("y ~ x")})


def test_compare_says_when_an_error_is_unknown():
    runs = {"short": temper(coin(), draws=4, warmup=20), "nested": nest(coin())}
    with pytest.warns(cs.DiagnosticWarning, match="error of 'short' is unknown"):
        cs.compare(runs)
