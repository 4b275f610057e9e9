"""Poisson and binomial responses, for which the method is an approximation."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import compstat_dist as cs
from compstat_dist.latent import IID, Besag

OPTIONS = {"seed": 1, "scheduler": "sync", "draws": 1}
SEEDS = {"alpha0": "Intercept", "alpha1": "x1", "alpha2": "x2", "alpha12": "x1:x2"}


def gamma_on_precision(shape, rate):
    return stats.gengamma(shape, -2, scale=rate**0.5)


def assert_agrees(row, mean, sd):
    assert abs(row["estimate"] - mean) < 0.15 * sd
    assert row["sd"] == pytest.approx(sd, rel=0.1)


def seeds(reference, formula, sd_prior, priors):
    data, effects = pd.read_csv(reference / "seeds.csv"), [IID("plate", sd_prior=sd_prior)]
    model = {"family": "binomial", "trials": "n", "effects": effects, "priors": priors}
    known = json.loads((reference / "seeds.json").read_text())
    return cs.inla(formula, data, **model, **OPTIONS), known


def test_seeds_match_openbugs(reference):
    run, known = seeds(reference, "r ~ x1 * x2", gamma_on_precision(1e-3, 1e-3), stats.norm(0, 1e3))
    assert run.warnings == []
    for name, theirs in known["openbugs"]["OPENED"].items():
        assert_agrees(run.summary().loc[SEEDS.get(name, "sd_plate")], theirs["mean"], theirs["sd"])


def test_seeds_match_quadrature_in_their_evidence_too(reference):
    wide = stats.norm(0, 1000**0.5)
    priors = {"Intercept": cs.Flat(), "x1": wide, "x2": wide}
    run, known = seeds(reference, "r ~ x1 + x2", stats.expon(scale=1 / np.log(100)), priors)
    known = known["rinla_pc_prior"]
    for name, theirs in known["COMPUTED_mean_sd"].items():
        assert_agrees(run.summary().loc[SEEDS.get(name, "sd_plate")], *theirs)
    integral = run.tree.attrs["result"]["log_integral"]
    assert integral == pytest.approx(known["COMPUTED_log_marginal_likelihood"], abs=0.1)


def test_lip_cancer_matches_openbugs(reference):
    data, edges = (pd.read_csv(reference / f"scotland_lip{end}.csv") for end in ("", "_edges"))
    known = json.loads((reference / "scotland_lip.json").read_text())["openbugs_icar"]["OPENED"]
    run = cs.inla(
        "observed ~ I(pct_aff / 10)",
        data,
        family="poisson",
        exposure="expected",
        effects=[Besag("region", edges, sd_prior=gamma_on_precision(0.5, 0.0005))],
        priors={"Intercept": cs.Flat(), "I(pct_aff / 10)": stats.norm(0, 1e5**0.5)},
        **OPTIONS,
    )
    for (_, row), theirs in zip(run.summary()[:3].iterrows(), known.values(), strict=True):
        assert_agrees(row, theirs["mean"], theirs["sd"])
    assert not run.posterior["region"].sel(region_level=[6, 8, 11]).any()
    assert len(run.warnings) == 1  # of the flat prior


@pytest.mark.parametrize(
    ("arguments", "exact", "link"),
    [
        ({"family": "poisson", "exposure": [1, 3]}, stats.gamma(9, scale=1 / 4), np.log),
        ({"family": "binomial", "trials": 30}, stats.beta(9, 51), special.logit),
    ],
)
def test_the_correction_finds_the_mean_and_the_skew(arguments, exact, link):
    """The Gaussian at the mode is 0.13 sd or more off in its mean, and 0.25 at its lower end."""
    options = OPTIONS | {"draws": 8000}
    run = cs.inla("y ~ 1", {"y": [2, 7]}, priors=cs.Flat(), **arguments, **options)
    row, drawn = run.summary().loc["Intercept"], run.posterior["coefficient"]
    assert abs(row["estimate"] - exact.expect(link)) < 0.01 * row["sd"]
    ends = row[["lower", "upper"]] - link(exact.interval(0.95))
    assert abs(ends).max() < 0.08 * row["sd"]
    assert abs(drawn.mean() - row["estimate"]) < 4 * row["sd"] / drawn.size**0.5


def test_a_poisson_mixed_model_matches_quadrature():
    y, exposure = np.array([3, 9, 14, 6, 25, 11, 4, 17]), np.linspace(0.8, 1.5, 8)
    data, prior = {"y": y, "g": range(8)}, stats.halfnorm(0, 1)
    model = {
        "exposure": exposure,
        "effects": [IID("g", sd_prior=prior)],
        "priors": stats.norm(0, 5),
    }
    run = cs.inla("y ~ 1", data, family="poisson", **model, **OPTIONS)
    mu, sd = np.meshgrid(np.linspace(0, 4, 81), np.linspace(0.01, 2.49, 63))
    z = np.linspace(-6, 6, 161)
    effect = sd[..., None, None] * z
    terms = stats.poisson.pmf(y[:, None], exposure[:, None] * np.exp(mu[..., None, None] + effect))
    terms *= special.softmax(-(z**2) / 2)
    density = terms.sum(-1).prod(-1) * prior.pdf(sd) * stats.norm.pdf(mu, 0, 5)
    rows, weights = run.summary(), density / density.sum()
    evidence = np.log(density.sum() * 0.05 * 0.04)
    assert rows.loc["log_evidence", "estimate"] == pytest.approx(evidence, abs=0.05)
    for name, grid in {"Intercept": mu, "sd_g": sd}.items():
        mean = (weights * grid).sum()
        assert_agrees(rows.loc[name], mean, np.sqrt((weights * (grid - mean) ** 2).sum()))
    joint = weights[..., None, None] * terms / terms.sum(-1, keepdims=True)
    first, second = ((joint * effect**k).sum((0, 1, 3)) for k in (1, 2))
    sds, found = np.sqrt(second - first**2), run.tree["effects"]
    assert (abs(found["g_mean"] - first) < 0.03 * sds).all()
    np.testing.assert_allclose(found["g_sd"], sds, rtol=0.03)


def test_a_row_without_a_response_is_predicted_and_changes_nothing():
    data = pd.DataFrame({"y": [12, 20, np.nan, 31, 44], "x": [0, 1, 9, 2, 3], "g": [0, 1, 1, 0, 2]})
    model = {"family": "poisson", "effects": [IID("g")], **OPTIONS}
    kept, dropped = (
        cs.inla("y ~ x", table, nan_policy="omit", **model) for table in (data, data.dropna())
    )
    np.testing.assert_allclose(kept.summary(), dropped.summary(), atol=1e-3)
    expected = kept.summary()["estimate"][:2] @ [1, 9] + kept.tree["effects/g_mean"][1]
    assert kept.tree["predictor/mean"][2].item() == pytest.approx(expected.item())
