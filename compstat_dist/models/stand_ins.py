"""Call a user's function with stand-ins for some of the library objects that it names.

The call runs a copy of the function. The function, its module and the libraries are untouched, and
the copy lasts for one call, so it sees the globals of the moment.
"""

import dis
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

from scipy import stats
from scipy.stats._distn_infrastructure import rv_continuous_frozen, rv_discrete_frozen

StandIns = Mapping[int, Any]  # by the `id` of the object that each replaces
_MODULES = {"math", "scipy", "scipy.special", "scipy.stats"}  # whose attributes are replaced too


class _QuickGenerator:
    """One of SciPy's distributions, which it freezes without SciPy's costly copy of it."""

    __slots__ = ("_generator",)

    def __init__(self, generator: Any) -> None:
        self._generator = generator

    def __call__(self, *args: Any, **kwds: Any) -> Any:
        generator = self._generator
        continuous = isinstance(generator, stats.rv_continuous)
        frozen: Any = object.__new__(rv_continuous_frozen if continuous else rv_discrete_frozen)
        frozen.dist, frozen.args, frozen.kwds = generator, args, kwds
        frozen.a, frozen.b = generator._get_support(*generator._parse_args(*args, **kwds)[0])
        return frozen

    def __getattr__(self, name: str) -> Any:
        return getattr(self._generator, name)


QUICK_GENERATORS: StandIns = {
    id(generator): _QuickGenerator(generator)
    for generator in vars(stats).values()
    if isinstance(generator, stats.rv_continuous | stats.rv_discrete)
    and type(generator).freeze is stats.rv_continuous.freeze
    and type(generator).__call__ is stats.rv_continuous.__call__
}


class _Module:
    __slots__ = ("_module", "_replace")

    def __init__(self, module: ModuleType, replace: Callable[[Any], Any]) -> None:
        self._module, self._replace = module, replace

    def __getattr__(self, name: str) -> Any:
        return self._replace(getattr(self._module, name))


class _Globals(dict[str, Any]):
    """A module's variables, each replaced as it is looked up."""

    def __init__(self, real: dict[str, Any], stand_ins: StandIns) -> None:
        super().__init__(real)  # for the interpreter, which reads `__builtins__` directly
        self.real, self.stand_ins = real, stand_ins

    def __getitem__(self, name: str) -> Any:
        return self.replace(self.real[name])

    def replace(self, value: Any) -> Any:
        if type(value) is ModuleType and value.__name__ in _MODULES:
            return _Module(value, self.replace)
        if type(value) is FunctionType and value.__globals__ is self.real:
            return partial(call_with, self.stand_ins, value)
        return self.stand_ins.get(id(value), value)

    def cell(self, cell: CellType) -> CellType:
        replaced = self.replace(cell.cell_contents)
        return cell if replaced is cell.cell_contents else CellType(replaced)


@lru_cache(maxsize=256)
def _sets_globals(code: CodeType) -> bool:
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    names = {instruction.opname for instruction in dis.get_instructions(code)}
    return bool(names & {"STORE_GLOBAL", "DELETE_GLOBAL"}) or any(map(_sets_globals, inner))


def call_with(stand_ins: StandIns, function: Any, /, *args: Any, **keywords: Any) -> Any:
    """`function(*args, **keywords)`, with `stand_ins` among its globals and in its closure.

    They reach the functions of the same module that it calls. A callable that is not a plain
    function, or one that assigns to a global, is called as it is.
    """
    if type(function) is not FunctionType or _sets_globals(function.__code__):
        return function(*args, **keywords)
    names = _Globals(function.__globals__, stand_ins)
    closure = tuple(map(names.cell, function.__closure__ or ()))
    copy = FunctionType(function.__code__, names, None, function.__defaults__, closure)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy(*args, **keywords)
