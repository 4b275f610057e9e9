"""The same call carries on; a different one is refused; nothing is lost on the way."""

import json
import sys
import time

import numpy as np
import pytest
from scipy import stats

import compstat_dist as cs
from tests.engine.models import accept_all, calls, coin, logged, toss
from tests.processes import python, write
from tests.stores import arrays, assert_same_bits, attributes, done, wait_until


def tosses(store, model=None, observed=8, **options):
    options = {"epsilon": 0, "draws": 200, "scheduler": "sync"} | options
    return cs.abc_rejection(model or coin(), observed, store=store, **options)


def test_counts_are_totals_and_a_finished_run_simulates_nothing(store, tmp_path):
    log = tmp_path / "calls"
    assert accept_all(logged(log), 60, store=store).posterior.sizes["draw"] == 60
    assert accept_all(logged(log), 100, store=store).posterior.sizes["draw"] == 100
    made = calls(log)
    assert accept_all(logged(log), 100, store=store).posterior.sizes["draw"] == 100
    assert calls(log) == made


def test_the_seed_is_recorded_and_reused(store):
    seed = tosses(store).tree.attrs["seed"]
    assert_same_bits(arrays(tosses(store, draws=300)), arrays(tosses(None, draws=300, seed=seed)))
    assert tosses(None).tree.attrs["seed"] != seed


def test_a_generator_serves_as_a_seed():
    first, second = (tosses(None, seed=np.random.default_rng(3)) for _ in range(2))
    assert_same_bits(arrays(first), arrays(second))


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"seed": 2}, "seed was 1 and is now 2"),
        ({"epsilon": 1}, "epsilon was 0.0 and is now 1.0"),
        ({"observed": 7}, "observed differs"),
        ({"model": cs.Model({"p": stats.beta(2, 2)}, simulator=toss)}, "the prior of p differs"),
        ({"model": coin(lambda theta, rng: rng.binomial(11, theta["p"]))}, "simulator changed"),
        ({"summaries": abs}, "summaries changed"),
    ],
)
def test_a_different_job_is_refused_by_name(store, change, named):
    before = arrays(tosses(store, seed=1))
    with pytest.raises(cs.InputError, match=named):
        tosses(store, **{"seed": 1} | change)
    assert_same_bits(arrays(store), before)
    assert cs.open_run(store).status == "complete"


def test_another_spelling_of_the_prior_is_the_same_job(store):
    tosses(store)
    model = cs.Model({"p": stats.uniform(loc=0.0, scale=1)}, simulator=toss)
    assert tosses(store, model, draws=300).status == "complete"


def test_changed_code_may_be_allowed_and_is_then_recorded(store):
    tosses(store)
    edited = coin(lambda theta, rng: int(rng.binomial(10, theta["p"])))
    tosses(store, edited, draws=300, allow_changed_code=True)
    assert "resumed with changed code (simulator)" in cs.open_run(store).warnings[0]
    with pytest.raises(cs.InputError, match="observed differs"):
        tosses(store, edited, observed=7, allow_changed_code=True)


@pytest.mark.parametrize(
    ("name", "message"),
    [("format_version", "newer than"), ("algorithm_version", "another version")],
)
def test_a_store_from_a_later_version_is_refused(store, name, message):
    tosses(store)
    root = json.loads((store / "zarr.json").read_text())
    root["attributes"][name] += 100
    (store / "zarr.json").write_text(json.dumps(root))
    with pytest.raises(cs.InputError, match=message):
        tosses(store, draws=300, allow_changed_code=True)


def test_overwrite_replaces_the_run_and_keeps_the_users_files(store):
    old = tosses(store, epsilon=None, simulations=1000)
    (store / "notes.txt").write_text("mine")
    new = tosses(store, seed=5, overwrite=True)
    assert_same_bits(arrays(new), arrays(tosses(None, seed=5)))
    assert (store / "notes.txt").read_text() == "mine"
    assert not (store / "candidates").exists()
    with pytest.raises(cs.StoreError, match="replaced"):
        old.summary()


def test_an_overwrite_that_fails_at_once_loses_nothing(store):
    before = arrays(tosses(store))
    with pytest.raises(cs.UserCodeError):
        tosses(store, coin(lambda theta, rng: 1 / 0), overwrite=True)
    assert_same_bits(arrays(store), before)
    assert cs.open_run(store).status == "complete"


def test_a_mended_typo_needs_no_overwrite(store):
    with pytest.raises(cs.UserCodeError, match="KeyError"):
        tosses(store, coin(lambda theta, rng: theta["q"]))
    assert cs.open_run(store).status == "failed"
    assert tosses(store).status == "complete"


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_folder_of_other_files_is_never_touched(tmp_path, overwrite):
    (tmp_path / "thesis.tex").write_text("years of work")
    with pytest.raises(cs.InputError, match="not a compstat store"):
        tosses(tmp_path, overwrite=overwrite)
    (tmp_path / "zarr.json").write_text('{"zarr_format": 3, "node_type": "group"}')
    with pytest.raises(cs.InputError, match="compstat did not write"):
        tosses(tmp_path, overwrite=overwrite)
    assert {path.name for path in tmp_path.iterdir()} == {"thesis.tex", "zarr.json"}


def test_max_time_commits_a_partial_run(store):
    def slow(theta, rng):
        time.sleep(0.01)
        return 0

    run = accept_all(slow, 10**6, store=store, max_time=0.5)
    assert run.status == "partial"
    assert 0 < run.posterior.sizes["draw"] == done(store)


SLOW_HEAD = """
    import sys, time
    from pathlib import Path
    from tests.engine.models import accept_all, logged

    def wait_at_the_head(theta, rng):
        while theta["p"] == float(HEAD) and not Path(GATE).exists():
            time.sleep(0.01)
        time.sleep(0.3)
        return 0.0

    HEAD, GATE = sys.argv[2], sys.argv[3]
    accept_all(logged(Path("calls").absolute(), wait_at_the_head), 12, store="run.zarr",
               scheduler=sys.argv[1])
"""


@pytest.mark.slow
def test_results_behind_a_slow_task_survive_a_kill(tmp_path, store, processes, three_workers):
    expected = accept_all(toss, 12).posterior["p"].values[0]
    script = write(tmp_path / "job.py", SLOW_HEAD)
    arguments = [script, three_workers, repr(float(expected[0])), tmp_path / "gate"]
    driver = processes.start(sys.executable, *arguments, cwd=tmp_path)
    try:
        wait_until(lambda: len(calls(tmp_path / "calls")) >= 30)  # it runs on past the draws wanted
        commit = attributes(store)["commit"]
        wait_until(lambda: attributes(store)["commit"] > commit)
        with pytest.raises(cs.InputError, match="another run is writing"):
            tosses(store, overwrite=True)
        processes.kill(driver)
    finally:
        (tmp_path / "gate").touch()
    assert done(store) == 0
    arguments[1] = "sync"
    python(*arguments, cwd=tmp_path)
    np.testing.assert_array_equal(cs.open_run(store).posterior["p"][0], expected)
    repeated = [p for p in expected if calls(tmp_path / "calls").count(p) > 1]
    assert len(repeated) <= 2  # the slow call, and one that may have been queued behind it
