"""Records of what the user's functions returned, by which a repeat of a task is judged."""

import hashlib
import math
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from compstat_dist.models.state_space import GaussianStateSpace, parts_of
from compstat_dist.records import tuple_record

SECONDS = 0.005  # of a task's calls that are recorded, apart from the first of each function
_MOST_CALLS = 32  # recorded in a task, since every checkpoint holds them
_ROUNDING = 1e-11  # of the size of a result, by which another CPU or library may move it
_LOG_ROUNDING = 1e-6  # of any one of its numbers, which may have lost digits by cancellation
_LOG_FLOOR = -750  # below the log of the least float


@tuple_record
class Call(NamedTuple):
    """One result's numbers. Text and other objects are left out: they often name scratch files."""

    function: str
    ordinal: int  # among all the calls of its task
    digest: str
    length: int
    projection: float  # their sum under fixed weights; a lone number itself
    size: float  # the sum of their magnitudes
    log_projection: float  # that of their signed logs, in which small numbers count too
    seconds: float

    def is_near(self, other: "Call") -> bool:
        """Whether the two differ by rounding alone."""
        return (
            self.length == other.length
            and abs(self.projection - other.projection) <= _ROUNDING * self.size
            and abs(self.log_projection - other.log_projection) <= _LOG_ROUNDING
        )


class EnoughCalls(BaseException):
    """Ends a repeated task, past any `except Exception`."""


class Recorder:
    """Keeps the `calls` of a task's first milliseconds, and the first call of each function.

    Given the ordinals of the `wanted` calls, it keeps those instead, and then ends the task. The
    record ends if a call that it would keep fails.
    """

    def __init__(self, wanted: tuple[int, ...] | None) -> None:
        self.calls: list[Call] = []
        self.failure: Exception | None = None
        self._wanted, self._made, self._room = wanted, 0, True
        self._seen: set[str] = set()

    def watch(self, guard: Callable[[Any], Any], function: Any) -> Callable[..., Any]:
        """`guard(function)`, recorded."""
        inner, guarded = getattr(function, "func", function), guard(function)
        name = getattr(inner, "__name__", type(inner).__name__)
        if name == "<lambda>" and hasattr(inner, "__code__"):
            name = f"the lambda on line {inner.__code__.co_firstlineno}"
        return lambda *args, **kwargs: self._call(name, guarded, args, kwargs)

    def _call(self, name: str, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        ordinal, self._made = self._made, self._made + 1
        if not self._keeps(name, ordinal):
            return function(*args, **kwargs)
        began = time.perf_counter()
        try:
            result = function(*args, **kwargs)
        except Exception as error:
            self.failure = error
            if self._wanted is None:
                raise
            raise EnoughCalls from None
        self.calls.append(_describe(name, ordinal, result, began))
        self._seen.add(name)
        self._room = len(self.calls) < _MOST_CALLS and sum(c.seconds for c in self.calls) < SECONDS
        if self._wanted and len(self.calls) == len(self._wanted):
            raise EnoughCalls
        return result

    def _keeps(self, name: str, ordinal: int) -> bool:
        if self._wanted is not None:
            return ordinal in self._wanted
        return self.failure is None and (self._room or name not in self._seen)


def _describe(name: str, ordinal: int, result: Any, began: float) -> Call:
    with np.errstate(all="ignore"):
        values = np.concatenate([np.empty(0), *_numbers(result)])
        values[np.isnan(values)] = math.nan  # which has many bit patterns
        digest = hashlib.sha256(values.data).hexdigest()[:16]
        finite = np.where(np.isfinite(values), values, 0.0)
        logs = np.sign(finite) * (np.log(abs(finite)) - _LOG_FLOOR).clip(0)
        weights = np.cos(np.arange(len(values)))
        sums = [float(terms.sum()) for terms in (finite * weights, abs(finite), logs * weights)]
    projection, size, log_projection = sums
    seconds = time.perf_counter() - began
    return Call(name, ordinal, digest, len(values), projection, size, log_projection, seconds)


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
