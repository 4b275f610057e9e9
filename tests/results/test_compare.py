"""`compare` by LOO, AIC and cross-validation. Evidence is tested with the methods that give it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression

import compstat_dist as cs
from compstat_dist.stats.leave_one_out import psis_loo
from tests.methods.prediction.models import X, Y, exact_loo, fit, posterior, regression

SYNC = {"seed": 1, "scheduler": "sync"}
DESIGNS = {"one": X[:, :1], "two": X[:, :2], "noise": X[:, 2:]}


@pytest.fixture(scope="module")
def fits():
    return {name: fit(x, pointwise=True) for name, x in DESIGNS.items()}


@pytest.mark.filterwarnings("error")
def test_loo_is_exact_leave_one_out(fits):
    runs = fits | {"two": cs.predict(fits["two"], regression(DESIGNS["two"]), Y, **SYNC)}
    table, exact = cs.compare(runs), pd.DataFrame({n: exact_loo(x) for n, x in DESIGNS.items()})
    assert list(table.index) == list(exact.sum().sort_values(ascending=False).index)
    assert (abs(table["elpd_loo"] - exact.sum()[table.index]) < 4 * table["mcse"]).all()
    gaps = exact.sub(exact[table.index[0]], axis=0)[table.index]
    assert_allclose(table["dse"], 30**0.5 * gaps.std(), atol=4 * table["mcse"].max())
    assert_allclose(table["elpd_diff"], gaps.sum(), atol=6 * table["mcse"].max())
    assert_allclose(table["se"], 30**0.5 * exact[table.index].std(), rtol=0.02)


def test_the_error_of_loo_is_that_between_seeds():
    found = []
    for seed in range(40):
        beta = np.random.default_rng(seed).multivariate_normal(*posterior(), (2, 500))
        found.append(psis_loo([np.moveaxis(stats.norm(beta @ X.T).logpdf(Y), 2, 0)]))
    spread = np.std([one.elpd.sum() for one in found], ddof=1)
    assert np.mean([one.mcse for one in found]) == pytest.approx(spread, rel=3 / 80**0.5)


def test_terms_with_few_values_need_no_smoothing():
    terms = np.log(np.random.default_rng(0).choice([0.2, 0.8], (1, 2, 500), p=[0.2, 0.8]))
    found = psis_loo([terms, np.zeros_like(terms)])
    assert_allclose(found.elpd, [-np.log(np.exp(-terms).mean()), 0], atol=1e-12)
    assert np.isnan(found.pareto_k).all()


def test_an_observation_that_sways_the_fit_is_named():
    x, y = np.vstack([X[:-1], [40, 0, 0]]), np.append(Y[:-1], -40)
    runs = {k: cs.predict(fit(x[:, :k], y), regression(x[:, :k], y), y, **SYNC) for k in (1, 2)}
    with pytest.warns(cs.DiagnosticWarning, match=r"Pareto k is above 0.7 for y\[29\], so"):
        assert (cs.compare(runs, by="loo")["pareto_k"] > 0.7).all()


@pytest.mark.parametrize(
    ("x", "y", "stored", "message"),
    [
        (X[1:], Y[1:], False, "30 and 29 observations"),
        (2 * X, Y + 1, False, "x, y differs|y differs"),
        (X, Y + 1, True, "different data"),
        (X[::-1], Y[::-1], True, "same data in different orders"),
    ],
)
def test_loo_refuses_other_data(fits, x, y, stored, message):
    def predicted(x, y):
        model = regression(x[:, :1], y)
        return cs.predict(fits["one"], model, y if stored else None, thin=20, **SYNC)

    with pytest.raises(cs.InputError, match=message):
        cs.compare({"a": predicted(X, Y), "b": predicted(x, y)}, by="loo")


def test_loo_doubts_rows_in_another_order(fits):
    turned = cs.predict(fits["two"], regression(X[::-1, :2], Y[::-1]), thin=20, **SYNC)
    with pytest.warns(cs.DiagnosticWarning, match="read y in different orders"):
        cs.compare({"one": fits["one"], "two": turned})


def test_loo_refuses_labels_in_another_order_under_another_name(fits):
    def predicted(name, rows):
        terms = regression(DESIGNS["one"]).log_likelihood
        labels = {"dims": {name: "row"}, "coords": {"row": list(map(str, rows))}}
        model = regression(DESIGNS["one"], log_likelihood=lambda t: {name: terms(t)}, **labels)
        return cs.predict(fits["one"], model, thin=100, **SYNC)

    with pytest.raises(cs.InputError, match="observations in different orders"):
        cs.compare({"a": predicted("y", range(30)), "b": predicted("z", range(30)[::-1])})


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (X[:, 1:2], Y, "draws of 'b' were not fitted with the model that predict was given"),
        (X[:, :1], Y / 2, "log-likelihood of 'b' did not read its observed data"),
    ],
)
def test_loo_doubts_a_likelihood_that_is_not_of_the_fit_or_the_data(fits, x, y, message):
    models = {"a": regression(X[:, :1]), "b": regression(x, y)}
    runs = {n: cs.predict(fits["one"], m, Y, thin=20, **SYNC) for n, m in models.items()}
    with pytest.warns(cs.DiagnosticWarning, match=message):
        cs.compare(runs)


def best(x, y=Y):
    return cs.maximum_likelihood(regression(x, y), starts=2, profile=False, **SYNC)


def test_aic_and_the_likelihood_ratio_are_those_of_least_squares():
    runs = {k: best(X[:, :k]) for k in (3, 1, 2)}
    squares = pd.Series({k: np.linalg.lstsq(X[:, :k], Y)[1][0] for k in (1, 2, 3)})
    aic = squares + 30 * np.log(2 * np.pi) + 2 * squares.index
    table = cs.compare(runs, test=True)
    assert list(table.index) == list(aic.sort_values().index)
    table = table.sort_index()
    assert_allclose(table["aic"], aic)
    assert_allclose(table["weight"], np.exp(-aic / 2) / np.exp(-aic / 2).sum(), rtol=1e-5)
    assert_allclose(table["pvalue"], stats.chi2(1).sf(-squares.diff()), rtol=1e-4)
    assert table.loc[3, "against"] == 2
    assert "pvalue" not in cs.compare(runs, by="aic")


def test_aic_refuses_or_doubts_what_cannot_be_compared():
    runs = {"a": best(X[:, :1])}
    with pytest.raises(cs.InputError, match="29 and 30 observations"):
        cs.compare(runs | {"b": best(X[1:], Y[1:])})
    with pytest.raises(cs.InputError, match="y differs"):
        cs.compare(runs | {"b": best(X, 2 * Y)})
    with pytest.warns(cs.DiagnosticWarning, match="read different y"):
        cs.compare(runs | {"b": best(X[:, :1], 2 * Y)})
    with (
        pytest.raises(cs.InputError, match="equally many parameters"),
    ):
        cs.compare(runs | {"b": best(X[:, 1:2])}, test=True)
    with pytest.warns(cs.DiagnosticWarning, match="fits worse than the smaller"):
        assert cs.compare(runs | {"b": best(X[:, 1:])}, test=True)["pvalue"].isna().all()


def validated(estimator, y=Y, **options):
    return cs.cross_validate(estimator, X, y, scoring=["rmse", "mae", "r2"], cv=5, **SYNC | options)


def test_scores_are_paired_by_row_or_by_fold():
    runs = {"mean": validated(DummyRegressor()), "line": validated(LinearRegression())}
    held = {name: run.tree["predictions"] for name, run in runs.items()}
    gaps = (held["mean"]["absolute_error"] - held["line"]["absolute_error"]).values
    table = cs.compare(runs, by="mae")
    assert list(table.index) == ["line", "mean"]
    assert_allclose(table.loc["mean", ["diff", "dse"]], [gaps.mean(), stats.sem(gaps)])

    gaps = (runs["mean"].tree["folds/score"] - runs["line"].tree["folds/score"]).values[:, 2]
    assert_allclose(
        cs.compare(runs, by="r2").iloc[1][["diff", "dse"]], [gaps.mean(), stats.sem(gaps)]
    )

    squares = np.array([held[name]["squared_error"] for name in runs])
    draws = squares[:, np.random.default_rng(0).integers(30, size=(4000, 30))].mean(axis=2) ** 0.5
    assert cs.compare(runs).loc["mean", "dse"] == pytest.approx(
        np.std(draws[0] - draws[1]), rel=0.1
    )


def test_scores_need_the_same_data_and_folds():
    runs = {"a": validated(DummyRegressor())}
    with pytest.raises(cs.InputError, match="same folds"):
        cs.compare(runs | {"b": validated(LinearRegression(), seed=2)})
    with pytest.raises(cs.InputError, match="different data"):
        cs.compare(runs | {"b": validated(LinearRegression(), Y + 1)})


def test_a_criterion_that_some_run_lacks_is_refused(fits):
    plain = {"a": fit(), "b": fits["one"]}
    for runs, options, message in [
        (plain, {}, "'a' is a run of mcmc, which gives no loo.*pointwise=True"),
        (fits, {"by": "evidence"}, "gives no evidence"),
        (fits, {"by": "LOO"}, "Did you mean 'loo'"),
        (fits, {"test": True}, 'by="aic" only'),
        (fits | {"c": best(X)}, {"by": "aic"}, "gives no aic"),
    ]:
        with pytest.raises(cs.InputError, match=message):
            cs.compare(runs, **options)


def test_evidence_is_sorted_on_request():
    runs = {name: cs.smc(regression(DESIGNS[name]), draws=500, **SYNC) for name in ("noise", "two")}
    assert list(cs.compare(runs).index) == ["noise", "two"]
    assert list(cs.compare(runs, by="evidence").index) == ["two", "noise"]
