"""One writer at a time, whatever becomes of its requests."""
# ruff: noqa: F811

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

import compstat_dist as cs
from compstat_dist.store import lease, liveness
from compstat_dist.store.opening import open_backend
from tests.s3 import bucket, relay, s3_server  # noqa: F401


@pytest.fixture
def backend(bucket):
    """Makes backends on one store, and releases them afterwards."""
    with ExitStack() as stack:

        def make():
            made = open_backend(bucket.url)
            stack.callback(made.release)
            return made

        yield make


@pytest.fixture
def far_apart(monkeypatch):
    """Holders leave no sign that would let this host see their processes."""
    monkeypatch.setattr(liveness, "_place", lambda: None)


@pytest.fixture
def silent(far_apart, monkeypatch):
    """Holders never renew in the background, and soon lapse."""
    times = {"RENEW": 1000, "TRUST": 0.2, "QUIET": 0.2, "LAPSE": 0.6}
    for name, seconds in times.items():
        monkeypatch.setattr(lease, f"{name}_SECONDS", seconds)


@pytest.mark.parametrize("far", [False, True])
def test_a_live_holder_keeps_others_out(backend, request, far):
    if far:
        request.getfixturevalue("far_apart")
    first, second = backend(), backend()
    assert not second.has_writer()
    assert first.acquire()
    assert second.has_writer()
    assert not second.acquire()
    first.put("key", b"first")
    first.release()
    assert not second.has_writer()
    assert second.acquire()
    second.put("key", b"second")
    assert first.get("key") == b"second"


def test_of_two_that_find_it_free_one_gets_it(backend, relay):
    early, late = backend(), backend()
    with ThreadPoolExecutor() as pool, HeldUp(relay, lease.KEY) as held:
        outcome = pool.submit(late.acquire)
        assert held.reached.wait(30)
        assert early.acquire()
    assert outcome.result() is False


def test_a_silent_holder_is_dead_to_readers_and_then_fenced(backend, bucket, silent):
    old, new = backend(), backend()
    assert old.acquire()
    old.put("group/chunk", b"old")
    assert not new.has_writer()
    with pytest.warns(cs.DiagnosticWarning, match="Waiting .* for its lease to lapse"):
        assert new.acquire()
    before = bucket.contents()
    for act in (lambda: old.put("group/chunk", b"stale"), lambda: old.delete("group")):
        with pytest.raises(cs.StoreError, match="lost its lease"):
            act()
    old.release()
    assert bucket.contents() == before


def test_a_late_holder_carries_on_if_nobody_took_its_place(backend, silent):
    holder = backend()
    assert holder.acquire()
    assert not backend().has_writer()
    holder.put("key", b"late")
    assert holder.get("key") == b"late"


class HeldUp:
    """A context that keeps the next write of `key` on its way to the server."""

    def __init__(self, relay, key):
        self.reached, self._go, self._key = threading.Event(), threading.Event(), key
        relay.on_request = self._hold

    def _hold(self, request, data):
        if re.match(rf"PUT \S+/{self._key} ".encode(), data) and not self.reached.is_set():
            self.reached.set()
            self._go.wait()
        return data

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._go.set()


@pytest.mark.parametrize("key", ["group/rewritten", "group/created", "zarr.json"])
def test_a_write_under_way_at_a_takeover_fails(backend, relay, silent, key):
    old, new = backend(), backend()
    assert old.acquire()
    old.put("group/rewritten", b"old")
    old.put("zarr.json", b"old")
    with ThreadPoolExecutor() as pool, HeldUp(relay, key) as held:
        stale = pool.submit(old.put, key, b"stale")
        assert held.reached.wait(30)
        assert new.acquire()
        if key != "zarr.json":  # the root is fenced even before the successor's first commit
            new.put(key, b"new")
    with pytest.raises(cs.StoreError, match="lost its lease"):
        stale.result()
    assert new.get(key).strip() == (b"old" if key == "zarr.json" else b"new")


def test_writes_whose_replies_are_lost(backend, relay, monkeypatch):
    monkeypatch.setattr(lease, "RENEW_SECONDS", 1000)  # so that every request is one of the test's
    lost = set()

    def lose_each_first_success(request, data):
        line = request.partition(b"\r")[0]
        if not line.startswith(b"GET") and data.startswith(b"HTTP/1.1 2") and line not in lost:
            lost.add(line)
            return None
        return data

    def was_lost(part):
        return any(part in line for line in lost)

    relay.on_reply = lose_each_first_success
    holder = backend()
    assert holder.acquire()
    for data in (b"created", b"replaced"):
        lost.clear()
        holder.put("key", data)
        assert holder.get("key") == data
        assert was_lost(b"/key ") and was_lost(b"/lease ")  # the second try renews the lease
    lost.clear()
    holder.delete("key")
    assert holder.get("key") is None and was_lost(b"delete")
    lost.clear()
    holder.release()
    assert was_lost(b"/lease ") and not backend().has_writer()


@pytest.mark.parametrize("header", [b"if-match", b"if-none-match"])
def test_a_server_that_ignores_conditions_is_refused(backend, relay, header):
    relay.on_request = lambda request, data: data.replace(b"\n" + header, b"\nx-ignored")
    with pytest.raises(cs.StoreError, match="ignores conditional writes"):
        backend().acquire()
    assert not backend().has_writer()
