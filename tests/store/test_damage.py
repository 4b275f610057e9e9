"""Damage is an error that names it, never a made-up value."""

import sys

import pytest

import compstat_dist as cs
from tests.contract.cases import CASES
from tests.engine.models import accept_all, toss
from tests.processes import ROOT, compstat
from tests.stores import arrays, assert_prefix, assert_same_bits, done, wait_until

CHUNK = "posterior/p/c.0.0"


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[10] ^= 1
    path.write_bytes(data)


def test_a_missing_chunk(store):
    run = accept_all(toss, 100, store=store)
    (store / CHUNK).unlink()
    for use in (
        lambda: cs.open_run(store),
        run.summary,
        lambda: run.posterior,
        lambda: accept_all(toss, 100, store=store),
    ):
        with pytest.raises(cs.StoreError, match=f"{CHUNK} is missing"):
            use()
    assert accept_all(toss, 100, store=store, overwrite=True).status == "complete"


def test_a_flipped_bit(store):
    run = accept_all(toss, 100, store=store)
    flip_a_bit(store / CHUNK)
    for use in (run.summary, lambda: run.posterior, lambda: accept_all(toss, 200, store=store)):
        with pytest.raises(cs.StoreError, match=f"{CHUNK} fails its checksum"):
            use()
    with pytest.raises(ValueError, match="checksum"):
        arrays(store)


def test_corrupt_resume_state_leaves_the_results_readable(store):
    accept_all(toss, 100, store=store)
    (state,) = (store / ".compstat/state").iterdir()
    state.write_bytes(state.read_bytes()[:-30])
    with pytest.raises(cs.StoreError, match="resume state"):
        accept_all(toss, 200, store=store)
    assert accept_all(toss, 100, store=store).posterior.sizes["draw"] == 100


def test_a_broken_root(store):
    accept_all(toss, 100, store=store)
    (store / "zarr.json").write_text("{")
    with pytest.raises(cs.StoreError, match=r"zarr\.json cannot be read"):
        cs.open_run(store)
    assert accept_all(toss, 100, store=store, overwrite=True).status == "complete"


def test_no_run(tmp_path):
    with pytest.raises(cs.InputError, match="there is no run at"):
        cs.open_run(tmp_path / "nothing")
    assert not (tmp_path / "nothing").exists()


@pytest.mark.slow
def test_readers_see_whole_draws_and_do_not_disturb_the_writer(store, processes):
    name = "abc-vectorized"
    whole = arrays(CASES[name].run(scheduler="sync"))
    driver = processes.start(sys.executable, "-m", "tests.contract.slowly", name, store, cwd=ROOT)
    wait_until(lambda: done(store))
    lengths = set()
    while driver.poll() is None:
        seen = arrays(store)
        assert_prefix(seen, whole)
        assert seen["posterior/t"].shape == seen["sample_stats/distance"].shape
        assert cs.open_run(store).status in ("running", "complete")
        lengths.add(seen["posterior/t"].size)
    assert driver.returncode == 0
    assert len(lengths) > 1
    assert_same_bits(arrays(store), whole)


def test_verify_names_every_fault(store):
    accept_all(toss, 100, store=store)
    sound = compstat("verify", store, cwd=store.parent)
    chunks = len(list(store.glob("*/*/c.*")))
    assert sound.returncode == 0
    assert sound.stdout == f"All {chunks} chunks and the resume state are intact.\n"
    flip_a_bit(store / CHUNK)
    (store / "sample_stats/distance/c.0.0").unlink()
    (state,) = (store / ".compstat/state").iterdir()
    state.unlink()
    damaged = compstat("verify", store, cwd=store.parent)
    assert damaged.returncode == 1
    assert damaged.stdout.splitlines() == [
        f"Damaged: its chunk {CHUNK} fails its checksum.",
        "Damaged: its chunk sample_stats/distance/c.0.0 is missing.",
        f"Damaged: its resume state .compstat/state/{state.name} is missing.",
    ]
