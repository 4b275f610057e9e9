"""Tables that are resampled where they lie."""

import os

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import compstat_dist as cs
from compstat_dist.methods.resampling.partitioned.poisson import fill
from tests.stores import arrays, assert_same_bits

SYNC = {"seed": 1, "scheduler": "sync"}
BRIEF = SYNC | {"n_resamples": 9}
RATIO = {"statistic": "ratio_of_means", "columns": ["spend", "visits"], "clusters": "user"}


def sessions(rows=6000, users=1500):
    rng = np.random.default_rng(0)
    user = rng.integers(users, size=rows)
    visits = 1 + rng.poisson(2, rows)
    spend = visits * rng.exponential(size=users)[user] + rng.normal(size=rows)
    table = pd.DataFrame({"user": user, "visits": visits, "spend": spend, "w": 1.0 + user % 3})
    region = np.where(
        np.arange(rows) < rows - 400, np.array(["north", "south"])[visits % 2], "east"
    )
    return table.assign(arm=np.array(["b", "a"])[user % 2], region=region)


def saved(table, folder, files=4):
    folder.mkdir(exist_ok=True)
    for number, rows in enumerate(np.array_split(np.arange(len(table)), files)):
        table.iloc[rows].to_parquet(folder / f"part-{number}.parquet")
    return folder


@pytest.fixture
def folder(tmp_path):
    return saved(sessions(), tmp_path / "sessions")


def test_the_weights_are_independent_poisson_ones():
    weights = np.empty((4000, 512))
    fill(np.arange(4000, dtype=np.uint64), 5, weights)
    counts = np.bincount(np.minimum(weights, 6).astype(int).ravel())
    shares = np.diff([*stats.poisson.cdf(np.arange(-1, 6), 1), 1])
    assert stats.chisquare(counts, shares * weights.size).pvalue > 1e-3
    for matrix in (weights[:500], weights.T):
        off = np.corrcoef(matrix)[np.triu_indices(len(matrix), 1)] * matrix.shape[1] ** 0.5
        assert abs(off.std() - 1) < 0.02
        assert abs(off).max() < 6


@pytest.mark.parametrize(
    "question",
    [
        RATIO,
        {"statistic": "mean", "columns": ["spend", "visits"]},
        {"statistic": "mean", "columns": "spend", "weights": "w", "clusters": "user"},
        {"statistic": "mean_difference", "value": "spend", "by": "arm", "clusters": "user"},
        {"statistic": "ratio_difference", "value": ["spend", "visits"], "by": "arm"},
        {"statistic": "median", "columns": "spend", "clusters": "user"},
        {"statistic": "quantile", "columns": "spend", "q": 0.9},
        {"statistic": "quantile", "columns": "spend", "q": 0.3, "weights": "w"},
        {"statistic": "spend ~ np.log(visits) + region * arm", "clusters": "user"},
        {"statistic": "spend + w ~ C(visits > 2)"},
    ],
    ids=lambda question: question["statistic"],
)
def test_it_agrees_with_the_table_in_memory(question, folder):
    ours, plain = (
        cs.bootstrap(data, **question, n_resamples=2048, **SYNC).summary()
        for data in (folder, sessions())
    )
    assert ours.index.equals(plain.index)
    assert_allclose(ours["estimate"], plain["estimate"], rtol=1e-10)
    for name, error in (("sd", "mcse"), ("lower", "mcse_lower"), ("upper", "mcse_upper")):
        assert (abs(ours[name] - plain[name]) < 4 * np.hypot(ours[error], plain[error])).all()


@pytest.mark.parametrize("q", [0, 0.5, 0.999, 1])
@pytest.mark.parametrize("change", [np.round, lambda x: 1e9 + x, lambda x: x**9, np.zeros_like])
def test_a_quantile_is_exact(q, change, tmp_path):
    y = change(np.random.default_rng(1).normal(size=1000))
    run = cs.bootstrap(
        saved(pd.DataFrame({"y": y}), tmp_path), "quantile", q=q, n_resamples=9, **SYNC
    )
    assert run.summary()["estimate"].item() == pytest.approx(np.quantile(y, q), rel=1e-13)


def test_clusters_get_the_same_weights_however_they_are_split_or_typed(folder, tmp_path):
    other = saved(sessions().sample(frac=1, random_state=0), tmp_path / "other", 7)
    first = pd.read_parquet(other / "part-0.parquet")
    first.astype({"user": float}).to_parquet(other / "part-0.parquet")
    second = pl.read_parquet(other / "part-1.parquet")
    second.cast({"user": pl.Decimal(12, 0)}).write_parquet(other / "part-1.parquet")
    frame = dd.from_pandas(sessions(), npartitions=3)
    found = [
        cs.bootstrap(one, **RATIO, n_resamples=99, **SYNC).summary()
        for one in (folder, other, frame)
    ]
    for one in found[1:]:
        assert_allclose(
            one[["estimate", "sd", "bias"]], found[0][["estimate", "sd", "bias"]], rtol=1e-8
        )


def test_workers_compute_a_dask_frame_with_its_functions(folder, three_workers):
    frame = dd.read_parquet(folder).map_partitions(
        lambda rows: rows.assign(spend=2 * rows["spend"])
    )
    alone, shared = (
        cs.bootstrap(frame, **RATIO, n_resamples=600, seed=1, scheduler=one)
        for one in ("sync", three_workers)
    )
    assert_same_bits(arrays(alone), arrays(shared))
    table = sessions()
    assert alone.summary()["estimate"].item() == pytest.approx(
        2 * table["spend"].sum() / table["visits"].sum()
    )


@pytest.mark.parametrize("opened", [str, dd.read_parquet])
def test_changed_files_are_refused_and_touched_ones_are_not(opened, folder, store):
    def run(count):
        return cs.bootstrap(opened(folder), **RATIO, n_resamples=count, store=store, **SYNC)

    run(100)
    os.utime(folder / "part-1.parquet", (0, 0))
    before = arrays(run(700))
    assert_same_bits(before, arrays(cs.bootstrap(opened(folder), **RATIO, n_resamples=700, **SYNC)))
    saved(sessions().assign(spend=lambda t: t["spend"].mask(t.index == 5000, 0)), folder)
    for count in (700, 900):
        with pytest.raises(cs.InputError, match=r"part.* has changed"):
            run(count)
    assert cs.open_run(store).status == "complete"
    assert_same_bits(before, arrays(store))


def test_folders_that_name_a_column_and_files_that_are_no_data(tmp_path):
    sessions().to_parquet(tmp_path / "t", partition_cols=["arm"])
    for name in ("_SUCCESS", "notes.txt", ".hidden.parquet"):
        (tmp_path / "t" / name).write_text("no table")
    sessions()[:0].drop(columns="arm").to_parquet(tmp_path / "t/arm=a/empty.parquet")
    run = cs.bootstrap(tmp_path / "t", "mean_difference", value="spend", by="arm", **SYNC)
    means = sessions().groupby("arm")["spend"].mean()
    assert run.summary()["estimate"].item() == pytest.approx(means["a"] - means["b"])
    assert run.warnings == []


@pytest.mark.parametrize("key", [[10.5, 2.5], ["b c", "a"], [True, False], [10, 2]])
def test_the_keys_of_folders_keep_their_order(key, tmp_path):
    table = sessions().assign(key=lambda t: np.array(key)[t["user"] % 2])
    table.to_parquet(tmp_path / "pandas", partition_cols=["key"])
    pl.from_pandas(table).write_parquet(tmp_path / "polars", partition_by=["key"])
    expected = -table.groupby("key")["spend"].mean().diff().iloc[1]
    for name in ("pandas", "polars"):
        run = cs.bootstrap(tmp_path / name, "mean_difference", value="spend", by="key", **BRIEF)
        assert run.summary()["estimate"].item() == pytest.approx(expected)


def test_files_are_known_by_their_contents_and_a_table_with_a_log_is_refused(folder):
    (folder / "part-0.parquet").rename(folder / "000001_0")
    run = cs.bootstrap(folder, "mean", columns="spend", **BRIEF)
    assert run.summary()["estimate"].item() == pytest.approx(sessions()["spend"].mean())
    (folder / "_delta_log").mkdir()
    with pytest.raises(cs.InputError, match="which of that folder's files are current"):
        cs.bootstrap(folder, **RATIO)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.astype({"user": str}), "text in one partition, and numbers in another"),
        (lambda t: t.drop(columns="spend"), "part-0.parquet: it has no column 'spend'"),
        (lambda t: t.assign(spend=[[1, 2]] * len(t)), "holds lists"),
    ],
)
def test_a_file_that_is_unlike_the_others(change, message, folder):
    change(pd.read_parquet(folder / "part-0.parquet")).to_parquet(folder / "part-0.parquet")
    with pytest.raises(cs.InputError, match=message):
        cs.bootstrap(folder, **RATIO, **BRIEF)


def test_missing_values_are_named_or_counted(tmp_path):
    table = sessions().assign(spend=lambda t: t["spend"].mask(t.index >= 4490))
    folder = saved(table, tmp_path)
    with pytest.raises(cs.InputError, match=r"part-2\.parquet.* row 1491 .*'spend' is NaN"):
        cs.bootstrap(folder, **RATIO, **SYNC)
    run = cs.bootstrap(folder, "mean", columns="spend", nan_policy="omit", **SYNC)
    assert run.summary()["estimate"].item() == pytest.approx(table["spend"].mean())
    assert run.warnings[0].startswith("1,510 rows were left out")


def test_numbers_that_were_saved_as_categories_are_levels(tmp_path):
    """The first files lack a level."""
    table = sessions()
    table["dose"] = pd.Categorical(table["region"].map({"north": 10, "south": 5, "east": 1}))
    ours, plain = (
        cs.bootstrap(data, "spend ~ dose", n_resamples=50, scheduler="sync").summary()["estimate"]
        for data in (saved(table, tmp_path), table)
    )
    assert len(plain) == 3
    pd.testing.assert_series_equal(ours, plain)


def test_few_clusters_are_warned_of(folder):
    run = cs.bootstrap(folder, "mean", columns="spend", clusters="visits", **SYNC)
    assert "Poisson weights suit many clusters" in " ".join(run.warnings)
    saved(sessions().assign(arm=lambda t: t["user"] < 6), folder)
    run = cs.bootstrap(folder, "mean_difference", value="spend", by="arm", clusters="user", **SYNC)
    assert "or of one group, count as about" in run.warnings[0]


@pytest.mark.parametrize(
    ("statistic", "options", "message"),
    [
        (np.mean, {}, "a function needs the whole table.* load those"),
        ("corr", {}, "'corr' needs the whole table"),
        ("mean", {"columns": "spent"}, "Did you mean 'spend'"),
        ("mean", {"columns": "arm"}, "needs numbers"),
        ("mean", {"columns": "spend", "strata": "arm"}, "strata does not go"),
        ("mean", {"columns": "spend", "clusters": [1, 2]}, "must name a column"),
        ("median", {}, "takes 1 of the columns"),
        ("mean_difference", {"value": "spend", "by": "region"}, "two groups, not 3"),
        ("spend ~ center(visits)", {}, "depends on all the rows"),
        ("scale(spend) ~ visits", {}, "depends on all the rows"),
        ("spend ~ I(visits > np.median(visits))", {}, "depends on all the rows"),
        ("spend ~ I(visits - visits.mean())", {}, "depends on all the rows"),
        ("mean_difference", {"value": "w", "by": "w"}, "both 'w'"),
        ("spend ~ visits + I(2 * visits)", {}, "collinear"),
        ("spend ~ C(user)", {}, "over 1,000 levels"),
    ],
)
def test_bad_questions(statistic, options, message, folder):
    with pytest.raises(cs.InputError, match=message):
        cs.bootstrap(folder, statistic, **options, **SYNC)


def test_bad_tables(folder, tmp_path):
    frame = dd.from_pandas(sessions(), npartitions=30)
    with pytest.raises(cs.InputError, match="depends on many others"):
        cs.bootstrap(frame.shuffle("user", shuffle_method="tasks"), **RATIO)
    with pytest.raises(cs.InputError, match=r"loaded whole here.* data\.compute\(\)"):
        cs.permutation_test(frame, value="spend", by="arm")
    with pytest.raises(cs.InputError, match="partition 0: computing it raised ValueError"):
        cs.bootstrap(frame["arm"].astype(float), "mean", **SYNC)
    with pytest.warns(cs.DiagnosticWarning, match="loads it whole"):
        cs.permutation_test((frame["spend"], frame["w"]), n_resamples=9, **SYNC)
    (folder / "part-2.parquet").write_text("cut short")
    with pytest.raises(cs.InputError, match=r"part-2\.parquet is not a sound Parquet file"):
        cs.bootstrap(folder, **RATIO)
    (tmp_path / "empty").mkdir()
    with pytest.raises(cs.InputError, match=r"holds no \.parquet files"):
        cs.bootstrap(tmp_path / "empty", "mean")
