"""The digests of version 0.1.0, by which a call is matched with a store that it wrote.

They miss some edits that `fingerprint` sees. They must never change, or those stores would be
refused.
"""

import ctypes
import dis
import functools
import hashlib
import importlib
import importlib.util
import inspect
import logging
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from compstat_dist.catalog import load
from compstat_dist.engine.code.shipping import GENERATORS, is_local

_CYCLE = "cycle"  # the digest of a value while its own contents are being digested
# These come and go with the layout of lines, or with whether a name was imported in the same cell.
_INERT = {"NOP", "EXTENDED_ARG", "PUSH_NULL", "RESUME", "NOT_TAKEN"}
_CLASS_CLUTTER = {"__dict__", "__weakref__", "__doc__", "__module__", "__firstlineno__"}
_CLASS_CLUTTER |= {"__annotations__", "__dataclass_fields__", "__dataclass_params__", "_abc_impl"}
_CLASS_CLUTTER |= {"__slotnames__", "__annotate_func__", "__annotations_cache__"}
# The modules in which version 0.1.0 had the public functions that have since moved.
_MODULES = {
    **dict.fromkeys(("abc_rejection", "abc_smc", "abc_coverage"), "abc"),
    **{f"{kind}_filter": "filters" for kind in ("kalman", "unscented", "ensemble", "particle")},
    **{name: name for name in ("bootstrap", "inla", "mcmc", "simulate", "smc", "submit")},
    **{"pmmh": "calibration", "smc2": "calibration", "cross_validate": "cross_validation"},
    **{"maximum_likelihood": "fitting", "integrate": "integration", "nested_sampling": "nested"},
    **{"parallel_tempering": "mcmc", "monte_carlo_test": "monte_carlo"},
    **{"bayes_optimize": "optimisation", "permutation_test": "permutation"},
    "rejection_sample": "rejection_sampling",
}


class FingerprintV1:
    """`whole` is the digest of everything, and `parts` that of each function and global."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.parts: dict[str, str] = {}
        self._known: dict[int, tuple[Any, str]] = {}
        self._names: frozenset[str] = frozenset()  # the attributes that the current code mentions
        self._uses: Counter[str] = Counter()
        self._order = hashlib.sha256()
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(5 * limit)  # to follow any chain of objects that pickle can
        try:
            for label, value in values.items():
                self._note(label, value)
        finally:
            sys.setrecursionlimit(limit)
        self.whole = self._order.hexdigest()[:24]

    def _digest(self, value: Any) -> str:
        if value is None or type(value) in (bool, int, float, complex, str, bytes):
            return _hash([value])
        if isinstance(value, ModuleType):
            return self._module(value)
        if id(value) not in self._known:
            self._known[id(value)] = value, _CYCLE
            self._known[id(value)] = value, _hash(self._content(value))
        return self._known[id(value)][1]

    def _note(self, label: str, value: Any) -> None:
        """File a digest apart from its user's, so that a refusal can name the very thing."""
        digest = self._digest(value)
        self._order.update(f"{label} {digest} ".encode())
        if digest == _CYCLE:
            return
        if label in self.parts and self.parts[label] != digest:
            self._uses[label] += 1  # the same name in another scope
            label = f"{label} ({self._uses[label] + 1})"
        self.parts[label] = digest

    def _module(self, module: ModuleType) -> str:
        if not is_local(module.__name__):
            return module.__name__
        names = self._names
        for name in sorted(names & vars(module).keys()):
            self._names = names - {name} if isinstance(vars(module)[name], ModuleType) else names
            self._note(name, vars(module)[name])
        self._names = names
        return "module"

    def _content(self, value: Any) -> Iterator[Any]:
        kind = type(value)
        if isinstance(value, np.ndarray | np.generic) and not np.ma.isMaskedArray(value):
            yield str(value.dtype), value.shape
            if value.dtype.hasobject:
                yield from map(self._digest, value.ravel().tolist())
            else:
                yield np.ascontiguousarray(value).reshape(-1).view(np.uint8).data
        elif kind in (list, tuple):
            yield from (kind.__name__, *map(self._digest, value))
        elif kind in (set, frozenset):
            yield sorted(map(self._digest, value))
        elif kind is dict:
            yield from ((self._digest(key), self._digest(item)) for key, item in value.items())
        elif isinstance(value, (*GENERATORS, logging.Logger, ctypes.CDLL)):
            yield kind.__name__
        elif isinstance(value, PurePath):  # the project's folder may move
            yield value.name if value.is_absolute() else str(value)
        elif kind.__module__.startswith("pandas") and kind.__name__ in ("DataFrame", "Series"):
            frame = value.to_frame() if kind.__name__ == "Series" else value
            for name, column in (("index", frame.index), *frame.items()):
                yield repr(name), str(column.dtype), self._digest(column.to_numpy())
                if hasattr(column.dtype, "categories"):
                    yield self._digest(column.dtype.categories.to_numpy())
        elif isinstance(value, FunctionType):
            yield from self._function(value)
        elif isinstance(value, MethodType):
            yield self._digest(value.__func__), self._digest(value.__self__)
        elif isinstance(value, type):
            yield from self._class(value)
        elif isinstance(value, property):
            yield self._digest((value.fget, value.fset))
        elif isinstance(value, functools.cached_property):
            yield self._digest(value.func)
        elif callable(inspect.getattr_static(value, "__wrapped__", None)) or isinstance(
            value, staticmethod | classmethod
        ):  # compiled by Numba or JAX, or cached
            yield kind.__name__, self._digest(value.__wrapped__)
        else:
            yield from self._object(value)

    def _function(self, function: FunctionType) -> Iterator[Any]:
        if function.__name__ in _MODULES and function is load(function.__name__):
            yield f"compstat_dist.api.{_MODULES[function.__name__]}", function.__name__
            return
        cells: dict[str, Any] = {}
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            with suppress(ValueError):  # not assigned yet
                cells[name] = cell.cell_contents
        if not is_local(function.__globals__.get("__name__")):
            yield function.__module__, function.__qualname__
            if "<locals>" in function.__code__.co_qualname:  # a wrapper, perhaps of user code
                yield self._digest(list(cells.values()))
            return
        steps = list(_instructions(function.__code__))
        yield steps
        outer, self._names = self._names, frozenset(a for _, a in steps if isinstance(a, str))
        yield self._digest((function.__defaults__, function.__kwdefaults__))
        for operation, name in steps:
            if operation in ("LOAD_GLOBAL", "LOAD_NAME") and name in function.__globals__:
                cells.setdefault(name, function.__globals__[name])
            elif operation == "IMPORT_NAME" and (module := _local_import(name)):
                self._module(module)
        cells.pop("__file__", None)
        for name, value in cells.items():
            if isinstance(value, ModuleType):
                yield self._module(value)
            else:
                self._note(name, value)
        self._names = outer

    def _class(self, kind: type) -> Iterator[Any]:
        if not is_local(kind.__module__):
            yield kind.__module__.partition(".")[0], kind.__qualname__
            return
        yield self._digest(kind.__bases__)
        for name, member in sorted(vars(kind).items()):
            if name not in _CLASS_CLUTTER:
                self._note(f"{kind.__name__}.{name}", member)

    def _object(self, value: Any) -> Iterator[Any]:
        yield self._digest(type(value))
        try:
            reduced = value.__reduce_ex__(4)
        except Exception:  # it has no state that Python can see
            return
        if isinstance(reduced, str):
            yield reduced
            return
        _, arguments, state, items, pairs = (*reduced, None, None, None)[:5]
        if isinstance(state, dict):
            library = not is_local(type(value).__module__)
            state = {
                key: state[key]
                for key in sorted(state, key=str)
                if not (library and "cache" in str(key))  # filled by use
                and not isinstance(getattr(type(value), str(key), None), functools.cached_property)
            }
        yield self._digest((arguments, state, list(items or ()), list(pairs or ())))


def _hash(pieces: Any) -> str:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece if isinstance(piece, memoryview) else repr(piece).encode())
    return digest.hexdigest()[:24]


def _instructions(code: CodeType) -> Iterator[tuple[str, Any]]:
    """The bytecode of `code` and of the functions nested in it, free of positions."""
    steps = [step for step in dis.get_instructions(code) if step.opname not in _INERT]
    offsets = [step.offset for step in steps]
    arguments = code.co_argcount + code.co_kwonlyargcount
    yield "arguments", code.co_varnames[:arguments]
    for step in steps:
        argument = step.argval
        if isinstance(argument, CodeType):
            yield from _instructions(argument)
            continue
        if step.opcode in dis.hasjrel:
            argument = int(np.searchsorted(offsets, argument))
        elif isinstance(argument, frozenset):
            argument = tuple(sorted(map(repr, argument)))
        yield step.opname.replace("LOAD_METHOD", "LOAD_ATTR"), argument


def _local_import(name: str) -> ModuleType | None:
    """The user's module that a function imports when called."""
    with suppress(Exception):  # the call itself will say why it cannot
        top = importlib.util.find_spec(name.partition(".")[0])
        if top and top.origin and "-packages" not in top.origin:
            module = importlib.import_module(name)
            return module if is_local(name) else None
    return None
