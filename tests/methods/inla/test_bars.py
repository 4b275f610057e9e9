"""lme4's notation, against dense algebra."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, stats

import compstat_dist as cs
from tests.methods.inla.dense import PRIORS, fit, indicators, posterior, table
from tests.methods.inla.problems import OPTIONS, grouped

DATA = table(list("abcde")).assign(k=np.arange(40) % 3, **{"odd (name|)": np.arange(40) % 5})


def known(formula, **priors):
    return fit(DATA, [], formula, priors=PRIORS | priors, noise_prior=0.5)


def assert_evidence(run, design, covariance):
    evidence, mean, spread = posterior(DATA, design, covariance, 0.5)
    assert run.summary().loc["log_evidence", "estimate"] == pytest.approx(evidence, abs=1e-8)
    return mean[2:], np.sqrt(spread.diagonal()[2:])


@pytest.mark.parametrize(
    ("bars", "r"),
    [("(1 + x | g)", -0.6), ("(x|g)", 0.3), ("(x || g)", 0), ("(1 | g) + (0 + x | g)", 0)],
)
def test_slopes(bars, r):
    priors = {"sd_g[Intercept]": 2, "sd_g[x]": 0.5} | ({"corr_g": r} if r else {})
    run = known(f"y ~ x + {bars}", **priors)
    design = linalg.khatri_rao(indicators(DATA["g"]).T, np.array([np.ones(40), DATA["x"]])).T
    mean, sd = assert_evidence(run, design, np.kron(np.eye(5), [[4, r], [r, 0.25]]))
    found = run.tree["effects"]
    assert list(found["g_term"]) == ["Intercept", "x"] and list(found["g_level"]) == list("abcde")
    assert_allclose([found["g_mean"], found["g_sd"]], np.reshape([mean, sd], (2, 5, 2)), 1e-7)
    assert run.posterior["g"].dims == ("chain", "draw", "g_level", "g_term")


@pytest.mark.parametrize(
    "formula", ["y ~ x + (1 | h/k) + (1 | g)", "y ~ (1 | h) + x + (1 | h:k) + (1|`g`)"]
)
def test_nesting_and_crossing(formula):
    run = known(formula, **{"sd_h": 1, "sd_h:k": 2, "sd_g": 3})
    designs = [indicators(one) for one in (DATA["h"], 3 * DATA["h"] + DATA["k"], DATA["g"])]
    variances = np.repeat([1, 4, 9], [one.shape[1] for one in designs])
    assert_evidence(run, np.hstack(designs), np.diag(variances))
    assert list(run.posterior["h_k_level"][:2]) == ["0:0", "0:1"]


def test_a_lone_intercept_is_an_iid_effect():
    barred = fit(DATA, [], "y ~ x + (1 | `odd (name|)`)", noise_prior=0.5).summary()
    listed = fit(DATA, [cs.latent.IID("g")], noise_prior=0.5).summary()
    assert barred.index[2] == "sd_odd (name|)"
    assert_allclose(barred, listed)


def test_a_bar_within_a_call_is_still_an_or():
    run = fit(DATA, [], "y ~ I((x > 1) | (k > 1))", priors=None, noise_prior=1)
    assert len(run.summary()) == 3


def test_the_origin_of_a_covariate_changes_only_what_it_must():
    """At x = 0 the groups differ by their intercepts less 2,000 slopes."""
    model = grouped("gaussian", 10, 8) | {"formula": "y ~ x + (x | g)", "priors": {"sd_noise": 0.7}}
    options = OPTIONS | {"draws": 1000}
    near = cs.inla(**model, **options)
    far = cs.inla(**model | {"data": model["data"].eval("x = x + 2000")}, **options)
    same = ["x", "sd_g[x]", "log_evidence"]
    assert_allclose(far.summary().loc[same], near.summary().loc[same], rtol=5e-3, atol=1e-6)
    sds, r = near.posterior["sd_g"][0].to_numpy().T, near.posterior["corr_g"][0, :, 0].to_numpy()
    moved = np.sqrt(sds[0] ** 2 - 4000 * r * sds[0] * sds[1] + (2000 * sds[1]) ** 2)
    row = far.summary().loc["sd_g[Intercept]"]
    assert abs(row["estimate"] - moved.mean()) < 4 * stats.sem(moved)
    assert far.summary().loc["corr_g[Intercept, x]", "median"] < -0.999
    assert near.warnings == far.warnings == []


@pytest.mark.slow
def test_without_information_the_correlations_keep_their_lkj_prior():
    """Each correlation of LKJ(3, 2) is a Beta(2.5, 2.5) on (−1, 1)."""
    run = known("y ~ x + (x + k | g)", sd_g=1e-4, corr_g=cs.LKJ(3, 2))
    rows, exact = run.summary().iloc[2:5], stats.beta(2.5, 2.5, -1, 2)
    assert list(rows.index) == ["corr_g[Intercept, x]", "corr_g[Intercept, k]", "corr_g[x, k]"]
    wanted = [0, exact.std(), *exact.interval(0.95)]
    assert_allclose(rows[["estimate", "sd", "lower", "upper"]], [wanted] * 3, atol=0.015)
