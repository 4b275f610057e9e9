"""Pickling a job so that workers need none of the user's files."""

import ctypes
import enum
import io
import marshal
import pickle
import random
import site
import sys
import sysconfig
import threading
import uuid
from collections.abc import Iterable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from compstat_dist.engine.code.bytecode import globals_named_in_text
from compstat_dist.engine.code.reducers import member_attributes, recipe_for
from compstat_dist.errors import InputError

GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_registry_lock = threading.Lock()
_unpacked_generators: ContextVar[list[Any]] = ContextVar("generators")


@dataclass(frozen=True)
class Payload:
    """Pickled input under a key unique to this attempt. A large one travels without its data."""

    key: str
    data: bytes | None


@cache
def _libraries() -> tuple[str, ...]:
    folders = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib")]
    folders += [*site.getsitepackages(), site.getusersitepackages()]
    return tuple(f"{Path(folder).resolve()}/" for folder in folders)


@cache
def is_local_file(file: str) -> bool:
    path = Path(file).resolve()
    named = {"site-packages", "dist-packages"} & set(path.parts)
    installed = named or str(path).startswith(_libraries())
    return path.suffix == ".py" and not installed


def is_local(module_name: str | None) -> bool:
    """Whether a module is the user's own, and not Python's, an installed one or ours."""
    if module_name is not None and module_name.partition(".")[0] == "compstat_dist":
        return False
    module = sys.modules.get(module_name or "")
    if module is None or module_name == "__main__":
        return True
    contents = getattr(module, "__dict__", {})  # not getattr, which wakes lazy modules
    if file := contents.get("__file__"):
        return is_local_file(file)
    folders = list(contents.get("__path__") or ())  # a folder of modules with no __init__.py
    return bool(folders) and all(is_local_file(f"{folder}/__init__.py") for folder in folders)


def _global_generator(module: str) -> Any:
    return np.random.mtrand._rand if module == "numpy" else random.random.__self__  # type: ignore[attr-defined]


def _fresh_generator(kind: type) -> Any:
    generator = np.random.default_rng() if kind is np.random.Generator else kind()
    _unpacked_generators.get([]).append(generator)
    return generator


def _fill_enum(kind: Any, state: tuple[Any, Any, dict[str, dict[str, Any]]]) -> None:
    fill_class, class_state, attributes = state
    fill_class(kind, class_state)
    for name, own in attributes.items():
        vars(kind[name]).update(own)


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        # Copies of a generator would give every worker the same numbers.
        if type(obj) in GENERATORS:
            for module in ("numpy", "random"):
                if obj is _global_generator(module):
                    return _global_generator, (module,)
            return _fresh_generator, (type(obj),)
        if isinstance(obj, CodeType):  # cloudpickle would drop the file name from tracebacks
            return marshal.loads, (marshal.dumps(obj),)
        if isinstance(obj, ctypes.CDLL):  # it would pickle, but not load
            raise pickle.PicklingError(f"cannot pickle the C library {obj._name}")
        if (recipe := recipe_for(obj, is_local)) is not None:
            return recipe
        reduced = super().reducer_override(obj)
        by_value = isinstance(obj, FunctionType) and isinstance(reduced, tuple)
        if by_value and is_local(obj.__globals__.get("__name__")):
            _, slots = reduced[2]
            slots["__globals__"] |= globals_named_in_text(obj)
        # Unpickling a tracked class in this process would rebind the original's methods to a
        # frozen copy of its globals. Without its tracking id the copy is a class of its own.
        if isinstance(obj, enum.EnumType) and isinstance(reduced, tuple):
            members: dict[str, enum.Enum] = dict(obj.__members__)
            attributes = {name: member_attributes(one) for name, one in members.items()}
            reduced = *reduced[:2], (reduced[5], reduced[2], attributes), None, None, _fill_enum
        maker = reduced[0].__name__ if isinstance(obj, type) and isinstance(reduced, tuple) else ""
        if maker in ("_make_skeleton_class", "_make_skeleton_enum"):
            return (reduced[0], (*reduced[1][:-2], None, reduced[1][-1]), *reduced[2:])
        return reduced


def _dumps(value: Any) -> bytes:
    buffer = io.BytesIO()
    _Pickler(buffer, protocol=5).dump(value)
    return buffer.getvalue()


class SharedCode:
    """Pickles many values apart from the user's functions, classes and modules in them.

    It keeps those itself, so that they travel once, with the job that holds it.
    """

    def __init__(self, kept: Iterable[Any] = ()) -> None:
        self._kept = list(kept)
        self._numbers = {id(one): number for number, one in enumerate(self._kept)}

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedCode, (self._kept,)

    def dumps(self, value: Any) -> bytes:
        pickler = _PicklerWithoutCode(buffer := io.BytesIO(), protocol=5)
        pickler.shared = self
        pickler.dump(value)
        return buffer.getvalue()

    def loads(self, data: bytes) -> Any:
        unpickler = _UnpicklerWithCode(io.BytesIO(data))
        unpickler.kept = self._kept
        return unpickler.load()

    def number_of(self, code: Any) -> int:
        if id(code) not in self._numbers:
            self._numbers[id(code)] = len(self._kept)
            self._kept.append(code)
        return self._numbers[id(code)]


class _PicklerWithoutCode(_Pickler):
    shared: SharedCode

    def persistent_id(self, obj: Any) -> int | None:
        if not isinstance(obj, FunctionType | type | ModuleType):
            return None
        home = obj.__name__ if isinstance(obj, ModuleType) else obj.__module__
        return self.shared.number_of(obj) if is_local(home) else None


class _UnpicklerWithCode(pickle.Unpickler):
    kept: list[Any]

    def persistent_load(self, number: int) -> Any:
        return self.kept[number]


def dumps_with_modules(value: Any) -> bytes:
    """Pickle `value` together with the code of the user's modules that it refers to."""
    with _registry_lock:
        registered = cloudpickle.list_registry_pickle_by_value()
        modules = [
            module
            for name, module in list(sys.modules.items())
            if isinstance(module, ModuleType)
            and is_local(name)
            and module.__name__ == name
            and name not in registered
        ]
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            return _dumps(value)
        except Exception:
            # A module that holds, say, a C library cannot travel, but workers may import it.
            pass
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)
        try:
            return _dumps(value)
        except Exception as error:
            raise InputError(
                f"Your functions cannot be sent to workers: {error}. Open files, locks, "
                "connections and C libraries inside the function that uses them, or keep that "
                "function in a module that the workers can import."
            ) from None


def pack(value: Any, modules: bool = False) -> Payload:
    return Payload(uuid.uuid4().hex, dumps_with_modules(value) if modules else _dumps(value))


def unpack(data: bytes) -> tuple[Any, list[Any]]:
    """The value, and the generators that the user's code in it can reach."""
    generators = [_global_generator("numpy")]
    token = _unpacked_generators.set(generators)
    try:
        return pickle.loads(data), generators
    finally:
        _unpacked_generators.reset(token)


def generator_states(generators: list[Any]) -> bytes:
    """Differs between two calls if any of the generators was drawn from."""
    return pickle.dumps(list(map(_state, generators)))


def _state(generator: Any) -> Any:
    """Several times quicker than pickling the generator, which every task would do twice."""
    if isinstance(generator, np.random.Generator):
        bits: Any = generator.bit_generator
        return bits.state, bits.seed_seq.n_children_spawned
    if isinstance(generator, np.random.RandomState):
        return generator.get_state(legacy=False)
    return generator.getstate()
