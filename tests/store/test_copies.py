"""A copy whose chunks are sound, but not its root's, is refused and never misread."""

import json
import shutil

import numpy as np
import pytest
from scipy import stats

import compstat_dist as cs
from compstat_dist.store.opening import open_backend
from compstat_dist.store.reader import Snapshot
from compstat_dist.store.verify import faults
from tests.stores import arrays

each_release = pytest.mark.parametrize("checksums", [True, False], ids=["now", "0.1.0"])


def simulate(store, draws, names="p"):
    prior = {name: stats.norm(10 + number) for number, name in enumerate(names)}
    model = cs.Model(prior, simulator=lambda theta, rng: theta[names[0]], vectorized=True)
    return cs.simulate(model, draws=draws, seed=1, store=store, scheduler="sync")


def without_checksums(store):
    root = json.loads((store / "zarr.json").read_text())
    del root["attributes"]["checksums"]
    (store / "zarr.json").write_text(json.dumps(root))


def assert_refused(store, words, call):
    for use in (lambda: cs.open_run(store), call):
        with pytest.raises(cs.StoreError, match=words):
            use()
    assert words in next(faults(Snapshot(open_backend(store))))


@each_release
def test_old_chunks_under_a_later_root(store, tmp_path, checksums):
    simulate(store, 100)
    copy = shutil.copytree(store, tmp_path / "copy")
    simulate(store, 200)
    if not checksums:
        without_checksums(store)
    shutil.copy(store / "zarr.json", copy)
    assert_refused(copy, "copied while its run goes on", lambda: simulate(copy, 200))
    assert np.isnan(arrays(copy)["simulations/p"][100:]).all()
    assert cs.open_run(store).status == "complete"


def test_one_stale_chunk_among_later_ones(store):
    simulate(store, 100)
    stale = (store / "simulations/p/c.0").read_bytes()
    simulate(store, 150_000)
    (store / "simulations/p/c.0").write_bytes(stale)
    assert_refused(store, "the chunks of simulations/p", lambda: simulate(store, 200_000))


def test_later_chunks_under_an_old_root_are_that_commit(store):
    before = arrays(simulate(store, 100))
    root = (store / "zarr.json").read_bytes()
    simulate(store, 150_000)
    (store / "zarr.json").write_bytes(root)
    np.testing.assert_array_equal(
        arrays(cs.open_run(store))["simulations/p"], before["simulations/p"]
    )


@each_release
def test_names_that_a_disk_has_merged(store, checksums):
    simulate(store, 100, "kK")
    if not checksums:
        without_checksums(store)
    assert cs.open_run(store).status == "complete"
    for upper in store.glob("*/K"):
        shutil.copytree(upper, upper.with_name("k"), dirs_exist_ok=True)
    assert_refused(store, "ignores the case of letters", lambda: simulate(store, 100, "kK"))
