"""The arguments of a job that name tables, or their columns."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from compstat_dist.errors import InputError, suggestion
from compstat_dist.tables.cells import is_number
from compstat_dist.tables.limits import local_path
from compstat_dist.tables.options import READING_NAMES, Reading
from compstat_dist.tables.reading import read_numbered

_TABLES = ("data", "observed", "X", "items")
_RUNS = ("model", "given", "run")
_COLUMNS_OF_DATA = ("columns", "value", "by", "clusters", "strata", "weights", "for_each")
_COLUMNS_OF_X = ("y", "groups", "sample_weight")


def with_tables(keys: dict[str, Any], folder: Path) -> dict[str, Any]:
    """`keys`, with tables in place of their paths, and without the options for reading them."""
    given = {key: keys[key] for key in READING_NAMES if key in keys}
    arguments = {key: value for key, value in keys.items() if key not in given}
    paths = {key for key in (*_TABLES, *_COLUMNS_OF_X) if isinstance(keys.get(key), str)}
    for key in _RUNS:  # the path of a store, unless it is that of a table
        if isinstance(keys.get(key), str) and "://" not in keys[key]:
            arguments[key] = folder / local_path(keys[key])
            if key == "given" and arguments[key].is_file():
                paths.add(key)
    if given and not paths:
        raise InputError(f"{next(iter(given))} is for reading a table, but the job names none.")
    reading = Reading(**given)

    def read(key: str) -> pd.DataFrame:
        path = folder / local_path(keys[key])
        if is_number(keys[key]) and not path.exists():
            raise InputError(f"{key}: text names a table. Write {keys[key]} without quotes.")
        return read_numbered(path, reading)

    if "data" in paths and (place := folder / local_path(keys["data"])).is_dir():
        if given:
            raise InputError(f"{next(iter(given))} does not apply to a folder of Parquet files.")
        arguments["data"] = place
    elif "data" in paths:
        arguments["data"] = read("data")
        if arguments.get("weights") == "1" and "1" not in arguments["data"]:
            arguments["weights"] = 1
        _match_columns(arguments, "data", _COLUMNS_OF_DATA)
    if "items" in paths:  # a row's label is its place, whatever line it was on
        arguments["items"] = read("items").reset_index(drop=True)
        _match_columns(arguments, "items", ("by",))
    elif isinstance(keys.get("items"), list | dict):
        arguments["items"] = _beside(keys["items"], folder)
    if isinstance(keys.get("effects"), list):
        arguments["effects"] = [_with_graph(one, folder) for one in keys["effects"]]
    if "given" in paths:
        arguments["given"] = read("given")
    if "observed" in paths:
        arguments["observed"] = _as_array(read("observed"))
    if "X" in paths:  # its rows go with those of y by place, whatever lines they were on
        arguments["X"] = read("X").reset_index(drop=True)
        _match_columns(arguments, "X", _COLUMNS_OF_X)
    columns = list(getattr(arguments.get("X"), "columns", ()))
    for key in _COLUMNS_OF_X:
        if key not in paths or arguments[key] in columns:
            continue
        if columns and not (folder / local_path(keys[key])).exists():
            raise InputError(
                f"{key}: {keys[key]!r} is neither a column of X nor a file. "
                f"{suggestion(keys[key], columns)}"
            )
        if (table := read(key)).shape[1] != 1:
            raise InputError(f"{key}: {keys[key]} has {table.shape[1]} columns; it must have one.")
        arguments[key] = table.iloc[:, 0].reset_index(drop=True)
    return arguments


def _with_graph(effect: Any, folder: Path) -> Any:
    """An effect of `inla`, whose `graph` may name a table of edges."""
    if not (isinstance(effect, dict) and isinstance(effect.get("graph"), str)):
        return effect
    return effect | {"graph": read_numbered(folder / local_path(effect["graph"]), Reading())}


def _beside(items: list[Any] | dict[str, Any], folder: Path) -> Any:
    """Items that name files in the job's `folder`, as the paths by which a worker finds them."""

    def found(item: Any) -> Any:
        is_file = isinstance(item, str) and os.path.isfile(folder / item)  # noqa: PTH113
        return str((folder / item).absolute()) if is_file else item

    if isinstance(items, list):
        return list(map(found, items))
    return {label: found(item) for label, item in items.items()}


def _match_columns(arguments: dict[str, Any], table: str, keys: tuple[str, ...]) -> None:
    """Respell the table's names as the job has them, so that its header's case changes no run."""
    columns = list(arguments[table].columns)
    spellings: dict[str, str] = {}

    def match(key: str, name: Any) -> Any:
        if not isinstance(name, str | int):  # `--set by=2019` gives a number
            return name
        name = str(name).strip()
        found = [name] if name in columns else [c for c in columns if _folded(c) == _folded(name)]
        if len(found) > 1:
            raise InputError(
                f"{key}: {name!r} could be {' or '.join(map(repr, found))}. Spell it as one is."
            )
        return spellings.setdefault(found[0], name) if found else name

    for key in keys:
        if isinstance(arguments.get(key), list) and (
            key in ("columns", "value") or table == "items"
        ):
            arguments[key] = [match(key, name) for name in arguments[key]]
        elif key in arguments:
            arguments[key] = match(key, arguments[key])
    arguments[table] = arguments[table].rename(columns=spellings)


def _folded(name: str) -> str:
    return " ".join(name.split()).casefold()


def _as_array(table: pd.DataFrame) -> np.ndarray:
    for name, column in table.select_dtypes(["object", "string"]).items():
        table[name] = pd.to_numeric(column.astype(object), errors="coerce")
        if len(words := column[table[name].isna() & column.notna()]):
            raise InputError(
                f"observed: {table.index.name or 'index'} {words.index[0]} of column {name!r} is "
                f"{str(words.iloc[0])[:40]!r}. The table must hold only numbers."
            )
    return table.to_numpy()[:, 0] if table.shape[1] == 1 else table.to_numpy()
