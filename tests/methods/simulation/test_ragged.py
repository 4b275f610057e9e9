"""Outputs of varying length."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import compstat_dist as cs
from compstat_dist.results.run import snapshot_of
from compstat_dist.store.state import decode, encode
from compstat_dist.store.verify import faults
from tests.methods.abc.models import abc, assert_near, simulate
from tests.stores import arrays, assert_same_bits


def arrivals(theta, rng):
    """A Poisson process on (0, 1), which may have no event."""
    times = np.sort(rng.random(rng.poisson(theta["rate"])))
    marks = np.array([[rank, -rank] for rank in range(len(times))])
    return {"times": times, "marks": marks, "total": times.sum()}


def in_batches(theta, rng):
    each = [arrivals({"rate": rate}, rng) for rate in theta["rate"]]
    return {name: [one[name] for one in each] for name in each[0]}


def process(simulator=arrivals, **parts):
    return cs.Model({"rate": stats.gamma(2)}, simulator=simulator, **parts)


def paths(tree, name):
    starts, lengths = tree[f"simulation_stats/{name}_start"], tree[f"simulations/{name}_length"]
    values = tree[f"ragged/{name}"].values
    return [values[a : a + n] for a, n in zip(starts.values, lengths.values, strict=True)]


@pytest.mark.parametrize("model", [process(), process(in_batches, vectorized=True)])
def test_each_path_is_stored_at_its_own_length(model, store):
    run = simulate(model, draws=500, store=store)
    tree = xr.open_datatree(store, engine="zarr")
    times, marks = paths(tree, "times"), paths(tree, "marks")
    assert [one.sum() for one in times] == tree["simulations/total"].values.tolist()
    assert all(
        m.tolist() == [[k, -k] for k in range(len(t))] for t, m in zip(times, marks, strict=True)
    )
    assert tree["ragged/marks"].dims == ("marks_element", "marks_dim_1")
    assert tree["ragged/marks"].dtype == np.int64 and min(map(len, times)) == 0
    assert list(run.summary().index) == ["times_length", "marks_length", "total"]
    assert_near(run.summary().loc["times_length"], 2)


def test_a_length_that_changes_after_rows_were_stored(store):
    def uneven(theta, rng):
        return {"x": rng.random((2 + (theta["rate"] > 6), 2)), "fixed": rng.random(2)}

    whole = simulate(process(uneven), draws=400)
    first = int(whole.tree["simulations/x_length"].values.argmax())
    short = simulate(process(uneven), draws=first, store=store).tree["simulations/x"].values
    extended = simulate(process(uneven), draws=400, store=store)
    assert first > 1 and np.array_equal(paths(extended.tree, "x")[:first], short)
    assert_same_bits(arrays(store), arrays(whole))
    assert extended.tree["simulations"].equals(whole.tree["simulations"])
    assert not list(store.glob("simulations/x_dim*")) and not (store / "simulations/x").exists()
    assert not list(faults(snapshot_of(extended)))
    inner = cs.for_each(
        lambda item, rng: simulate(process(uneven), draws=400), [0], scheduler="sync"
    )
    assert_same_bits(arrays(inner.sel(0)), arrays(whole))


@pytest.mark.parametrize("vectorized", [False, True])
def test_abc_reads_each_path_at_its_own_length(vectorized):
    """The count suffices: given 3 events, the rate is Gamma(5, rate 2)."""

    def count(data):
        assert len(data["times"]) == len(data["marks"])
        return np.array(list(map(len, data["times"]))) if vectorized else len(data["times"])

    model = process(in_batches, vectorized=True) if vectorized else process()
    stored = simulate(model, draws=2500)
    observed = {"times": [0.1, 0.2, 0.9], "marks": [[0, 0], [1, -1], [2, -2]], "total": 1.2}
    run = abc(stored, observed, summaries=count, epsilon=0, draws=200)
    table = stored.tree["simulations"]
    expected = table["rate"].values[table["times_length"].values == 3][:200]
    assert np.array_equal(run.posterior["rate"].values[0], expected)
    assert_near(run.summary().loc["rate"], 2.5)
    with pytest.raises(cs.InputError, match=r"'times' varies in length\. Reduce it"):
        abc(stored, observed)


def test_frames_come_back_with_their_columns():
    def table(theta, rng):
        frame = pd.DataFrame({"t": rng.random(rng.poisson(theta["rate"])), "n": 7.0})
        return frame if theta["whole"] else {"path": frame[list(rng.permutation(["t", "n"]))]}

    def rows(data):
        frame = data if isinstance(data, pd.DataFrame) else data["path"]
        assert (frame["n"] == 7).all()
        return len(frame)

    frame = pd.DataFrame({"t": [0.5], "n": 7.0})
    for whole, observed, name in ((1, frame, "t_length"), (0, {"path": frame}, "path_length")):
        model = cs.Model({"rate": stats.gamma(2), "whole": whole}, simulator=table)
        stored = simulate(model, draws=60)
        run = abc(stored, observed, summaries=rows, epsilon=0, draws=60)
        assert run.posterior.sizes["draw"] == (stored.tree["simulations"][name] == 1).sum() > 0


def test_results_that_are_all_empty():
    run = simulate(process(lambda theta, rng: []), draws=20)
    assert run.summary().loc["output_length", "estimate"] == 0
    assert abc(run, [1.0], summaries=len, draws=5).tree["sample_stats/distance"].min() == 1


def test_a_checkpoint_holds_arrays_of_many_shapes():
    rows = np.fromiter([np.arange(6).reshape(3, 2).T, np.empty(0), np.array([True])], object)
    for found, row in zip(decode(encode({"x": rows}))["x"], rows, strict=True):
        assert found.dtype == row.dtype and np.array_equal(found, row)


def some(rng):
    return rng.random(rng.integers(1, 4))


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (process(lambda t, rng: some(rng)[None]), "Only the first axis"),
        (process(lambda t, rng: some(rng) if t["rate"] > 1 else 0.0), "Only the first axis"),
        (process(lambda t, rng: [some(rng), np.ones(5)]), "must return a number, an array"),
        (process(lambda t, rng: pd.Series(1.0, some(rng))), "labels cannot be stored"),
        (process(lambda t, rng: {"x": some(rng), "x_length": 1}), "use the name 'x_length'"),
        (
            process(lambda t, rng: [some(rng)[None] for _ in t["rate"]], vectorized=True),
            "Only the first axis",
        ),
        (process(lambda t, rng: t["rate"][:, None] + t["rate"], vectorized=True), "as its batch"),
        (process(lambda t, rng: some(rng), dims={"y": "t"}, coords={"t": [1, 2]}), "coords: "),
    ],
)
def test_what_cannot_be_stored_is_refused(model, words):
    with pytest.raises(cs.InputError, match=words):
        simulate(model, draws=50)
