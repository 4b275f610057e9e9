"""Ctrl-C and SIGTERM wait for a commit, and then take their usual course."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any, Self


class _Interrupt(BaseException):
    """Leaves the user's code."""


class Signals:
    """A context that notes the first signal and delivers it on exit. A second acts at once."""

    def __init__(self, active: bool) -> None:
        self.received: int | None = None
        self._active = active and threading.current_thread() is threading.main_thread()
        self._previous: dict[int, Any] = {}
        self._in_task = False

    def __enter__(self) -> Self:
        return self

    def defer(self) -> None:
        """Begin to hold signals back."""
        for number in (signal.SIGINT, signal.SIGTERM) if self._active else ():
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                self._previous[number] = signal.signal(number, self._handle)

    def __exit__(self, *exception: object) -> None:
        if self._restore() and self.received is not None:
            signal.raise_signal(self.received)

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """Code that a signal abandons, because it touches no store."""
        with suppress(_Interrupt):
            self._in_task = True
            try:
                yield
            finally:
                self._in_task = False

    def _restore(self) -> bool:
        previous, self._previous = self._previous, {}
        for number, handler in previous.items():
            signal.signal(number, handler)
        return bool(previous)

    def _handle(self, number: int, frame: FrameType | None) -> None:
        if self.received is not None:
            self._restore()
            signal.raise_signal(number)
        self.received = number
        if self._in_task:
            raise _Interrupt
