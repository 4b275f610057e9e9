"""A folder on a file system that has no `flock`."""

import errno
import fcntl
import sys

import pytest

import compstat_dist as cs
from compstat_dist.store import lease, liveness
from compstat_dist.store.opening import open_backend
from tests.faults.jobs import arguments, assert_undisturbed
from tests.processes import ROOT, write
from tests.stores import done, wait_until

ELSEWHERE = """
    import errno, fcntl, sys
    import compstat_dist as cs
    from compstat_dist.store import liveness
    from tests.faults.jobs import arguments

    def missing(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    fcntl.flock, liveness._place = missing, lambda: None
    cs.abc_rejection(**arguments("abc_rejection", 200, 0.02), scheduler="sync", store=sys.argv[1])
"""


@pytest.fixture
def no_flock(monkeypatch):
    def missing(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", missing)


def test_it_still_has_one_writer(no_flock, store):
    first, second = open_backend(store), open_backend(store)
    assert not second.has_writer()
    assert first.acquire() and second.has_writer() and not second.acquire()
    first.release()
    assert not first.has_writer() and second.acquire()
    second.release()


def test_a_writer_with_the_lock_gives_way_to_a_host_without(store, request, monkeypatch):
    first, second = open_backend(store), open_backend(store)
    assert first.acquire()
    request.getfixturevalue("no_flock")
    assert second.acquire()
    with pytest.raises(cs.StoreError, match="cannot see its lock"):
        first.put("key", b"ours")
    monkeypatch.undo()
    first.release()
    second.release()


def test_a_frozen_writer_stops_once_another_has_taken_over(no_flock, store, monkeypatch):
    monkeypatch.setattr(liveness, "_place", lambda: None)
    for name, seconds in {"RENEW": 1000, "TRUST": 0.1, "QUIET": 0.2, "LAPSE": 0.4}.items():
        monkeypatch.setattr(lease, f"{name}_SECONDS", seconds)
    frozen, other = open_backend(store), open_backend(store)
    assert frozen.acquire() and other.acquire()
    for _ in range(3):
        other._lock._lease.renew()
    other.put("key", b"theirs")
    with pytest.raises(cs.StoreError, match="lost its lease"):
        frozen.put("key", b"ours")
    frozen.release()
    other.put("more", other.get("key"))
    assert other.get("more") == b"theirs"
    other.release()


@pytest.mark.slow
def test_a_driver_killed_on_another_node(store, processes, tmp_path, monkeypatch):
    script = write(tmp_path / "driver.py", ELSEWHERE).read_text()
    driver = processes.start(sys.executable, "-c", script, store, cwd=ROOT)
    wait_until(lambda: done(store))
    assert cs.open_run(store).status == "running"
    processes.kill(driver)
    wait_until(lambda: cs.open_run(store).status == "partial", every=0.2)
    monkeypatch.setattr(lease, "LAPSE_SECONDS", 5)
    run = cs.abc_rejection(**arguments("abc_rejection", 200, 0.02), scheduler="sync", store=store)
    assert_undisturbed(run, "abc_rejection", 200)
