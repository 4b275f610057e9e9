"""`cross_validate` against scikit-learn and closed forms."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, sparse, stats
from sklearn import metrics
from sklearn import model_selection as ms
from sklearn.compose import make_column_transformer
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import BayesianRidge, LinearRegression, Ridge, SGDRegressor
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import ExtraTreeRegressor

import compstat_dist as cs
from compstat_dist.launch import prepare
from compstat_dist.methods.validation.scores import interval
from tests.processes import ROOT, python
from tests.stores import arrays, assert_same_bits

_rng = np.random.default_rng(0)
X = _rng.normal(size=(36, 3))
Y = X @ [1, -2, 0.5] + _rng.normal(size=36)
LABELS = np.array(["low", "mid", "high"])[np.digitize(Y, np.quantile(Y, [1 / 3, 2 / 3]))]
PATIENTS = np.repeat(list("abcdef"), [3, 9, 6, 6, 4, 8])


class Mean:
    def fit(self, X, y):
        assert not hasattr(self, "mean"), "fitted twice"
        self.mean = y.mean()

    def predict(self, X):
        return np.full(len(X), self.mean)


def validate(estimator=None, X=X, y=Y, **arguments):
    estimator = Mean() if estimator is None else estimator
    return cs.cross_validate(estimator, X, y, **{"seed": 1, "scheduler": "sync"} | arguments)


def held_out(run):
    return run.tree["predictions"].to_dataset().drop_dims("class", errors="ignore").to_pandas()


def estimates(run):
    return run.summary()["estimate"].to_dict()


def test_leave_one_out_is_the_press_formula():
    design = np.c_[np.ones(len(X)), X]
    hat = design @ np.linalg.pinv(design)
    errors = (Y - hat @ Y) / (1 - np.diag(hat))
    table = validate(LinearRegression(), cv="loo", scoring=["rmse", "mae"]).summary()
    rmse, mae = np.sqrt(np.mean(errors**2)), np.mean(abs(errors))
    ends = np.exp(stats.t.interval(0.95, 35, np.log(mae), stats.sem(abs(errors)) / mae))
    np.testing.assert_allclose(table.loc["mae"], [mae, stats.sem(abs(errors)), *ends, 0])
    np.testing.assert_allclose(table.iloc[0, :2], [rmse, stats.sem(errors**2) / (2 * rmse)])


@pytest.mark.parametrize(
    ("estimator", "features", "cv", "groups"),
    [
        (Ridge(), X, ms.KFold(5), None),
        (Ridge(), sparse.coo_array(X), ms.KFold(5, shuffle=True, random_state=3), None),
        (Ridge(), X, ms.GroupKFold(3), PATIENTS),
        (Ridge(), X, list(ms.KFold(4).split(X)), None),
        (KernelRidge(kernel="precomputed"), X @ X.T, ms.KFold(3), None),
        (SGDRegressor(warm_start=True, random_state=0).fit(X, Y), X, ms.KFold(3), None),
    ],
)
def test_predictions_are_scikit_learns(estimator, features, cv, groups):
    run = validate(estimator, features, cv=cv, groups=groups)
    theirs = ms.cross_val_predict(estimator, features, Y, cv=cv, groups=groups)
    np.testing.assert_allclose(held_out(run).sort_values("row")["prediction"], theirs)
    assert estimates(run) == {"rmse": pytest.approx(metrics.root_mean_squared_error(Y, theirs))}


@pytest.mark.parametrize(
    ("cv", "replicates"),
    [
        (ms.RepeatedKFold(n_splits=3, n_repeats=4, random_state=0), 4),
        (ms.ShuffleSplit(6, test_size=9, random_state=0), 6),
        (ms.TimeSeriesSplit(5), 1),
    ],
)
def test_splits_that_are_no_partition(cv, replicates):
    theirs = -ms.cross_val_score(Ridge(), X, Y, cv=cv, scoring="neg_mean_absolute_error")
    row = validate(Ridge(random_state=0), cv=cv, scoring="mae").summary().loc["mae"]
    assert row["estimate"] == pytest.approx(theirs.mean())
    means = theirs.reshape(replicates, -1).mean(axis=1)
    assert row["mcse"] == pytest.approx(stats.sem(means) if replicates > 1 else 0)


@pytest.mark.parametrize("y", [LABELS, pd.Series(LABELS, dtype="category"), Y > 0])
def test_a_classifier(y):
    cv = ms.StratifiedKFold(3)
    run = validate(GaussianNB(), y=y, cv=cv, scoring=["accuracy", "log_score"])
    theirs = ms.cross_validate(GaussianNB(), X, y, cv=cv, scoring=["accuracy", "neg_log_loss"])
    expected = [theirs["test_accuracy"].mean(), theirs["test_neg_log_loss"].mean()]
    np.testing.assert_allclose(run.summary()["estimate"], expected)
    assert run.tree["predictions"]["class"].values.tolist() == sorted(set(y))


def test_a_count_stratifies_a_classifier():
    table = held_out(validate(GaussianNB(), y=LABELS, cv=4))
    assert (pd.crosstab(table["fold"], LABELS[table["row"]]) == 3).all(axis=None)
    assert set(table["prediction"]) == set(LABELS)


def test_a_class_that_training_lacked():
    run = validate(GaussianNB(), y=["odd", *LABELS[1:]], cv=3, scoring="log_score")
    assert estimates(run) == {"log_score": -math.inf}
    assert "1 held-out outcomes were given probability 0" in run.warnings[0]


def crps(cdf, y, low=-np.inf, high=np.inf, **options):
    below = integrate.quad(lambda t: cdf(t) ** 2, low, y, **options)[0]
    return below + integrate.quad(lambda t: (1 - cdf(t)) ** 2, y, high, **options)[0]


def test_return_std_through_a_pipeline():
    model = make_pipeline(StandardScaler(), BayesianRidge())
    first = held_out(validate(model, cv=ms.KFold(3), scoring=["log_score", "crps"])).iloc[0]
    normal = stats.norm(*np.ravel(model.fit(X[12:], Y[12:]).predict(X[:1], return_std=True)))
    assert first["log_score"] == pytest.approx(normal.logpdf(Y[0]))
    assert first["crps"] == pytest.approx(crps(normal.cdf, Y[0]))


class Forecaster:
    def __init__(self, family):
        self.family = family

    def fit(self, X, y):
        pass

    def predict(self, X):
        return self.family(X[:, 0])


@pytest.mark.parametrize(
    "family",
    [
        lambda m: stats.Normal(mu=m, sigma=2),
        lambda m: stats.Uniform(a=m - 20, b=m + 20),
        lambda m: stats.t(3, m),
        lambda m: stats.poisson(m),
    ],
)
def test_a_predictive_distribution(family):
    means, y = np.array([1.0, 2.5, 4, 3]), np.array([0, 2, 19, 3])
    run = validate(Forecaster(family), means[:, None], y, cv=2, scoring=["log_score", "crps"])
    for row in held_out(run).itertuples():
        one, outcome = family(means[row.row]), y[row.row]
        if discrete := hasattr(getattr(one, "dist", None), "pmf"):
            expected = np.sum((one.cdf(np.arange(99)) - (np.arange(99) >= outcome)) ** 2)
        else:
            expected = crps(one.cdf, outcome, *one.support())
        assert row.crps == pytest.approx(expected, rel=1e-5)
        assert row.log_score == pytest.approx((one.logpmf if discrete else one.logpdf)(outcome))
        assert row.prediction == pytest.approx(means[row.row])


def test_named_columns_are_no_features():
    frame = pd.DataFrame(X, columns=list("abc"), index=range(99, 63, -1))
    by_name = make_column_transformer(("passthrough", ["a"]), remainder="passthrough")
    model, table = make_pipeline(by_name, Ridge()), frame.assign(y=Y, patient=PATIENTS)
    run = validate(model, table, "y", groups="patient", cv="loo")
    theirs = ms.cross_val_predict(Ridge(), X, Y, cv=ms.LeaveOneGroupOut(), groups=PATIENTS)
    np.testing.assert_allclose(held_out(run)["prediction"], theirs)


def test_groups_never_leak():
    table = held_out(validate(cv=3, groups=PATIENTS, repeats=20))
    folds = table.groupby(["repeat", PATIENTS[table["row"]]])["fold"]
    assert (folds.nunique() == 1).all()
    assert (table.groupby("repeat")["row"].nunique() == 36).all()
    assert len(folds.first().unstack().drop_duplicates()) > 10


def test_the_standard_error_is_over_groups():
    run = validate(cv="loo", groups=np.arange(36) // 3, scoring="mae")
    means = held_out(run).groupby("fold")["absolute_error"].mean()
    assert run.summary()["sd"].item() == pytest.approx(stats.sem(means))


def intervals_of(score, terms):
    """The ends for each row of `terms`, and those of the symmetric interval."""
    means = terms.mean(axis=1)
    margins = stats.t.ppf(0.975, terms.shape[1] - 1) * stats.sem(terms, axis=1)
    ours = [interval(score, *pair) for pair in zip(means, margins, strict=True)]
    return np.transpose(ours), (means - margins, means + margins)


def test_squared_errors_are_covered_more_often_than_by_a_symmetric_interval():
    terms = np.random.default_rng(0).normal(size=(10_000, 15)) ** 2
    ours, symmetric = ((low <= 1) & (high >= 1) for low, high in intervals_of("rmse", terms))
    gain = 1.0 * ours - symmetric
    assert gain.mean() > 4 * stats.sem(gain)


def test_a_high_accuracy_is_still_covered():
    right, truths = np.arange(61), np.linspace(0.5, 0.95, 46)[:, None]
    ours, symmetric = (
        (stats.binom.pmf(right, 60, truths) * ((low <= truths) & (truths <= high))).sum(axis=1)
        for low, high in intervals_of("accuracy", np.arange(60) < right[:, None])
    )
    assert ours.min() > 0.9 > symmetric.min()


def test_repeats_give_the_error_of_the_splits():
    assert math.isnan(validate().summary()["mcse"].item())
    run = validate(scoring="mae", repeats=7)
    means = held_out(run).groupby("repeat")["absolute_error"].mean()
    assert run.summary()["mcse"].item() == pytest.approx(stats.sem(means))
    assert validate(cv="loo", repeats=3).summary()["mcse"].item() == 0


def test_fixed_splits_are_exact_only_if_the_estimator_takes_no_seed_from_the_run():
    def mcse(estimator, repeats=1):
        return validate(estimator, cv=ms.KFold(3), repeats=repeats).summary()["mcse"].item()

    assert mcse(LinearRegression()) == mcse(ExtraTreeRegressor(random_state=0)) == 0
    assert math.isnan(mcse(make_pipeline(StandardScaler(), ExtraTreeRegressor())))
    assert mcse(ExtraTreeRegressor(), repeats=2) > mcse(Ridge(), repeats=2) == 0


def test_repeats_of_the_same_splits_do_not_shrink_their_error():
    once, often = (validate(cv=ms.ShuffleSplit(4, random_state=0), repeats=n) for n in (1, 9))
    np.testing.assert_allclose(often.summary(), once.summary())
    assert once.warnings == []
    assert "same splits in every repeat" in often.warnings[0]


class GlobalShuffle:
    def split(self, X, y):
        order = np.random.permutation(len(y))  # noqa: NPY002
        return [(order[:18], order[18:]), (order[18:], order[:18])]


@pytest.mark.parametrize(
    ("estimator", "cv"),
    [
        (make_pipeline(StandardScaler(), ExtraTreeRegressor()), ms.KFold(3)),
        (ExtraTreeRegressor(random_state=np.random.RandomState(0)), ms.KFold(3)),
        (ms.GridSearchCV(Ridge(), {"alpha": [0.1, 0.5]}, cv=ms.ShuffleSplit(1)), ms.KFold(4)),
        (Mean(), ms.KFold(3, shuffle=True)),
        (Mean(), ms.RepeatedKFold(n_splits=2, n_repeats=2, random_state=np.random.RandomState(0))),
        (Mean(), GlobalShuffle()),
    ],
)
def test_one_seed_gives_one_answer(estimator, cv):
    first, again, other = (validate(estimator, cv=cv, seed=seed) for seed in (1, 1, 2))
    assert_same_bits(arrays(first), arrays(again))
    assert estimates(first) != estimates(other)
    assert first.warnings == []


@pytest.mark.parametrize("argument", ["y", "groups"])
def test_a_series_in_another_order_than_x_is_refused(argument):
    given = {argument: pd.Series(Y if argument == "y" else PATIENTS)[::-1]}
    with pytest.raises(cs.InputError, match=f"{argument} has the index of X in another order"):
        validate(X=pd.DataFrame(X), **given)


def test_missing_outcomes():
    y = np.where(np.isin(np.arange(36), [4, 9]), np.nan, Y)
    with pytest.raises(cs.InputError, match=r"2 of its rows, first at index 4.*nan_policy"):
        validate(y=y)
    run, kept = validate(y=y, nan_policy="omit"), ~np.isnan(y)
    assert "2 of the 36 rows were omitted" in run.warnings[0]
    assert sorted(held_out(run)["row"]) == np.flatnonzero(kept).tolist()
    assert estimates(run) == estimates(validate(X=X[kept], y=Y[kept]))


class Fragile(Mean):
    def fit(self, X, y):
        if Y[5] not in y:
            raise ValueError("cannot do without it")
        super().fit(X, y)


def test_a_failed_fold():
    with pytest.raises(cs.UserCodeError, match=r"(?s)fold = 5, .*in fit.*cannot do without"):
        validate(Fragile(), cv="loo")
    run = validate(Fragile(), cv="loo", on_error="record", scoring="mae")
    others = np.delete(abs(Y - Y.mean()) * 36 / 35, 5)
    assert estimates(run) == {"mae": pytest.approx(others.mean())}
    assert run.tree["failures"]["fold"].values.tolist() == [5]
    assert "conditional on success" in run.warnings[0]
    with pytest.raises(cs.UserCodeError, match="first 5 calls all failed"):
        validate(Fragile(), y=Y + 1, on_error="record")
    with pytest.raises(cs.UserCodeError, match="index 0 a rmse of nan"):
        validate(Forecaster(lambda m: m * np.nan), cv="loo")


def test_another_estimator_or_other_data_is_another_job(store):
    model = Ridge()
    validate(model, store=store)
    assert validate(model.fit(X, Y), store=store, repeats=2).status == "complete"
    with pytest.raises(cs.InputError, match="estimator changed"):
        validate(Ridge(alpha=2), store=store)
    with pytest.raises(cs.InputError, match="X differs"):
        validate(model, X + 1, store=store)


@pytest.mark.parametrize("cv", ["loo", ms.LeaveOneOut()])
def test_leave_one_out_keeps_no_list_of_splits(cv):
    rows = 1000
    job, _ = prepare(cs.cross_validate, LinearRegression(), np.zeros((rows, 1)), [0] * rows, cv=cv)
    assert len(pickle.dumps(job.method)) < 50 * rows


@pytest.mark.slow
def test_scikit_learn_is_not_needed():
    code = (
        "import sys; sys.modules['sklearn'] = None\n"
        "from tests.contract.cases import CASES\n"
        "print(CASES['validation-splitter'].run(2, scheduler='sync').status)"
    )
    assert python("-c", code, cwd=ROOT).stdout.strip() == "complete"


class OwnEntropy:
    def split(self, X, y):
        return [np.split(np.random.default_rng().permutation(len(y)), 2)]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"groups": np.arange(36) % 2}, "cv=5 needs at least 5 groups, but there are 2"),
        ({"groups": PATIENTS, "cv": ms.KFold(4)}, "group 'b' on both sides"),
        ({"groups": [None, *PATIENTS[1:]]}, "groups is missing at index 0"),
        ({"cv": ms.GroupKFold(3)}, "cv cannot split"),
        ({"cv": [(range(20), range(19, 36))]}, "index 19 on both sides"),
        ({"cv": [([0, 1], [36])]}, "positions from 0 to 35"),
        ({"cv": OwnEntropy()}, "other splits each time"),
        ({"cv": 1}, "cv must be"),
        ({"cv": "LOO"}, "Did you mean 'loo'"),
        ({"estimator": Ridge}, r"Ridge\(\)"),
        ({"estimator": StandardScaler()}, "no predict"),
        ({"estimator": Forecaster(lambda m: m[:1])}, "one number for each"),
        ({"y": Y[1:]}, "y has 35 rows, but X has 36"),
        ({"y": X}, "one value a row"),
        ({"y": [*Y[1:], "n/a"]}, "index 35 holds 'n/a'"),
        ({"y": [*Y[1:], math.inf]}, "infinite at index 35"),
        ({"y": "gain"}, "not a DataFrame"),
        ({"y": LABELS, "scoring": "rmse"}, "needs numbers"),
        ({"y": Y > 0, "scoring": "accuracy"}, "returned fractions"),
        ({"scoring": "crps"}, "predictive distribution"),
        ({"scoring": "rsme"}, "Did you mean 'rmse'"),
    ],
)
def test_bad_input(arguments, words):
    with pytest.raises(cs.InputError, match=words):
        validate(**arguments)


@pytest.mark.slow
def test_mcse_matches_the_spread_over_seeds():
    seeds = 300
    rows = pd.concat([validate(cv=3, repeats=20, seed=seed).summary() for seed in range(seeds)])
    excess = (rows["estimate"] - rows["estimate"].mean()) ** 2 - rows["mcse"] ** 2
    assert abs(excess.mean()) < 4 * stats.sem(excess)


@pytest.mark.slow
def test_intervals_cover_over_grouped_data_sets():
    """Sixty patients of five rows, whose mean is fitted to 48 of them."""
    sets, groups, covered = 400, np.arange(300) // 5, 0
    truth = math.sqrt(2 / math.pi * (2 + 1.2 / 48))
    for seed in range(sets):
        rng = np.random.default_rng(seed)
        y = rng.normal(size=60)[groups] + rng.normal(size=300)
        run = validate(X=np.zeros((300, 1)), y=y, groups=groups, scoring="mae", seed=seed)
        row = run.summary().iloc[0]
        covered += row["lower"] <= truth <= row["upper"]
    assert abs(covered / sets - 0.95) < 4 * math.sqrt(0.95 * 0.05 / sets)
