"""The type, the mask and the labels of an input never change a result unseen, in any method."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats
from sklearn.linear_model import LinearRegression

import compstat_dist as cs
from tests.stores import arrays

OPTIONS = {"seed": 1, "scheduler": "sync"}
RNG = np.random.default_rng(0)
X, Y = RNG.integers(90, 127, size=(2, 24))
LEVEL = cs.GaussianStateSpace(1, [[1], [1]], 1, 1, 100, 100)


def prior(simulator, **parts):
    return cs.Model({"m": stats.norm()}, simulator=simulator, **parts)


def said(run, words):
    return any(words in sentence for sentence in run.warnings)


def typed_abc(kind):
    model = prior(lambda t, rng: (110 + 5 * np.sign(t["m"]) + rng.integers(9, size=2)).astype(kind))
    return cs.abc_rejection(model, X[:2].astype(kind), draws=20, distance="mad", **OPTIONS)


def typed_inla(formula):
    return lambda kind: cs.inla(
        formula, pd.DataFrame({"x": X, "y": Y, "g": X % 2, "w": X[::-1]}).astype(kind), **OPTIONS
    )


TYPED = {
    "interaction": typed_inla("w ~ x:y + C(g)"),
    "power": typed_inla("w ~ I(x**10 / 1e20) + I(y - x)"),
    "var": lambda k: cs.bootstrap(X.astype(k), "var", n_resamples=99, **OPTIONS),
    "corr": lambda k: cs.bootstrap(np.c_[X, Y].astype(k), "corr", n_resamples=99, **OPTIONS),
    "signs": lambda k: cs.permutation_test((X[:8].astype(k),), kind="paired", **OPTIONS),
    "welch": lambda k: cs.permutation_test((X[:5].astype(k), Y[:5].astype(k)), "welch_t"),
    "kalman": lambda k: cs.kalman_filter(
        LEVEL, np.c_[X, Y].astype(k), times=np.arange(24, dtype=k)
    ),
    "validation": lambda k: cs.cross_validate(
        LinearRegression(), X[:, None], Y.astype(k), **OPTIONS
    ),
    "abc": typed_abc,
    "simulate": lambda k: cs.simulate(
        prior(lambda t, rng: rng.integers(90, 127, size=2).astype(k)), draws=50, **OPTIONS
    ),
    "integrate": lambda k: cs.integrate(
        lambda u: (127 * u).astype(int).astype(k), stats.uniform(), draws=500, **OPTIONS
    ),
}


@pytest.mark.parametrize("name", TYPED)
def test_no_type_changes_the_result(name):
    expected = TYPED[name](float).summary()
    for kind in (np.int8, np.uint8, np.int16, np.uint64, np.float16, np.longdouble):
        if name == "interaction" and np.dtype(kind).kind == "f":
            continue
        run = TYPED[name](kind)
        # Half precision blurs ties, which moves intervals and p-values, and a warning says so.
        blurred = kind is np.float16 and said(run, "count as ties")
        found, wanted = (t.iloc[:1, :2] if blurred else t for t in (run.summary(), expected))
        np.testing.assert_allclose(found, wanted, rtol=1e-9, err_msg=str(kind))
        assert arrays(run)  # xarray opens it


def test_nullable_columns_are_like_plain_ones():
    frame = pd.DataFrame({"y": Y / 3, "n": X, "site": ["a", "b", "c"] * 8, "old": X > 110})
    plain, nullable = (
        cs.inla(
            "y ~ site + n:old + C(old)", table, effects=[cs.latent.IID("n")], **OPTIONS
        ).summary()
        for table in (frame, frame.convert_dtypes())
    )
    pd.testing.assert_frame_equal(nullable, plain)


def test_an_unknown_family_is_not_taken_for_another():
    with pytest.raises(cs.InputError, match=r"'nbinomial'\. Choose from 'gaussian'"):
        cs.inla("y ~ 1", {"y": Y}, family="nbinomial")


MASKED = np.ma.masked_equal(
    np.where(np.arange(48) % 7 == 3, -999, np.r_[X, Y]).reshape(24, 2), -999
)


@pytest.mark.parametrize("listed", [list, lambda rows: [list(row) for row in rows]])
def test_a_list_keeps_its_masks(listed):
    rows, omit = listed(MASKED), {"nan_policy": "omit", "n_resamples": 99, **OPTIONS}
    for fit in (lambda x: cs.kalman_filter(LEVEL, x), lambda x: cs.bootstrap(x, "corr", **omit)):
        pd.testing.assert_frame_equal(fit(rows).summary(), fit(MASKED).summary())
    with pytest.raises(cs.InputError, match="X has masked values"):
        cs.cross_validate(LinearRegression(), rows, Y)
    with pytest.raises(cs.InputError, match=r"observed\[1, 1\] is nan"):
        cs.abc_rejection(prior(lambda t, rng: np.ones((24, 2))), rows)
    for fails in (
        lambda: cs.simulate(prior(lambda t, rng: rows), **OPTIONS),
        lambda: cs.bootstrap(X, lambda x: rows, **OPTIONS),
        lambda: cs.monte_carlo_test(np.c_[X, Y], "corr", lambda x, rng: rows, **OPTIONS),
    ):
        with pytest.raises(cs.UserCodeError, match="returned NaN"):
            fails()


def test_rows_and_times_are_matched_by_label():
    frame = pd.DataFrame({"a": X, "b": Y})
    rows = [row[::-1] if number % 2 else row for number, row in frame.iterrows()]
    assert cs.kalman_filter(LEVEL, rows).summary().equals(cs.kalman_filter(LEVEL, frame).summary())
    with pytest.raises(cs.InputError, match="times has the index of observed in another order"):
        cs.kalman_filter(LEVEL, frame, times=pd.Series(range(24), frame.index[::-1]))


INDEXES = [pd.Index(["a", "b", "c"]), pd.Index([7, 30, 11]), pd.Index(range(3), name="site")]
CONTAINERS = {
    "frame": lambda series: series.to_frame("y"),
    "dict": lambda series: {"y": series},
    "array": lambda series: xr.DataArray(series, dims="site"),
}


@pytest.mark.parametrize("index", INDEXES, ids=["text", "numbers", "named"])
@pytest.mark.parametrize("container", CONTAINERS)
def test_rows_in_varying_order_are_matched_by_label(container, index):
    wrap, values = CONTAINERS[container], pd.Series([1.0, 2, 4], index)
    model = prior(lambda t, rng: wrap(values.iloc[rng.permutation(3)]))
    stored = cs.simulate(model, draws=30, **OPTIONS)
    assert sorted(stored.summary()["estimate"]) == [1, 2, 4] and not stored.warnings
    for source in (model, stored)[: 1 + (container != "array")]:
        run = cs.abc_rejection(source, wrap(values), draws=30, simulations=30, **OPTIONS)
        assert run.tree["sample_stats/distance"].max() == 0
    if container != "frame":

        def statistic(x):
            return wrap(values.iloc[np.argsort(x[:3])])

        assert (cs.bootstrap(X, statistic, n_resamples=30, **OPTIONS).summary()["sd"] == 0).all()


def test_labels_that_cannot_be_matched_are_not_pooled_in_silence():
    def sorted_rows(theta, rng):
        return pd.DataFrame({"y": rng.random(3)}).sort_values("y")

    assert said(cs.simulate(prior(sorted_rows), draws=20, **OPTIONS), "pooled by position")
    shuffled = prior(
        lambda t, rng: 0, derived=lambda t: {"d": pd.Series([t["m"], 0], ["a", "b"]).sort_values()}
    )
    with pytest.raises(cs.InputError, match="labels of 'd' come in varying order"):
        cs.simulate(shuffled, draws=50, **OPTIONS)


@pytest.mark.parametrize(
    ("simulator", "unread"),
    [
        (lambda theta, rng: theta["n"], True),
        (lambda theta, rng: theta["n"] + theta.get("effect", 0), True),
        (lambda theta, rng: theta["n"] + theta.get("efect"), False),
        (lambda theta, rng: (lambda n, efect: n)(**theta), False),
        (lambda theta, rng: sum(dict(theta).values()), False),
    ],
)
def test_a_setting_that_is_never_read_is_named(simulator, unread):
    grid = pd.DataFrame({"n": [10, 20], "efect": [0, 0.5]})
    assert said(cs.simulate(simulator, given=grid, draws=5), "never read 'efect'") == unread


class Sorting:
    def fit(self, X, y):
        return self

    def predict(self, X):
        return X["a"].sort_values()


FALLING = pd.DataFrame({"a": np.arange(12.0)[::-1], "b": np.arange(12.0)})
REORDERED = {
    "predictions": lambda: cs.cross_validate(Sorting(), FALLING, FALLING["a"], cv=2, **OPTIONS),
    "observation noise": lambda: cs.kalman_filter(
        cs.GaussianStateSpace(1, [[1], [1]], 1, pd.Series({"b": 9, "a": 1}), 0, 1), FALLING
    ),
    "precision": lambda: cs.inla(
        "b ~ 1",
        FALLING.assign(k=np.arange(12) % 3),
        effects=[cs.latent.Generic("k", pd.DataFrame(np.diag([1, 2, 3])).iloc[::-1, ::-1])],
    ),
    "integrand": lambda: cs.integrate(
        lambda x: pd.DataFrame({"a": x, "b": x + 9})[["a", "b"] if x[0] > 0 else ["b", "a"]],
        stats.norm(),
        draws=2000,
        batch=50,
        **OPTIONS,
    ),
    "pointwise terms": lambda: cs.mcmc(
        prior(None, log_likelihood=lambda t: pd.Series({"a": t["m"], "b": -t["m"]}).sort_values()),
        pointwise=True,
        **OPTIONS,
    ),
}


@pytest.mark.parametrize("name", REORDERED)
def test_labels_in_another_order_are_refused_where_values_go_by_position(name):
    with pytest.raises(cs.InputError, match=r"(another|varying) order"):
        REORDERED[name]()


def test_a_masked_constraint_is_not_met_and_a_masked_prior_is_refused():
    model = prior(
        lambda t, rng: t["m"], constraint=lambda t: np.ma.log(t["m"]) < 0, vectorized=True
    )
    assert cs.simulate(model, draws=200, **OPTIONS).tree["simulations/m"].min() > 0
    with pytest.raises(cs.InputError, match="masked"):
        cs.Model({"m": stats.norm(np.ma.masked_equal([1, -999], -999))})


def test_more_levels_than_memory_holds_are_refused():
    with pytest.raises(cs.InputError, match="levels may list at most"):
        cs.inla("b ~ 1", FALLING, effects=[cs.latent.IID("a", levels=range(10**10))])
