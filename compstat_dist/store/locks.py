"""The lock that gives a folder one writer.

It is the operating system's, which dies with its process. Where the file system has none, as on
some mounts of Lustre, a lease takes its place.
"""

import errno
import os
import uuid
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from compstat_dist.errors import StoreError
from compstat_dist.store.backends import PRIVATE
from compstat_dist.store.bucket import Conflict, Stored
from compstat_dist.store.lease import Lease

_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


class FolderLock:
    def __init__(self, root: Path) -> None:
        self._path, self._leases = root / PRIVATE / "lock", _Versions(root)
        self._lock: FileLock | None = None
        self._lease: Lease | None = None

    def acquire(self) -> bool:
        """Other nodes may mount the folder otherwise, so once it has had a lease it needs one."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(self._path, thread_local=False, fallback_to_soft=False)
        try:
            self._lock.acquire(timeout=1)  # a reader may be probing it just now
        except Timeout:
            return False
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
            self._leases.folder.mkdir(exist_ok=True)
        if self._leases.folder.exists():
            self._lease = Lease(self._leases)
            if not self._lease.acquire():
                self.release()
        return self._lock is not None

    def confirm(self) -> None:
        """Fail if another writer has taken over, as it may from a lease."""
        if self._lease is not None:
            self._lease.confirm()
        elif self._lock is not None and self._leases.folder.exists():
            raise StoreError(
                f"Another driver has begun on {self._leases.location}, from a host that cannot see "
                "its lock. This one has stopped writing, and the store is the other's."
            )

    def release(self) -> None:
        if self._lease is not None:
            self._lease.release()
        if self._lock is not None:
            self._lock.release()
        self._lease = self._lock = None

    def is_held(self) -> bool:
        if self._leases.folder.exists():
            return Lease(self._leases).is_held()
        if not self._path.exists():
            return False
        try:
            with FileLock(self._path, timeout=0.05, poll_interval=0.01, fallback_to_soft=False):
                return False
        except OSError as error:  # held, or we may not probe it and take the writer's last word
            return error.errno not in _NO_LOCKS


class _Versions:
    """One object that is replaced on condition, as numbered files. Only one maker of each wins."""

    quoted = True

    def __init__(self, root: Path) -> None:
        self.location, self.folder = str(root), root / PRIVATE / "leases"

    def _numbers(self) -> list[int]:
        return [int(path.name) for path in self.folder.iterdir() if path.name.isdigit()]

    def get(self, key: str) -> Stored | None:
        while numbers := self._numbers():
            with suppress(FileNotFoundError):
                return Stored((self.folder / str(max(numbers))).read_bytes(), str(max(numbers)))
        return None

    def put(self, key: str, data: bytes, version: str | None, small: bool = True) -> str:
        if not (version is None or version.isdigit()):
            raise Conflict
        number, draft = int(version or 0) + 1, self.folder / f"draft-{uuid.uuid4().hex}"
        try:
            draft.write_bytes(data)
            os.link(draft, self.folder / str(number))
        except FileExistsError:
            raise Conflict from None
        finally:
            draft.unlink(missing_ok=True)
        numbers = self._numbers()
        if max(numbers) > number:  # it was free only because it is long past
            raise Conflict
        for old in numbers:
            if old < number - 1:  # a listing that is under way still finds one
                (self.folder / str(old)).unlink(missing_ok=True)
        return str(number)
