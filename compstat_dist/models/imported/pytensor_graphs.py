"""What tells one PyTensor graph from another, and how a graph becomes a `VectorFunction`."""

import copyreg
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.compile import SharedVariable
from pytensor.compile.ops import FromFunctionOp
from pytensor.graph import ancestors, clone_replace
from pytensor.printing import debugprint
from pytensor.tensor.random.type import RandomType

from compstat_dist.models.imported.program import DONE, REJECTED, Pointer, VectorFunction
from compstat_dist.models.imported.pytensor_data import separated, with_variable_data

Build = Callable[[], tuple[Any, Any]]  # gives an input vector and an output vector
_LIBRARIES = ("pytensor", "pymc", "pymc_extras")
_WRAPPERS = ("FromFunctionOp", "JAXOp", "DifferentialEquation", "SplineWrapper")  # of users' code
_REMEMBERED = 256
_compiled: dict[tuple[str, str], VectorFunction] = {}
_reusable: dict[tuple[Any, ...], Any] = {}  # by graph
compiling = threading.RLock()  # PyTensor's settings belong to the whole process


def _reduce_wrapped(op: Any) -> tuple[Any, ...]:
    return FromFunctionOp, (_wrapped(op), op.itypes, op.otypes, op._FromFunctionOp__infer_shape)


def _wrapped(op: Any) -> Any:
    return op._FromFunctionOp__fn


# PyTensor pickles such an operation by its name, which a worker without the user's file lacks.
copyreg.pickle(FromFunctionOp, _reduce_wrapped)


def graph_contents(outputs: Sequence[Any]) -> Iterator[Any]:
    """Its operations as printed, its constants and shared values in full, and the user's code."""
    printed = debugprint(list(outputs), file="str", print_type=True)
    yield re.sub(r"0x[0-9a-fA-F]+| 't\d+'", "", printed)  # addresses, and names of temporaries
    for variable in ancestors(outputs):
        if variable.owner is None:
            shared = hasattr(variable, "get_value")
            yield variable.get_value(borrow=True) if shared else getattr(variable, "data", None)
        elif hasattr(op := _core(variable.owner.op), "inner_outputs"):
            yield repr(getattr(op, "info", None))  # a scan's lags
            yield from graph_contents(op.inner_outputs)
        elif hasattr(op, "perform"):
            yield op if _is_users(op) else type(op)


def calls_python(outputs: Sequence[Any]) -> bool:
    """Whether the graph has an operation that runs the user's own code."""
    return any(
        calls_python(op.inner_outputs) if hasattr(op, "inner_outputs") else _is_users(op)
        for op in (_core(one.owner.op) for one in ancestors(outputs) if one.owner)
    )


def _core(op: Any) -> Any:
    """The operation that a vectorised one repeats."""
    return getattr(op, "core_op", op)


def _is_users(op: Any) -> bool:
    kind = type(op)
    return kind.__name__ in _WRAPPERS or kind.__module__.split(".")[0] not in _LIBRARIES


def frozen(outputs: Sequence[Any]) -> list[Any]:
    """With constants in place of shared data."""
    data = [
        one
        for one in ancestors(outputs)
        if isinstance(one, SharedVariable) and not isinstance(one.type, RandomType)
    ]
    return clone_replace(outputs, {one: one.type.make_constant(one.get_value()) for one in data})


def end_to_end(arrays: Sequence[Any]) -> Any:
    return pt.concatenate([pt.cast(one, "float64").ravel() for one in arrays] or [np.empty(0)])


def as_c_function(build: Build, width: int, key: tuple[str, str], reusable: bool) -> VectorFunction:
    """The graph that `build` gives, with `width` outputs. The process remembers it by its `key`.

    `reusable` code serves other data too, and so cannot be specialised to these.
    """
    from compstat_dist.models.imported.pointers import CFunction

    with compiling:
        if key not in _compiled:
            if len(_compiled) >= _REMEMBERED:
                _compiled.clear()
            given, result = build()
            if reusable:
                result, placeholder, data = separated(with_variable_data(frozen([result])[0]))
                code = _reusable_code([given, placeholder], result)
            else:
                placeholder, data = pt.vector(dtype="float64"), np.empty(0)
                code = _code([given, placeholder], frozen([result])[0])
            context = np.r_[width, len(data), data]
            pointer = Pointer(code.address, context.ctypes.data)
            _compiled[key] = CFunction(pointer, width, (code, context))
        return _compiled[key]


def as_python_function(build: Build, width: int) -> VectorFunction:
    """The same through PyTensor's default backend, which lets the user's exceptions through."""
    with compiling:
        given, result = build()
        return _PythonFunction(_function([given], frozen([result])[0], None), width)


def _function(inputs: list[Any], result: Any, mode: str | None) -> Any:
    from pymc.pytensorf import compile as compile_graph

    return compile_graph(inputs, result, mode=mode, on_unused_input="ignore")


def _reusable_code(inputs: list[Any], result: Any) -> Any:
    parts = [inputs[0].type.shape, *graph_contents([result])]
    key = tuple(
        (x.dtype.str, x.shape, x.tobytes()) if hasattr(x, "tobytes") else repr(x) for x in parts
    )
    if key not in _reusable:
        if len(_reusable) >= _REMEMBERED:
            _reusable.clear()
        _reusable[key] = _code(inputs, result)
    return _reusable[key]


def _code(inputs: list[Any], result: Any) -> Any:
    """A C function, whose context holds its width, the length of its data, and then those."""
    import numba
    from numba import types

    function, size = _function(inputs, result, "NUMBA").vm.jit_fn, inputs[0].type.shape[0]

    def call(context: Any, given: Any, result: Any) -> int:
        data = numba.carray(context, 2 + int(context[1]))[2:]
        try:
            (found,) = function(numba.carray(given, size), data)
        except Exception:  # such as a matrix that has no Cholesky factor
            return REJECTED
        for index in range(int(context[0])):
            result[index] = found[index]
        return DONE

    vector = types.CPointer(types.float64)
    return numba.cfunc(types.int32(vector, vector, vector))(call)


class _PythonFunction(VectorFunction):
    def __init__(self, function: Callable[[np.ndarray], np.ndarray], width: int) -> None:
        self._function, self._width = function, width

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return np.reshape([self._function(row.copy()) for row in rows], (len(rows), self._width))
