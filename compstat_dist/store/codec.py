"""Resume state as arrays and JSON in one checksummed `.npz`, never as a pickle.

Types survive exactly, so that a resumed run computes with what an unbroken one would.
"""

import io
import json
from typing import Any

import numpy as np


def encode(value: Any) -> bytes:
    """Bytes for a nest of dicts, lists, tuples, arrays, numbers, strings and None."""
    arrays: dict[str, Any] = {}

    def flatten(item: Any) -> Any:
        if isinstance(item, np.ndarray | np.generic):
            name = f"a{len(arrays)}"
            arrays[name] = item
            return {"array" if isinstance(item, np.ndarray) else "scalar": name}
        if isinstance(item, dict):
            return {"dict": [[flatten(key), flatten(entry)] for key, entry in item.items()]}
        if isinstance(item, tuple):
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
            return dict(content) if kind == "dict" else tuple(content)

        return json.loads(arrays["outline"].tobytes(), object_hook=restore)
