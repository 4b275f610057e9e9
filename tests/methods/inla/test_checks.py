"""Leave-one-out, WAIC and the PIT, against fits that do leave a row out."""

import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy import special, stats

import compstat_dist as cs
from compstat_dist.methods.inla import checks, lattice
from compstat_dist.results.run import methods_of
from tests.methods.inla.dense import fit, table
from tests.methods.inla.problems import FAMILIES, OPTIONS, field, fitted, grouped

DATA = table(range(20), 30)  # of whose levels ten have only one row


def without(data, row):
    return data.assign(y=data["y"].mask(data.index == row))


def test_a_gaussian_response_is_exact():
    model = {"effects": [cs.latent.IID("g", sd_prior=2)], "noise_prior": 0.5, "nan_policy": "omit"}
    run = fit(DATA, **model)
    found, y = run.tree["pointwise"], DATA["y"].to_numpy()
    for row in (0, 15):
        left = fit(without(DATA, row), **model).tree["predictor"].isel(row=row)
        exact = stats.norm(left["mean"], np.hypot(left["sd"], 0.5))
        assert found["log_cpo"][row] == pytest.approx(exact.logpdf(y[row]), abs=1e-8)
        assert found["pit_upper"][row] == pytest.approx(exact.cdf(y[row]), abs=0.005)
    mean, sd = (run.tree["predictor"][key].to_numpy() for key in ("mean", "sd"))
    penalty = (sd**4 / 2 + sd**2 * (y - mean) ** 2) / 0.5**4
    assert_allclose(found["p_waic"], penalty, rtol=1e-6)
    assert_allclose(found["elpd_waic"] + penalty, stats.norm.logpdf(y, mean, np.hypot(sd, 0.5)))


@pytest.mark.parametrize(
    "family",
    [pytest.param(f, marks=[pytest.mark.slow] * (f != "poisson")) for f in FAMILIES if f != "cox"],
)
def test_a_cpo_is_a_ratio_of_evidences(family):
    """With the hyperparameters free, and for the row that is predicted worst too."""
    model = grouped(family, 8, 10) | {"nan_policy": "omit"}
    whole = cs.inla(**model, **OPTIONS)
    found = whole.tree["pointwise"]["log_cpo"].to_numpy()
    for row in (0, found.argmin()):
        rest = cs.inla(**model | {"data": without(model["data"], row)}, **OPTIONS)
        ratio = (whole.summary() - rest.summary()).loc["log_evidence", "estimate"]
        assert found[row] == pytest.approx(ratio, abs=0.1)
        assert np.isnan(rest.tree["pointwise"]["log_cpo"][row])


@pytest.mark.parametrize(("each", "sd", "warned"), [(4, 0.5, False), (2, 2, True)])
def test_in_small_groups_loo_matches_quadrature_or_is_doubted(each, sd, warned):
    rng, g = np.random.default_rng(0), np.arange(160) // each
    y = rng.normal(0, sd, g.max() + 1)[g] + 0.7 * rng.standard_t(4, len(g))
    priors = {"Intercept": stats.norm(0, 1e-4), "sd_g": sd, "scale": 0.7, "df": 4}
    run = cs.inla("y ~ (1 | g)", {"y": y, "g": g}, family="student_t", priors=priors, **OPTIONS)
    z = np.linspace(-8, 8, 2001)[:, None]
    own = stats.t(4, sd * z, 0.7).logpdf(y)
    joint = own.reshape(len(z), -1, each).sum(axis=2)[:, g] + stats.norm.logpdf(z)
    exact = special.logsumexp(joint, axis=0) - special.logsumexp(joint - own, axis=0)
    gap = (run.tree["pointwise"]["log_cpo"] - exact).sum()
    assert (abs(gap) > 2) == warned == ("elpd_loo" in " ".join(run.warnings))


def test_the_shortcuts_for_large_models_change_little(monkeypatch):
    whole = fitted("negative_binomial")
    monkeypatch.setattr(checks, "_BUDGET", 1)
    monkeypatch.setitem(lattice._COSTLY, 2, 0)
    quick = cs.inla(**grouped("negative_binomial"), **OPTIONS)
    assert [run.tree.attrs["result"]["design"] for run in (whole, quick)] == ["grid", "lattice"]
    gaps = (quick.summary() - whole.summary()).drop(columns="mcse")
    assert (gaps[:-1].abs().div(whole.summary()["sd"][:-1], axis=0) < 0.05).all(axis=None)
    assert abs(gaps.loc["log_evidence", "estimate"]) < 0.02
    assert_allclose(*(run.tree["criteria"]["estimate"][:4] for run in (quick, whole)), atol=0.1)


def test_compare_and_the_calibration_plot_prefer_the_right_family():
    model = grouped("negative_binomial") | {"family": "poisson", "priors": None}
    runs = {"poisson": cs.inla(**model, **OPTIONS), "right": fitted("negative_binomial")}
    with pytest.warns(cs.DiagnosticWarning, match="overdispersed"):
        ranked = cs.compare(runs, by="loo")
    assert list(ranked.index) == ["right", "poisson"]
    assert ranked.loc["poisson", "elpd_diff"] < -2 * ranked.loc["poisson", "dse"]
    assert ranked.loc["right", "elpd_loo"] == runs["right"].tree["criteria"]["estimate"][0]
    for name, run in runs.items():
        pyplot.close(figure := run.plot("calibration"))
        axes = figure.axes[1]
        inside = (
            axes.collections[0].get_paths()[0].contains_points(axes.lines[1].get_xydata()[1:-1])
        )
        assert inside.all() == (name == "right")


def test_an_outlier_that_sways_the_fit_is_named():
    data = DATA.assign(y=DATA["y"].mask(DATA.index == 4, 60))
    runs = {formula: fit(data, [], formula, priors=None) for formula in ("y ~ x", "y ~ 1")}
    with pytest.warns(cs.DiagnosticWarning, match=r"each of response\[4\] sways"):
        cs.compare(runs, by="loo")


def test_runs_that_censor_other_rows_are_not_compared():
    model = grouped("weibull", 4, 10) | {"formula": "y ~ x", "priors": {"shape": 1}}
    runs = {"a": cs.inla(**model, **OPTIONS), "b": cs.inla(**model | {"event": None}, **OPTIONS)}
    for by in ("evidence", "loo"):
        with pytest.raises(cs.InputError, match=r"different data|differ in their responses"):
            cs.compare(runs, by=by)


@pytest.mark.slow
def test_a_sampled_marginal_is_smooth_up_to_its_bounds():
    """No group differs, so each sd's density is highest near 0, and flat there."""
    model = grouped("gaussian", sd=0) | {"formula": "y ~ x + (x || g) + (1 | k)", "priors": None}
    model["data"]["k"] = np.arange(240) % 7
    run = cs.inla(**model, **OPTIONS)
    assert run.tree.attrs["result"]["design"] == "sobol"
    for name in ("sd_g[Intercept]", "sd_g[x]", "sd_k"):
        own = run.tree["marginals"].sel(quantity=name, probability=slice(5e-4, 0.05))["density"]
        assert own.max() < 1.25 * own.min()


def test_the_methods_name_the_family_the_effects_and_their_priors():
    cox, slopes = methods_of(fitted("cox")), methods_of(fitted("slopes, poisson"))
    assert "69 of them right-censored" in cox and "constant within 20 intervals" in cox
    assert "30 levels of “g” had an intercept and a slope in “x”" in slopes
    assert "LKJ(2) for corr_g[Intercept, x]" in slopes
    assert "variance μ + μ²/size" in methods_of(fitted("negative_binomial"))
    begun = methods_of(cs.inla(**field("gaussian", 20, 0.2), **OPTIONS, max_time=1e-9))
    assert "Matérn field" in begun and "penalised complexity with P(range < 0.1) = 0.05" in begun
