"""Proof, for processes on the same Linux host, that a lease's holder lives or is gone.

The holder keeps a pipe open and names it in the lease. Others look for it in /proc, so a pid that
was reused, or a process that has left its run behind, is not mistaken for a driver.
"""

import hashlib
import os
import platform
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil


def _place() -> str | None:
    """Equal only for processes that see each other: one boot, host, pid namespace and user."""
    with suppress(OSError):
        if Path("/proc/self").readlink().name == str(os.getpid()):  # else another namespace's /proc
            boot = Path("/proc/sys/kernel/random/boot_id").read_text()
            parts = (boot, platform.node(), Path("/proc/self/ns/pid").readlink(), os.geteuid())
            return hashlib.sha256(" ".join(map(str, parts)).encode()).hexdigest()
    return None


def _open_file(pid: int, descriptor: int) -> str:
    return str(Path(f"/proc/{pid}/fd/{descriptor}").readlink())


class Liveness:
    """`sign` can be checked by `is_alive` until this is closed or its process ends."""

    def __init__(self) -> None:
        self._descriptor, other_end = os.pipe()
        os.close(other_end)
        self.sign: dict[str, Any] | None = None
        if place := _place():
            where = {"pid": os.getpid(), "descriptor": self._descriptor}
            self.sign = {"place": place, "pipe": _open_file(**where), **where}

    def close(self) -> None:
        os.close(self._descriptor)


def is_alive(sign: dict[str, Any] | None) -> bool | None:
    """None if that cannot be told from here, or if the process is stopped and may never go on."""
    if sign is None or sign["place"] != _place():
        return None
    try:
        if _open_file(sign["pid"], sign["descriptor"]) != sign["pipe"]:
            return False
        return None if psutil.Process(sign["pid"]).status() == psutil.STATUS_STOPPED else True
    except (FileNotFoundError, psutil.NoSuchProcess):
        return False
    except (OSError, psutil.Error):
        return None
