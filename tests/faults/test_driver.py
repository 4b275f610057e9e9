"""Whatever happens to the driver or its disk, the arrays are those of an undisturbed run."""

import os
import random
import shutil
import sys
import time
from contextlib import suppress

import pytest

import compstat_dist as cs
from compstat_dist.store import retry
from compstat_dist.store.opening import open_backend
from compstat_dist.store.reader import Snapshot
from compstat_dist.store.verify import faults
from tests.faults.jobs import arguments, assert_undisturbed, submit, undisturbed
from tests.processes import call, write
from tests.stores import arrays, assert_prefix, attributes, done, wait_until

# It commits without pause, into small chunks, so that most kills land inside a commit.
EAGER_DRIVER = """
    import sys
    import compstat_dist as cs
    from compstat_dist.engine import driver, sizing
    from compstat_dist.store import layout
    from tests.faults.jobs import arguments

    driver.COMMIT_SECONDS, driver._COMMIT_SHARE, layout.CHUNK_BYTES = 0, float("inf"), 256
    sizing._TASK_SECONDS = 0.01
    method, scheduler, store = sys.argv[1:]
    getattr(cs, method)(**arguments(method, 8000, 0.002), scheduler=scheduler, store=store)
"""


@pytest.mark.slow
@pytest.mark.parametrize("method", ["abc_rejection", "mcmc"])
def test_the_driver_killed_at_50_random_moments(cluster, store, processes, tmp_path, method):
    script = write(tmp_path / "job.py", EAGER_DRIVER)
    chance, reached = random.Random(1), 0
    for _ in range(50):
        commit = attributes(store).get("commit", 0)
        driver = processes.start(sys.executable, script, method, cluster.address, store)
        wait_until(lambda: attributes(store).get("commit", 0) > commit)  # noqa: B023
        time.sleep(chance.uniform(0, 0.25))
        processes.kill(driver)
        assert cs.open_run(store).status == "partial"
        assert list(faults(Snapshot(open_backend(store)))) == []
        assert_prefix(arrays(store), undisturbed(method, 8000))
        assert done(store) >= reached
        reached = done(store)
    assert reached > 0
    job = submit(cluster.address, store, method, count=8000, pause=0.002)
    assert_undisturbed(job.wait(300), method, 8000)


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk]
    if not shutil.which("mount") or os.geteuid() or call(*mount, cwd=tmp_path).returncode:
        pytest.skip("may not mount a small file system here")
    yield disk
    call("umount", "--lazy", disk, cwd=tmp_path)


def fill(disk):
    with suppress(OSError), (disk / "ballast").open("ab", buffering=0) as file:
        while True:
            file.write(bytes(2**16))


def test_the_disk_full_then_freed(cluster, small_disk):
    job = submit(cluster.address, small_disk / "run")
    wait_until(lambda: done(job.store))
    wait_until(lambda: fill(small_disk) or "its disk is full" in job.log())
    assert_prefix(arrays(job.store), undisturbed("abc_rejection", 400))
    assert job.status() == "running"
    (small_disk / "ballast").unlink()
    assert_undisturbed(job.wait(120))


def test_a_disk_that_stays_full_is_an_error_that_loses_nothing(small_disk, monkeypatch):
    monkeypatch.setattr(retry, "RETRY_SECONDS", 0.1)

    def run(count):
        given = arguments("abc_rejection", count, 0)
        return cs.abc_rejection(**given, scheduler="sync", store=small_disk / "run")

    run(100)
    fill(small_disk)
    with pytest.raises(cs.StoreError, match="No space left on device"):
        run(400)
    assert_undisturbed(cs.open_run(small_disk / "run"), count=100)
    (small_disk / "ballast").unlink()
    assert_undisturbed(run(400))
