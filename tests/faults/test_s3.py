"""Whatever happens to the driver or the S3 server, the arrays are those of an undisturbed run."""
# ruff: noqa: F811

import json
import random
import signal
import subprocess
import sys
import threading
import time

import pytest

import compstat_dist as cs
from compstat_dist.store.opening import open_backend
from compstat_dist.store.reader import Snapshot
from compstat_dist.store.verify import faults
from tests.faults.jobs import arguments, assert_undisturbed, undisturbed
from tests.processes import compstat, write
from tests.s3 import assert_no_secret, bucket, relay, s3_server  # noqa: F401
from tests.stores import arrays, assert_prefix, wait_until

DRIVER = """
    import sys
    import compstat_dist as cs
    from compstat_dist.engine import driver
    from compstat_dist.store import liveness
    from tests.faults.jobs import arguments

    store, count, pause, *manners = sys.argv[1:]
    if "far" in manners:  # as on another host, its process cannot be seen
        liveness._place = lambda: None
    if "eager" in manners:  # most of its time goes on commits
        driver.COMMIT_SECONDS, driver._COMMIT_SHARE = 0, float("inf")
    given = arguments("abc_rejection", int(count), float(pause))
    cs.abc_rejection(**given, scheduler="sync", store=store)
"""


def stored(bucket):
    try:
        return json.loads(bucket.read("runs/a/zarr.json"))["attributes"]
    except FileNotFoundError:
        return {"commit": 0, "progress": {"done": 0}}


def done(bucket):
    return stored(bucket)["progress"]["done"]


@pytest.fixture
def start(bucket, processes, tmp_path):
    """Starts a driver, and returns it once it has committed new rows."""
    script = write(tmp_path / "job.py", DRIVER)

    def started(*manners, count=1000, pause=0.01):
        before = done(bucket)
        command = [sys.executable, script, bucket.url, count, pause, *manners]
        driver = processes.start(*command, stderr=subprocess.PIPE)
        wait_until(lambda: done(bucket) > before or driver.poll() is not None, every=0.1)
        assert driver.poll() is None, driver.stderr.read()
        return driver

    return started


def finish(bucket, count=1000):
    given = arguments("abc_rejection", count, 0)  # the same model without its pause
    return cs.abc_rejection(**given, scheduler="sync", store=bucket.url, allow_changed_code=True)


@pytest.mark.slow
@pytest.mark.filterwarnings("error:The last driver")
def test_a_second_driver_is_refused_until_the_first_is_killed(bucket, start, processes):
    driver = start()
    assert cs.open_run(bucket.url).status == "running"
    with pytest.raises(cs.InputError, match="another run is writing"):
        finish(bucket)
    processes.kill(driver)
    assert cs.open_run(bucket.url).status == "partial"
    assert_undisturbed(finish(bucket), count=1000)


@pytest.mark.slow
def test_a_driver_killed_on_another_host(bucket, start, processes, tmp_path):
    def health():
        return json.loads(compstat("status", bucket.url, "--json", cwd=tmp_path).stdout)["driver"]

    driver = start("far", pause=0.03)
    assert health() == "alive"
    with pytest.raises(cs.InputError, match="another run is writing"):
        finish(bucket)
    processes.kill(driver)
    assert health() == "dead"
    with pytest.warns(cs.DiagnosticWarning, match="for its lease to lapse"):
        assert_undisturbed(finish(bucket), count=1000)


@pytest.mark.slow
def test_the_driver_killed_at_random_moments(bucket, start, processes):
    chance = random.Random(1)
    for _ in range(10):
        driver = start("eager", count=3000)
        time.sleep(chance.uniform(0, 0.5))
        processes.kill(driver)
        run = cs.open_run(bucket.url)
        assert run.status == "partial"
        assert list(faults(Snapshot(open_backend(bucket.url)))) == []
        assert_prefix(arrays(run), undisturbed("abc_rejection", 3000))
    assert_undisturbed(finish(bucket, 3000), count=3000)


@pytest.mark.slow
def test_a_frozen_driver_wakes_to_find_its_store_taken(bucket, start):
    frozen = start("eager")
    frozen.send_signal(signal.SIGSTOP)
    with pytest.warns(cs.DiagnosticWarning, match="for its lease to lapse"):
        finish(bucket)
    before = bucket.contents()
    frozen.send_signal(signal.SIGCONT)
    assert "lost its lease" in frozen.communicate(timeout=120)[1]
    assert frozen.returncode == 1
    assert before.items() <= bucket.contents().items()
    assert_undisturbed(cs.open_run(bucket.url), count=1000)


@pytest.mark.slow
@pytest.mark.parametrize("how", ["refusing", "hanging"])
def test_the_server_gone_for_10_seconds(bucket, relay, start, s3_server, monkeypatch, how):
    driver = start("far", pause=0.005)
    back = time.monotonic() + 10
    if how == "refusing":
        relay.close()
    else:  # what was sent meanwhile arrives afterwards, though its sender has given up
        relay.on_request = lambda request, data: time.sleep(max(0, back - time.monotonic())) or data
    reopening = threading.Timer(10, relay.open if how == "refusing" else lambda: None)
    reopening.start()
    # A rival that reaches the server throughout must not get the lease.
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{s3_server}")
    with pytest.raises(cs.InputError, match="another run is writing"):
        finish(bucket)
    reopening.join()
    said = driver.communicate(timeout=120)[1]
    assert driver.returncode == 0, said
    assert how == "hanging" or "does not answer. Trying again" in said
    assert_no_secret(said)
    assert_undisturbed(cs.open_run(bucket.url), count=1000)
    assert list(faults(Snapshot(open_backend(bucket.url)))) == []
