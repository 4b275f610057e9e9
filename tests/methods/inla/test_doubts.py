"""What is doubtful is said, and what is sound is not."""

import numpy as np
import pytest
from scipy import special, stats

import compstat_dist as cs
from compstat_dist.latent import IID, RW2, Besag
from tests.methods.inla.dense import fit, table

DATA = table(range(9))


def said(run, words):
    return any(words in sentence for sentence in run.warnings)


def test_separation():
    data = {"y": [0] * 10 + [1] * 10, "x": np.arange(20.0)}
    assert said(fit(data, [], family="binomial", priors=None), "x is far from normal")


def test_binary_pairs():
    rng, g = np.random.default_rng(0), np.arange(600) // 2
    data = {"y": rng.binomial(1, special.expit(rng.normal(0, 2, 300)[g])), "g": g}
    assert said(fit(data, [IID("g")], "y ~ 1", family="binomial", priors=None), "may bias sd_g")


def test_collinear_terms():
    assert said(fit(DATA, [], "y ~ x + I(2 * x)", priors=None), "default prior shapes")


def test_collinear_terms_under_chosen_priors():
    options = {"priors": stats.norm(0, 1000), "noise_prior": 1}
    assert said(fit(DATA, [], "y ~ x + I(2 * x)", **options), "x, I(2 * x) are collinear")
    assert not said(fit(DATA, [], "y ~ I(x + 1e7)", **options), "are collinear")


@pytest.mark.parametrize(("formula", "spanned"), [("y ~ C(g)", True), ("y ~ C(g % 8)", False)])
def test_a_column_in_both_the_formula_and_an_effect(formula, spanned):
    assert said(fit(DATA, [IID("g")], formula, priors=None), "not in both") == spanned


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_an_exact_fit():
    assert said(fit(DATA.assign(y=DATA["x"]), [], priors=None), "fits the response exactly")


@pytest.mark.parametrize("trend", [True, False])
def test_a_trend_in_both_the_formula_and_a_walk(trend):
    run = fit(DATA, [RW2("g", trend=trend)], "y ~ g", priors=None, noise_prior=1)
    assert said(run, "trend=False") == trend


def test_an_improper_posterior():
    effect = IID("g", sd_prior=cs.Flat(lower=0))
    assert said(fit(table([0]), [effect], noise_prior=1), "does not die away")


def test_a_graph_that_is_numbered_otherwise():
    effect = Besag("g", [(k, k + 1) for k in range(1, 9)], sd_prior=1)
    assert said(fit(DATA, [effect], noise_prior=1), "numbered alike")


def test_the_default_priors_follow_the_units():
    moved = DATA.assign(y=1e6 * DATA["y"] + 1e9, x=DATA["x"] / 1e3 + 50)
    plain, scaled = (fit(data, [IID("g")], priors=None) for data in (DATA, moved))
    assert plain.warnings == scaled.warnings == []
    ratios = (scaled.summary() / plain.summary())[["estimate", "sd"]][1:-1]
    np.testing.assert_allclose(ratios, np.outer([1e9, 1e6, 1e6], [1, 1]), rtol=2e-3)
    gap = (plain.summary() - scaled.summary()).loc["log_evidence", "estimate"]
    assert gap == pytest.approx(len(DATA) * np.log(1e6), abs=1e-3)


def test_a_ridge_with_a_bend_is_resolved():
    """With a row a level, only the sum of the two variances is known."""
    y, prior = np.random.default_rng(0).normal(size=150), stats.halfnorm(0, 2)
    effects = [IID("g", sd_prior=prior)]
    run = fit({"y": y, "g": range(150)}, effects, "y ~ 0", priors=None, noise_prior=prior)
    radius = np.linspace(0.5, 2, 500)  # by symmetry the angle is uniform
    weights = special.softmax(
        stats.norm.logpdf(y[:, None], 0, radius).sum(0) + np.log(radius) - radius**2 / 8
    )
    found = run.summary()["estimate"][:2]
    np.testing.assert_allclose(found, weights @ radius * 2 / np.pi, rtol=5e-3)
