"""A store on a file system."""

import errno
import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from compstat_dist.errors import InputError, StoreError
from compstat_dist.store.backends import PRIVATE
from compstat_dist.store.locks import FolderLock
from compstat_dist.store.retry import Retry
from compstat_dist.system import is_in_use, is_reserved, sync_folder

_Value = TypeVar("_Value")
_BUSY_SECONDS = 5.0  # for which a file may be in another process's hands


class Folder:
    """A `Backend` whose keys are files."""

    def __init__(self, path: Path) -> None:
        self._root = path.expanduser().absolute()
        self.location = str(self._root)
        self._scratch = self._root / PRIVATE / "scratch"
        self._lock = FolderLock(self._root)
        self._unsynced: set[Path] = set()
        self._retry = Retry(self.location)
        if self._root.is_file():
            raise InputError(f"store: {self.location} is a file, but a store is a folder.")

    @contextmanager
    def _reporting(self, action: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(
                f"Cannot {action} the store {self.location}: {error.strerror or error}."
            ) from error

    def get(self, key: str) -> bytes | None:
        with self._reporting("read"), suppress(FileNotFoundError):
            return _once_free((self._root / key).read_bytes)
        return None

    def suffixes(self, keys: list[str], size: int) -> list[bytes]:
        return [self._suffix(key, size) for key in keys]

    def _suffix(self, key: str, size: int) -> bytes:
        with self._reporting("read"), suppress(FileNotFoundError):  # noqa: SIM117
            with _once_free(lambda: (self._root / key).open("rb", buffering=0)) as file:
                file.seek(max(0, file.seek(0, os.SEEK_END) - size))
                return file.read(size)
        return b""

    def put(self, key: str, data: bytes) -> None:
        if is_reserved(key):
            raise InputError(
                f"store: Windows cannot have a file {key!r}. Rename that quantity, without any of "
                '<>:"|?*, or keep the run in memory or on S3.'
            )
        with self._reporting("write to"):
            self._retry.call(lambda: self._replace(key, data), _lack_of_space)

    def _replace(self, key: str, data: bytes) -> None:
        target, draft = self._root / key, self._scratch / uuid.uuid4().hex
        try:
            with draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if not target.parent.is_dir():
                self._unsynced.update(self._root / folder for folder in Path(key).parents)
                target.parent.mkdir(parents=True)
            self._lock.confirm()
            _once_free(partial(draft.replace, target))
        finally:
            draft.unlink(missing_ok=True)
        self._unsynced.add(target.parent)

    def barrier(self) -> None:
        with self._reporting("write to"):
            for folder in filter(Path.is_dir, self._unsynced):
                sync_folder(folder)
        self._unsynced.clear()

    def delete(self, key: str) -> None:
        path = self._root / key
        with self._reporting("write to"):
            self._lock.confirm()
            _once_free(lambda: shutil.rmtree(path) if path.is_dir() else path.unlink(True))

    def names(self, folder: str = "") -> list[str]:
        with self._reporting("read"), suppress(FileNotFoundError):
            return sorted(path.name for path in (self._root / folder).iterdir())
        return []

    def is_folder(self, key: str) -> bool:
        return (self._root / key).is_dir()

    def acquire(self) -> bool:
        with self._reporting("write to"):
            if not self._lock.acquire():
                return False
            self.delete(f"{PRIVATE}/scratch")
            self._scratch.mkdir()
        return True

    def release(self) -> None:
        self._lock.release()

    def has_writer(self) -> bool:
        with self._reporting("read"):
            return self._lock.is_held()


def _lack_of_space(error: Exception) -> str | None:
    full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
    return "its disk is full" if full else None


def _once_free(action: Callable[[], _Value]) -> _Value:
    """On Windows a file cannot be replaced while it is read, or read while it is replaced."""
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            return action()
        except OSError as error:
            if not is_in_use(error) or time.monotonic() > deadline:
                raise
        time.sleep(0.01)
