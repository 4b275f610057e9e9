"""A stored study takes more items and replicates, and refuses changed ones."""

import numpy as np
import pandas as pd
import pytest

import compstat_dist as cs
from tests.stores import arrays, assert_same_bits, attributes

SYNC = {"seed": 1, "scheduler": "sync"}


@pytest.fixture
def calls(tmp_path, monkeypatch):
    """The items for which `draw` was called since the last look."""
    monkeypatch.setenv("CALLS", str(log := tmp_path / "calls"))

    def since():
        lines = log.read_text().split() if log.exists() else []
        log.unlink(missing_ok=True)
        return sorted(lines)

    return since


def draw(item, rng):
    import os

    with open(os.environ["CALLS"], "a") as log:  # noqa: PTH123
        log.write(f"{item}\n")
    return {"x": rng.normal(item, size=item)}


def test_order_and_company_do_not_matter(calls):
    one = cs.for_each(draw, {"a": 1, "b": 2, "c": 3}, replicates=3, **SYNC)
    other = cs.for_each(draw, {"c": 3, "z": 9, "a": 1}, replicates=5, **SYNC)
    for label in "ac":
        own = (run.sel(label).tree["outputs/x"].values[:, :3] for run in (one, other))
        np.testing.assert_array_equal(*own)
    values = other.tree["outputs/x"][:, :, 0].values - [[3], [9], [1]]
    assert len(np.unique(values.round(10))) == 15


def test_only_new_items_and_replicates_are_computed(store, calls):
    cs.for_each(draw, {"a": 1, "b": 2}, replicates=30, store=store, **SYNC)
    calls()
    items = {"a": 1, "b": 2, "c": 3}
    grown = cs.for_each(draw, dict(reversed(items.items())), replicates=30, store=store, **SYNC)
    assert calls() == ["1", *["3"] * 30]  # one stored call is repeated, to check the code
    grown = cs.for_each(draw, items, replicates=32, store=store, **SYNC)
    assert calls() == list("1112233")
    assert_same_bits(arrays(grown), arrays(cs.for_each(draw, items, replicates=32, **SYNC)))

    commit = attributes(store)["commit"]
    calls()
    cs.for_each(draw, dict(reversed(items.items())), replicates=32, store=store, **SYNC)
    assert (attributes(store)["commit"], calls()) == (commit, [])


def test_items_left_out_of_a_later_call_stay(store, calls):
    cs.for_each(draw, {"a": 1, "b": 1}, store=store, **SYNC)
    run = cs.for_each(draw, {"b": 1, "c": 1}, store=store, **SYNC)
    assert list(run.summary().index.unique(0)) == ["a", "b", "c"]
    assert "also holds 1 of its 3 items" in run.warnings[0]


def total(rows, rng):
    return rows["x"].sum()


def test_a_group_whose_rows_changed_is_refused_by_name(store):
    table = pd.DataFrame({"site": list("aabb"), "x": [1, 2, 3, 4]})
    cs.for_each(total, table, "site", store=store, **SYNC)
    more = pd.concat([pd.DataFrame({"site": ["c"], "x": [0.5]}), table], ignore_index=True)
    run = cs.for_each(total, more, "site", store=store, **SYNC)
    assert list(run.summary()["estimate"]) == [3, 7, 0.5]
    more.loc[4, "x"] = 5
    with pytest.raises(cs.InputError, match="the data of site 'b' differ"):
        cs.for_each(total, more, "site", store=store, **SYNC)
    assert cs.open_run(store).summary().equals(run.summary())


def loaded(path, rng):
    return np.loadtxt(path).sum()


def test_a_changed_file_is_refused_and_a_mended_one_is_tried_again(store, tmp_path):
    paths = {name: tmp_path / f"{name}.txt" for name in ("good", "broken", "absent")}
    paths["good"].write_text("1 2")
    paths["broken"].write_text("one")
    options = {"store": store, "on_error": "record"} | SYNC
    run = cs.for_each(loaded, paths, **options)
    assert list(run.tree["runs/status"].values) == ["complete", "failed", "failed"]
    paths["broken"].write_text("4")
    paths["absent"].write_text("5")
    run = cs.for_each(loaded, paths, **options)
    assert list(run.summary()["estimate"]) == [3, 4, 5]
    assert run.warnings == []
    assert run.tree.attrs["progress"]["done"] == 3
    paths["good"].write_text("1 2 3")
    with pytest.raises(cs.InputError, match="item 'good' differ"):
        cs.for_each(loaded, paths, **options)


def test_a_changed_function_is_refused(store):
    cs.for_each(lambda item, rng: item, [1], store=store, **SYNC)
    with pytest.raises(cs.InputError, match="different code"):
        cs.for_each(lambda item, rng: -item, [1, 2], store=store, **SYNC)
