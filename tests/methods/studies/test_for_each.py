"""What `for_each` takes, stores and says."""

import os
import time
import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib import pyplot

import compstat_dist as cs
from compstat_dist.results.exports import export
from compstat_dist.results.run import snapshot_of
from tests.stores import arrays, assert_same_bits

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"gene": np.repeat(["b", "a", "c"], [20, 30, 40]), "x": RNG.normal(size=90)})
SYNC = {"seed": 1, "scheduler": "sync"}


def mean_of(rows, rng):
    return cs.bootstrap(rows["x"], "mean", n_resamples=999)


def itself(item, rng):
    return item


def test_groups_are_a_labelled_dimension(store):
    run = cs.for_each(mean_of, TABLE, by="gene", store=store, **SYNC)
    table = run.summary()
    assert table.index.names == ["gene", "quantity"]
    means = TABLE.groupby("gene")["x"].mean()
    np.testing.assert_allclose(table["estimate"].xs("statistic", level=1), means)
    tree = xr.open_datatree(store, engine="zarr")
    replicates = tree["replicates"]["statistic"]
    assert replicates.dims[0] == "gene"
    assert float(replicates.sel(gene="b").std(ddof=1)) == pytest.approx(table.loc["b", "sd"].item())
    assert list(tree["runs"]["status"].values) == ["complete"] * 3
    assert run.warnings == []


@pytest.mark.parametrize("choices", [{}, {"level": 0.8}, {"interval": "basic"}])
def test_an_item_is_the_run_that_its_seed_gives(choices):
    run = cs.for_each(mean_of, TABLE, by="gene", **SYNC)
    own = run.sel("c")
    rows = TABLE["x"][TABLE["gene"] == "c"]
    alone = cs.bootstrap(rows, "mean", n_resamples=999, seed=own.tree.attrs["seed"])
    assert_same_bits(arrays(own), arrays(alone))
    assert own.summary(**choices).equals(alone.summary(**choices))
    np.testing.assert_array_equal(run.summary(**choices).loc["c"], alone.summary(**choices))


@pytest.mark.parametrize(
    ("items", "by", "function", "expected"),
    [
        ({"u": 2, "v": 3}, None, itself, {"u": 2, "v": 3}),
        ([5, 7], None, itself, {0: 5, 1: 7}),
        (pd.Series([1.5, 2], ["p", "q"]), None, itself, {"p": 1.5, "q": 2}),
        (pd.DataFrame({"n": [4, 6]}, [10, 20]), None, lambda row, rng: row["n"], {10: 4, 20: 6}),
        (TABLE, "gene", lambda rows, rng: len(rows), {"a": 30, "b": 20, "c": 40}),
        (
            TABLE.assign(half=np.arange(90) // 45),
            ["half", "gene"],
            lambda rows, rng: len(rows),
            {"0, a": 25, "0, b": 20, "1, a": 5, "1, c": 40},
        ),
        (
            xr.DataArray([[1, 2], [3, 4]], {"star": ["s", "t"]}, ["star", "time"]),
            "star",
            lambda one, rng: float(one.sum()),
            {"s": 3, "t": 7},
        ),
    ],
)
def test_each_kind_of_items(items, by, function, expected):
    run = cs.for_each(function, items, by, **SYNC)
    assert run.summary()["estimate"].droplevel(1).to_dict() == expected


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (np.array([1, 2]), {"output[0]": 1, "output[1]": 2}),
        ({"a": 1, "b": [[2], [3]]}, {"a": 1, "b[0, 0]": 2, "b[1, 0]": 3}),
        (pd.Series({"a": 1, "b": 2}), {"a": 1, "b": 2}),
        (pd.DataFrame({"method": ["t", "z"], "a": [1, 2]}), {"a[t]": 1, "a[z]": 2}),
        ({"t": {"a": 1}, "z": {"a": 2}}, {"a[t]": 1, "a[z]": 2}),
        (xr.DataArray([1, 2], {"day": [7, 9]}, name="y"), {"y[7]": 1, "y[9]": 2}),
        (xr.Dataset({"y": ("day", [1, 2]), "z": 3}), {"y[0]": 1, "y[1]": 2, "z": 3}),
    ],
)
def test_each_kind_of_numbers(result, expected):
    run = cs.for_each(lambda item, rng: result, ["p", "q"], **SYNC)
    assert run.summary().loc[1, "estimate"].to_dict() == expected
    assert run.sel(1).summary()["estimate"].to_dict() == expected


def test_items_may_hold_the_users_functions_and_classes(three_workers):
    class Shift:
        by = 10

    items = {"double": (lambda x: 2 * x, Shift()), "square": (lambda x: x * x, Shift())}

    def apply(item, rng):
        assert isinstance(item[1], Shift)
        return item[0](3) + item[1].by

    run = cs.for_each(apply, items, scheduler=three_workers)
    assert list(run.summary()["estimate"]) == [16, 19]


def test_a_call_cannot_spoil_the_next_ones_item():
    def spoil(values, rng):
        values += 1
        return values[0]

    items = [np.zeros(3)]
    run = cs.for_each(spoil, items, replicates=5, **SYNC)
    assert (run.tree["outputs/output"] == 1).all()
    assert not items[0].any()


def test_replicates_are_summarised_without_their_missing_values():
    def draw(scenario, rng):
        x = rng.normal(scenario["mu"])
        return {"x": x, "positive": x > 0, "log": np.log(x) if x > 0 else np.nan}

    run = cs.for_each(draw, pd.DataFrame({"mu": [0, 1]}), replicates=400, **SYNC)
    outputs, table = run.tree["outputs"], run.summary().loc[1]
    assert outputs["x"].dims == ("item", "replicate")
    assert outputs["x"].notnull().all()
    assert list(run.tree["item_settings/mu"].values) == [0, 1]
    own = outputs.to_dataset().sel(item=1)
    for name in ("x", "positive", "log"):
        assert table.loc[name, "estimate"] == pytest.approx(float(own[name].mean()))
        assert table.loc[name, "replicates"] == own[name].count()
    assert table.loc["x", "lower"] == pytest.approx(np.quantile(own["x"], 0.025))
    assert 0.75 < table.loc["positive", "lower"] < 0.8413 < table.loc["positive", "upper"] < 0.92
    assert f"{int(outputs['log'].isnull().sum())} of log" in run.warnings[0]
    assert run.sel(1).summary().equals(table.rename_axis(None))
    assert run.sel(1, replicate=7).summary().loc["x", "estimate"] == own["x"][7]


def test_uneven_results_are_padded_and_matched_by_label():
    def counts(words, rng):
        return {"count": pd.Series(list(words)).value_counts(), "ones": np.ones(len(words))}

    run = cs.for_each(counts, {"p": "aab", "q": "cb"}, **SYNC)
    outputs = run.tree["outputs"]
    np.testing.assert_array_equal(outputs["ones"], [[1, 1, 1], [1, 1, np.nan]])
    np.testing.assert_array_equal(outputs["count"].sel(item="q", index=list("abc")), [np.nan, 1, 1])
    assert "padded with NaN" in run.warnings[0]
    assert list(run.summary().loc["q"].index) == ["count[c]", "count[b]", "ones[0]", "ones[1]"]
    assert run.sel("q").tree["outputs/ones"].shape == (1, 2)


def test_very_uneven_results_are_stacked():
    run = cs.for_each(lambda size, rng: np.arange(size), [10**5, *[2] * 30], **SYNC)
    assert "stacked end to end" in run.warnings[0]
    assert run.tree["stacked/outputs.output"].size == 10**5 + 60
    assert list(run.sel(3).summary()["estimate"]) == [0, 1]


def doubtful(size, rng):
    if size == 0:
        raise ZeroDivisionError("no rows")
    if size == 50:
        warnings.warn("mind the gap", UserWarning, stacklevel=1)
    return cs.bootstrap(rng.normal(size=size), "mean", n_resamples=2000 if size > 20 else size)


def test_each_item_keeps_its_status_warnings_and_error(store):
    items = {"none": 0, "few": 10, "fewer": 9, "gap": 50, "fine": 60}
    with pytest.raises(cs.UserCodeError, match=r"for item 'none', raised ZeroDivisionError"):
        cs.for_each(doubtful, items, **SYNC)
    run = cs.for_each(doubtful, items, on_error="record", store=store, **SYNC)
    assert run.status == "complete"
    failed, rough, gap = (run.warnings[number] for number in (0, 1, -2))
    assert "1 of the 5 items ('none') failed" in failed
    assert "2 of the 5 items ('few', 'fewer')" in rough
    assert "UserWarning: mind the gap" in gap
    assert run.summary().loc["none"].isna().all(axis=None)
    assert run.sel("none").status == "failed"
    assert "ZeroDivisionError: no rows" in repr(run.sel("none"))
    assert run.sel("gap").warnings == ["UserWarning: mind the gap"]
    assert run.sel("fine").warnings == []
    assert run.tree["runs/error"].sel(item="none").item() == "ZeroDivisionError: no rows"


def test_a_run_in_which_every_call_fails_is_an_error():
    with pytest.raises(cs.UserCodeError, match=r"Every call failed.*no rows"):
        cs.for_each(doubtful, [0, 0], on_error="record", **SYNC)


EMPTY_GROUP = TABLE.astype({"gene": pd.CategoricalDtype(["a", "b", "c", "d"])})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((itself, pd.DataFrame({"x": [1, 2]}, ["a", "a"])), "2 of item 'a'"),
        ((itself, {1: 0, "1": 0}), "2 of item 1"),
        ((mean_of, EMPTY_GROUP, "gene"), "gene 'd' has no rows"),
        ((mean_of, TABLE, "gnee"), "Did you mean 'gene'"),
        ((mean_of, TABLE.assign(gene=TABLE["gene"].shift()), "gene"), "row 1 .* needs a label"),
        ((mean_of, TABLE.assign(x=TABLE["x"].shift()), "gene"), "for gene 'b', .* is NaN"),
        ((itself, [{"a": 1}, {"b": 1}]), "'a' for item 0, but not for item 1"),
        ((itself, [1, [1, 2]]), "for item 1"),
        ((itself, [1, None]), "for item 1 cannot be used: it is None"),
        ((itself, ["text"]), "for item 0 cannot be used: .* must be numbers"),
        ((itself, []), "items is empty"),
        ((itself, {1, 2}), "Sort it"),
        ((itself, range(10**9)), "at most 1,000,000"),
        ((itself, range(10**3), None, 10**5), "more than the limit"),
        ((itself, [RNG]), "holds a random generator"),
        ((itself, [1], "x"), "Leave it out"),
        ((len, [1]), r"function of \(item, rng\)"),
    ],
)
def test_bad_input_is_refused_by_name(arguments, message):
    with pytest.raises(cs.InputError, match=message):
        cs.for_each(*arguments, **SYNC)


def test_sel_refuses_what_the_run_lacks():
    run = cs.for_each(itself, {"BRCA1": 1}, **SYNC)
    with pytest.raises(cs.InputError, match=r"no item 'BRCA'. Did you mean 'BRCA1'"):
        run.sel("BRCA")
    with pytest.raises(cs.InputError, match="no replicates"):
        run.sel("BRCA1", replicate=0)
    with pytest.raises(cs.InputError, match="run of bootstrap"):
        mean_of(TABLE, None).sel("a")
    with pytest.raises(cs.InputError, match="Pick one of its items"):
        cs.compare({"a": run, "b": run})


def test_files_follow_bytes_and_printing_is_short(tmp_path):
    counts = []
    for size in (30, 3000):
        run = cs.for_each(itself, range(size), store=tmp_path / f"{size}.zarr", **SYNC)
        counts.append(sum(path.is_file() for path in (tmp_path / f"{size}.zarr").rglob("*")))
    assert counts[0] == counts[1]
    assert "2,960 more rows" in repr(run)
    assert "2999" in run._repr_html_()


def test_labels_stay_text_in_pages_plots_and_tables(tmp_path):
    labels = ["<b>bold</b>", "=1+1", "$x^$"]
    run = cs.for_each(itself, dict(zip(labels, range(3), strict=True)), replicates=2, **SYNC)
    page = run.report(tmp_path / "report.html").read_text()
    assert "&lt;b&gt;bold" in page
    assert "<b>bold" not in page
    for group, columns in (("summary", ["item", "quantity"]), (None, ["item", "replicate"])):
        export(snapshot_of(run), run.summary, tmp_path / "table.csv", group)
        table = pd.read_csv(tmp_path / "table.csv")
        assert list(table.columns[:2]) == columns
        assert "'=1+1" in list(table["item"])
    for shown in (run, run.sel("=1+1")):
        figure = shown.plot()
        assert figure.axes[0].has_data()
        pyplot.close(figure)


@pytest.mark.slow
def test_costly_items_after_many_cheap_ones_are_shared_out(three_workers):
    def work(pause, rng):
        time.sleep(pause)
        return {"process": os.getpid()}

    run = cs.for_each(work, [0] * 3000 + [2] * 9, scheduler=three_workers)
    _, counts = np.unique(run.tree["outputs/process"][-9:], return_counts=True)
    assert len(counts) == 3
    assert counts.max() <= 4


@pytest.mark.slow
def test_a_study_can_be_submitted(store, three_workers):
    def analyse(rows, rng):
        return cs.bootstrap(rows["y"], "mean", n_resamples=999)

    table = pd.DataFrame({"site": np.arange(2000) % 40, "y": np.sin(np.arange(2000))})
    arguments = {"function": analyse, "items": table, "by": "site", "seed": 1}
    job = cs.submit(cs.for_each, **arguments, store=store, scheduler=three_workers)
    assert job.wait(120).summary().equals(cs.for_each(**arguments, scheduler="sync").summary())
