"""A store in an S3 bucket.

A driver can be frozen between looking at its lease and writing. So each write is also conditional
on a version of its object that was seen under the lease, and fails if a successor has been there.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, TypeVar

from compstat_dist.errors import StoreError
from compstat_dist.store.bucket import Bucket, Conflict, Outage
from compstat_dist.store.layout import METADATA
from compstat_dist.store.lease import Lease
from compstat_dist.store.retry import Retry

_Value = TypeVar("_Value")
_DELETE_BATCH = 1000  # the most that one request takes
_REQUESTS_AT_ONCE = 16
_CONFLICTS = 10  # in a row, under the lease


class S3:
    """A `Backend` for `s3://bucket/prefix`, configured by the AWS environment variables."""

    def __init__(self, url: str) -> None:
        self._bucket = Bucket(url)
        self.location = self._bucket.location
        self._lease = Lease(self._bucket)
        self._retry = Retry(self.location)
        self._versions: dict[str, str] = {}  # of the objects that we wrote

    def __reduce__(self) -> tuple[Any, ...]:
        """A run or a lazy array may end up in a task, which must carry no credentials."""
        return S3, (self.location,)

    def _patiently(self, action: Callable[..., _Value], *arguments: Any) -> _Value:
        def passing(error: Exception) -> str | None:
            return str(error) if isinstance(error, Outage) and self._bucket.answered else None

        try:
            return self._retry.call(partial(action, *arguments), passing)
        except Outage as outage:
            raise StoreError(f"Cannot reach the store {self.location}: {outage}.") from None

    def get(self, key: str) -> bytes | None:
        stored = self._patiently(self._bucket.get, key)
        return None if stored is None else stored.data

    def suffixes(self, keys: list[str], size: int) -> list[bytes]:
        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
            found = pool.map(lambda key: self._patiently(self._bucket.get, key, size), keys)
            return [b"" if stored is None else stored.data for stored in found]

    def names(self, folder: str = "") -> list[str]:
        return self._patiently(self._bucket.names, folder)

    def is_folder(self, key: str) -> bool:
        return bool(self.names(key))

    def has_writer(self) -> bool:
        return self._patiently(self._lease.is_held)

    def put(self, key: str, data: bytes) -> None:
        self._patiently(self._put, key, data)

    def _put(self, key: str, data: bytes) -> None:
        version = self._versions.get(key)
        for _ in range(_CONFLICTS):
            self._lease.confirm()
            with suppress(Conflict):
                self._versions[key] = self._bucket.put(key, data, version)
                return
            # The object is an earlier driver's, or ours from a write whose reply was lost, or a
            # successor's. A renewal after reading it rules out the last.
            found = self._bucket.get(key)
            version = None if found is None else found.version
            self._lease.renew()
        raise StoreError(f"Cannot write to the store {self.location}: {key} keeps changing.")

    def barrier(self) -> None:
        """S3 has made an object durable by the time it answers."""

    def delete(self, key: str) -> None:
        below = [] if key in self._versions else self._patiently(self._bucket.below, key)
        keys = list(dict.fromkeys([key, *below]))
        for start in range(0, len(keys), _DELETE_BATCH):
            self._patiently(self._delete, keys[start : start + _DELETE_BATCH])

    def _delete(self, keys: list[str]) -> None:
        self._lease.confirm()  # a delete has no condition, but times out before the lease lapses
        self._lease.confirm()  # in case we were frozen while awaiting a renewal
        self._bucket.delete(keys)
        for key in keys:
            self._versions.pop(key, None)

    def acquire(self) -> bool:
        with ExitStack() as undo:
            undo.callback(self.release)
            if not self._patiently(self._lease.acquire):
                return False
            if self._lease.inherited:
                self._patiently(self._fence_root)
            undo.pop_all()
        return True

    def _fence_root(self) -> None:
        """Change the root's version, so that a commit that the last driver has under way fails."""
        while (root := self._bucket.get(METADATA)) is not None:
            self._lease.renew()
            with suppress(Conflict):
                self._bucket.put(METADATA, root.data + b" ", root.version)
                return

    def release(self) -> None:
        self._lease.release()
        self._versions.clear()
