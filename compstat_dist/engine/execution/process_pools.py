"""Letting the user's code start processes of its own, as `multiprocessing.Pool` does."""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
from functools import cache, reduce
from multiprocessing.reduction import ForkingPickler
from types import FunctionType
from typing import Any

from compstat_dist.engine.code.shipping import dumps_with_modules, is_local
from compstat_dist.system import WINDOWS

_forking = threading.local()  # `mask` has the signals that this thread blocked before its fork


@cache
def allow_process_pools() -> None:
    """Remove three obstacles, for the whole process.

    - `multiprocessing` sends a function or class by name, under which a worker's copy is not found.
      Such copies now go by value; all else goes as before.
    - A daemon, as dask's workers are, may not have children.
    - A forked child inherits the driver's or dask's handler of SIGTERM, so its pool could not end
      it, and would wait for ever. The signal is held back until that handler is gone.
    """
    ForkingPickler.reducer_override = _copy_by_value  # type: ignore[method-assign]
    multiprocessing.current_process().daemon = False
    if not WINDOWS:
        os.register_at_fork(
            before=_hold_back, after_in_parent=_let_through, after_in_child=_in_child
        )


def _copy_by_value(pickler: Any, value: Any) -> Any:
    if not isinstance(value, FunctionType | type) or not is_local(value.__module__):
        return NotImplemented
    path, module = value.__qualname__.split("."), sys.modules.get(value.__module__)
    if reduce(lambda owner, name: getattr(owner, name, None), path, module) is value:
        return NotImplemented
    return pickle.loads, (dumps_with_modules(value),)


def _hold_back() -> None:
    _forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])


def _let_through() -> None:
    signal.pthread_sigmask(signal.SIG_SETMASK, _forking.mask)


def _in_child() -> None:
    owner = getattr(signal.getsignal(signal.SIGTERM), "__module__", None) or ""
    if owner.startswith(("compstat_dist.", "distributed.")):
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
    _let_through()
