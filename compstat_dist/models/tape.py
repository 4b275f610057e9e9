"""Record a function's arithmetic as instructions, by calling it with nodes in place of numbers.

Arrays of nodes are NumPy's object arrays, which brings indexing, broadcasting, sums and products.
"""

import math
from array import array
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from scipy import special, stats

from compstat_dist.models import table_kernels as op
from compstat_dist.models.priors import Flat
from compstat_dist.models.stand_ins import QUICK_GENERATORS, StandIns

FIELDS = 8  # of an instruction
MOST_OPERATIONS = 250_000  # which take about two seconds to trace


class UntraceableError(Exception):
    """A function does something with a parameter that instructions cannot repeat."""


class Tape:
    """Instructions for `table_kernels`, and the starting contents of their registers.

    The first `width` registers are a model's values. `refused` stays true once a node has raised,
    even if the traced function caught the error.
    """

    def __init__(self, width: int) -> None:
        self.code, self.registers = array("I"), array("d", bytes(8 * width))
        self.refused = False
        self._constants: dict[float, int] = {}
        self._results: dict[tuple[int, int, int], Node] = {}

    def refuse(self) -> NoReturn:
        self.refused = True
        raise UntraceableError

    def register_of(self, value: Any) -> int:
        if isinstance(value, Node):
            return value.register
        if (number := float(value)) not in self._constants:
            self._constants[number] = len(self.registers)
            self.registers.append(number)
        return self._constants[number]

    def registers_of(self, values: Any) -> np.ndarray:
        """The register of each element of numbers or nodes."""
        values = np.asarray(values)
        if values.dtype == object or values.size == 1:
            return np.reshape([self.register_of(x) for x in values.flat], values.shape)
        distinct, which = np.unique(values.astype(float), return_inverse=True)
        self.registers.frombytes(distinct.tobytes())
        return len(self.registers) - len(distinct) + which.reshape(values.shape)

    def apply(self, operation: int, x: Any, y: Any = 0.0) -> "Node":
        """The result of an arithmetic instruction, which is recorded once."""
        key = operation, self.register_of(x), self.register_of(y)
        if key not in self._results:
            if len(self._results) >= MOST_OPERATIONS:
                # NumPy 2.4's matmul frees an object twice if a product raises; a sum may raise.
                self.refused = True
                return Node(self, 0) if operation == op.MULTIPLY else self.refuse()
            self._results[key] = Node(self, len(self.registers))
            self.code.extend((operation, len(self.registers), *key[1:], 0, 0, 0, 0))
            self.registers.append(0.0)
        return self._results[key]

    def emit(self, *fields: Any) -> None:
        """Append an instruction for each element of the fields, which broadcast together."""
        rows = np.stack(np.broadcast_arrays(*fields, *[0] * (FIELDS - len(fields))), axis=-1)
        self.code.frombytes(rows.astype(np.uint32).tobytes())


def _unary(operation: int) -> Callable[["Node"], "Node"]:
    return lambda node: node.tape.apply(operation, node)


def _binary(operation: int, reflected: bool = False) -> Callable[["Node", Any], Any]:
    def method(node: "Node", other: Any) -> Any:
        if isinstance(other, Node | float | int | np.integer | np.floating | np.bool_):
            return node.tape.apply(operation, *((other, node) if reflected else (node, other)))
        if isinstance(other, list | tuple):  # as a NumPy scalar would
            other = np.array(other)
        elif type(other) is not np.ndarray:
            return NotImplemented
        return np.frompyfunc(lambda element: method(node, element), 1, 1)(other)

    return method


class Node:
    """The number in a register. NumPy's `exp` and the like call the methods of the same name."""

    __slots__ = ("register", "tape")

    def __init__(self, tape: Tape, register: int) -> None:
        self.tape, self.register = tape, register

    def _refuse(self, *_: Any) -> NoReturn:
        self.tape.refuse()

    def __neg__(self) -> "Node":
        return self * -1.0

    def __pos__(self) -> "Node":
        return self

    conjugate = __pos__  # which `np.vecdot` and `np.var` call
    __bool__ = __float__ = __int__ = __hash__ = _refuse
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse
    __add__ = __radd__ = _binary(op.ADD)
    __mul__ = __rmul__ = _binary(op.MULTIPLY)
    __sub__, __rsub__ = _binary(op.SUBTRACT), _binary(op.SUBTRACT, reflected=True)
    __truediv__, __rtruediv__ = _binary(op.DIVIDE), _binary(op.DIVIDE, reflected=True)
    __pow__, __rpow__ = _binary(op.POWER), _binary(op.POWER, reflected=True)
    __abs__ = fabs = _unary(op.ABS)
    sqrt, exp, expm1, log, log1p = map(_unary, (op.SQRT, op.EXP, op.EXPM1, op.LOG, op.LOG1P))
    sin, cos, tanh = map(_unary, (op.SIN, op.COS, op.TANH))


def _traceable(function: Callable[..., Any], operation: int, arity: int = 1) -> Callable[..., Any]:
    """`function`, extended to nodes and to arrays that hold some."""

    def one(*arguments: Any) -> Any:
        node = next((x for x in arguments if isinstance(x, Node)), None)
        return function(*arguments) if node is None else node.tape.apply(operation, *arguments)

    def many(*arguments: Any) -> Any:
        traced = any(np.asarray(x).dtype == object for x in arguments)
        return (np.frompyfunc(one, arity, 1) if traced else function)(*arguments)

    return many


def _normal(*, mu: Any = 0.0, sigma: Any = 1.0) -> Any:
    return QUICK_GENERATORS[id(stats.norm)](mu, sigma)


_FUNCTIONS = [
    (math.fabs, op.ABS),
    (math.sqrt, op.SQRT),
    (math.exp, op.EXP),
    (math.expm1, op.EXPM1),
    (math.log, op.LOG),
    (math.log1p, op.LOG1P),
    (math.sin, op.SIN),
    (math.cos, op.COS),
    (math.tanh, op.TANH),
    (special.expit, op.EXPIT),
    (special.gammaln, op.GAMMALN),
]
log = _traceable(np.log, op.LOG)
TRACEABLE: StandIns = {
    **QUICK_GENERATORS,
    **{id(function): _traceable(function, operation) for function, operation in _FUNCTIONS},
    id(math.pow): _traceable(math.pow, op.POWER, 2),
    id(special.betaln): _traceable(special.betaln, op.BETALN, 2),
    id(stats.Normal): _normal,
    id(stats.Uniform): lambda *, a, b: Flat(a, b),
}
