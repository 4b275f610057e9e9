"""Python objects named in a job, as `"flu.py:model"`."""

import importlib.util
import re
import sys
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from compstat_dist.errors import InputError, UserCodeError, suggestion, user_traceback

_REFERENCE = re.compile(r"(.+\.py)(?::(.*))?")


def resolve(key: str, value: Any, folder: Path) -> Any:
    """`value`, with each reference in it replaced by the object that it names."""
    if isinstance(value, list):
        return [resolve(key, item, folder) for item in value]
    if isinstance(value, dict):
        return {name: resolve(key, item, folder) for name, item in value.items()}
    if not isinstance(value, str) or not (match := _REFERENCE.fullmatch(value.strip())):
        return value
    path, name = folder / Path(match[1]).expanduser(), match[2]
    if not path.is_file():
        raise InputError(f"{key}: there is no file {path}.")
    if not name:
        raise InputError(f'{key}: name an object in the file too, as in "{match[1]}:{key}".')
    found: Any = _load(path.resolve())
    for attribute in name.strip().split("."):
        if not hasattr(found, attribute):
            public = [other for other in dir(found) if not other.startswith("_")]
            raise InputError(f"{key}: {path} defines no {name!r}. {suggestion(attribute, public)}")
        found = getattr(found, attribute)
    return found


@cache
def _load(path: Path) -> ModuleType:
    """Import the file with its folder on the path, as Python runs a script."""
    sys.path.insert(0, str(path.parent))
    name = path.stem.replace(".", "_")
    while name in sys.modules:
        if getattr(sys.modules[name], "__file__", None) == str(path):  # a sibling imported it
            return sys.modules[name]
        name += "_"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        # Not through the bytecode cache, which misses an edit of equal size within one second.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None
    except (Exception, SystemExit) as error:
        raise UserCodeError(f"{path.name} failed to load.\n{user_traceback(error)}") from None
    return module
