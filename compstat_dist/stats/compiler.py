"""How kernels are compiled. Import this, and the modules that use it, only where one is called."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """`function`, compiled at its first call, cached on disk, and run without the GIL.

    The cache notices edits to the function's own file only, so a kernel calls none from another.
    """
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # no folder for the cache can be written
        return numba.njit(**options)(function)


fused_kernel = partial(kernel, fastmath={"contract"})  # a product and a sum may be one instruction
