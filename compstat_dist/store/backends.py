"""Where a store's bytes live: a folder, this process's memory, or S3 (see `s3`)."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from filelock import FileLock, Timeout

from compstat_dist.errors import InputError, StoreError
from compstat_dist.store.retry import Retry

PRIVATE = ".compstat"  # the folder of the lock, the resume state and half-written files


class Readable(Protocol):
    """Keys and their bytes."""

    location: str

    def get(self, key: str) -> bytes | None:
        """The bytes under `key`, or None if there are none."""

    def suffixes(self, keys: list[str], size: int) -> list[bytes]:
        """The last `size` bytes under each key, or none where the key is missing."""

    def names(self, folder: str = "") -> list[str]:
        """The names directly below `folder`."""

    def has_writer(self) -> bool:
        """Whether a live process is writing."""


class Backend(Readable, Protocol):
    """Keys and their bytes, with one writer at a time."""

    def put(self, key: str, data: bytes) -> None:
        """Replace `key` in one step: a reader sees all the old bytes or all the new."""

    def barrier(self) -> None:
        """Make every earlier `put` survive a power cut."""

    def delete(self, key: str) -> None:
        """Remove `key` and everything below it."""

    def is_folder(self, key: str) -> bool:
        """Whether `key` is a folder."""

    def acquire(self) -> bool:
        """Become the only writer; False if there is another."""

    def release(self) -> None:
        """Stop being the writer."""


class Memory:
    """The store of a run that was given none."""

    location = "memory"

    def __init__(self) -> None:
        self._objects: dict[str, bytes] = {}

    def get(self, key: str) -> bytes | None:
        return self._objects.get(key)

    def suffixes(self, keys: list[str], size: int) -> list[bytes]:
        return [self._objects.get(key, b"")[-size:] for key in keys]

    def put(self, key: str, data: bytes) -> None:
        self._objects[key] = data

    def barrier(self) -> None:
        """Nothing in memory survives a power cut."""

    def delete(self, key: str) -> None:
        for name in [name for name in self._objects if f"{name}/".startswith(f"{key}/")]:
            del self._objects[name]

    def names(self, folder: str = "") -> list[str]:
        prefix = f"{folder}/" if folder else ""
        below = (key.removeprefix(prefix) for key in self._objects if key.startswith(prefix))
        return sorted({key.partition("/")[0] for key in below})

    def is_folder(self, key: str) -> bool:
        return bool(self.names(key))

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        """Nobody else can reach this store, so it has no lock."""

    def has_writer(self) -> bool:
        return False


class Folder:
    """A store on a file system, guarded by a lock that dies with its process."""

    def __init__(self, path: Path) -> None:
        self._root = path.expanduser().absolute()
        self.location = str(self._root)
        self._scratch = self._root / PRIVATE / "scratch"
        self._lock_path = self._root / PRIVATE / "lock"
        self._lock: FileLock | None = None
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
            return (self._root / key).read_bytes()
        return None

    def suffixes(self, keys: list[str], size: int) -> list[bytes]:
        return [self._suffix(key, size) for key in keys]

    def _suffix(self, key: str, size: int) -> bytes:
        with self._reporting("read"), suppress(FileNotFoundError):  # noqa: SIM117
            with (self._root / key).open("rb", buffering=0) as file:
                file.seek(max(0, file.seek(0, os.SEEK_END) - size))
                return file.read(size)
        return b""

    def put(self, key: str, data: bytes) -> None:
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
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
        self._unsynced.add(target.parent)

    def barrier(self) -> None:
        with self._reporting("write to"):
            for folder in filter(Path.is_dir, self._unsynced):
                descriptor = os.open(folder, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)
        self._unsynced.clear()

    def delete(self, key: str) -> None:
        path = self._root / key
        with self._reporting("write to"):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)

    def names(self, folder: str = "") -> list[str]:
        with self._reporting("read"), suppress(FileNotFoundError):
            return sorted(path.name for path in (self._root / folder).iterdir())
        return []

    def is_folder(self, key: str) -> bool:
        return (self._root / key).is_dir()

    def acquire(self) -> bool:
        with self._reporting("write to"):
            self._lock_path.parent.mkdir(parents=True, exist_ok=True)
            self._lock = FileLock(self._lock_path, thread_local=False)
            try:
                self._lock.acquire(timeout=1)  # a reader may be probing it just now
            except Timeout:
                return False
            self.delete(f"{PRIVATE}/scratch")
            self._scratch.mkdir()
        return True

    def release(self) -> None:
        if self._lock is not None:
            self._lock.release()
            self._lock = None

    def has_writer(self) -> bool:
        if not self._lock_path.exists():
            return False
        try:
            with FileLock(self._lock_path, timeout=0.05, poll_interval=0.01):
                return False
        except OSError:  # held, or we may not probe it and take the writer's last word
            return True


def _lack_of_space(error: Exception) -> str | None:
    full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
    return "its disk is full" if full else None
