"""Typed state that a checkpoint can hold without pickle."""

from dataclasses import dataclass, field
from types import UnionType
from typing import Any, TypeVar, dataclass_transform, get_args, get_origin, get_type_hints

_Class = TypeVar("_Class", bound=type)
RECORDS: dict[str, type] = {}  # a checkpoint knows a class by its name alone, so its file may move
UNSET: Any = None  # for a field that is None until it is known, or where it does not apply


def tuple_record(cls: _Class) -> _Class:
    """Let checkpoints hold a NamedTuple, as they do a `record`."""
    known = RECORDS.get(cls.__name__, cls)
    assert known.__module__ == cls.__module__, f"{known} has the same name"
    RECORDS[cls.__name__] = cls
    return cls


@dataclass_transform(field_specifiers=(field,))
def record(cls: _Class) -> _Class:
    """Make `cls` a dataclass that checkpoints can hold.

    Its fields may hold arrays, numbers, strings, None, other records, and lists, tuples and dicts
    of those. Renaming the class or a field makes unfinished runs unreadable, so raise the `version`
    of the methods that use it.
    """
    dataclass(eq=False)(cls)
    return tuple_record(cls)


def contents(value: Any) -> dict[Any, Any] | None:
    """The entries of a dict or the fields of a record, by name; None for anything else."""
    if isinstance(value, dict):
        return value
    if RECORDS.get(type(value).__name__) is not type(value):
        return None
    return value._asdict() if hasattr(value, "_asdict") else vars(value)


def from_dicts(kind: Any, value: Any) -> Any:
    """`value` as the annotation `kind` describes it, where dicts or tuples stood for records."""
    for option in get_args(kind) if isinstance(kind, UnionType) else (kind,):
        if get_origin(option) is list and isinstance(value, list):
            return [from_dicts(get_args(option)[0], item) for item in value]
        if get_origin(option) is tuple and value and ... not in get_args(option):
            return tuple(map(from_dicts, get_args(option), value))
        if option in RECORDS.values() and type(value) in (dict, tuple):
            hints = get_type_hints(option)
            given = value if isinstance(value, dict) else dict(zip(hints, value, strict=True))
            return option(**{name: from_dicts(hints[name], given[name]) for name in given})
    return value
