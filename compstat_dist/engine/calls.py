"""Records of what the user's functions returned, by which a repeat of a task is judged."""

import hashlib
import math
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from compstat_dist.models.state_space import GaussianStateSpace, parts_of

SECONDS = 0.005  # of a task's calls that are recorded, apart from the first of each function
_MOST_CALLS = 32
_ROUNDING = 1e-11  # of the size of a result, by which another CPU or library may move it


class Call(NamedTuple):
    """One result's numbers. Text and other objects are left out: they often name scratch files."""

    function: str
    digest: str
    length: int
    projection: float  # their sum under fixed weights; a lone number itself
    size: float  # the sum of their magnitudes
    seconds: float

    def is_near(self, other: "Call") -> bool:
        gap = abs(self.projection - other.projection)
        return self.length == other.length and gap <= _ROUNDING * self.size


class EnoughCalls(BaseException):
    """Ends a repeated task, past any `except Exception`."""


class Recorder:
    """Keeps a task's first `calls`: those of a few milliseconds, or else exactly `wanted`.

    With `wanted`, the task ends after those. The record ends at the first call that fails.
    """

    def __init__(self, wanted: int | None) -> None:
        self.calls: list[Call] = []
        self.failure: Exception | None = None
        self._wanted, self._open = wanted, True

    def watch(self, guard: Callable[[Any], Any], function: Any) -> Callable[..., Any]:
        """`guard(function)`, recorded."""
        inner, guarded = getattr(function, "func", function), guard(function)
        name = getattr(inner, "__name__", type(inner).__name__)
        if name == "<lambda>" and hasattr(inner, "__code__"):
            name = f"the lambda on line {inner.__code__.co_firstlineno}"
        return lambda *args, **kwargs: self._call(name, guarded, args, kwargs)

    def _call(self, name: str, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        self._open = self._open and self._has_room(name)
        if not self._open:
            return function(*args, **kwargs)
        began = time.perf_counter()
        try:
            result = function(*args, **kwargs)
        except Exception as error:
            self._open, self.failure = False, error
            if self._wanted is None:
                raise
            raise EnoughCalls from None
        self.calls.append(_describe(name, result, began))
        if len(self.calls) == self._wanted:
            raise EnoughCalls
        return result

    def _has_room(self, name: str) -> bool:
        if self._wanted is not None or all(call.function != name for call in self.calls):
            return True
        return len(self.calls) < _MOST_CALLS and sum(c.seconds for c in self.calls) < SECONDS


def _describe(name: str, result: Any, began: float) -> Call:
    with np.errstate(all="ignore"):
        values = np.concatenate([np.empty(0), *_numbers(result)])
        values[np.isnan(values)] = math.nan  # which has many bit patterns
        digest = hashlib.sha256(values.data).hexdigest()[:16]
        finite = np.where(np.isfinite(values), values, 0.0)
        projection = float((finite * np.cos(np.arange(len(values)))).sum())
        size = float(abs(finite).sum())
    return Call(name, digest, len(values), projection, size, time.perf_counter() - began)


def _numbers(value: Any) -> Iterator[np.ndarray]:
    if isinstance(value, Mapping):
        for key in sorted(value, key=str):
            yield from _numbers(value[key])
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _numbers(item)
    elif isinstance(value, GaussianStateSpace):
        yield from _numbers(parts_of(value))
    elif hasattr(value, "select_dtypes"):
        for _, column in value.select_dtypes(["number", "bool"]).items():
            yield column.to_numpy(float, na_value=math.nan)
    elif isinstance(value, int | float) or hasattr(value, "__array__"):
        array = np.ma.filled(value, 0) if np.ma.isMaskedArray(value) else np.asarray(value)
        if array.dtype.kind in "biuf":
            yield array.astype(float).ravel()
