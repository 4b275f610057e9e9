"""Default settings on posteriordb's posteriors, and simulation-based calibration."""

import json

import numpy as np
import pytest
from scipy import stats

import compstat_dist as cs
from tests.methods.mcmc.models import mcmc


def eight_schools(data):
    y, sigma = np.array(data["y"]), np.array(data["sigma"])

    def effects(t):
        return {"theta": (t["mu"] + t["tau"] * t["z"].T).T}

    def gradient(t):
        r = (y - effects(t)["theta"]) / sigma**2
        return {"z": (r.T * t["tau"]).T, "mu": r.sum(axis=-1), "tau": np.vecdot(r, t["z"])}

    prior = {"z": stats.norm(np.zeros(8)), "mu": stats.norm(0, 5), "tau": stats.halfcauchy(0, 5)}
    return prior, lambda t: -0.5 * ((y - effects(t)["theta"]) / sigma) ** 2, gradient, effects


def regression(X, y, **prior):
    def log_likelihood(t):
        r = y - t["beta"] @ X.T
        return -0.5 * np.vecdot(r, r) / t["sigma"] ** 2 - len(y) * np.log(t["sigma"])

    def gradient(t):
        r, s = y - t["beta"] @ X.T, t["sigma"]
        return {"beta": ((r @ X).T / s**2).T, "sigma": np.vecdot(r, r) / s**3 - len(y) / s}

    return prior, log_likelihood, gradient, None


def kidiq(data):
    X, y = np.column_stack([np.ones(data["N"]), data["mom_iq"]]), np.array(data["kid_score"])
    return regression(X, y, beta=cs.Flat(shape=2), sigma=stats.halfcauchy(0, 2.5))


def linear_regression(data):
    prior = {"beta": stats.norm(np.zeros(5), 10), "sigma": stats.halfnorm(0, 10)}
    return regression(np.array(data["X"]), np.array(data["y"]), **prior)


def model_of(parts, vectorized, slopes):
    prior, log_likelihood, gradient, derived = parts
    own = {"gradient": gradient if slopes else None, "derived": derived, "vectorized": vectorized}
    return cs.Model(prior, log_likelihood=log_likelihood, **own)


@pytest.mark.slow
@pytest.mark.parametrize("slopes", [False, True])
@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize("build", [eight_schools, kidiq, linear_regression])
def test_the_reference_draws_are_matched(build, vectorized, slopes, reference):
    known = json.loads((reference / f"{build.__name__}.json").read_text())
    summary = mcmc(model_of(build(known["data"]), vectorized, slopes)).summary()
    for label, theirs in known["reference"].items():
        name, _, index = label.rstrip("]").partition("[")
        row = summary.loc[f"{name}[{int(index) - 1}]" if index else name]
        error = np.hypot(row["mcse"], theirs["stored_mcse_mean"])
        assert abs(row["estimate"] - theirs["mean"]) < 4 * error, label
        assert row["sd"] == pytest.approx(theirs["sd"], rel=0.05), label


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kernel", "slopes", "thin", "sets"),
    [
        ("auto", False, 10, 300),
        ("slice", False, 3, 150),
        ("hmc", True, 3, 150),
        ("nuts", True, 3, 150),
    ],
)
def test_ranks_of_the_truth_are_uniform(kernel, slopes, thin, sets):
    """Talts and others (2018), with the log-likelihood's rank too (Modrák and others, 2023)."""
    rng, ranks = np.random.default_rng(1), []
    X = np.column_stack([np.ones(6), rng.normal(2, 1, 6)])
    prior = {"beta": stats.norm(np.zeros(2), 2), "sigma": stats.lognorm(0.7)}
    for seed in range(sets):
        truth = {name: one.rvs(random_state=rng) for name, one in prior.items()}
        parts = regression(X, rng.normal(X @ truth["beta"], truth["sigma"]), **prior)
        lengths = {"chains": 2, "warmup": 150, "draws": 15, "thin": thin}
        run = mcmc(model_of(parts, False, slopes), kernel=kernel, seed=seed, **lengths)
        draws = {name: run.posterior[name].values for name in prior}
        ours, true = (
            np.dstack([*np.moveaxis(t["beta"], -1, 0), t["sigma"], parts[1](t)])
            for t in (draws, truth)
        )
        ranks.append((ours < true).sum(axis=(0, 1)))
    levels = (np.array(ranks) + rng.random(np.shape(ranks))) / 31
    assert stats.kstest(levels, "uniform").pvalue.min() > 1e-3
    assert stats.kstest(abs(2 * levels - 1), "uniform").pvalue.min() > 1e-3  # the spread
