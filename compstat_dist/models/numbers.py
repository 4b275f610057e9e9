"""What a user gave, or a user's function returned, as numbers."""

from numbers import Real
from typing import Any

import numpy as np

from compstat_dist.models.labels import aligned, axes_of, label_keys

_NESTS = (list, tuple)


def numbers(value: Any) -> np.ndarray | None:
    """`value` as floats, or None if it is not made of real numbers. A masked entry is NaN."""
    try:
        array = value if type(value) is np.ndarray else as_array(value)
        if array.dtype.kind == "O" and all(isinstance(x, Real | np.bool_) for x in array.flat):
            array = array.astype(float)
    except (TypeError, ValueError, OverflowError):
        return None
    if array.dtype.kind not in "biuf":
        return None
    floats = array.astype(float, copy=False)
    return floats if type(floats) is np.ndarray else np.ma.filled(floats, np.nan)


def as_array(value: Any) -> np.ndarray:
    """`np.asarray`, which keeps masks and matches labelled rows, at any depth of lists.

    >>> as_array([np.ma.masked_equal([1, -9], -9), [3, 4]]).tolist()
    [[1, None], [3, 4]]
    """
    if np.ma.isMaskedArray(value):
        return value
    if not (isinstance(value, _NESTS) and _has_markings(value)):
        return np.asarray(value)
    first = list(map(label_keys, axes_of(value[0])))
    rows = [aligned(as_array(row), map(label_keys, axes_of(row)), first) for row in value]
    return np.ma.stack(rows) if any(map(np.ma.isMaskedArray, rows)) else np.array(rows)


def _has_markings(rows: Any) -> bool:
    """Whether a nest of lists holds masked arrays, or pandas or xarray objects."""
    kinds = set(map(type, rows))
    if any(hasattr(kind, sign) for kind in kinds for sign in ("mask", "coords")):
        return True
    nested = any(issubclass(kind, _NESTS) for kind in kinds)
    return nested and _has_markings([x for row in rows if isinstance(row, _NESTS) for x in row])
