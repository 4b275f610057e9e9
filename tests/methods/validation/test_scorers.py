"""scikit-learn's scorers in `cross_validate`."""

import sys

import numpy as np
import pytest
from scipy import stats
from sklearn import config_context, metrics
from sklearn import model_selection as ms
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB

import compstat_dist as cs
from compstat_dist.methods.validation.scores import mean_of_folds
from tests.methods.validation.test_cross_validate import LABELS, X, Y, estimates, validate

WEIGHTS = np.random.default_rng(1).integers(1, 5, 36).astype(float)


def by_fold(run, label):
    return run.tree["folds"]["score"].sel(scoring=label).values


def bias(estimator, X, y):
    return np.mean(estimator.predict(X) - y)


@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_fold_scores_are_scikit_learns(weights):
    names, cv = ["neg_log_loss", "roc_auc_ovr", "f1_macro", "accuracy"], ms.StratifiedKFold(3)
    run = validate(
        GaussianNB(), y=LABELS, cv=cv, scoring=[*names, "log_score"], sample_weight=weights
    )
    model, scorers = GaussianNB(), {name: metrics.get_scorer(name) for name in names}
    with config_context(enable_metadata_routing=True):
        model.set_fit_request(sample_weight=True)
        for scorer in scorers.values():
            scorer.set_score_request(sample_weight=True)
        params = {"sample_weight": weights}
        theirs = ms.cross_validate(model, X, LABELS, cv=cv, scoring=scorers, params=params)
    for name in names:
        np.testing.assert_allclose(by_fold(run, name), theirs[f"test_{name}"])
    np.testing.assert_allclose(by_fold(run, "log_score"), theirs["test_neg_log_loss"])
    scores = theirs["test_f1_macro"]
    ends = stats.t.interval(0.95, 2, scores.mean(), stats.sem(scores))
    expected = [scores.mean(), stats.sem(scores), *ends, 0]
    np.testing.assert_allclose(run.summary().loc["f1_macro"], expected)


def test_objects_and_labels():
    cv = ms.KFold(4)
    worst = metrics.make_scorer(metrics.max_error, greater_is_better=False)
    run = validate(Ridge(), cv=cv, scoring=["rmse", worst, bias])
    for label, scorer in {"neg_max_error": worst, "bias": bias}.items():
        theirs = ms.cross_val_score(Ridge(), X, Y, cv=cv, scoring=scorer)
        np.testing.assert_allclose(by_fold(run, label), theirs)
    plain = estimates(run)
    assert plain["rmse"] == estimates(validate(Ridge(), cv=cv))["rmse"]
    labelled = validate(Ridge(), cv=cv, scoring={"a/b": "rmse", "rmse": bias, "fold": worst})
    expected = {"a/b": plain["rmse"], "rmse": plain["bias"], "fold": plain["neg_max_error"]}
    assert estimates(labelled) == expected


def test_repeats_give_the_error_of_the_splits():
    run = validate(Ridge(), cv=3, repeats=5, scoring="r2")
    means = by_fold(run, "r2").reshape(5, 3).mean(axis=1)
    assert run.summary()["mcse"].item() == pytest.approx(stats.sem(means))


@pytest.mark.parametrize("repeats", [1, 10])
def test_the_error_over_folds_is_that_of_the_mean_however_often_rows_are_reused(repeats):
    rng, variances = np.random.default_rng(0), []
    for terms in rng.normal(size=(1000, 40)):
        folds = rng.permuted(np.tile(terms, (repeats, 1)), axis=1).reshape(-1, 8)
        variances.append(mean_of_folds(folds.mean(axis=1), 5)[1] ** 2)
    assert abs(np.mean(variances) - 1 / 40) < 4 * stats.sem(variances)


def test_a_scorer_that_fails_fails_its_fold():
    def picky(estimator, X, y):
        return np.nan if Y[0] in y else 1.0

    with pytest.raises(cs.UserCodeError, match="scorer picky returned nan"):
        validate(scoring=picky)
    run = validate(cv=ms.KFold(3), scoring=picky, on_error="record")
    assert run.tree["folds"]["fold"].values.tolist() == [1, 2]
    assert estimates(run) == {"picky": 1}
    with pytest.raises(cs.UserCodeError, match="scorer neg_log_loss raised AttributeError"):
        validate(Ridge(), scoring="neg_log_loss")


def test_another_scorer_is_another_job(store):
    validate(scoring={"rmse": bias}, store=store)
    with pytest.raises(cs.InputError, match="scoring changed"):
        validate(scoring={"rmse": lambda estimator, X, y: 0}, store=store)
    with pytest.raises(cs.InputError, match="scoring_names was"):
        validate(scoring="rmse", store=store)


def test_only_its_names_need_scikit_learn(monkeypatch):
    for name in [name for name in sys.modules if name.partition(".")[0] == "sklearn"]:
        monkeypatch.setitem(sys.modules, name, None)
    assert list(estimates(validate(scoring=["mae", bias]))) == ["mae", "bias"]
    with pytest.raises(cs.InputError, match="pip install scikit-learn"):
        validate(scoring="r2")


@pytest.mark.parametrize(
    ("scoring", "words"),
    [
        ("f1_marco", "Did you mean 'f1_macro'"),
        ("log_loss", "Did you mean 'neg_log_loss'"),
        (metrics.r2_score, "Wrap it in scikit-learn's make_scorer"),
        ([lambda e, X, y: 0, lambda e, X, y: 1], "two scores called 'score'"),
        (lambda e, X, y: {"a": 1}, "must return one number"),
        ({1: "rmse"}, "label must be text"),
        ({"a": ["rmse"]}, "cannot be"),
        ([], "cannot be"),
    ],
)
def test_bad_scoring(scoring, words):
    with pytest.raises(cs.InputError, match=words):
        validate(scoring=scoring)
