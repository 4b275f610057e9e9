"""What a function's bytecode says: its steps, and the outside names and modules that it uses."""

import dis
import importlib
import importlib.util
import inspect
import random
import re
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from types import CodeType, FunctionType
from typing import Any

Instruction = tuple[str, Any]  # an operation and its argument
GLOBAL_LOADS = ("LOAD_GLOBAL", "LOAD_NAME")
# These come and go with the layout of lines, or with whether a name was imported in the same cell.
_INERT = {"NOP", "EXTENDED_ARG", "PUSH_NULL", "RESUME", "NOT_TAKEN"}
_EVALUATORS = {"eval", "exec", "evaluate", "globals"}  # of Python, pandas and numexpr
_IMPORTERS = {"import_module", "__import__"}


def instructions(code: CodeType) -> list[Instruction]:
    """The bytecode of `code` and of the functions nested in it, free of positions."""
    steps = [step for step in dis.get_instructions(code) if step.opname not in _INERT]
    offsets = [step.offset for step in steps]
    handled = [
        tuple(bisect_left(offsets, place) for place in (entry.start, entry.end, entry.target))
        for entry in getattr(dis.Bytecode(code), "exception_entries", ())
    ]
    found: list[Instruction] = [
        ("arguments", code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]),
        ("handlers", [entry for entry in handled if entry[0] < entry[1]]),
    ]
    for step in steps:
        # Python 3.11 gives no `argval` for the names of keyword arguments.
        argument = code.co_consts[step.arg or 0] if step.opcode in dis.hasconst else step.argval
        if isinstance(argument, CodeType):
            found += instructions(argument)
            continue
        if step.opcode in dis.hasjrel:
            argument = bisect_left(offsets, argument)
        elif isinstance(argument, frozenset):
            argument = tuple(sorted(map(repr, argument)))
        found.append((step.opname.replace("LOAD_METHOD", "LOAD_ATTR"), argument))
    return found


def closure_of(function: FunctionType) -> dict[str, Any]:
    """The values of its free variables, as far as they are assigned."""
    cells = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):
            cells[name] = cell.cell_contents
    return cells


def globals_named_in_text(function: FunctionType) -> dict[str, Any]:
    """The globals that only strings name, as in `df.query("a > @CUT")` or a formula."""
    scope, codes = function.__globals__, list(_nested(function.__code__))
    names = {name for code in codes for name in code.co_names}
    sources = [
        *(_constants(code) for code in codes),
        *(scope[name] for name in names & scope.keys()),
        *closure_of(function).values(),
        *(function.__defaults__ or ()),
        *(function.__kwdefaults__ or {}).values(),
    ]
    words: set[str] = set()
    for text in _strings(sources):
        is_code = "~" in text or not names.isdisjoint(_EVALUATORS)
        words.update(re.findall(r"\w+" if is_code else r"(?<=@)\w+", text))
    return {word: scope[word] for word in sorted(words & scope.keys()) if word[:2] != "__"}


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _constants(code: CodeType) -> list[Any]:
    """Those that it loads, which leaves out its docstring."""
    return [step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_CONST"]


def _strings(values: Any, depth: int = 3) -> Iterator[str]:
    """Among `values` and in the small collections that they hold."""
    for value in values:
        if isinstance(value, str):
            yield value
        elif depth and type(value) in (list, tuple, dict) and len(value) <= 10_000:
            yield from _strings(value.values() if type(value) is dict else value, depth - 1)


def late_imports(steps: list[Instruction], package: str | None) -> Iterator[tuple[str, Any]]:
    """Each module that is imported when the code runs, and the names taken from it, if any."""
    for (_, level), (_, taken), (operation, name) in zip(steps, steps[1:], steps[2:], strict=False):
        if operation == "IMPORT_NAME":
            with suppress(ImportError):  # the call itself will say why it cannot
                yield importlib.util.resolve_name("." * level + name, package), taken
    if any(isinstance(name, str) and name in _IMPORTERS for _, name in steps):
        texts = (text for operation, text in steps if operation == "LOAD_CONST")
        yield from ((text, None) for text in texts if isinstance(text, str))


def seeds_a_generator(steps: list[Instruction]) -> bool:
    return ("LOAD_ATTR", "seed") in steps


def draws_fresh_entropy(steps: list[Instruction], scope: dict[str, Any]) -> bool:
    """Whether it makes a generator without a seed, or draws from `random` without seeding it."""
    for (operation, name), (following, argument) in pairwise(steps):
        bare_call = following in ("PRECALL", "CALL") and argument == 0
        if bare_call and name in ("default_rng", "RandomState", "Random"):
            return True
        value = scope.get(name) if operation == "LOAD_GLOBAL" else None
        owner = getattr(value, "__self__", None) if inspect.isroutine(value) else None
        draws = isinstance(owner, random.Random) or (value is random and argument != "Random")
        if draws and not seeds_a_generator(steps):
            return True
    return False
