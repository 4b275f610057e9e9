"""The package's errors and its warning."""

import difflib
import linecache
import os
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from inspect import currentframe
from pathlib import Path
from traceback import TracebackException

_PACKAGE = f"{Path(__file__).parent}{os.sep}"
# Control codes but the tab and line feed, other line breaks, overrides of direction, surrogates.
_UNPRINTABLE = r"\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"


class CompstatError(Exception):
    """Base of every error that this package raises."""


class InputError(CompstatError, ValueError):
    """An argument, a file or a function's result cannot be used; the message names the mend."""


class UserCodeError(CompstatError):
    """The user's function failed; the message holds its inputs and its traceback."""


class RefusedInput(InputError, UserCodeError):
    """The user's function failed because this package refused what that function gave it."""


class StoreError(CompstatError):
    """A store is damaged, or cannot be read or written."""


class DamageError(StoreError):
    """A part of a store is missing or corrupt; `how` says which."""

    def __init__(self, location: str, how: str) -> None:
        super().__init__(location, how)
        self.location, self.how = location, how

    def __str__(self) -> str:
        return (
            f"The store {self.location} is damaged: {self.how}. "
            "Restore it from a copy, or run the job again with overwrite."
        )


class ClusterError(CompstatError):
    """The scheduler cannot be reached, or its workers cannot run the job."""


class DiagnosticWarning(UserWarning):
    """Something about a result is doubtful."""


def printable(text: object, one_line: bool = False) -> str:
    r"""Text that may come from a user's data, with escapes for what a terminal would obey.

    >>> print(printable("\x1b[2Jgröße\n", one_line=True))
    \x1b[2Jgröße\n
    """
    codes = _UNPRINTABLE + r"\t\n" * one_line
    return re.sub(f"[{codes}]", lambda found: ascii(found[0])[1:-1], str(text))


def warn(message: str) -> None:
    """Issue a `DiagnosticWarning` that points at the user's own call."""
    frame, level = currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(printable(message), DiagnosticWarning, stacklevel=level)


_silenced = ContextVar("silenced", default=False)


class _WhileSilenced(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return _silenced.get()


class _Silenced(Warning, metaclass=_WhileSilenced):
    """A category that every other belongs to, inside `without_warnings`."""


@contextmanager
def without_warnings() -> Iterator[None]:
    """Ignore the warnings of this thread alone.

    Threads share their filters, so a plain "ignore" would hide the diagnostics of another thread's
    run, and could outlive both calls.
    """
    token = _silenced.set(True)
    try:
        with warnings.catch_warnings(action="ignore", category=_Silenced):
            yield
    finally:
        _silenced.reset(token)


def out_of_memory(error: MemoryError) -> InputError:
    return InputError(
        f"The job needs more memory than there is{f' ({error})' if str(error) else ''}. Lower its "
        "sizes, such as draws, particles, chains or batch."
    )


def suggestion(name: object, known: Iterable[object]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    names = {str(option).casefold(): str(option) for option in known}
    given = str(name).casefold()
    near = difflib.get_close_matches(given, names, n=1)
    # A prefix makes another thing, as in "nbinomial" or "lognormal", and is no slip.
    if near and not (given.endswith(near[0]) and given[: -len(near[0])] not in ("n_", "")):
        return f"Did you mean {names[near[0]]!r}?"
    listed = ", ".join(map(repr, list(names.values())[:30]))
    return f"Choose from {listed}{', …' if len(names) > 30 else '.'}"


def user_traceback(error: BaseException) -> str:
    """The traceback of `error` without this package's frames or the import system's."""
    trace = TracebackException.from_exception(error)
    trace.stack[:] = [
        frame for frame in trace.stack if not frame.filename.startswith((_PACKAGE, "<frozen "))
    ]
    return "".join(trace.format()).rstrip()


def with_source_lines(text: str) -> str:
    """A worker's traceback, with the lines that it could not quote from files that it lacks."""

    def quote(frame: re.Match[str]) -> str:
        line = linecache.getline(frame[1], int(frame[2])).strip()
        return f"{frame[0]}    {line}\n" if line else frame[0]

    return re.sub(r'  File "(.+)", line (\d+), in .+\n(?!    )', quote, text)
