"""Fits whose estimates, errors and profiles have closed forms, and fits that must warn."""

import math

import numpy as np
import pytest
from scipy import optimize, special, stats

import compstat_dist as cs

CUT = stats.chi2.ppf(0.95, 1) / 2
Y = np.random.default_rng(0).normal(3, 2, 30)


def fit(prior, log_likelihood, starts=6, options=None, **parts):
    model = cs.Model(prior, log_likelihood=log_likelihood, **parts)
    return cs.maximum_likelihood(model, starts=starts, seed=1, scheduler="sync", **options or {})


def coin(heads, tosses=10):
    constant = math.log(math.comb(tosses, heads))
    return lambda t: constant + heads * math.log(t["p"]) + (tosses - heads) * math.log1p(-t["p"])


def normal(y, mu, sigma):
    return -0.5 * ((y - mu) / sigma) ** 2 - np.log(sigma) - 0.5 * math.log(math.tau)


def ends(table, label):
    return table.loc[label, ["lower", "upper"]].tolist()


def only_warning(run):
    (sentence,) = run.warnings
    return sentence


@pytest.mark.parametrize("prior", [stats.uniform(), stats.beta(2, 30)])
def test_the_coin_whatever_its_prior(prior):
    run = fit({"p": prior}, coin(8), options={"n_observations": 10})
    table, best = run.summary(), stats.binom.logpmf(8, 10, 0.8)
    assert table.loc["p", ["estimate", "sd"]].tolist() == pytest.approx([0.8, 0.12649], abs=5e-6)
    assert ends(table, "p") == pytest.approx([0.5006, 0.9636], abs=5e-5)
    assert ends(run.summary(interval="wald"), "p") == pytest.approx([0.55208, 1.04792], abs=2e-5)
    assert table["estimate"].tolist()[1:] == pytest.approx(
        [best, 2 - 2 * best, math.log(10) - 2 * best]
    )
    assert run.warnings == []
    for level in (0.2, 0.5, 0.9999):
        falls = [best - coin(8)({"p": p}) for p in ends(run.summary(level), "p")]
        assert falls == pytest.approx([stats.chi2.ppf(level, 1) / 2] * 2, rel=0.003)


@pytest.mark.parametrize("unit", [1e-8, 1, 1e8])
def test_a_normal_sample_in_any_unit(unit):
    y, n = Y * unit, len(Y)
    prior = {"mu": cs.Flat(), "sigma": cs.Flat(lower=0)}
    derived = lambda t: {"variance": t["sigma"] ** 2}  # noqa: E731
    run = fit(prior, lambda t: normal(y, t["mu"], t["sigma"]), derived=derived)
    table, s = run.summary(), y.std()
    np.testing.assert_allclose(table["estimate"][:3], [y.mean(), s, s**2], 1e-5)
    sds = [s / n**0.5, s / (2 * n) ** 0.5, s**2 * (2 / n) ** 0.5]
    np.testing.assert_allclose(table["sd"][:3], sds, 1e-4)
    half = s * math.expm1(2 * CUT / n) ** 0.5
    np.testing.assert_allclose(ends(table, "mu"), [y.mean() - half, y.mean() + half], 1e-4)
    np.testing.assert_allclose(ends(table, "variance"), np.square(ends(table, "sigma")), 1e-4)
    assert table["estimate"]["bic"] - table["estimate"]["aic"] == pytest.approx(2 * math.log(n) - 4)
    assert run.warnings == []


def test_nearly_collinear_columns_are_not_a_flat_direction():
    design = np.vander(np.arange(1990.0, 2020.0), 3)
    run = fit(
        {"beta": cs.Flat(shape=3)}, lambda t: normal(Y, t["beta"] @ design.T, 2), vectorized=True
    )
    inverse = np.linalg.pinv(design)
    sds, table = 2 * np.linalg.norm(inverse, axis=1), run.summary()[:3]
    np.testing.assert_allclose((table["estimate"] - inverse @ Y) / sds, 0, atol=1e-3)
    np.testing.assert_allclose(table["sd"], sds, 1e-3)
    np.testing.assert_allclose(table["upper"] - table["lower"], 2 * 1.959964 * sds, 1e-3)
    np.testing.assert_allclose(run.tree["fit/covariance"], 4 * inverse @ inverse.T, 2e-3)
    assert run.warnings == []


def test_a_gradient_gives_the_same_fit_in_fewer_calls_and_a_wrong_one_is_refused():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(100, 4))
    y = rng.poisson(np.exp(x @ [0.5, -0.3, 0, 0.2]))
    prior = {"b": stats.norm(np.zeros(4), 10)}

    def poisson(t):
        return y * (x @ t["b"]) - np.exp(x @ t["b"])

    plain = fit(prior, poisson)
    guided = fit(prior, poisson, gradient=lambda t: {"b": (y - np.exp(x @ t["b"])) @ x})
    np.testing.assert_allclose(guided.summary(), plain.summary(), atol=1e-5)
    information = x.T * np.exp(x @ plain.summary()["estimate"][:4].to_numpy()) @ x
    np.testing.assert_allclose(plain.tree["fit/covariance"], np.linalg.inv(information), atol=1e-6)
    assert guided.tree["starts/calls"].sum() < plain.tree["starts/calls"].sum()
    assert plain.warnings == guided.warnings == []
    with pytest.raises(cs.InputError, match="finite differences"):
        fit(prior, poisson, gradient=lambda t: {"b": y @ x})


def test_a_simplex_has_one_parameter_fewer_and_binomial_profiles():
    counts = np.array([8, 1, 1])
    table = fit({"w": stats.dirichlet([1, 1, 1])}, lambda t: counts @ np.log(t["w"])).summary()
    assert table["sd"]["w[0]"] == pytest.approx(0.12649, abs=1e-5)
    assert ends(table, "w[0]") == pytest.approx([0.5006, 0.9636], abs=1e-4)
    assert table["estimate"]["aic"] + 2 * table["estimate"]["log_likelihood"] == pytest.approx(4)
    assert math.isnan(table["estimate"]["bic"])


def test_a_maximum_at_a_bound():
    run = fit({"p": stats.uniform(), "mu": cs.Flat()}, lambda t: coin(10)(t) - 2 * t["mu"] ** 2)
    table = run.summary()
    assert "on a boundary for p:" in only_warning(run)
    assert table["estimate"]["p"] == pytest.approx(1)
    assert ends(table, "p") == pytest.approx([math.exp(-CUT / 10), 1], abs=1e-4)
    assert table["sd"][:2].tolist() == pytest.approx([math.nan, 0.5], nan_ok=True)


def test_an_empty_cell_of_a_simplex():
    run = fit({"w": stats.dirichlet([1, 1, 1])}, lambda t: [8, 2, 0] @ np.log(t["w"]))
    assert "on a boundary for w[2]:" in only_warning(run)
    assert run.summary()["sd"]["w[0]"] == pytest.approx(0.12649, abs=1e-4)
    assert ends(run.summary(), "w[2]") == pytest.approx([0, -math.expm1(-CUT / 10)], abs=1e-4)


def test_a_maximum_where_the_likelihood_ends():
    run = fit(
        {"top": stats.expon(0, 9)}, lambda t: -5 * math.log(t["top"]) if t["top"] >= 3 else -np.inf
    )
    assert "on a boundary for top" in only_warning(run)
    assert ends(run.summary(), "top") == pytest.approx([3, 3 * math.exp(CUT / 5)], rel=1e-4)


@pytest.mark.slow
def test_a_maximum_on_a_constraint():
    run = fit(
        {"a": stats.norm(), "b": stats.norm()},
        lambda t: -0.5 * (t["a"] - 1) ** 2 - 0.5 * t["b"] ** 2,
        starts=4,
        constraint=lambda t: t["a"] < t["b"],
    )
    assert "on a boundary for a, b" in only_warning(run)
    assert run.summary()["estimate"][:2].tolist() == pytest.approx([0.5, 0.5], abs=2e-3)
    lower = 1 - (2 * CUT + 0.5) ** 0.5  # where the constraint has let go
    assert ends(run.summary(), "a") == pytest.approx([lower, 0.5 + CUT**0.5], abs=2e-3)


def test_separated_classes_have_their_maximum_at_infinity():
    x = np.array([0.5, 1.0, 2.0, 0.7])
    run = fit({"b": stats.norm()}, lambda t: special.log_expit(t["b"] * x))
    assert "on a boundary for b" in only_warning(run)
    lower = optimize.brentq(lambda b: special.log_expit(b * x).sum() + CUT, 0, 9)
    assert ends(run.summary(), "b") == pytest.approx([lower, math.inf], abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mean", "flat"),
    [(lambda a, b: a + b, "a, b"), (lambda a, b: a * b, "a, b"), (lambda a, b: a, "b")],
)
def test_a_flat_direction_names_its_parameters_and_spares_the_rest(mean, flat):
    prior = {"a": stats.norm(2), "b": stats.norm(2), "sigma": stats.expon()}
    run = fit(prior, lambda t: normal(Y, mean(t["a"], t["b"]), t["sigma"]), 4)
    assert f"do not determine {flat}:" in run.warnings[0]
    assert run.summary()["sd"]["sigma"] == pytest.approx(Y.std() / 60**0.5, rel=1e-3)
    assert math.isnan(run.summary()["sd"]["b"])
    assert not math.isfinite(run.summary()["upper"]["b"])


def test_a_kink_has_a_profile_but_no_standard_error():
    run = fit({"m": stats.norm(0, 5)}, lambda t: -abs(Y[:5] - t["m"]))
    assert "far from quadratic" in only_warning(run)
    row = run.summary().loc["m"]
    assert row["estimate"] == pytest.approx(np.median(Y[:5]), abs=1e-5)
    falls = [
        abs(Y[:5] - row[end]).sum() - abs(Y[:5] - row["estimate"]).sum()
        for end in ("lower", "upper")
    ]
    assert falls == pytest.approx([CUT, CUT], abs=0.05)


@pytest.mark.parametrize(("weight", "words"), [(0.8, "1.39 lower"), (0.5, "as high as the best")])
def test_several_optima(weight, words):
    def mixture(t):
        return np.logaddexp(*normal(t["x"], np.array([6, -6]), 0.5) + np.log([weight, 1 - weight]))

    run = fit({"x": stats.norm(0, 10)}, mixture, starts=20)
    assert "several optima: the starts found 2" in only_warning(run)
    assert words in only_warning(run)
    assert sorted(run.tree["optima/x"].values) == pytest.approx([-6, 6], abs=1e-5)
    assert weight == 0.5 or run.summary()["estimate"]["x"] == pytest.approx(6)


def test_vague_priors_still_find_the_maximum():
    prior = {"mu": stats.norm(0, 1e4), "precision": stats.gamma(0.001, scale=1000)}
    run = fit(prior, lambda t: normal(Y, t["mu"], t["precision"] ** -0.5))
    assert run.summary()["estimate"][:2].tolist() == pytest.approx([Y.mean(), 1 / Y.var()], 1e-5)
    assert run.warnings == []


def test_failures():
    def fragile(t):
        return math.nan if t["p"] > 0.9 else coin(8)(t)

    with pytest.raises(cs.UserCodeError, match=r"returned NaN\nInputs: p = 0.9"):
        fit({"p": stats.uniform()}, fragile)
    run = fit({"p": stats.uniform()}, fragile, options={"on_error": "record"})
    assert (run.tree["failures/p"] > 0.9).all()
    assert ends(run.summary(), "p") == pytest.approx([0.5006, 0.9], abs=1e-4)
    assert any("cut short" in sentence for sentence in run.warnings)
    with pytest.raises(cs.UserCodeError, match="nowhere to start"):
        fit({"p": stats.uniform()}, lambda t: math.nan, options={"on_error": "record"})
    with pytest.raises(cs.InputError, match="-inf at all of"):
        fit({"p": stats.uniform()}, lambda t: -math.inf)


@pytest.mark.parametrize(
    ("prior", "options", "words"),
    [
        ({"p": stats.randint(0, 3)}, {}, "'p' is discrete"),
        ({"aic": stats.uniform()}, {}, "rename"),
        ({"p": stats.uniform()}, {"n_observations": 0}, "n_observations must be"),
        ({"p": stats.uniform()}, {"profile": "no"}, "profile must be"),
    ],
)
def test_bad_input(prior, options, words):
    with pytest.raises(cs.InputError, match=words):
        fit(prior, coin(8), options=options)


def test_intervals_that_cannot_be_given():
    bare = fit({"p": stats.uniform()}, coin(8), options={"profile": False})
    assert bare.summary().equals(bare.summary(interval="wald"))
    with pytest.raises(cs.InputError, match="no profiles"):
        bare.summary(interval="profile")
    with pytest.raises(cs.InputError, match="interval cannot be"):
        bare.summary(interval="bca")
    with pytest.raises(cs.InputError, match="traced to a level"):
        fit({"p": stats.uniform()}, coin(8)).summary(0.999999)
