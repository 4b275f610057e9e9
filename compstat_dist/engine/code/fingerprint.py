"""Digests of data by value, and of code by what it does.

A function's digest ignores comments, docstrings and line numbers. It follows everything of the
user's that the function can reach: helpers, closures, globals, attributes, classes and modules. It
stops at installed libraries, whose functions and classes count by name.
"""

import ctypes
import functools
import hashlib
import importlib
import importlib.util
import logging
import os
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import takewhile
from pathlib import Path, PurePath
from types import FunctionType, MethodType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from compstat_dist.engine.code import bytecode
from compstat_dist.engine.code.library_objects import contents_of, is_library_cache
from compstat_dist.engine.code.reducers import recipe_for
from compstat_dist.engine.code.shipping import GENERATORS, is_local, is_local_file

_CYCLE = "cycle"  # the digest of a value while its own contents are being digested
_PLAIN = {type(None), bool, int, float, complex, str, bytes}
_STATELESS = (*GENERATORS, logging.Logger, ctypes.CDLL, type(os.environ))
# What Python, dataclasses and pydantic write into a namespace: prose, places, or derived facts.
_BOOKKEEPING = re.compile(
    r"__(dict|weakref|doc|module|firstlineno|annotations|annotate(_func)?|annotations_cache"
    r"|slotnames|signature|dataclass_(fields|params)|pydantic_(?!fields__)\w+"
    r"|builtins|cached|file|loader|name|package|path|spec|warningregistry)__|_abc_impl"
)


class Fingerprint:
    """Digests of named values: `parts` has one for each function and variable, `whole` for all.

    Neither depends on the folder of an absolute path or on the order of a dict, because a project
    may move, and a dict that is built from a set has another order in each process. `paths` has
    two digests for each variable that holds absolute paths: as they are, and relative to the code.
    `exact` counts the folders and the orders too. `memos` is of what cached properties hold.
    """

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.parts: dict[str, str] = {}
        self.numbers: dict[str, str] = {}  # the parts that are single numbers, as text
        self.variables: dict[str, Any] = {}  # the value of each part
        self.unseeded = False  # some function makes a generator from fresh entropy
        self.reseeds = False  # some function seeds a global generator, as it may from `rng`
        self._known: dict[int, tuple[Any, str]] = {}
        self._uses: Counter[str] = Counter()
        self._sequence, self._orders = hashlib.sha256(), hashlib.sha256()
        self._paths: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
        self._memos: list[Any] = []
        self._label, self._folder = "", "."  # the variable and the code that are being digested
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(5 * limit)  # to follow any chain of objects that pickle can
        try:
            for label, value in values.items():
                self._note(label, value)
            self.whole = self._sequence.hexdigest()[:24]
            self.paths = {
                label: [_hash(forms) for forms in zip(*found, strict=True)]
                for label, found in self._paths.items()
            }
            folders = [forms[0] for forms in self.paths.values()]
            self.exact = _hash([self.whole, self._orders.digest(), folders])
            parts, numbers = dict(self.parts), dict(self.numbers)
            self.memos = _hash(map(self._digest, self._memos))
            self.parts, self.numbers = parts, numbers
        finally:
            sys.setrecursionlimit(limit)

    def _note(self, label: str, value: Any) -> None:
        """File a digest apart from its user's, so that a refusal can name the very thing."""
        outer, self._label = self._label, label
        digest, self._label = self._digest(value), outer
        self._sequence.update(f"{label} {digest} ".encode())
        if digest == _CYCLE or isinstance(value, ModuleType):
            return
        if label in self.parts and self.parts[label] != digest:
            self._uses[label] += 1  # the same name in another scope
            label = f"{label} ({self._uses[label] + 1})"
        self.parts[label], self.variables[label] = digest, value
        if isinstance(value, int | float | np.number):  # never text, which may be a secret
            self.numbers[label] = str(value)[:32]

    def _digest(self, value: Any) -> str:
        if _is_absolute_path(value):
            self._paths[self._label].append((str(value), os.path.relpath(value, self._folder)))
            return "path"
        if type(value) in _PLAIN:
            return _hash([value])
        if id(value) not in self._known:
            self._known[id(value)] = value, _CYCLE
            self._known[id(value)] = value, _hash(self._content(value))
        return self._known[id(value)][1]

    def _content(self, value: Any) -> Iterator[Any]:
        kind = type(value)
        if isinstance(value, np.ndarray | np.generic) and not np.ma.isMaskedArray(value):
            yield from self._array(value)
        elif kind in (list, tuple):
            yield kind.__name__
            yield from self._each(value)
        elif kind in (set, frozenset):
            yield from self._each(sorted(value, key=_sorting_key))
        elif isinstance(value, dict) and kind in (dict, defaultdict, Counter):
            keys = sorted(value, key=_sorting_key)
            self._orders.update(repr(list(map(_sorting_key, value))).encode())
            yield kind.__name__, self._digest(getattr(value, "default_factory", None))
            yield from self._each([*keys, *map(value.__getitem__, keys)])
        elif isinstance(value, _STATELESS):
            yield kind.__name__
        elif isinstance(value, PurePath):
            yield str(value)
        elif isinstance(value, ModuleType):
            yield from self._module(value)
        elif (recipe := recipe_for(value, is_local)) is not None:
            yield self._digest(recipe)
        elif isinstance(value, FunctionType):
            yield from self._function(value)
        elif isinstance(value, MethodType):
            yield self._digest(value.__func__), self._digest(value.__self__)
        elif isinstance(value, type):
            yield from self._class(value)
        elif (contents := contents_of(value)) is not None:
            yield self._digest(kind), self._digest(contents)
        else:
            yield from self._object(value)

    def _each(self, items: list[Any] | tuple[Any, ...]) -> Iterable[Any]:
        kinds = set(map(type, items))
        if kinds <= _PLAIN and not (str in kinds and any(map(_is_absolute_path, items))):
            return [list(items)]
        return map(self._digest, items)

    def _array(self, value: Any) -> Iterator[Any]:
        yield str(value.dtype), value.shape, self._digest(getattr(value, "__dict__", None))
        array = np.asarray(value)
        if array.dtype.names:  # the bytes between fields are arbitrary
            yield from (self._digest(array[name]) for name in array.dtype.names)
        elif array.dtype.kind in "OT":
            yield from self._each(array.ravel().tolist())
        elif array.dtype.char in "gG":  # and so are some of a long double's
            yield from map(repr, array.flat)
        else:
            yield np.ascontiguousarray(array).reshape(-1).view(np.uint8).data

    def _module(self, module: ModuleType) -> Iterator[Any]:
        """One that is used as a value, so that any of its attributes may be read."""
        if not is_local(module.__name__):
            yield module.__name__
            return
        for name, value in sorted(vars(module).items()):
            if not _BOOKKEEPING.fullmatch(name):
                self._note_attribute(module, name, value)

    def _note_attribute(self, module: ModuleType, name: str, value: Any) -> None:
        outer, self._folder = self._folder, _folder_of(vars(module)) or self._folder
        self._note(f"{module.__name__}.{name}", value)
        self._folder = outer

    def _function(self, function: FunctionType) -> Iterator[Any]:
        scope, cells = function.__globals__, bytecode.closure_of(function)
        defaults = function.__defaults__, function.__kwdefaults__
        if not is_local(scope.get("__name__")):
            ours = str(function.__module__).startswith("compstat_dist")  # whose files may move
            yield ours or function.__module__, function.__qualname__
            defined = function.__qualname__ if ours else function.__code__.co_qualname
            if "<locals>" in defined:  # a wrapper, perhaps of user code
                yield self._digest((cells, defaults))
            return
        steps = bytecode.instructions(function.__code__)
        yield steps
        self.reseeds |= bytecode.seeds_a_generator(steps)
        self.unseeded |= bytecode.draws_fresh_entropy(steps, scope)
        outer, self._folder = self._folder, _folder_of(scope) or self._folder
        yield self._digest(defaults)
        for name, value in sorted(vars(function).items()):
            if not _BOOKKEEPING.fullmatch(name):
                self._note(f"{function.__name__}.{name}", value)
        for name, taken in bytecode.late_imports(steps, scope.get("__package__")):
            self._late_import(name, taken)
        reached = bytecode.globals_named_in_text(function)
        for place, (operation, name) in enumerate(steps):
            source = scope if operation in bytecode.GLOBAL_LOADS else cells
            if operation in (*bytecode.GLOBAL_LOADS, "LOAD_DEREF") and name in source:
                following = takewhile(lambda step: step[0] == "LOAD_ATTR", steps[place + 1 :])
                if not self._attribute_of_module(source[name], [name for _, name in following]):
                    reached.setdefault(name, source[name])
        reached.pop("__file__", None)  # the project may move
        for name, value in reached.items():
            self._note(name, value)
        self._folder = outer

    def _attribute_of_module(self, value: Any, attributes: list[str]) -> bool:
        """Note only what `module.a.b` names, if `value` is the user's module and has it."""
        module, name = None, ""
        for attribute in attributes:
            mine = isinstance(value, ModuleType) and is_local(value.__name__)
            if not mine or attribute not in vars(value):
                break
            module, name, value = value, attribute, vars(value)[attribute]
        if module is not None and name != "__file__":
            self._note_attribute(module, name, value)
        return module is not None

    def _late_import(self, name: str, taken: tuple[str, ...] | None) -> None:
        if (module := _import_if_local(name)) is None:
            return
        if not taken or "*" in taken:
            self._note(name, sys.modules[name.partition(".")[0]])
            return
        for attribute in taken:
            if attribute not in vars(module):
                _import_if_local(f"{name}.{attribute}")
            if not self._attribute_of_module(module, [attribute]):
                self._note(name, module)

    def _class(self, kind: type) -> Iterator[Any]:
        if not is_local(kind.__module__):
            yield kind.__module__.partition(".")[0], kind.__qualname__
            return
        yield self._digest((kind.__bases__, type(kind)))
        for name, member in sorted(vars(kind).items()):
            if not _BOOKKEEPING.fullmatch(name):
                self._note(f"{kind.__name__}.{name}", member)
        for name, field in vars(kind).get("__dataclass_fields__", {}).items():
            if field.metadata:
                self._note(f"{kind.__name__}.{name}.metadata", dict(field.metadata))

    def _object(self, value: Any) -> Iterator[Any]:
        """By what a worker would be sent of it."""
        kind = type(value)
        yield self._digest(kind)
        try:
            reducer = cloudpickle.Pickler.dispatch_table.get(kind)
            reduced = reducer(value) if reducer else value.__reduce_ex__(4)
        except Exception:  # it lives in a module that workers import
            reduced = None, (), getattr(value, "__dict__", None)
        if isinstance(reduced, str):
            yield getattr(value, "__module__", None), reduced
            return
        pieces: tuple[Any, ...] = (*reduced, None, None, None)
        _, arguments, state, items, pairs = pieces[:5]
        if isinstance(state, dict):
            state = self._without_caches(value, state) or None
        elif isinstance(value, functools.partial):
            state = *state[:3], self._without_caches(value, state[3] or {})
        yield self._digest((arguments, state, list(items or ()), list(pairs or ())))

    def _without_caches(self, value: Any, state: dict[Any, Any]) -> dict[Any, Any]:
        kept = {}
        for key in sorted(state, key=str):
            if isinstance(getattr(type(value), str(key), None), functools.cached_property):
                self._memos.append(state[key])
            elif not (is_library_cache(value, str(key)) or _is_copied_prose(state, key)):
                kept[key] = state[key]
        return kept


def _hash(pieces: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece if isinstance(piece, memoryview) else ascii(piece).encode())
    return digest.hexdigest()[:24]


def _sorting_key(value: Any) -> str:
    """The same in every process."""
    if type(value) in _PLAIN:
        return ascii(value)
    if isinstance(value, frozenset | tuple):
        return str((sorted if isinstance(value, frozenset) else list)(map(_sorting_key, value)))
    return re.sub(r"0x[0-9a-fA-F]+", "", repr(value))


def _is_absolute_path(value: Any) -> bool:
    if isinstance(value, PurePath):
        return value.is_absolute()
    return type(value) is str and os.path.isabs(value) and value.isprintable()  # noqa: PTH117


def _is_copied_prose(state: dict[Any, Any], key: Any) -> bool:
    """`functools.update_wrapper` copies a function's docstring and annotations to its wrapper."""
    return "__wrapped__" in state and bool(_BOOKKEEPING.fullmatch(str(key)))


def _folder_of(scope: dict[str, Any]) -> str | None:
    return str(Path(scope["__file__"]).absolute().parent) if scope.get("__file__") else None


def _import_if_local(name: str) -> ModuleType | None:
    with suppress(Exception):  # the call itself will say why it cannot
        top = importlib.util.find_spec(name.partition(".")[0])
        assert top is not None
        folders = top.submodule_search_locations or ()
        if is_local_file(top.origin or f"{next(iter(folders))}/__init__.py"):
            module = importlib.import_module(name)
            return module if is_local(name) else None
    return None
