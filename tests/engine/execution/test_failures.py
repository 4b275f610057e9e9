"""Exceptions, NaN, hangs and crashes in the user's code."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import compstat_dist as cs
from tests.engine.models import (
    accept_all,
    assert_only_those_failed,
    coin,
    failing_above,
    prior_draws,
    segfault,
    toss,
)
from tests.processes import alive
from tests.stores import arrays, assert_same_bits, wait_until


def divide():
    return 1 / 0


def test_an_error_names_its_inputs_and_shows_only_the_users_frames(store, three_workers):
    first = int(np.argmax(prior_draws() > 0.97))
    with pytest.raises(cs.UserCodeError) as caught:
        accept_all(failing_above(0.97, divide), 400, store=store, scheduler=three_workers)
    message = str(caught.value)
    assert f"p = {float(prior_draws()[first])!r}" in message
    assert "return 1 / 0" in message
    assert "compstat_dist" not in message
    run = cs.open_run(store)
    assert run.status == "failed"
    np.testing.assert_array_equal(run.posterior["p"][0], prior_draws()[:first])
    run = accept_all(failing_above(0.97, divide), 300, store=store, on_error="record")
    assert_only_those_failed(run, 0.97, "ZeroDivisionError")


def test_an_error_beyond_the_draws_wanted_does_not_count(three_workers):
    first = int(np.argmax(prior_draws() > 0.97))
    run = accept_all(failing_above(0.97, divide), first, scheduler=three_workers)
    assert run.status == "complete"


def test_nan_is_a_failure():
    simulator = failing_above(0.8, lambda: np.nan)
    with pytest.raises(cs.UserCodeError, match=r"returned NaN\nInputs: p = 0\.[89]"):
        accept_all(simulator, 200)
    assert_only_those_failed(accept_all(simulator, 200, on_error="record"), 0.8, "NaN")


@pytest.mark.parametrize("vectorized", [False, True])
def test_nothing_but_failures_is_an_error(vectorized):
    model = coin(lambda theta, rng: np.nan * theta["p"], vectorized=vectorized)
    with pytest.raises(cs.UserCodeError, match="first 100 calls all failed"):
        cs.abc_rejection(model, 0, epsilon=1, on_error="record", scheduler="sync")


def test_sys_exit_is_reported():
    with pytest.raises(cs.UserCodeError, match=r"sys\.exit"):
        accept_all(lambda theta, rng: sys.exit(3), 5)


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        (segfault, "Segmentation fault"),
        (lambda: os._exit(7), "exit code 7"),
        (lambda: time.sleep(1000), "timeout of 1 s"),
        (lambda: sum(range(10**13)), "timeout of 1 s"),  # holds the GIL
    ],
    ids=["segfault", "exit", "sleep", "spin"],
)
def test_the_one_bad_call_is_recorded(failure, message, one_worker):
    options = {"timeout": 1, "on_error": "record", "scheduler": one_worker}
    assert_only_those_failed(
        accept_all(failing_above(0.98, failure), 120, **options), 0.98, message
    )


def test_a_timeout_ends_child_processes_too(tmp_path):
    pids = str(tmp_path / "pid")

    def simulator(theta, rng):
        child = subprocess.Popen(["sleep", "1000"])
        Path(pids).write_text(str(child.pid))
        return child.wait()

    with pytest.raises(cs.UserCodeError, match=r"timeout of 1 s\nInputs: p = "):
        accept_all(simulator, 5, timeout=1, scheduler=None)
    wait_until(lambda: not alive(int(Path(pids).read_text())), seconds=10)


@pytest.mark.slow
def test_a_crash_that_kills_a_worker_is_traced_to_its_call():
    culprit = float(prior_draws()[prior_draws() > 0.97][0])
    with pytest.raises(cs.UserCodeError, match=rf"Segmentation fault\)\nInputs: p = {culprit!r}"):
        accept_all(failing_above(0.97, segfault), 400, scheduler="local", workers=2)


def test_a_timeout_that_never_strikes_changes_nothing():
    run = accept_all(toss, 400, timeout=60, scheduler=None)
    assert_same_bits(arrays(run), arrays(accept_all(toss, 400)))
