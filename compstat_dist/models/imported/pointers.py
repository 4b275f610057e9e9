"""Calling a C function, as a `Pointer` describes it, from Numba and from Python."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from compstat_dist.models.imported.program import DONE, FAILED, Pointer, VectorFunction
from compstat_dist.stats.compiler import kernel


def _call_pointer(typing: Any, function: Any, context: Any, given: Any, result: Any) -> Any:
    """In a kernel: the status of a call. All four arguments are addresses.

    Kernels in other files keep this code in their caches, which an edit here does not renew.
    """

    def generate(target: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = ir.IntType(8).as_pointer()
        kind = ir.FunctionType(ir.IntType(32), [address] * 3).as_pointer()
        passed = [builder.inttoptr(one, address) for one in arguments[1:]]
        return builder.call(builder.inttoptr(arguments[0], kind), passed)

    return types.int32(function, context, given, result), generate


call_pointer: Any = intrinsic(_call_pointer)


@kernel
def _call_by_row(function: int, context: int, rows: np.ndarray, results: np.ndarray) -> bool:
    for row in range(len(rows)):
        status = call_pointer(function, context, rows[row].ctypes.data, results[row].ctypes.data)
        if status == FAILED:
            return False
        if status != DONE:
            results[row] = np.nan
    return True


class CFunction(VectorFunction):
    """A C function with `width` outputs. It keeps alive the `owner` of its code and context."""

    pointer: Pointer

    def __init__(
        self, pointer: Pointer, width: int, owner: Any, message: Callable[[], str] = str
    ) -> None:
        self.pointer, self._width, self._owner, self._message = pointer, width, owner, message

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        results = np.empty((len(rows), self._width))
        if not _call_by_row(*self.pointer, np.ascontiguousarray(rows, float), results):
            raise self.failure()
        return results

    def last_message(self) -> str:
        return self._message()
