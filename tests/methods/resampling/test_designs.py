"""The bootstrap of clusters, strata, series and simulated data, and its further intervals."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import signal, stats

import compstat_dist as cs
from tests.methods.resampling.test_bootstrap import HOURS, acceleration_of

bootstrap = partial(cs.bootstrap, seed=1, scheduler="sync")
WARDS = pd.DataFrame({"y": np.tile([0.0, 1, 2, 7], 10), "ward": list("abcd") * 10})


def assert_sd(run, expected):
    row = run.summary().iloc[0]
    assert abs(row["sd"] - expected) < 4 * row["mcse"]


@pytest.mark.parametrize(
    "call",
    [
        partial(bootstrap, WARDS, "mean", clusters="ward"),
        partial(bootstrap, WARDS, np.mean, clusters="ward", columns="y"),
        partial(bootstrap, WARDS, lambda f: f["y"].mean(), clusters="ward", n_resamples=1500),
        partial(bootstrap, list(WARDS["y"]), "mean", clusters=list(WARDS["ward"])),
    ],
)
def test_clusters_are_the_units(call):
    run = call()
    assert_sd(run, 1.3463)
    assert acceleration_of(run) == pytest.approx(acceleration_of(bootstrap([0, 1, 2, 7], "mean")))
    assert any("only 4 clusters" in sentence for sentence in run.warnings)


def test_the_same_rows_as_units_give_a_third_of_that():
    assert_sd(bootstrap(WARDS["y"], "mean"), 0.4257)


def test_each_drawn_cluster_is_whole_and_has_a_fresh_label():
    frame = pd.DataFrame({"id": list("abcbcc"), "size": [1, 2, 3, 2, 3, 3]}, index=[5] * 6)

    def count(sample):
        assert sample.index.is_unique or len(sample) == 6
        clusters = sample.groupby("id")["size"]
        assert clusters.size().equals(clusters.first())
        return clusters.ngroups

    run = bootstrap(frame, count, clusters="id", n_resamples=30)
    assert set(run.tree["replicates/statistic"].values) == {3}


@pytest.mark.parametrize("statistic", ["mean", np.mean])
def test_strata_remove_the_variation_between_them(statistic):
    rng = np.random.default_rng(0)
    strata = rng.integers(3, size=90)
    y = 100 * strata + rng.exponential(size=90)
    u = y - pd.Series(y).groupby(strata).transform("mean").to_numpy()
    run = bootstrap(y, statistic, strata=strata)
    assert_sd(run, np.sqrt(u @ u) / 90)
    assert acceleration_of(run) == pytest.approx((u**3).sum() / 6 / (u @ u) ** 1.5, rel=0.02)
    assert run.warnings == []


def test_clusters_within_strata():
    totals = np.array([[0.0, 1, 5], [40, 42, 50]])
    frame = pd.DataFrame({"y": totals.repeat(2), "c": np.arange(12) // 2, "s": np.arange(12) // 6})
    run = bootstrap(frame.sample(frac=1, random_state=0), "mean", clusters="c", strata="s")
    assert_sd(run, np.sqrt(3 * totals.var(axis=1, ddof=1).sum()) / 6)


def test_a_long_table_gives_the_samples_of_a_tuple():
    long = pd.DataFrame({"y": HOURS, "g": list("ba") * 6})
    split = bootstrap(long, "mean_difference", value="y", by="g")
    assert split.summary().equals(bootstrap((HOURS[1::2], HOURS[::2]), "mean_difference").summary())


def test_regression_coefficients_have_their_sandwich_errors():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=2000)
    frame = pd.DataFrame({"x": x, "y": 1 + 2 * x + x * rng.normal(size=2000)})

    def fit(f):
        return dict(zip(["slope", "intercept"], np.polyfit(f["x"], f["y"], 1), strict=True))

    design = np.column_stack([x, np.ones(2000)])
    weights = np.linalg.pinv(design) * (frame["y"].to_numpy() - design @ [*fit(frame).values()])
    summary = bootstrap(frame, fit, n_resamples=1000).summary()
    assert list(summary.index) == ["slope", "intercept"]
    assert (abs(summary["sd"] - np.linalg.norm(weights, axis=1)) < 4 * summary["mcse"]).all()


@pytest.mark.parametrize("kind", ["moving", "circular", "stationary"])
def test_blocks_agree_with_arch(kind):
    peers = pytest.importorskip("arch.bootstrap")
    x = signal.lfilter([1], [1, -0.7], np.random.default_rng(0).normal(size=203))
    peer = getattr(peers, kind.title() + ("" if kind == "stationary" else "Block") + "Bootstrap")
    theirs = peer(10, x, seed=1).apply(np.mean, 4000)[:, 0]
    ours = bootstrap(x, "mean", block_length=10, block_kind=kind, n_resamples=50_000)
    assert stats.ks_2samp(ours.tree["replicates/statistic"], theirs).pvalue > 1e-4
    assert ours.summary()["sd"].item() > 1.5 * stats.sem(x)


def standard_error(x, axis=-1):
    return x.std(axis, ddof=1) / np.sqrt(x.shape[axis])


@pytest.mark.parametrize("interval", ["normal", "basic", "percentile", "bca", "studentized"])
def test_intervals_agree_with_arch(interval):
    peers = pytest.importorskip("arch.bootstrap")
    x, count = np.random.default_rng(0).exponential(size=40), 4000
    theirs = peers.IIDBootstrap(x, seed=1).conf_int(
        np.mean,
        count,
        method=interval.removesuffix("al"),
        size=0.9,
        std_err_func=lambda _, sample: np.array([standard_error(sample)]),
    )
    run = bootstrap(x, "mean", standard_error="jackknife", n_resamples=count)
    row = run.summary(0.9, interval=interval).iloc[0]
    errors = np.sqrt(2) * row[["mcse_lower", "mcse_upper"]].to_numpy()
    assert (abs(row[["lower", "upper"]].to_numpy() - theirs[:, 0]) < 4 * errors).all()


def test_the_jackknife_standard_error_of_a_mean_is_the_usual_one():
    call = partial(bootstrap, HOURS, np.mean, n_resamples=300)
    jackknifed, given = (call(standard_error=how).tree for how in ("jackknife", standard_error))
    for path in ("original/standard_error", "replicates/standard_error"):
        assert_allclose(jackknifed[path], given[path], rtol=1e-10)


def test_standard_errors_belong_to_their_own_resample():
    def both(x):
        return {"a": x.mean(), "b": x.max()}

    def errors(x):
        return {"b": 2 * x.max(), "a": 2 * x.mean()}

    tree = bootstrap(HOURS, both, standard_error=errors, n_resamples=50).tree
    for group in ("original", "replicates"):
        assert_allclose(tree[group]["standard_error"], 2 * tree[group]["statistic"])


def test_the_jackknife_standard_error_is_over_clusters():
    run = bootstrap(WARDS, "mean", clusters="ward", standard_error="jackknife")
    assert run.tree["original/standard_error"].item() == pytest.approx(stats.sem([0, 1, 2, 7]))
    assert any("is 0 in over 1%" in sentence for sentence in run.warnings)


def exponential(x, rng):
    return rng.exponential(np.mean(x), len(x))


def test_the_parametric_bootstrap_of_an_exponential_mean():
    run = bootstrap(HOURS, "mean", simulator=exponential, standard_error=np.mean, n_resamples=4000)
    mean, ratio = np.mean(HOURS), stats.gamma(12, scale=1 / 12).ppf([0.025, 0.975])
    assert_sd(run, mean / np.sqrt(12))
    for interval, exact in ((None, mean * ratio), ("studentised", mean / ratio[::-1])):
        row = run.summary(interval=interval).iloc[0].to_numpy()
        assert (abs(row[2:4] - exact) < 4 * row[6:]).all()
    assert run.warnings == []
    with pytest.raises(cs.InputError, match="BCa needs a jackknife"):
        run.summary(interval="bca")


def test_a_simulator_gets_a_copy_of_the_same_kind_and_may_fail():
    def redraw(pair, rng):
        frame, series = pair
        assert frame["y"].tolist() == HOURS
        frame["y"] = rng.normal(size=12) if rng.random() < 0.8 else np.nan
        return frame, series.to_numpy()

    data = (pd.DataFrame({"y": HOURS}), pd.Series(HOURS))
    options = {"simulator": redraw, "n_resamples": 200, "on_error": "record"}
    run = bootstrap(data, lambda a, b: a["y"].sum() + b.iloc[0], **options)
    assert stats.binomtest(run.tree["failures"].sizes["failure"], 200, 0.2).pvalue > 1e-4
    assert "the simulator, on resample" in run.warnings[0]


@pytest.mark.parametrize("gap", [np.nan, None, np.ma.masked])
def test_missing_values_are_dropped_on_request_and_counted(gap):
    data = [*HOURS[:3], gap, *HOURS[3:], gap]
    if gap is np.ma.masked:
        data = np.ma.masked_equal([-9 if x is gap else x for x in data], -9)
    run = bootstrap(data, "mean", nan_policy="omit")
    assert run.summary().equals(bootstrap(HOURS, "mean").summary())
    assert run.warnings[0].startswith("2 rows were left out")


def test_only_the_columns_in_use_count_as_missing():
    frame = WARDS.assign(note=None, ward=WARDS["ward"].where(WARDS.index > 0))
    run = bootstrap(frame, "mean", columns="y", clusters="ward", nan_policy="omit")
    assert run.summary()["estimate"].item() == pytest.approx(WARDS["y"][1:].mean())
    assert run.tree.attrs["result"]["dropped"] == 1


def test_other_clusters_are_another_job(store):
    bootstrap(HOURS, "mean", clusters=np.arange(12) // 2, n_resamples=9, store=store)
    with pytest.raises(cs.InputError, match="clusters differs"):
        bootstrap(HOURS, "mean", clusters=np.arange(12) % 6, store=store)


@pytest.mark.parametrize(
    ("sizes", "words"),
    [
        (([5] * 3, [5] * 40), ["only 3 clusters in one sample"]),
        (([5] * 15, [200] + [5] * 20), ["count as about 2 equal ones"]),
        (([5] * 15, [4, 6] * 10), []),
    ],
)
def test_each_sample_needs_enough_clusters_of_like_size(sizes, words):
    data = tuple(np.random.default_rng(0).normal(size=sum(own)) for own in sizes)
    clusters = np.repeat(np.arange(sum(map(len, sizes))), np.concatenate(sizes))
    run = bootstrap(data, "mean_difference", clusters=clusters)
    assert all(part in sentence for part, sentence in zip(words, run.warnings, strict=True))


@pytest.mark.parametrize(("denominator", "flagged"), [(0.2, True), (2, False)])
def test_a_standard_error_that_a_few_replicates_make_is_flagged(denominator, flagged):
    noise = np.random.default_rng(0).normal(size=(30, 2))
    run = bootstrap(noise - noise.mean(axis=0) + [1, denominator], "ratio_of_means")
    assert any("A few extreme replicates" in sentence for sentence in run.warnings) == flagged
