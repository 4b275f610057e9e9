"""The methods, by the names that job files use."""

from collections.abc import Callable
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from compstat_dist.engine.options import choice
from compstat_dist.results import families

METHODS = tuple(module.name for module in iter_modules(families.__path__))


def find_method(name: Any) -> Callable[..., Any]:
    return getattr(import_module("compstat_dist"), choice("method", name, METHODS))
