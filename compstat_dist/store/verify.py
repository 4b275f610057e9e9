"""Checking every committed byte of a store."""

from collections.abc import Iterator

from compstat_dist.errors import DamageError
from compstat_dist.store.backends import Readable
from compstat_dist.store.integrity import mixtures
from compstat_dist.store.layout import checked_chunk
from compstat_dist.store.reader import Snapshot
from compstat_dist.store.state import read_state


def faults(snapshot: Snapshot) -> Iterator[str]:
    """A phrase for each chunk that is missing, corrupt or not its own, and for resume state."""
    backend = snapshot.backend
    broken = set()
    for spec in snapshot.specs.values():
        for number in range(spec.chunk_count):
            try:
                checked_chunk(backend, spec.chunk_key(number))
            except DamageError as damage:
                snapshot.require_current()
                broken.add(spec.path)
                yield damage.how
    for fault in mixtures(backend, snapshot.root, skip=broken):
        snapshot.require_current()
        yield fault
    try:
        _read_resume_state(backend, snapshot.attributes["commit"])
    except DamageError as damage:
        # A live run removes each commit's state when it makes the next.
        if Snapshot(backend).attributes["commit"] == snapshot.attributes["commit"]:
            yield damage.how


def _read_resume_state(backend: Readable, commit: int) -> None:
    for name in read_state(backend, f"commit-{commit}")["spool"]:
        read_state(backend, name)
