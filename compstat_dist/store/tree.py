"""A snapshot as a lazy `xarray.DataTree`."""

import asyncio
from typing import Any

import xarray as xr
from zarr.abc.store import ByteRequest
from zarr.core.buffer import Buffer, BufferPrototype, default_buffer_prototype
from zarr.storage import MemoryStore

from compstat_dist.store.layout import METADATA, checked_chunk
from compstat_dist.store.reader import Snapshot


class _Committed(MemoryStore):
    """Serves one commit's root, and fails on a missing chunk where zarr would make up values."""

    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__(read_only=True)
        self._snapshot = snapshot

    def with_read_only(self, read_only: bool = False) -> "_Committed":
        return self

    async def get(
        self,
        key: str,
        prototype: BufferPrototype | None = None,
        byte_range: ByteRequest | None = None,
    ) -> Buffer | None:
        if key == METADATA:
            data = self._snapshot.root.encode()
        elif key.rpartition("/")[2].startswith("c."):
            data = await asyncio.to_thread(self._chunk, key)
        else:
            return None
        return (prototype or default_buffer_prototype()).buffer.from_bytes(data)

    def _chunk(self, key: str) -> bytes:
        try:
            return checked_chunk(self._snapshot.backend, key)
        finally:
            self._snapshot.require_current()


def open_tree(snapshot: Snapshot) -> xr.DataTree:
    store: Any = _Committed(snapshot)
    return xr.open_datatree(store, engine="zarr", consolidated=True, zarr_format=3)
