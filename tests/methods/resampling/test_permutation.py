from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import compstat_dist as cs

DIETS = pd.read_csv(Path(__file__).parents[3] / "examples" / "diets.csv")
A, B = (DIETS["gain"][DIETS["diet"] == diet].to_numpy() for diet in "AB")
permute = partial(cs.permutation_test, seed=1, scheduler="sync")


def pvalue(*arguments, **options):
    return permute(*arguments, **options).summary().loc["pvalue", "estimate"]


def difference(a, b):
    return a.mean() - b.mean()


def batched_difference(a, b, axis):
    return a.mean(axis) - b.mean(axis)


def welch(a, b):
    return (a.mean() - b.mean()) / np.sqrt(a.var(ddof=1) / len(a) + b.var(ddof=1) / len(b))


@pytest.mark.parametrize("statistic", ["mean_difference", difference, batched_difference])
def test_diets_exactly(statistic):
    run = permute(DIETS, statistic, value="gain", by="diet", n_resamples=12_870)
    summary = run.summary()
    assert summary["estimate"].to_dict() == {"statistic": 38.125, "pvalue": 874 / 12_870}
    assert summary["mcse"].tolist() == [0, 0]
    assert run.tree["replicates"].sizes == {"replicate": 12_870}
    assert (run.status, run.warnings) == ("complete", [])


@pytest.mark.parametrize("statistic", ["mean_difference", difference, batched_difference])
def test_diets_sampled(statistic):
    row = permute((A, B), statistic, n_resamples=12_869).summary().loc["pvalue"]
    tail = 437 / 12_870
    assert row["mcse"] == pytest.approx(2 * np.sqrt(tail * (1 - tail) / 12_869), rel=0.1)
    assert abs(row["estimate"] - 2 * tail) < 4 * row["mcse"]
    assert row["lower"] < row["estimate"] < row["upper"]


@pytest.mark.parametrize("sizes", [(8, 5), (5, 8)])
def test_unequal_samples_keep_their_sides_when_sampled(sizes):
    data = (A[: sizes[0]], B[: sizes[1]])
    row = permute(data, n_resamples=1286, alternative="greater").summary().loc["pvalue"]
    assert abs(row["estimate"] - pvalue(data, alternative="greater")) < 4 * row["mcse"]


@pytest.mark.parametrize("alternative", ["two-sided", "greater", "less", "absolute"])
@pytest.mark.parametrize(("name", "plain"), [("mean_difference", difference), ("welch_t", welch)])
def test_alternatives_agree_with_scipy(name, plain, alternative):
    data = (A[:3], B[:6])
    if alternative == "absolute":
        peer = stats.permutation_test(data, lambda a, b: abs(plain(a, b)), alternative="greater")
    else:
        peer = stats.permutation_test(data, plain, alternative=alternative)
    assert pvalue(data, name, alternative=alternative) == pytest.approx(peer.pvalue)


@pytest.mark.parametrize("statistic", ["mean_difference", "welch_t", difference, welch])
@pytest.mark.parametrize("scale", [1e-100, 1e-9, 1, 3, 1e9, 1e100])
def test_rounding_splits_no_tie(statistic, scale):
    for offset in (0, 1, -1e3, 1e9, 1e12):
        a, b = (scale * (np.array(x) + offset) for x in ([0.1, 0.2], [0.3, 0]))
        assert pvalue((a, b), statistic, alternative="greater") == 4 / 6
        assert pvalue((b, a), statistic, alternative="greater") == 4 / 6


@pytest.mark.parametrize("statistic", ["mean_difference", difference])
def test_rounding_splits_no_tie_in_single_precision(statistic):
    a, b = np.float32([0.1, 0.2]), np.float32([0.3, 0])
    assert [pvalue((a, b), statistic, alternative=side) for side in ("less", "greater")] == [
        4 / 6
    ] * 2


@pytest.mark.parametrize("statistic", ["mean_difference", difference])
@pytest.mark.parametrize(("offset", "gap"), [(0, 1e-9), (1e9, 1e-4)])
def test_a_small_real_difference_is_no_tie(statistic, offset, gap):
    a, b = np.array([0.1, 0.2 + gap]) + offset, np.array([0.3, 0]) + offset
    assert pvalue((a, b), statistic, alternative="greater") == 3 / 6


@pytest.mark.parametrize("statistic", ["mean_difference", "welch_t", batched_difference])
def test_large_samples_of_decimals_tie_as_whole_numbers_do(statistic):
    a, b = np.sort(np.random.default_rng(0).integers(0, 3, size=(2, 2000)))
    whole, decimal = (
        pvalue(data, statistic, n_resamples=2000) for data in ((a, b), (1e6 + a / 10, 1e6 + b / 10))
    )
    assert whole == decimal


def test_a_sampled_pvalue_and_its_error_are_never_zero():
    run = permute((range(11, 21), range(1, 11)), alternative="greater", n_resamples=19)
    row = run.summary().loc["pvalue"]
    assert row["estimate"] == 0.05
    assert row["mcse"] > 0
    assert "n_resamples=184,756 makes the test exact" in run.warnings[0]


def test_a_perfect_separation_may_be_infinite():
    summary = permute(([2, 2, 2], [1, 1, 1]), "welch_t").summary()
    assert summary["estimate"].tolist() == [np.inf, 2 / 20]


def test_constant_data_are_flagged():
    run = permute(([0.1] * 3, [0.1] * 4))
    assert run.summary().loc["pvalue", "estimate"] == 1
    assert "can detect nothing" in run.warnings[0]


def test_three_samples_and_a_whole_frame_agree_with_scipy():
    def spread(*samples):
        return np.var([sample.mean() for sample in samples])

    def of_frame(frame):
        assert frame["y"].tolist() == [5, 1, 9, 2, 7, 4]
        return frame.groupby("g")["y"].mean().var(ddof=0)

    frame = pd.DataFrame({"y": [5, 1, 9, 2, 7, 4], "g": list("bacabc")}, index=list("uvwxyz"))
    samples = ([1, 2], [5, 7], [9, 4])
    expected = stats.permutation_test(samples, spread, alternative="greater")
    runs = [
        permute(samples, spread, alternative="greater"),
        permute(frame, spread, value="y", by="g", alternative="greater"),
        permute(frame, of_frame, by="g", alternative="greater"),
    ]
    for run in runs:
        assert_allclose(run.summary()["estimate"], [expected.statistic, expected.pvalue])
        assert_allclose(
            np.sort(run.tree["replicates/statistic"]), np.sort(expected.null_distribution)
        )


def test_a_sampled_column_is_permuted_uniformly():
    frame = pd.DataFrame({"x": range(7), "g": [3, 1, 4, 0, 5, 9, 2]})
    run = permute(frame, lambda f: f["g"].to_numpy(), by="g", n_resamples=1400)
    labels = run.tree["replicates/statistic"].to_numpy()
    assert (np.sort(labels) == np.sort(frame["g"])).all()
    for column in labels.T:
        assert stats.chisquare(np.unique(column, return_counts=True)[1]).pvalue > 1e-4


def test_groups_come_in_category_order_or_else_sorted():
    backwards = DIETS[::-1]
    ordered = DIETS.astype({"diet": pd.CategoricalDtype(["unused", "B", "A"])})
    runs = [permute(frame, value="gain", by="diet") for frame in (backwards, ordered)]
    assert [run.summary().iloc[0, 0] for run in runs] == [38.125, -38.125]
    assert [run.tree.attrs["result"]["groups"] for run in runs] == [["A", "B"], ["B", "A"]]


def test_frames_as_samples_and_several_outputs():
    a, b = (pd.DataFrame({"up": x[:4], "down": -x[:4]}) for x in (A, B))
    summary = permute((a, b[["down", "up"]]), difference, alternative="greater").summary()
    assert list(summary.index) == ["statistic[up]", "pvalue[up]", "statistic[down]", "pvalue[down]"]
    expected = [pvalue((A[:4], B[:4]), alternative=side) for side in ("greater", "less")]
    assert summary["estimate"].iloc[1::2].tolist() == expected


@pytest.mark.parametrize("statistic", ["mean_difference", difference])
def test_differences_of_larger_numbers_tie_as_whole_numbers_do(statistic):
    rng = np.random.default_rng(0)
    before, change = rng.integers(9000, 11000, (2, 7)), rng.integers(-3, 4, (2, 7))
    computed = (before + change) / 10 - before / 10
    assert pvalue(tuple(computed), statistic) == pvalue(tuple(change), statistic)
