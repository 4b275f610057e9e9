"""The bytes of a store: Zarr v3 metadata and checksummed chunks.

They are composed here, not by the zarr package, because a commit must be one write of the root
and every chunk must reach the disk before it. `docs/stores.md` describes the format.
"""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import google_crc32c
import numpy as np

from compstat_dist.errors import DamageError, InputError
from compstat_dist.store.backends import Readable

FORMAT_VERSION = 2  # the newest; a store has the oldest that can describe it
METADATA = "zarr.json"
CHUNK_BYTES = 512 * 1024  # a commit rewrites the last chunk, and a reader fetches each
CHECKSUM_BYTES = 4
_GROUP_BYTES = 64 * CHUNK_BYTES  # of open chunks in one group, to bound the writer's memory
_CREATOR = "compstat-dist"
_AXIS = "chunked_along"  # an array's attribute, where its growing axis is not the usual one


@dataclass(frozen=True)
class ArraySpec:
    """One array. It grows, and is cut into chunks, along `axis` alone."""

    path: str
    dtype: str  # a NumPy name, or "string"
    dims: tuple[str, ...]
    shape: tuple[int, ...]
    chunk_length: int
    axis: int

    @property
    def is_usual(self) -> bool:
        return self.axis == usual_axis(self.dims)

    @property
    def length(self) -> int:
        return self.shape[self.axis]

    @property
    def chunk_count(self) -> int:
        return -(-self.length // self.chunk_length)

    @property
    def chunk_shape(self) -> tuple[int, ...]:
        return self.shape_at(self.chunk_length)

    def shape_at(self, length: int) -> tuple[int, ...]:
        return (*self.shape[: self.axis], length, *self.shape[self.axis + 1 :])

    def grown(self, length: int) -> "ArraySpec":
        shape = self.shape_at(length)
        return ArraySpec(self.path, self.dtype, self.dims, shape, self.chunk_length, self.axis)

    def along(self, part: slice) -> tuple[slice, ...]:
        """An index that takes `part` of the growing axis."""
        return (*[slice(None)] * self.axis, part)

    def blank(self, length: int) -> np.ndarray:
        if self.dtype == "string":
            return np.full(self.shape_at(length), "", dtype=object)
        return np.zeros(self.shape_at(length), np.dtype(self.dtype).newbyteorder("<"))

    def padding(self) -> np.ndarray:
        """A chunk without rows. Floats are NaN, which no reader can take for results."""
        values = self.blank(self.chunk_length)
        if values.dtype.kind == "f":
            values.fill(np.nan)
        return values

    def chunk_key(self, number: int) -> str:
        position = (str(number if axis == self.axis else 0) for axis in range(len(self.shape)))
        return f"{self.path}/c.{'.'.join(position)}"

    def metadata(self) -> dict[str, Any]:
        encoding: dict[str, Any] = {"name": "bytes", "configuration": {"endian": "little"}}
        if self.dtype == "string":
            encoding = {"name": "vlen-utf8", "configuration": {}}
        fills = {"string": "", "bool": False, "float16": "NaN", "float32": "NaN", "float64": "NaN"}
        return {
            "zarr_format": 3,
            "node_type": "array",
            "shape": self.shape,
            "data_type": self.dtype,
            "dimension_names": self.dims,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": self.chunk_shape}},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
            "codecs": [encoding, {"name": "crc32c"}],
            "fill_value": fills.get(self.dtype, 0),
            "attributes": {} if self.is_usual else {_AXIS: self.dims[self.axis]},
        }


def usual_axis(dims: tuple[str, ...]) -> int:
    """The one along which an array grows, unless it names another."""
    return dims.index("draw") if "draw" in dims else 0


def storable(values: Any) -> np.ndarray:
    """`values` as an array of a type that Zarr has; a long double becomes a double."""
    array = np.asarray(values)
    return array.astype(float) if array.dtype.char == "g" else array


def empty_spec(
    path: str,
    values: np.ndarray,
    dims: tuple[str, ...],
    siblings: int,
    along: str | None = None,
    length: int | None = None,
) -> ArraySpec:
    """The array that rows like `values` go to.

    One of very many `siblings` has smaller chunks, since the writer holds a chunk of each. So has
    one whose whole `length` is expected to be small.
    """
    axis = usual_axis(dims) if along is None else dims.index(along)
    before, after, dtype = values.shape[:axis], values.shape[axis + 1 :], dtype_name(values.dtype)
    row_bytes = math.prod(before + after) * (128 if dtype == "string" else values.itemsize)
    rows = min(CHUNK_BYTES, _GROUP_BYTES // siblings) // max(1, row_bytes)
    rows = rows if length is None else min(rows, length)
    return ArraySpec(path, dtype, dims, (*before, 0, *after), max(1, rows), axis)


@lru_cache(maxsize=64)  # NumPy works a name out anew each time
def dtype_name(dtype: np.dtype) -> str:
    return "string" if dtype.kind in "OUT" else dtype.name


def encode_chunk(spec: ArraySpec, values: np.ndarray) -> bytes:
    if spec.dtype == "string":
        from numcodecs import VLenUTF8

        data = bytes(VLenUTF8().encode(values.ravel()))
    else:
        data = values.tobytes()
    return data + _checksum(data)


def checked_chunk(backend: Readable, key: str) -> bytes:
    """A committed chunk's bytes, which must be there and match their checksum."""
    data = backend.get(key)
    if data is None:
        raise DamageError(backend.location, f"its chunk {key} is missing")
    if len(data) < 4 or _checksum(_payload(data)) != data[-4:]:
        raise DamageError(backend.location, f"its chunk {key} fails its checksum")
    return data


def read_chunk(backend: Readable, spec: ArraySpec, number: int) -> np.ndarray:
    """The committed rows of one chunk, read-only."""
    data = _payload(checked_chunk(backend, spec.chunk_key(number)))
    if spec.dtype == "string":
        from numcodecs import VLenUTF8

        values = VLenUTF8().decode(data)
    else:
        values = data.view(spec.blank(0).dtype)
    committed = slice(spec.length - number * spec.chunk_length)
    return values.reshape(spec.chunk_shape)[spec.along(committed)]


def _payload(data: bytes) -> np.ndarray:
    """The bytes before the checksum, without a copy."""
    return np.frombuffer(data, np.uint8)[:-CHECKSUM_BYTES]


def _checksum(data: bytes | np.ndarray) -> bytes:
    return int(google_crc32c.value(data)).to_bytes(4, "little")


@dataclass(frozen=True)
class Root:
    """What one commit published: the run's attributes and its arrays."""

    attributes: dict[str, Any]
    arrays: Mapping[str, ArraySpec]

    @property
    def groups(self) -> list[str]:
        return sorted({path.partition("/")[0] for path in self.arrays})

    def encode(self) -> bytes:
        nodes = {group: _group({}, {}) for group in self.groups}
        # zarr needs a group's members side by side. Their own order is the summary's.
        for path in sorted(self.arrays, key=lambda path: path.partition("/")[0]):
            nodes[path] = self.arrays[path].metadata()
        usual = all(spec.is_usual for spec in self.arrays.values())
        ours = {"created_by": _CREATOR, "format_version": 1 if usual else 2}
        return encode_json(_group(self.attributes | ours, nodes))

    def encode_group(self, group: str) -> bytes:
        nodes = {
            path.partition("/")[2]: spec.metadata()
            for path, spec in self.arrays.items()
            if path.startswith(f"{group}/")
        }
        return encode_json(_group({}, nodes))


def _group(attributes: dict[str, Any], nodes: dict[str, Any]) -> dict[str, Any]:
    return {
        "zarr_format": 3,
        "node_type": "group",
        "attributes": attributes,
        "consolidated_metadata": {"kind": "inline", "must_understand": False, "metadata": nodes},
    }


def plain(value: Any) -> Any:
    """`value` as strict JSON, in which a number that is not finite is null."""
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def encode_json(document: dict[str, Any]) -> bytes:
    return json.dumps(document, allow_nan=False).encode()


def read_root(backend: Readable) -> Root | None:
    """The last commit, or None where there is none."""
    data = backend.get(METADATA)
    if data is None:
        return None
    try:
        document = json.loads(data)
        attributes = document.get("attributes", {})
        if attributes.get("created_by") != _CREATOR:
            raise InputError(
                f"store: {backend.location} is a Zarr store that compstat did not write. "
                "Name a new folder."
            )
        if attributes["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"store: {backend.location} has format {attributes['format_version']}, newer than "
                f"the format {FORMAT_VERSION} that this version reads. Upgrade compstat-dist."
            )
        nodes = document["consolidated_metadata"]["metadata"]
        arrays = {path: _spec(path, node) for path, node in nodes.items() if "shape" in node}
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise DamageError(backend.location, f"its {METADATA} cannot be read ({error!r})") from error
    return Root(attributes, arrays)


def _spec(path: str, node: dict[str, Any]) -> ArraySpec:
    dims = tuple(node["dimension_names"])
    named = node.get("attributes", {}).get(_AXIS)
    axis = usual_axis(dims) if named is None else dims.index(named)
    chunk_length = node["chunk_grid"]["configuration"]["chunk_shape"][axis]
    return ArraySpec(path, node["data_type"], dims, tuple(node["shape"]), chunk_length, axis)
