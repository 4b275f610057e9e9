"""Calling a user's function, and reporting its failure to the engine.

Loops over very cheap scalar calls catch the exception themselves, to save a Python call each time.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from compstat_dist.inference.method import Work

FAILED: Any = object()  # what `call_or_report` gives in place of a result


class CallError(Exception):
    """The user's `role` raised the exception `cause`, or did what it says."""

    def __init__(self, role: str, cause: Exception | str) -> None:
        self.role, self.cause = role, cause


def call_or_raise(role: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """Call `function`, and turn its exception into a `CallError` for an outer loop to report."""
    try:
        return function(*arguments)
    except Exception as error:
        raise CallError(role, error) from None


def call_or_report(
    work: Work,
    role: str,
    call: Callable[[], Any],
    attempts: int | np.ndarray,
    inputs: Mapping[str, Any],
    fatal: bool = False,
) -> Any:
    """The result of `call`; or `FAILED`, if it raises and `Work.fail` lets the task go on."""
    try:
        return call()
    except Exception as error:
        work.fail(role, error, attempts, inputs, fatal=fatal)
        return FAILED
