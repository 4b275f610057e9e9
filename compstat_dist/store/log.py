"""The log of a store's submitted drivers, kept with it so that it outlives their scheduler."""

import os

from compstat_dist.store.backends import PRIVATE, Backend, Readable

_KEY = f"{PRIVATE}/log"
_KEPT_BYTES = 2**18  # from the end of a log


def tail(descriptor: int) -> str:
    """The end of an open file, without moving its position."""
    start = max(0, os.fstat(descriptor).st_size - _KEPT_BYTES)
    return os.pread(descriptor, _KEPT_BYTES, start).decode(errors="replace")


def read_log(backend: Readable) -> str:
    return (backend.get(_KEY) or b"").decode(errors="replace")


def extend_log(backend: Backend, text: str) -> None:
    """The caller must be the store's writer."""
    backend.put(_KEY, (read_log(backend) + text).encode()[-_KEPT_BYTES:])
