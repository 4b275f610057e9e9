"""Searches inside the estimator: the groups that they get, and the choices that are kept."""

import numpy as np
import pytest
import xarray as xr
from sklearn import config_context
from sklearn import model_selection as ms
from sklearn.base import BaseEstimator
from sklearn.ensemble import StackingRegressor
from sklearn.linear_model import LassoCV, LogisticRegressionCV, Ridge, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVR

import compstat_dist as cs
from tests.methods.validation.test_cross_validate import X, Y, held_out, validate
from tests.methods.validation.test_scorers import WEIGHTS
from tests.stores import arrays, assert_same_bits

GROUPS = np.arange(36) % 12
ALPHAS = [0.1, 3, 10]
OUTER = ms.GroupKFold(2)


class Halves:
    """A splitter that knows nothing of scikit-learn."""

    def __init__(self, heeds):
        self.heeds = heeds

    def get_n_splits(self, X=None, y=None, groups=None):
        return 2

    def split(self, X, y=None, groups=None):
        low = groups < np.median(groups) if self.heeds else np.arange(len(y)) < len(y) // 2
        halves = np.flatnonzero(low), np.flatnonzero(~low)
        return [halves, halves[::-1]]


def search(cv):
    return ms.GridSearchCV(Ridge(), {"alpha": ALPHAS}, cv=cv)


def lasso(cv):
    return LassoCV(alphas=10, cv=cv)


def piped(make):
    return lambda cv: make_pipeline(FunctionTransformer(), make(cv))


@pytest.mark.parametrize(
    ("make", "inner", "parameter"),
    [
        pytest.param(search, ms.GroupKFold(2), "alpha", marks=pytest.mark.slow),
        pytest.param(search, Halves(True), "alpha", marks=pytest.mark.slow),
        (piped(search), ms.GroupKFold(2), "gridsearchcv__alpha"),
        (piped(lasso), ms.GroupKFold(2), "lassocv__alpha"),
        pytest.param(
            lambda cv: RidgeCV(ALPHAS, cv=cv), ms.GroupKFold(2), "alpha", marks=pytest.mark.slow
        ),
    ],
)
@pytest.mark.parametrize(("routing", "weights"), [(True, None), (False, WEIGHTS)])
def test_an_inner_search_gets_its_groups(make, inner, parameter, routing, weights):
    with config_context(enable_metadata_routing=routing):
        run = validate(make(inner), cv=OUTER, groups=GROUPS, sample_weight=weights)
    table, tuning = held_out(run), run.tree["tuning"].to_dataset().to_pandas()
    assert tuning["parameter"].tolist() == [parameter] * 2
    for fold, (train, test) in enumerate(OUTER.split(X, Y, GROUPS)):
        model = make(list(inner.split(X[train], Y[train], GROUPS[train])))
        model = model[-1] if hasattr(model, "steps") else model
        model.fit(X[train], Y[train], sample_weight=None if weights is None else weights[train])
        chosen = model.best_params_["alpha"] if hasattr(model, "best_params_") else model.alpha_
        assert tuning["number"][fold] == pytest.approx(chosen)
        np.testing.assert_allclose(table[table.fold == fold].prediction, model.predict(X[test]))
    assert run.warnings == []


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (search(2), "GridSearchCV"),
        (search(Halves(False)), "GridSearchCV"),
        (piped(search)(ms.KFold(2)), "GridSearchCV"),
        (RidgeCV(), "RidgeCV"),
    ],
)
def test_an_inner_search_that_splits_groups_is_warned_of(estimator, name):
    (warning,) = validate(estimator, cv=2, groups=GROUPS).warnings
    assert f"inner splits of {name} do not keep groups together" in warning
    assert validate(estimator, cv=2, groups=np.arange(36)).warnings == []


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("scoring", [None, "neg_log_loss"])
def test_a_tuned_classifier_gets_groups_and_weights(scoring):
    def model(cv):
        return LogisticRegressionCV(Cs=4, cv=cv, scoring=scoring)

    train, test = next(OUTER.split(X, Y, GROUPS))
    given = {"cv": [(train, test)], "groups": GROUPS, "sample_weight": WEIGHTS}
    run = validate(model(OUTER), y=Y > 0, scoring="log_score", **given)
    theirs = model(list(OUTER.split(train, groups=GROUPS[train])))
    theirs.fit(X[train], Y[train] > 0, sample_weight=WEIGHTS[train])
    np.testing.assert_allclose(run.tree["tuning"]["number"], theirs.C_)
    np.testing.assert_allclose(
        run.tree["predictions"]["probability"], theirs.predict_proba(X[test])
    )


def test_a_splitter_that_groups_cannot_reach_is_refused():
    with pytest.raises(cs.InputError, match="groups cannot be passed on through StackingRegressor"):
        validate(StackingRegressor([("a", Ridge())], Ridge(), cv=OUTER), cv=2, groups=GROUPS)


@pytest.mark.slow
def test_a_wrapper_that_finds_its_own_groups_and_weights_is_left_to_it():
    class Wrapper(BaseEstimator):
        def __init__(self, search):
            self.search = search

        def fit(self, X, y, sample_weight=None):
            self.search.fit(X, y, groups=X[:, 0], sample_weight=sample_weight)

        def predict(self, X):
            return self.search.predict(X)

    given = {"X": np.c_[GROUPS, X], "cv": 2, "groups": GROUPS, "sample_weight": WEIGHTS}
    wrapped, bare = (validate(one, **given) for one in (Wrapper(search(OUTER)), search(OUTER)))
    assert held_out(wrapped).equals(held_out(bare))


def test_choices_of_any_type_are_kept_by_repeat_and_fold(store):
    grids = [{"svr__gamma": ["scale"]}, {"svr__gamma": [0.25], "functiontransformer__func": [abs]}]
    model = ms.RandomizedSearchCV(
        make_pipeline(FunctionTransformer(), SVR()), grids, n_iter=1, cv=2
    )

    def number(search, X, y):
        return search.best_params_["svr__gamma"] == 0.25

    run = validate(model, cv=3, repeats=4, scoring=number, store=store)
    numeric = run.tree["folds"]["score"].values.reshape(4, 3) == 1
    assert 0 < numeric.mean() < 1
    tuning = xr.open_zarr(store, group="tuning")
    cube = tuning.to_pandas().set_index(["repeat", "fold", "parameter"]).to_xarray()
    gamma, func = (cube.sel(parameter=name) for name in grids[1])
    assert gamma["text"].values.tolist() == np.where(numeric, "0.25", "scale").tolist()
    np.testing.assert_array_equal(gamma["number"], np.where(numeric, 0.25, np.nan))
    np.testing.assert_array_equal(func["text"].values == "abs", numeric)


def test_an_estimator_that_tunes_nothing_has_no_such_group():
    assert set(validate(Ridge()).tree.children) == {"observed_data", "predictions"}


@pytest.mark.slow
def test_the_same_bits_on_workers_and_after_extension(three_workers, store):
    model = ms.GridSearchCV(
        make_pipeline(StandardScaler(), Ridge()),
        {"ridge__alpha": ALPHAS, "ridge__solver": ["svd", "lsqr"]},
        cv=ms.GroupShuffleSplit(2),
    )
    given = {"cv": 3, "groups": GROUPS, "sample_weight": WEIGHTS, "scoring": ["rmse", "r2"]}
    validate(model, repeats=2, store=store, **given)
    with config_context(enable_metadata_routing=True):
        spread = validate(model, repeats=5, store=store, scheduler=three_workers, **given)
    assert_same_bits(arrays(spread), arrays(validate(model, repeats=5, **given)))
