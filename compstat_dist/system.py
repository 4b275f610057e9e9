"""What differs between Linux, macOS and Windows."""

import os
import re
import signal
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from compstat_dist.errors import InputError

WINDOWS = sys.platform == "win32"
_RESERVED = re.compile(r'[<>:"|?*]|[. ](/|$)|(^|/)(con|prn|aux|nul|com\d|lpt\d)([./]|$)', re.I)


def require_posix(subject: str, mend: str = "Use WSL, or another machine") -> None:
    if WINDOWS:
        raise InputError(f"{subject} does not work on Windows. {mend}.")


def can_isolate(timeout: float | None = None) -> bool:
    """Whether users' code can run in a sandbox, which needs `fork`.

    Without one, exceptions are still recorded, but crashes are not, and a `timeout` is refused.
    """
    if timeout is not None:
        require_posix("timeout", "Leave it out, or run on Linux, macOS or WSL")
    return not WINDOWS


def is_reserved(path: str) -> bool:
    """Whether this system's files cannot have that relative path."""
    return WINDOWS and bool(_RESERVED.search(path))


def is_in_use(error: Exception) -> bool:
    """Whether it may only mean that another process has the file open just now."""
    return WINDOWS and isinstance(error, PermissionError)


def sync_folder(folder: Path) -> None:
    """Make its entries, and files that were synced before, survive a power cut.

    Windows cannot open a folder, and journals its entries. On macOS `fsync` stops at the drive's
    cache, and one `F_FULLFSYNC` empties that for all files.
    """
    if WINDOWS:
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
        if full := getattr(fcntl, "F_FULLFSYNC", None):
            with suppress(OSError):  # network volumes lack it
                fcntl.fcntl(descriptor, full)
    finally:
        os.close(descriptor)


def block_signals(numbers: Iterable[int]) -> Iterable[int]:
    """Hold back these too, in this thread and its children; return those held back before."""
    return () if WINDOWS else signal.pthread_sigmask(signal.SIG_BLOCK, numbers)


def unblock_signals(but: Iterable[int] = ()) -> None:
    if not WINDOWS:
        signal.pthread_sigmask(signal.SIG_SETMASK, but)
