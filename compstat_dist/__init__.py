"""Computational statistics as dask tasks, stored in zarr.

`__init__.pyi` lists the public names; everything else is private. Each is imported at its first
use, so that the command line answers without importing NumPy.
"""

from compstat_dist.catalog import HOMES as _HOMES
from compstat_dist.catalog import load as _load

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _load(name)


def __dir__() -> list[str]:
    return list(__all__)
