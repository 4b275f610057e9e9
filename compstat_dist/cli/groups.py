"""A method on each group of a table's rows, as a call of `for_each`."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from compstat_dist.engine.options import OPTION_NAMES
from compstat_dist.errors import InputError
from compstat_dist.launch import find_method
from compstat_dist.tables.columns import require_column

EACH = "for_each"  # the key that names the column


def by_group(method: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments of `for_each`, from those of the `method` and the key `EACH`."""
    options = {name: value for name, value in arguments.items() if name in OPTION_NAMES}
    own = {name: value for name, value in arguments.items() if name not in options}
    table, column = own.pop("data"), own.pop(EACH)
    if not isinstance(table, pd.DataFrame) or not isinstance(column, str):
        raise InputError(f"{EACH} names a column of the table that is the job's data, in one file.")
    require_column(table, EACH, column)
    for name, value in own.items():
        if any(
            isinstance(x, str) and x == column for x in (value if type(value) is list else [value])
        ):
            raise InputError(
                f"{EACH} and {name} both name {column!r}, which is constant in a group."
            )
    own |= {"on_error": options["on_error"]} if options.get("on_error") == "record" else {}
    function = partial(_analyse, method, column, dict(sorted(own.items())))
    return {"function": function, "items": table, "by": column} | options


def _analyse(
    method: str,
    column: str,
    arguments: dict[str, Any],
    rows: pd.DataFrame,
    rng: np.random.Generator,
) -> Any:
    return find_method(method)(data=rows.drop(columns=column), **arguments)
