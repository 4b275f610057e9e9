"""How the command ends: exit codes, signals, and errors without our traceback."""

import os
import signal
import sys
from contextlib import suppress
from typing import Any, NoReturn

import click

from compstat_dist.errors import CompstatError, InputError, printable

_EXIT_CODES = {"complete": 0, "failed": 1, "partial": 3, "running": 3}


class _Signalled(BaseException):
    def __init__(self, number: int) -> None:
        self.number = number


def _raise_signalled(number: int, frame: object) -> NoReturn:
    raise _Signalled(number)


def finish(status: str) -> NoReturn:
    sys.exit(_EXIT_CODES[status])


def _fail(message: str, code: int) -> NoReturn:
    click.echo(printable(message), err=True)
    sys.exit(code)


def _end_children() -> None:
    """A program that the user's function started may have missed the signal."""
    import psutil

    for child in psutil.Process().children(recursive=True):
        # multiprocessing's own helper ignores SIGTERM, and tidies up when we exit.
        with suppress(psutil.Error):
            child.terminate()


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        numbers = (signal.SIGINT, signal.SIGTERM)
        previous = [signal.signal(number, _raise_signalled) for number in numbers]
        try:
            return super().invoke(ctx)
        except _Signalled as stop:
            _end_children()
            _fail("Stopped. Finished work is kept: the same command carries on.", 128 + stop.number)
        except (click.ClickException, click.exceptions.Exit, BrokenPipeError):
            raise
        except Exception as error:
            if os.environ.get("COMPSTAT_DEBUG"):
                raise
            if isinstance(error, CompstatError):
                _fail(f"Error: {error}", 2 if isinstance(error, InputError) else 1)
            last_line = str(error).strip().rpartition("\n")[2]
            _fail(
                f"Error: compstat met a fault of its own ({type(error).__name__}: {last_line}). "
                "Set COMPSTAT_DEBUG=1 to see where.",
                1,
            )
        finally:
            for number, handler in zip(numbers, previous, strict=True):
                signal.signal(number, handler)
