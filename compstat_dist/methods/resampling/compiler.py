"""How kernels are compiled. Import this, and the modules that use it, only where one is called."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any]) -> Any:
    """`function`, compiled at its first call, cached on disk, and run without the GIL.

    The cache notices edits to the function's own file only, so a kernel calls none from another.
    """
    try:
        return numba.njit(cache=True, nogil=True, error_model="numpy")(function)
    except RuntimeError:  # no folder for the cache can be written
        return numba.njit(nogil=True, error_model="numpy")(function)
