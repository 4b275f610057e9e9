"""One thread for BLAS and OpenMP while we compute, because the thread count changes bits."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be pinned)
from threadpoolctl import ThreadpoolController


class _Pin:
    """Shared by a process's threads: the first in remembers the limits, the last restores them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._originals: dict[str, tuple[Any, int]] = {}
        self._libraries: list[Any] = []
        self._modules_seen = 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if len(sys.modules) != self._modules_seen:  # a search takes milliseconds
                self._libraries = ThreadpoolController().lib_controllers
                self._modules_seen = len(sys.modules)
            for library in self._libraries:
                if (threads := library.num_threads) != 1:
                    self._originals.setdefault(library.filepath, (library, threads))
                    library.set_num_threads(1)
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                while not self._holders and self._originals:
                    library, threads = self._originals.popitem()[1]
                    library.set_num_threads(threads)


single_threaded = _Pin()
