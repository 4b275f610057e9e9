"""From a job file, or a table and flags, to the call of a method."""

import hashlib
import json
import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from compstat_dist.catalog import METHODS
from compstat_dist.cli.groups import EACH, by_group
from compstat_dist.cli.references import resolve
from compstat_dist.cli.table_arguments import with_tables
from compstat_dist.engine.options import OPTION_NAMES
from compstat_dist.errors import InputError, suggestion
from compstat_dist.launch import find_method, parameters_of, require_known
from compstat_dist.models.model import Model, is_pymc_model
from compstat_dist.store.address import checked_url
from compstat_dist.tables.limits import local_path, require_file
from compstat_dist.tables.options import READING_NAMES

MOST_JOB_BYTES = 4 * 2**20
_KEY_PARTS = 32  # in a dotted key; the TOML parser takes quadratic time over them
_LONG_KEY = re.compile(
    rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{_KEY_PARTS}}}"""
)
_AMOUNTS = ("n_resamples", "mcse")  # asking for more extends a run


class Call(NamedTuple):
    function: Callable[..., Any]
    arguments: dict[str, Any]


def from_file(path: Path, flags: dict[str, Any], local: bool = True) -> Call:
    """The job in `path`, under the given `flags`. A `local` store defaults to beside it."""
    keys = _read(path)
    if local:
        store = keys.setdefault("store", f"{path.stem}.zarr")
        if isinstance(store, str) and store and "://" not in store:
            keys["store"] = str(path.parent / Path(store).expanduser())
    keys |= _given(flags)
    if "method" not in keys:
        raise InputError(f'{path} needs a line such as method = "mcmc". {suggestion("", METHODS)}')
    return _call(keys.pop("method"), keys, path.parent)


def from_table(method: str, path: str, flags: dict[str, Any]) -> Call:
    """The default store is named after the table and the question, but not its precision."""
    table = local_path(path)
    keys = {"data": str(table)} | _given(flags)
    amounts = () if EACH in keys else _AMOUNTS  # an item's run cannot be extended
    question = {k: v for k, v in keys.items() if k not in (*OPTION_NAMES, *amounts)}
    question |= {"data": str(table.resolve()), "seed": keys.get("seed")}
    digest = hashlib.sha256(json.dumps(question, sort_keys=True, default=str).encode()).hexdigest()
    label = re.sub(r"\W+", "_", str(keys.get("statistic", "")).rpartition(":")[2])[:60]
    name = "-".join(filter(None, [table.stem, method, label, digest[:8]]))
    return _call(method, {"store": f"{name}.zarr"} | keys, Path())


def _read(path: Path) -> dict[str, Any]:
    try:
        require_file(path, MOST_JOB_BYTES)
        return _parsed(path.read_text(encoding="utf-8-sig"))
    except InputError as error:
        reason = str(error)
    except OSError as error:
        reason = f"{error.strerror}."
    except UnicodeError:
        reason = "it is not UTF-8 text. Save it as UTF-8."
    except RecursionError:
        reason = "its brackets are nested too deeply."
    except ValueError as error:
        reason = f'it is not TOML, which has lines such as method = "mcmc". {error}.'
    raise InputError(f"Cannot read the job {path}: {reason}")


def _parsed(text: str) -> dict[str, Any]:
    if _LONG_KEY.search(text):
        raise InputError(f"a key has more than {_KEY_PARTS} parts joined by dots.")
    return tomllib.loads(text)


def _given(flags: dict[str, Any]) -> dict[str, Any]:
    keys = {}
    for assignment in flags["assignments"]:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, such as draws=5000, not {assignment!r}.")
        try:
            keys[key.strip()] = _parsed(f"value = {text}")["value"]
        except (tomllib.TOMLDecodeError, RecursionError):  # a word needs no quotes
            keys[key.strip()] = text.strip()
    return keys | {k: v for k, v in flags.items() if v is not None and k != "assignments"}


def _call(method: Any, keys: dict[str, Any], folder: Path) -> Call:
    function = find_method(method)
    stan = isinstance(keys.get("model"), str) and keys["model"].strip().lower().endswith(".stan")
    data = keys.pop("data", None) if stan else None
    takes_data = any(parameter.name == "data" for parameter in parameters_of(function))
    require_known(function, keys, [*READING_NAMES, *[EACH] * takes_data])
    for parameter in parameters_of(function):
        if parameter.default is parameter.empty and parameter.name not in keys:
            raise InputError(f"{method} needs the argument {parameter.name!r}; add it to the job.")
    if isinstance(keys.get("store"), str) and "://" in keys["store"]:
        keys["store"] = checked_url(keys["store"])  # before it is shown
    arguments = {
        key: value if key in READING_NAMES else resolve(key, value, folder)
        for key, value in keys.items()
    }
    if stan or is_pymc_model(arguments.get("model")):
        arguments["model"] = _imported(arguments["model"], resolve("data", data, folder), folder)
    arguments = with_tables(arguments, folder)
    if EACH in arguments:
        return Call(find_method("for_each"), by_group(method, arguments))
    return Call(function, arguments)


def _imported(model: Any, data: Any, folder: Path) -> Model:
    """The path of a Stan program, whose `data` are a path or a dict; or a PyMC model."""
    if not isinstance(model, str):
        return Model.from_pymc(model)
    data = folder / local_path(data) if isinstance(data, str) else data
    return Model.from_stan(folder / local_path(model.strip()), data)
