"""What a user's function returned, as numbers."""

from typing import Any

import numpy as np


def numbers(value: Any) -> np.ndarray | None:
    """`value` as floats, or None if it is not made of real numbers. A masked entry is NaN."""
    if np.ma.isMaskedArray(value) and value.dtype.kind in "biuf":
        return np.ma.filled(value.astype(float), np.nan)
    try:
        array = np.asarray(value)
        if array.dtype.kind == "O" and all(isinstance(x, int | float) for x in array.flat):
            return array.astype(float)
    except (TypeError, ValueError):
        return None
    return array.astype(float, copy=False) if array.dtype.kind in "biuf" else None
