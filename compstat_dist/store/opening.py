"""From a user's `store` argument to its backend."""

import os
from pathlib import Path

from compstat_dist.errors import InputError
from compstat_dist.store.backends import Backend, Memory
from compstat_dist.store.folder import Folder


def open_backend(store: "str | os.PathLike[str] | None") -> Backend:
    """The backend for a user's `store` argument. Nothing is created yet."""
    if store is None:
        return Memory()
    if not isinstance(store, str | os.PathLike) or not os.fspath(store):
        raise InputError(f"store must be a path or an s3:// URL, not {store!r}.")
    if "://" in os.fspath(store):
        from compstat_dist.store.s3 import S3

        return S3(os.fspath(store))
    if os.fspath(store).startswith("s3:/"):
        raise InputError("store: an S3 URL begins with s3://. Give it as a string, not a Path.")
    return Folder(Path(store))
