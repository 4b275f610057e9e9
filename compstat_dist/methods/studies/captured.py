"""Keeping the Python warnings of one item with that item.

`warnings.catch_warnings` would mix up those of a worker's threads. Here the filter and the display
are shared, and act only in a context that is listening.
"""

import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, cast

from compstat_dist.errors import DiagnosticWarning

# These are about the installation, and come once a process, whichever item is running.
_IMPERSONAL = DeprecationWarning, PendingDeprecationWarning, FutureWarning, ImportWarning
_TOOLS = "pytensor|numba|jax|matplotlib"
_MOST = 20  # kept for one call
heard: ContextVar[list[str] | None] = ContextVar("heard", default=None)


class _WhileListening(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return heard.get() is not None and not issubclass(category, (*_IMPERSONAL, ResourceWarning))


class _Heard(Warning, metaclass=_WhileListening):
    """A category that every other belongs to, in a context that is listening."""


class _Capture:
    def __init__(self) -> None:
        self._lock, self._holders = threading.Lock(), 0
        self._usual: Any = None

    @contextmanager
    def __call__(self) -> Iterator[None]:
        """While this lasts, a context that sets `heard` to a list gets its warnings there."""
        with self._lock:
            warnings.filterwarnings("always", category=_Heard, module=rf"(?!({_TOOLS})\b)")
            if not self._holders:
                self._usual, warnings.showwarning = warnings.showwarning, cast(Any, self._show)
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    warnings.showwarning = self._usual
                    with suppress(StopIteration):
                        filters: Any = warnings.filters
                        filters.remove(next(one for one in filters if one[2] is _Heard))

    def _show(self, message: Any, category: type[Warning], filename: str, *rest: Any) -> None:
        sentences, tool = heard.get(), re.search(rf"[/\\]({_TOOLS})[/\\]", filename)
        if sentences is None or tool or not issubclass(category, _Heard):
            return self._usual(message, category, filename, *rest)
        kind = "" if category is DiagnosticWarning else f"{category.__name__}: "
        sentence = kind + " ".join(str(message).split())
        if sentence not in sentences and len(sentences) < _MOST:
            sentences.append(sentence)


capturing = _Capture()
