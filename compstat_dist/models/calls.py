"""Calls of the functions that define a model: dependent priors, `constraint` and `derived`.

No result stands without them, so one that raises stops the run, whatever `on_error` says.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping
from itertools import repeat
from typing import Any

import numpy as np

from compstat_dist.errors import UserCodeError, user_traceback

Theta = dict[str, Any]
Draws = dict[str, np.ndarray]  # a batch by name


def each_theta(draws: Mapping[str, np.ndarray], count: int) -> Iterator[Theta]:
    """One dict a row, of Python numbers or of arrays that the user may change."""
    columns = [v.tolist() if v.ndim == 1 else v.copy() for v in draws.values()]
    rows = zip(*columns, strict=True) if columns else repeat((), count)
    return map(dict, map(zip, repeat(tuple(draws)), rows))


class WatchedTheta(Theta):
    """Adds to `read` the names that are looked up; or all of them, if it is taken whole."""

    def __init__(self, theta: Theta, read: set[str]) -> None:
        super().__init__(theta)
        self.read = read

    def __getitem__(self, name: str) -> Any:
        value = super().__getitem__(name)
        self.read.add(name)
        return value

    def get(self, name: str, default: Any = None) -> Any:
        self.read.add(name)
        return super().get(name, default)

    def pop(self, name: str, *default: Any) -> Any:
        self.read.add(name)
        return super().pop(name, *default)

    def copy(self) -> Theta:
        return dict(self.items())

    def items(self) -> Any:
        self.read.update(self)
        return super().items()

    def values(self) -> Any:
        self.read.update(self)
        return super().values()

    def __iter__(self) -> Iterator[str]:
        """Defined here so that `dict(theta)` and `**theta` look each name up."""
        return super().__iter__()

    def __repr__(self) -> str:
        return repr(self.copy())

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self.copy(),)


def show(theta: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{name} = {np.array2string(np.asarray(value), threshold=20, separator=', ')}"
        for name, value in theta.items()
    )


def misfit_of(function: Callable[..., Any], count: int, **keywords: Any) -> str | None:
    """Why `function` cannot take those arguments, if it cannot."""
    try:
        # A decorator written in Python may supply arguments itself, so only its own count.
        signature = inspect.signature(function, follow_wrapped=not inspect.isfunction(function))
    except (TypeError, ValueError):  # some compiled functions have none
        return None
    try:
        signature.bind(*range(count), **keywords)
    except TypeError as error:
        return f"{signature}: {error}"
    return None


def user_error(role: str, error: Exception, theta: Mapping[str, Any]) -> UserCodeError:
    return UserCodeError(
        f"The {role} raised {type(error).__name__}: {error}\nInputs: {show(theta)}\n"
        f"{user_traceback(error)}"
    )


def call(role: str, function: Callable[[Theta], Any], theta: Mapping[str, Any]) -> Any:
    """`function` of a copy of `theta`."""
    try:
        return function(copied(theta))
    except Exception as error:
        raise user_error(role, error, theta) from None


def copied(theta: Mapping[str, Any]) -> Theta:
    return {name: v.copy() if isinstance(v, np.ndarray) else v for name, v in theta.items()}
