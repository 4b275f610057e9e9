"""Paired tests, tests of association, strata and clusters, and Monte Carlo tests."""

import itertools
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import compstat_dist as cs
from tests.methods.resampling.test_permutation import batched_difference, difference, pvalue, welch

A, B = np.random.default_rng(0).normal([[0.7], [0]], size=(2, 10)).round(1)
TRIAL = pd.DataFrame({"extra": [*A, *B], "group": np.repeat([1, 2], 10), "ID": [*range(10)] * 2})
LONG = {"value": "extra", "by": "group"}
permute = partial(cs.permutation_test, seed=1, scheduler="sync")


def null(*arguments, **options):
    return np.sort(permute(*arguments, **options).tree["replicates/statistic"])


def of_frame(frame):
    return frame["extra"].to_numpy() @ np.where(frame["group"] == 1, 1, -1)


@pytest.mark.parametrize(
    ("data", "options"),
    [
        ((A, B), {}),
        ((A, B), {"statistic": lambda a, b: stats.sem(a - b) ** -1 * np.mean(a - b)}),
        ((A, B), {"statistic": batched_difference}),
        (A - B, {}),
        ((A - B,), {"statistic": np.mean}),
        (np.column_stack([A, B]), {}),
        (pd.DataFrame({"id": range(10), "b": B, "a": A}), {"columns": ["a", "b"]}),
        (TRIAL, LONG),
        (TRIAL.sample(frac=1, random_state=0), LONG | {"strata": "ID"}),
        (TRIAL.sample(frac=1, random_state=0), LONG | {"clusters": "ID"}),
        (TRIAL.sample(frac=1, random_state=0), LONG | {"strata": "ID", "kind": "independent"}),
        (TRIAL[::-1], {"statistic": of_frame, "by": "group", "strata": "ID"}),
    ],
)
def test_pairs_in_every_form(data, options):
    tenths = np.round(10 * (A - B))
    sums = np.array(list(itertools.product([1, -1], repeat=10))) @ tenths
    expected = np.mean(abs(sums) >= abs(tenths.sum()))
    run = permute(data, **{"kind": "paired"} | options)
    assert run.summary().loc["pvalue", ["estimate", "mcse"]].tolist() == [expected, 0]
    assert ["paired by their order" in w for w in run.warnings] == [True] * (options == LONG)


def test_students_sleep_data_are_enumerated_on_workers(reference, three_workers):
    sleep = cs.read_table(reference / "sleep.csv")
    found = partial(pvalue, sleep, **LONG, n_resamples=184_756, scheduler=three_workers)
    assert (found(kind="paired", strata="ID"), found()) == (4 / 1024, 15048 / 184_756)


def test_three_paired_samples_agree_with_scipy():
    def trend(a, b, c):
        return np.median(a - 2 * b + 5 * c)

    data = tuple(np.random.default_rng(0).normal(size=(3, 4)))
    theirs = stats.permutation_test(data, trend, permutation_type="samples").null_distribution
    assert_allclose(null(data, trend, kind="paired"), np.sort(theirs))


def correlation(x, y, axis=-1):
    return stats.pearsonr(x, y, axis=axis).statistic


@pytest.mark.parametrize("alternative", ["two-sided", "greater", "less"])
def test_association_agrees_with_scipy(alternative):
    x, y = A[:6], np.array([2.0, 0, 1, 1, 0, 9])
    theirs = stats.permutation_test(
        (y,), partial(correlation, x), permutation_type="pairings", alternative=alternative
    )
    frame = pd.DataFrame({"x": x, "y": y})
    found = partial(pvalue, kind="association", alternative=alternative)
    assert [
        found((x, y), "corr"),
        found((x, y), correlation),
        found(np.column_stack([y, x]), "corr"),
        found(frame, "corr", value="x", by="y"),
        found(frame, lambda f: f["x"] @ f["y"], by="y"),
        found(y, lambda moved: x @ moved),
    ] == pytest.approx([theirs.pvalue] * 6)


@pytest.mark.parametrize(
    "options",
    [
        {"kind": "paired"},
        {"kind": "association", "statistic": "corr", "strata": np.arange(10) % 2},
        {"strata": np.arange(10) // 3},
        {"clusters": np.arange(20) * 11 // 20 + (np.arange(20) > 9)},
        {"kind": "paired", "clusters": [0, 0, 1, 2, 3, 4, 5, 6, 7, 0]},
    ],
)
def test_a_sample_of_arrangements_has_the_distribution_of_all(options):
    data = tuple(np.random.default_rng(0).normal(size=(2, 10)))
    every = null(data, **options)
    some = null(data, n_resamples=len(every) - 1, **options)
    assert set(some.round(9)) <= set(every.round(9))
    assert stats.ks_2samp(some, every).pvalue > 1e-4


@pytest.mark.parametrize(("name", "plain"), [("mean_difference", difference), ("welch_t", welch)])
def test_whole_clusters_change_groups(name, plain):
    wards = np.array([0, 1, 1, 2, 2, 2, 3, 4, 4, 0])
    frame = pd.DataFrame({"y": A, "ward": wards, "arm": np.isin(wards, [1, 3])})
    splits = (np.isin(wards, chosen) for chosen in itertools.combinations(range(5), 3))
    expected = np.sort([plain(A[first], A[~first]) for first in splits])
    design = {"by": "arm", "clusters": "ward"}
    for statistic in (name, plain):
        assert_allclose(null(frame, statistic, value="y", **design), expected)
    whole = null(frame, lambda f: plain(f["y"][~f["arm"]], f["y"][f["arm"]]), **design)
    assert_allclose(whole, expected)
    assert (
        "no data could give a p-value below 0.2" in permute(frame, value="y", **design).warnings[0]
    )


def test_clusters_change_groups_within_strata():
    frame = pd.DataFrame({"y": TRIAL["extra"][:16], "c": np.arange(16) // 2})
    frame = frame.assign(arm=frame["c"] % 2, site=frame["c"] // 4)
    means = frame.groupby("c").mean()
    design = {"value": "y", "by": "arm", "strata": "site"}
    assert_allclose(null(frame, clusters="c", **design), null(means, **design), atol=1e-12)
    assert len(null(means, **design)) == 36


def test_clusters_of_pairs_flip_together():
    clusters = np.array([0, 1, 2, 0, 1, 2, 3, 3, 3, 0])
    signs = np.array(list(itertools.product([1, -1], repeat=4)))[:, clusters]
    expected = np.sort(signs @ (A - B) / 10)
    for data, statistic in (((A, B), "mean_difference"), ((A, B), difference), (A - B, "mean")):
        assert_allclose(null(data, statistic, kind="paired", clusters=clusters), expected)


def test_association_moves_whole_clusters():
    orders = list(map(list, itertools.permutations(range(3))))
    found = partial(null, statistic="corr", kind="association")
    equal, unequal, dose = np.arange(9) // 3, np.array([0, 1, 1, 2, 2, 2, 1, 1, 0]), B[:3]
    blocks = [correlation(A[:9], B[:9].reshape(3, 3)[order].ravel()) for order in orders]
    assert_allclose(found((A[:9], B[:9]), clusters=equal), np.sort(blocks))
    doses = [correlation(A[:9], dose[order][unequal]) for order in orders]
    assert_allclose(found((A[:9], dose[unequal]), clusters=unequal), np.sort(doses))
    with pytest.raises(cs.InputError, match="clusters of different sizes"):
        found((A[:9], B[:9]), clusters=unequal)


def test_a_missing_value_takes_its_pair_along():
    gaps = TRIAL.assign(extra=TRIAL["extra"].mask(TRIAL.index.isin([0, 19])))
    expected = null((A[1:9], B[1:9]), kind="paired")
    for data, options in ((gaps, LONG), (tuple(gaps["extra"].to_numpy().reshape(2, 10)), {})):
        assert_allclose(null(data, kind="paired", nan_policy="omit", **options), expected)


def test_ties_follow_the_coarsest_sample():
    a, b = np.float32([0.1, 0.2]), np.float64([0.3, 0])
    assert [pvalue((a, b), alternative=side) for side in ("less", "greater")] == [4 / 6] * 2


@pytest.mark.parametrize("alternative", ["two-sided", "greater", "less"])
def test_a_monte_carlo_test_agrees_with_the_t_test(alternative):
    def t(x):
        return x.mean() / x.std(ddof=1) * np.sqrt(len(x))

    options = {"alternative": alternative, "seed": 1, "scheduler": "sync", "n_resamples": 4000}
    run = cs.monte_carlo_test(A, t, lambda x, rng: rng.normal(size=len(x)), **options)
    row = run.summary().loc["pvalue"]
    exact = stats.ttest_1samp(A, 0, alternative=alternative).pvalue
    assert abs(row["estimate"] - exact) < 4 * row["mcse"]


@pytest.mark.parametrize(
    "options", [{"kind": "paired"}, {"kind": "association", "statistic": "corr"}]
)
def test_matched_samples_whose_indexes_disagree_are_refused(options):
    with pytest.raises(cs.InputError, match=r"data\[1\] has the index of data\[0\] in another"):
        permute((pd.Series(A), pd.Series(B).sort_values()), **options)
    halves = TRIAL["extra"][:10], TRIAL["extra"][10:]
    assert pvalue(halves, n_resamples=99, **options) == pvalue((A, B), n_resamples=99, **options)


def test_strata_that_do_not_name_the_pairs_are_flagged():
    run = permute(TRIAL, **LONG, kind="paired", strata=TRIAL["ID"] // 5)
    assert ["A stratum holds several pairs" in sentence for sentence in run.warnings] == [True]
