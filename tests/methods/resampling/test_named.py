"""Each compiled statistic against NumPy or SciPy."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import compstat_dist as cs
from compstat_dist.methods.resampling import jackknife
from compstat_dist.methods.resampling.clusters import Clusters
from compstat_dist.methods.resampling.data import Samples
from compstat_dist.methods.resampling.deletions import Deletions
from compstat_dist.methods.resampling.named import NAMED
from compstat_dist.methods.resampling.schemes import WithReplacement

PLAIN = {
    "mean": np.mean,
    "median": np.median,
    "var": lambda x: np.var(x, ddof=1),
    "std": lambda x: np.std(x, ddof=1),
    "corr": lambda xy: np.corrcoef(xy.T)[0, 1],
    "ratio_of_means": lambda xy: xy[:, 0].mean() / xy[:, 1].mean(),
    "mean_difference": lambda a, b: a.mean() - b.mean(),
    "welch_t": lambda a, b: stats.ttest_ind(a, b, equal_var=False).statistic,
    "quantile": lambda x: np.quantile(x, 0.5),
    "t": lambda x: stats.ttest_1samp(x, 0).statistic,
    "spearman": lambda xy: stats.spearmanr(xy).statistic,
    "ratio_difference": lambda a, b: a[:, 0].sum() / a[:, 1].sum() - b[:, 0].sum() / b[:, 1].sum(),
    "rank_sum": lambda a, b: np.sign(area(a, b) - 0.5) * stats.kruskal(a, b).statistic ** 0.5,
    "auc": lambda a, b: area(a, b),
    "f": lambda *samples: stats.f_oneway(*samples).statistic,
    "kruskal": lambda *samples: stats.kruskal(*samples).statistic,
}
EACH_COLUMN = [name for name, kind in NAMED.items() if kind.columns == 1]


def area(a, b):
    return (1 + np.sign(a[:, None] - b).mean()) / 2


def levels_for(statistic):
    return {"q": 0.5} if statistic == "quantile" else {}


def samples_for(name):
    """Multiples of 2⁻²⁰, to which 10⁹ can be added exactly."""
    rng, kind = np.random.default_rng(0), NAMED[name]
    shapes = [(size, 2) if kind.columns == 2 else size for size in (23, 14)[: kind.samples]]
    return tuple(np.round(rng.exponential(size=shape) * 2**20) / 2**20 for shape in shapes)


def replicates(data, name, count=300, method=cs.bootstrap):
    run = method(data, name, n_resamples=count, seed=1, scheduler="sync")
    return run.tree["replicates/statistic"].to_numpy()


@pytest.mark.parametrize("name", NAMED)
def test_the_kernel_agrees_on_the_same_picks(name):
    data = Samples(samples_for(name))
    picks = WithReplacement(data.sizes).pick(0, 50, np.random.default_rng(1))
    expected = [PLAIN[name](*arguments) for arguments in data.arguments(picks)]
    assert_allclose(NAMED[name](data).evaluate(picks)[:, 0], expected, rtol=1e-11, atol=1e-13)


@pytest.mark.parametrize("name", EACH_COLUMN)
@pytest.mark.parametrize("clustered", [False, True])
def test_many_columns_at_once_agree_with_each_alone(name, clustered):
    samples = [np.column_stack([x, 1e6 + np.round(3 * x), -1e-9 * x**2]) for x in samples_for(name)]
    clusters = [Clusters(np.arange(len(x)) % 7) for x in samples] * clustered
    data = Samples(samples, clusters)
    picks = WithReplacement(data.sizes).pick(0, 20, np.random.default_rng(1))
    expected = [
        [PLAIN[name](*(x[:, column] for x in arguments)) for column in range(3)]
        for arguments in data.arguments(picks)
    ]
    assert_allclose(NAMED[name](data, list("abc")).evaluate(picks), expected, rtol=1e-7, atol=1e-30)


def test_quantiles_are_numpys():
    x, levels = np.round(np.random.default_rng(0).normal(size=(31, 2)), 1), [0, 0.1, 0.75, 1]
    table = cs.bootstrap(x, "quantile", q=levels, n_resamples=9, seed=1).summary()
    assert table.index[1] == "statistic[0], q=0.1"
    assert_allclose(table["estimate"], np.quantile(x, levels, axis=0).T.ravel())


@pytest.mark.parametrize("name", NAMED)
def test_estimate_and_jackknife_equal_those_of_a_function(name):
    named, plain = (
        cs.bootstrap(samples_for(name), s, n_resamples=2, seed=1, **levels_for(s)).tree
        for s in (name, PLAIN[name])
    )
    for path in ("original/statistic", "jackknife/statistic", "jackknife/stratum"):
        assert_allclose(named[path], plain[path], rtol=1e-11)


@pytest.mark.parametrize("name", ["var", "std", "corr", "mean_difference", "welch_t"])
def test_an_offset_of_a_billion_changes_nothing(name):
    near, far = (
        cs.bootstrap(data, name, n_resamples=300, seed=1, scheduler="sync").tree
        for data in (samples_for(name), tuple(x + 1e9 for x in samples_for(name)))
    )
    for path in ("replicates/statistic", "jackknife/statistic"):
        assert_allclose(far[path], near[path], rtol=1e-11, atol=1e-13)


def test_a_mean_near_a_billion_is_right_to_its_last_digit():
    (x,) = samples_for("mean")
    error = replicates(x + 1e9, "mean") - 1e9 - replicates(x, "mean")
    assert np.abs(error).max() <= np.spacing(1e9)


@pytest.mark.parametrize("scale", [2.0**-600, 2.0**600])
@pytest.mark.parametrize(("name", "power"), [("std", 1), ("corr", 0), ("welch_t", 0)])
def test_squares_neither_overflow_nor_vanish(name, power, scale):
    data = samples_for(name)
    scaled = replicates(tuple(x * scale for x in data), name)
    assert_allclose(scaled / scale**power, replicates(data, name))


def test_resamples_without_the_outlier_keep_their_small_variance():
    data = Samples([np.array([0.001, 0.002, 0.004, 1e9, 1e9 + 1, 1e9 + 3])])
    picks = WithReplacement(data.sizes).pick(0, 1000, np.random.default_rng(1))
    expected = np.array([np.var(x - x[0], ddof=1) for (x,) in data.arguments(picks)])
    assert expected.min() < 1e-5
    assert_allclose(NAMED["var"](data).evaluate(picks)[:, 0], expected, rtol=1e-12)


@pytest.mark.parametrize("n", [2, 3, 4, 5, 6])
def test_the_median_has_the_distribution_of_all_resamples(n):
    x = 3.0 ** np.arange(n)[::-1]
    values, ways = np.unique(
        np.median(list(itertools.product(x, repeat=n)), axis=1), return_counts=True
    )
    seen, counts = np.unique(replicates(x, "median", 200_000), return_counts=True)
    assert seen.tolist() == values.tolist()
    assert stats.chisquare(counts, ways / n**n * 200_000).pvalue > 1e-4


@pytest.mark.parametrize("name", [name for name in NAMED if NAMED[name].samples != 1])
@pytest.mark.parametrize("sizes", [(3, 5), (5, 3)])
def test_permuted_values_equal_those_of_a_function(name, sizes):
    data = tuple(x[:size] for x, size in zip(samples_for(name), sizes, strict=True))
    named, plain = (replicates(data, s, 56, cs.permutation_test) for s in (name, PLAIN[name]))
    assert_allclose(named, plain, rtol=1e-11, atol=1e-13)


def designs_for(name):
    rng = np.random.default_rng(1)
    sizes = [len(sample) for sample in samples_for(name)]
    clusters = tuple(10 * j + rng.permutation(size) % 6 for j, size in enumerate(sizes))
    return {
        "clusters": {"clusters": clusters},
        "strata": {"strata": tuple(rng.integers(3, size=size) for size in sizes)},
        "both": {"clusters": clusters, "strata": tuple(labels % 2 for labels in clusters)},
        "blocks": {"block_length": 3},
    }


@pytest.mark.parametrize(
    ("design", "name"),
    [
        (design, name)
        for design, name in itertools.product(designs_for("mean"), NAMED)
        if design != "both" or not NAMED[name].takes_weights  # which is then a survey's
    ],
)
def test_every_design_has_the_jackknife_of_a_function(name, design):
    options = designs_for(name)[design] | {"n_resamples": 2, "seed": 1, "scheduler": "sync"}
    named, plain = (
        cs.bootstrap(samples_for(name), s, **options, **levels_for(s)).tree
        for s in (name, PLAIN[name])
    )
    for path in ("original/statistic", *(f"jackknife/{n}" for n in ("statistic", "kept"))):
        assert_allclose(named[path], plain[path], rtol=1e-11)


@pytest.mark.parametrize("name", NAMED)
def test_whole_clusters_agree_on_the_same_picks(name):
    samples = samples_for(name)
    data = Samples(samples, [Clusters(np.arange(len(x)) ** 2 % 7 % 4) for x in samples])
    picks = WithReplacement(data.sizes).pick(0, 50, np.random.default_rng(1))
    expected = [PLAIN[name](*arguments) for arguments in data.arguments(picks)]
    assert_allclose(NAMED[name](data).evaluate(picks)[:, 0], expected, rtol=1e-11, atol=1e-13)


@pytest.mark.parametrize(
    "x",
    [
        np.array([0.3, 1.1, -0.4]),
        np.array([1.0, 3, 3, 2, 3, 3, 9, 3, 4]),
        np.array([0.1, 0.5, 1e12, 0.2, 0.9]),
        1e9 + np.array([5, 80, 33, 2, 71, 9]) / 8,
    ],
)
@pytest.mark.parametrize("name", ["mean", "median", "var", "corr"])
def test_closed_forms_match_deleting_each_row(name, x):
    near = x if name in ("mean", "median") else x - x[0]
    if name == "corr":
        x, near = (np.column_stack([own, np.arange(len(x)) ** 2.0]) for own in (x, near))
    run = cs.bootstrap(x, name, n_resamples=1, seed=2, scheduler="sync", on_error="record")
    expected = [PLAIN[name](np.delete(near, row, axis=0)) for row in range(len(x))]
    assert_allclose(run.tree["jackknife/statistic"], expected, rtol=1e-12, atol=1e-12)


def test_a_column_left_constant_has_no_correlation():
    data = Samples([np.array([[0.1, 1], [0.1, 2], [0.7, 3], [0.1, 5]])])
    values = NAMED["corr"](data).without(Deletions([4], np.zeros(4, int)), data.original())
    assert np.isnan(values[0]).tolist() == [False, False, True, False]


@pytest.mark.parametrize("name", ["mean", "var", "mean_difference"])
def test_the_jackknife_of_a_very_large_sample_leaves_out_groups(name, monkeypatch):
    rng = np.random.default_rng(0)
    data = (rng.lognormal(size=6001), rng.normal(size=3000))[: NAMED[name].samples]
    options = {"n_resamples": 200, "standard_error": "jackknife", "seed": 1}
    single = cs.bootstrap(data, name, **options)
    monkeypatch.setattr(jackknife, "_MOST_NAMED", 2000)
    grouped = cs.bootstrap(data, name, scheduler="sync", **options)
    assert 1400 < grouped.tree["jackknife"].sizes["deletion"] <= 2000
    errors = [run.tree["original/standard_error"].item() for run in (single, grouped)]
    assert errors[1] == pytest.approx(errors[0], rel=4 / np.sqrt(2 * 1400))
    assert_allclose(
        grouped.summary().iloc[0, :4], single.summary().iloc[0, :4], atol=errors[0] / 10
    )
