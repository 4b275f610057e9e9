"""Sample weights in `cross_validate`. A whole weight must act as that many copies of its row."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn import config_context
from sklearn import model_selection as ms
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import AdaBoostRegressor, VotingRegressor
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import compstat_dist as cs
from compstat_dist.cli.main import main
from tests.methods.validation.test_cross_validate import (
    LABELS,
    Mean,
    X,
    Y,
    estimates,
    held_out,
    validate,
)
from tests.methods.validation.test_scorers import WEIGHTS, bias

THIRDS = np.arange(36) % 3


def scaled(model):
    return make_pipeline(StandardScaler(), model)


@pytest.mark.parametrize(
    "estimator",
    [
        Ridge(9),
        scaled(Ridge(9)),
        make_pipeline(make_column_transformer((StandardScaler(), [0, 1])), Ridge(9)),
        pytest.param(
            VotingRegressor([("a", scaled(Ridge(9))), ("b", LinearRegression())]),
            marks=pytest.mark.slow,
        ),
        pytest.param(TransformedTargetRegressor(Ridge(9)), marks=pytest.mark.slow),
        make_pipeline(SelectFromModel(Ridge(30), threshold=0.5), Ridge(9)),
    ],
)
def test_weights_are_copies_of_rows(estimator):
    scoring, rows = ["rmse", "mae", "r2"], np.repeat(np.arange(36), WEIGHTS.astype(int))
    with config_context(enable_metadata_routing=True):
        run = validate(estimator, cv="loo", groups=THIRDS, scoring=scoring, sample_weight=WEIGHTS)
    copies = validate(estimator, X[rows], Y[rows], cv="loo", groups=THIRDS[rows], scoring=scoring)
    np.testing.assert_allclose(run.summary()[["estimate", "sd"]], copies.summary().iloc[:, :2])
    assert run.warnings == copies.warnings


def squared(estimator, X, y, sample_weight=None):
    return -np.average((estimator.predict(X) - y) ** 2, weights=sample_weight)


def best_score(search, X, y, sample_weight=None):
    return search.best_score_


@pytest.mark.parametrize(
    ("model", "grid", "scoring"),
    [
        pytest.param(Ridge(), {"alpha": [1, 30]}, None, marks=pytest.mark.slow),
        (scaled(Ridge()), {"ridge__alpha": [1, 30]}, None),
        pytest.param(
            scaled(Ridge()),
            {"ridge__alpha": [1, 30]},
            "neg_mean_absolute_error",
            marks=pytest.mark.slow,
        ),
        pytest.param(
            scaled(Ridge()),
            {"ridge": [Ridge(30), LinearRegression()]},
            squared,
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_search_weights_its_fits_and_its_scores(model, grid, scoring):
    search = ms.GridSearchCV(model, grid, scoring=scoring, cv=ms.LeaveOneGroupOut())
    given = {"cv": "loo", "scoring": ["rmse", best_score]}
    rows = np.repeat(np.arange(36), WEIGHTS.astype(int))
    run = validate(search, groups=THIRDS, sample_weight=WEIGHTS, **given)
    copies = validate(search, X[rows], Y[rows], groups=THIRDS[rows], **given)
    assert estimates(run) == pytest.approx(estimates(copies))


def test_a_step_that_cannot_be_routed_to_is_weighted():
    model = AdaBoostRegressor(n_estimators=2, random_state=0)
    run = validate(make_pipeline(model), cv=[(range(24), range(24, 36))], sample_weight=WEIGHTS)
    expected = model.fit(X[:24], Y[:24], sample_weight=WEIGHTS[:24]).predict(X[24:])
    np.testing.assert_allclose(held_out(run)["prediction"], expected)


def test_parts_that_go_without_weights_are_named():
    run = validate(make_pipeline(PCA(2), Ridge()), cv=2, sample_weight=WEIGHTS)
    assert "did not reach the fit of PCA," in run.warnings[0]
    with config_context(enable_metadata_routing=True):
        declining = Ridge().set_fit_request(sample_weight=False)
    run, plain = validate(declining, cv=2, sample_weight=WEIGHTS), validate(Ridge(), cv=2)
    assert "did not reach the fit of Ridge," in run.warnings[0]
    assert held_out(run).equals(held_out(plain))


def test_a_row_without_weight_does_not_count():
    given = {"y": ["odd", *LABELS[1:]], "cv": [(range(18, 36), range(18))], "scoring": "log_score"}
    run = validate(GaussianNB(), sample_weight=np.arange(36) > 0, **given)
    assert estimates(run)["log_score"] == pytest.approx(held_out(run)["log_score"][1:].mean())
    assert run.warnings == []


def test_weights_follow_their_rows_and_are_part_of_the_job(store):
    table = pd.DataFrame(X).assign(y=Y, w=WEIGHTS)
    table.loc[3, ["y", "w"]] = np.nan
    given = {"estimator": Ridge(), "X": table, "y": "y", "nan_policy": "omit", "store": store}
    run, kept = validate(sample_weight="w", **given), np.arange(36) != 3
    plain = validate(Ridge(), X[kept], Y[kept], sample_weight=WEIGHTS[kept])
    assert estimates(run) == pytest.approx(estimates(plain))
    with pytest.raises(cs.InputError, match="sample_weight differs"):
        validate(**given)


@pytest.mark.parametrize("source", ["W", "weights.csv"])
def test_weights_in_a_job_file(source, tmp_path):
    table = pd.DataFrame(X, columns=list("abc")).assign(y=Y)
    table = table.assign(w=WEIGHTS) if source == "W" else table
    table.to_csv(tmp_path / "rows.csv", index=False)
    pd.DataFrame({"w": WEIGHTS}).to_csv(tmp_path / "weights.csv", index=False)
    (tmp_path / "model.py").write_text("from sklearn.linear_model import Ridge\nridge = Ridge()\n")
    (tmp_path / "job.toml").write_text(
        'method = "cross_validate"\nestimator = "model.py:ridge"\nX = "rows.csv"\ny = "y"\n'
        f'sample_weight = "{source}"\nscoring = ["rmse", "r2"]\nseed = 1\nscheduler = "sync"\n'
    )
    result = CliRunner().invoke(main, ["run", str(tmp_path / "job.toml")])
    assert result.exit_code == 0, result.output
    expected = estimates(validate(Ridge(), sample_weight=WEIGHTS, scoring=["rmse", "r2"]))
    assert estimates(cs.open_run(tmp_path / "job.zarr")) == pytest.approx(expected)


class Swallows(Mean):
    def fit(self, X, y, **ignored):
        super().fit(X, y)


def search_of(model, grid=None, **options):
    return ms.GridSearchCV(model, grid or {}, **options)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"estimator": Swallows()}, "Swallows.fit has no argument sample_weight"),
        ({"estimator": scaled(KNeighborsRegressor())}, "KNeighborsRegressor.fit has no"),
        (
            {"estimator": search_of(scaled(Ridge()), {"ridge": [KNeighborsRegressor()]})},
            "KNeighborsRegressor.fit has no",
        ),
        ({"estimator": search_of(Ridge(), scoring=bias)}, "of GridSearchCV cannot be weighted"),
        ({"estimator": search_of(scaled(AdaBoostRegressor()))}, "through AdaBoostRegressor"),
        (
            {"estimator": search_of(make_pipeline(SelectFromModel(Ridge()), Ridge()))},
            "through SelectFromModel",
        ),
        ({"scoring": "neg_max_error"}, "neg_max_error cannot be weighted"),
        ({"scoring": bias}, "bias cannot be weighted"),
        ({"sample_weight": WEIGHTS[1:]}, "sample_weight has 35 rows, but X has 36"),
        ({"sample_weight": [*WEIGHTS[1:], -1]}, "negative at index 35"),
        ({"sample_weight": [*WEIGHTS[1:], np.nan]}, r"missing \(NaN\) at index 35"),
        ({"sample_weight": [*WEIGHTS[1:], np.inf]}, "infinite at index 35"),
        ({"sample_weight": [*WEIGHTS[1:], "2"]}, "index 35 holds '2'"),
        ({"sample_weight": 0 * WEIGHTS}, "0 in every row"),
        ({"sample_weight": np.arange(36) < 12}, "0 in all the training rows of fold 0"),
        ({"sample_weight": np.arange(36) < 24}, "0 in all the held-out rows of fold 2"),
    ],
)
def test_what_cannot_be_weighted_is_refused(arguments, words):
    given = {"estimator": Ridge(), "sample_weight": WEIGHTS, "cv": ms.KFold(3)}
    with pytest.raises(cs.InputError, match=words):
        validate(**given | arguments, on_error="record")
