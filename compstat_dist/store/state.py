"""Resume state as arrays and JSON in one checksummed `.npz`, never as a pickle.

Types survive exactly, so that a resumed run computes with what an unbroken one would.
"""

import io
import json
import math
import zipfile
from typing import Any

import numpy as np

from compstat_dist.errors import DamageError
from compstat_dist.records import RECORDS, contents
from compstat_dist.store.backends import PRIVATE, Readable

STATE = f"{PRIVATE}/state"


def encode(value: Any) -> bytes:
    """Bytes for a nest of records, dicts, lists, tuples, arrays, numbers, strings and None."""
    arrays: dict[str, Any] = {}

    def flatten(item: Any) -> Any:
        if _holds_arrays(item):
            layout = [(row.dtype.str, row.shape) for row in item]
            data = np.frombuffer(b"".join(row.tobytes() for row in item), np.uint8)
            return {"ragged": [layout, flatten(data)]}
        if isinstance(item, np.ndarray | np.generic):
            name = f"a{len(arrays)}"
            arrays[name] = item
            return {"array" if isinstance(item, np.ndarray) else "scalar": name}
        if isinstance(item, dict):
            return {"dict": [[flatten(key), flatten(entry)] for key, entry in item.items()]}
        if (fields := contents(item)) is not None:
            return {"record": [type(item).__name__, flatten(fields)]}
        if isinstance(item, tuple):
            assert type(item) is tuple, f"{type(item)} must be a record"
            return {"tuple": [flatten(entry) for entry in item]}
        if isinstance(item, list):
            return [flatten(entry) for entry in item]
        return item

    outline = np.frombuffer(json.dumps(flatten(value)).encode(), np.uint8)
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, outline=outline, **arrays)
    return buffer.getvalue()


def decode(data: bytes) -> Any:
    with np.load(io.BytesIO(data), allow_pickle=False) as arrays:

        def restore(node: dict[str, Any]) -> Any:
            ((kind, content),) = node.items()
            if kind == "array":
                return arrays[content]
            if kind == "scalar":
                return arrays[content][()]
            if kind == "ragged":
                return _ragged(*content)
            if kind == "record":  # `verify` reads a state without importing its method
                return RECORDS.get(content[0], dict)(**content[1])
            return dict(content) if kind == "dict" else tuple(content)

        return json.loads(arrays["outline"].tobytes(), object_hook=restore)


def _holds_arrays(item: Any) -> bool:
    """Whether it is an object array of plain arrays, which may have many shapes."""
    if not (isinstance(item, np.ndarray) and item.dtype == object and item.ndim == 1):
        return False
    return all(isinstance(row, np.ndarray) and row.dtype.kind in "biuf" for row in item)


def _ragged(layout: list[Any], data: np.ndarray) -> np.ndarray:
    rows, start = np.empty(len(layout), object), 0
    for number, (dtype, shape) in enumerate(layout):
        rows[number] = np.frombuffer(data, dtype, math.prod(shape), start).reshape(shape).copy()
        start += rows[number].nbytes
    return rows


def read_state(backend: Readable, name: str) -> Any:
    key = f"{STATE}/{name}"
    if (data := backend.get(key)) is None:
        raise DamageError(backend.location, f"its resume state {key} is missing")
    try:
        return decode(data)
    except (zipfile.BadZipFile, ValueError, KeyError, EOFError, NotImplementedError) as error:
        raise DamageError(backend.location, f"its resume state {key} is corrupt") from error
