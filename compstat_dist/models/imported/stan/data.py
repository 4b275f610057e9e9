"""A Stan program's data, as the JSON that Stan reads."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.models.imported.stan.toolchain import Declaration
from compstat_dist.models.numbers import as_array

MOST_DATA_BYTES = 2**30


def stan_data(given: Any, declared: Mapping[str, Declaration]) -> dict[str, str]:
    """The JSON of each declared variable that is given. Equal numbers give equal text."""
    if isinstance(given, str | os.PathLike):
        given = _read(Path(given).expanduser())
    if not isinstance(given, Mapping | None):
        raise InputError(
            f"data must be a dict, or the path of a JSON file with one, not {repr(given)[:80]}."
        )
    return {
        name: json.dumps(_conformed(name, given[name], declaration), default=_plain)
        for name, declaration in declared.items()
        if given and name in given
    }


def _read(path: Path) -> Any:
    try:
        if not path.is_file() or path.stat().st_size > MOST_DATA_BYTES:
            raise InputError(f"it must be a file of at most {MOST_DATA_BYTES // 2**30} GiB")
        return json.loads(path.read_bytes())
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        reason = f"it is not JSON: {error}"
    except (OSError, InputError) as error:
        reason = str(error) if path.exists() else "there is no such file"
    raise InputError(f"data: cannot read {path}: {reason}.")


def _conformed(name: str, value: Any, declaration: Declaration) -> Any:
    """`value` as the declared kind of number. R writes 8 as `[8]`, and pandas as `8.0`."""
    if declaration.kind == "tuple":
        return _numbered(value)
    try:
        array = as_array(value)
        if np.ma.is_masked(array) or (array.dtype == object and None in array):
            raise ValueError("some are missing")
        if array.dtype.kind == "c":
            array = np.stack([array.real, array.imag], axis=-1)
        array = array.astype(float)  # which reads Stan's "NaN" and "Inf" too
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"data: {name!r} must be an array of numbers: {error}.") from None
    if array.size == 1:
        array = array.reshape([1] * declaration.axes)
    whole = declaration.kind == "int" and (abs(array) < 2**53).all() and not (array % 1).any()
    return array.astype(np.int64) if whole else array


def _numbered(value: Any) -> Any:
    """Stan writes a tuple as an object with the keys "1", "2" and so on."""
    if isinstance(value, tuple):
        return {str(place): _numbered(part) for place, part in enumerate(value, 1)}
    return list(map(_numbered, value)) if isinstance(value, list) else value


def _plain(value: Any) -> Any:
    return np.asarray(value).tolist()
