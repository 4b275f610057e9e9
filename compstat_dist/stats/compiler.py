"""How kernels are compiled. Import this, and the modules that use it, only where one is called."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numba


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """`function`, compiled at its first call, cached on disk, and run without the GIL.

    The cache notices edits to the function's own file only, so a kernel calls none from another.
    """
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        compiled: Any = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # no folder for the cache can be written
        return numba.njit(**options)(function)
    if (cache := getattr(compiled, "_cache", None)) is not None:
        cache.save_overload = partial(_if_there_is_room, cache.save_overload, cache._cache_file)
    return compiled


def _if_there_is_room(save: Callable[..., None], files: Any, *arguments: Any) -> None:
    """A full disk or quota costs the next process a compilation, and no more."""
    try:
        save(*arguments)
    except OSError:
        with suppress(OSError):  # the index goes first, and may now name code of an older source
            Path(files._index_path).unlink()


fused_kernel = partial(kernel, fastmath={"contract"})  # a product and a sum may be one instruction
