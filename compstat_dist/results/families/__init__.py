"""A module for each method, under its name, with its `summary`, `warnings` and `PLOTS`."""

from importlib import import_module
from types import ModuleType

from compstat_dist.errors import InputError
from compstat_dist.store.reader import Snapshot


def family_of(snapshot: Snapshot) -> ModuleType:
    method = str(snapshot.attributes["method"])
    name = f"compstat_dist.results.families.{method}"
    try:
        if method.isidentifier():
            return import_module(name)
    except ModuleNotFoundError as error:
        if error.name != name:
            raise
    raise InputError(f"store: this version has no method {method!r}. Upgrade compstat-dist.")
