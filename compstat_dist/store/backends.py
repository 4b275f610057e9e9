"""Where a store's bytes live: this process's memory, a folder (see `folder`) or S3 (see `s3`)."""

from typing import Protocol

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
