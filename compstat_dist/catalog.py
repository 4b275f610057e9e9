"""Where each public name lives, by the table in `__init__.pyi`."""

import re
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

_TABLE = Path(__file__).with_name("__init__.pyi").read_text("utf-8")
HOMES = {name: home for home, name in re.findall(r"^from (\S+) import \(?\s*(\w+)", _TABLE, re.M)}
METHODS = tuple(sorted(name for name, home in HOMES.items() if ".api" in home))


def load(name: str) -> Any:
    """The public function, class or module of that name."""
    if HOMES[name] == ".":
        return import_module(f".{name}", __package__)
    return getattr(import_module(HOMES[name], __package__), name)


def family_module(method: str, part: str) -> ModuleType:
    """A `part`, such as `summary` or `plots`, of the family that `method` belongs to."""
    return import_module(f".methods.{HOMES[method].split('.')[2]}.{part}", __package__)
