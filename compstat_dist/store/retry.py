"""Waiting out a full disk or an absent server, so that the work in hand is not lost."""

import time
from collections.abc import Callable
from typing import TypeVar

from compstat_dist.errors import warn

RETRY_SECONDS = 120.0  # long enough to free a disk or restart a server
_Value = TypeVar("_Value")


class Retry:
    """The allowance is for one spell of trouble: once it is spent, later writes fail at once."""

    def __init__(self, location: str) -> None:
        self._location = location
        self._deadline: float | None = None

    def call(
        self, action: Callable[[], _Value], passing: Callable[[Exception], str | None]
    ) -> _Value:
        """Call `action` until it works. `passing` gives the cause of an error that may pass."""
        while True:
            try:
                value = action()
            except Exception as error:
                if (cause := passing(error)) is None:
                    raise
                if self._deadline is None:
                    self._deadline = time.monotonic() + RETRY_SECONDS
                    warn(
                        f"Cannot use the store {self._location}: {cause}. Trying again for "
                        f"{RETRY_SECONDS:g} s; what is committed is safe either way."
                    )
                if time.monotonic() >= self._deadline:
                    raise
                time.sleep(0.5)
            else:
                self._deadline = None
                return value
