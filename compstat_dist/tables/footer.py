"""Refusing totals and notes below a table, which would pass for observations."""

import re

import numpy as np
import pandas as pd

from compstat_dist.errors import InputError, warn
from compstat_dist.tables.cells import is_number

_TOTAL = re.compile(r"((grand|sub|overall)[ -]?)?(totals?|totale|totaal|sum|summe|gesamt)\W*", re.I)
_AVERAGE = re.compile(r"(mean|average|avg|mittelwert|moyenne|media)\W*", re.I)
_LAST_ROWS = 6  # a total may have a count, a standard deviation and a note below it
_LEAST_TERMS = 4  # fewer add up by chance too often
_MEND = "Delete whatever is below the table; or if this is an observation, move it up."


def refuse_footer(table: pd.DataFrame) -> None:
    """`table` has its final values, and line numbers as its index."""
    if len(table) < 3:
        return
    numbers, words = table.select_dtypes("number"), table.select_dtypes(["object", "string"])
    for row in range(max(2, len(table) - _LAST_ROWS), len(table)):
        for name, cell in words.iloc[row].items():
            total, average = _TOTAL.fullmatch(str(cell)), _AVERAGE.fullmatch(str(cell))
            once = (total or average) and (words[name] == cell).sum() == 1
            if once and (total or _is_average(numbers, row) or _among_numbers(words[name])):
                raise InputError(f"line {table.index[row]} is a summary ({cell!r}). {_MEND}")

    line, last = table.index[-1], table.iloc[-1].dropna()
    apart = line - table.index[-2] > 1
    alone = len(last) == 1 < table.shape[1] and last.index[0] in words
    if alone and not is_number(note := str(last.iloc[0])):
        if apart or _among_numbers(words[last.index[0]]):
            raise InputError(f"line {line} looks like a note ({note[:50]!r}). {_MEND}")
    elif sums := _sums_in_last_row(numbers):
        found = f"line {line} holds the sum of the rows above it in column {sums[0]!r}"
        if len(sums) > 1 or apart or len(last) < table.shape[1]:
            raise InputError(f"{found}. {_MEND}")
        warn(f"In the table, {found}. It is read as an observation: if it is a total, delete it.")


def _among_numbers(column: pd.Series) -> bool:
    above = column.iloc[: max(2, len(column) - _LAST_ROWS)].dropna().head(100)
    return len(above) > 0 and all(is_number(str(cell)) for cell in above)


def _is_average(numbers: pd.DataFrame, row: int) -> bool:
    with np.errstate(all="ignore"):
        means = numbers.iloc[:row].mean().to_numpy(dtype=float)
    return bool(np.isclose(numbers.iloc[row].to_numpy(float), means, rtol=0.005, atol=0).any())


def _sums_in_last_row(numbers: pd.DataFrame) -> list[str]:
    above, last = numbers.iloc[:-1], numbers.iloc[-1].to_numpy(dtype=float)
    with np.errstate(all="ignore"):
        adds_up = np.isclose(last, above.sum().to_numpy(float), rtol=1e-9, atol=0) & np.isfinite(
            last
        )
    sizes = {j: above.iloc[:, j].abs() for j in np.flatnonzero(adds_up & (last != 0))}
    return [
        numbers.columns[j]
        for j, size in sizes.items()
        if (size > 0).sum() >= _LEAST_TERMS and abs(last[j]) > size.max()
    ]
