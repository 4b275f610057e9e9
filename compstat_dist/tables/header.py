"""Finding the row of column names, below whatever title a table has."""

from collections import Counter
from collections.abc import Iterable
from statistics import median
from typing import NamedTuple

import pandas as pd

from compstat_dist.errors import InputError
from compstat_dist.tables.cells import MISSING, is_number
from compstat_dist.tables.options import spelled

HEAD_ROWS = 200  # that are searched for the header


class Row(NamedTuple):
    line: int
    cells: list[str]  # stripped
    after_blank: bool = False

    def __str__(self) -> str:
        text = ", ".join(filter(None, self.cells[:20]))
        return f"line {self.line} ({text[:50] + '…' * (len(text) > 50)!r})"


def filled_rows(records: Iterable[tuple[int, Iterable[str]]], count: int) -> list[Row]:
    """The first `count` records that are not blank."""
    rows, blank = [], False
    for line, record in records:
        cells = [cell.strip() for cell in record]
        if any(cells):
            rows.append(Row(line, cells, blank))
            if len(rows) == count:
                break
        blank = not any(cells)
    return rows


def numeric_columns(rows: list[Row]) -> set[int]:
    """The places of columns in which at least half of the values are numbers."""
    numbers: Counter[int] = Counter()
    values: Counter[int] = Counter()
    for row in rows:
        for place, cell in enumerate(row.cells):
            values[place] += cell not in MISSING
            numbers[place] += is_number(cell)
    return {place for place, count in numbers.items() if count and 2 * count >= values[place]}


def find_header(head: list[Row], skiprows: int | None) -> Row:
    """The header among a table's first rows: it has words where later rows have numbers.

    A row is passed over only if it cannot be data: it is much narrower than the table, or has
    words in the columns of numbers.
    """
    if not head:
        raise InputError(f"it is empty{f' below line {skiprows}' if skiprows else ''}.")
    if skiprows is not None:
        return head[0]
    later = head[len(head) // 2 :]
    numeric, wide = numeric_columns(later), _wide_rows(head, later) or head
    if not numeric:  # with only words to go by, a title must be set apart or padded
        if not wide[0].after_blank and len(head[0].cells) < len(wide[0].cells):
            raise InputError(
                f"{wide[0]} has more fields than {head[0]}. If that is a title, give "
                f"{spelled('skiprows', wide[0].line - 1)}; if the table has one column, --sep tab."
            )
        return wide[0]

    kinds = [_kinds(row, numeric) for row in wide]
    start = kinds.index({"number"}) if {"number"} in kinds else len(wide)
    named = [j for j, kind in enumerate(kinds) if kind == {"word"}]
    above = [j for j in named if j < start]
    if not above:
        raise InputError(
            f"{wide[0]} holds values where the column names should be. Add a line of names above "
            f"it. If these are the names, give {spelled('skiprows', wide[0].line - 1)}; if the "
            "names are further down, give the number of lines above them."
        )
    labels = {(j, cell) for row in later for j, cell in enumerate(row.cells) if j not in numeric}
    while len(above) > 1 and above[-1] < len(wide) // 2:
        row = wide[above[-1]]
        if row.after_blank or not any(pair in labels for pair in enumerate(row.cells) if pair[1]):
            break
        above.pop()  # it is in one of the groups below: a first observation with a bad number
    header = wide[above[-1]]
    if above[-1]:
        rival = wide[above[-1] - 1]
        apart = any(row.after_blank for row in head if rival.line < row.line <= header.line)
        if not apart and not rival.cells[0].startswith("#"):
            raise InputError(
                f"{rival} and {header} both have words above numbers. Keep one line of column "
                "names, with only numbers below them. If the second has the names, give "
                f"{spelled('skiprows', header.line - 1)}."
            )
    for row in (wide[j] for j in named if start < j < len(wide) - 1):
        if row.cells == header.cells or (row.after_blank and sum(map(bool, row.cells)) > 1):
            raise InputError(
                f"{row} looks like the header of a second table. Keep one table in the file. If "
                f"all above it is a title, give {spelled('skiprows', row.line - 1)}."
            )
    return header


def name_columns(body: pd.DataFrame, header: Row) -> pd.DataFrame:
    """`body`, whose columns are places, under the header's names and without empty extras."""
    last = max(place for place, cell in enumerate(header.cells) if cell)
    names = {}
    for place in body.columns:
        if place <= last and header.cells[place]:
            names[place] = header.cells[place]
        elif line := _first_filled(body[place]):
            if place > last:
                raise InputError(
                    f"line {line} has a value in column {place + 1}, but the header, "
                    f"{header}, ends at column {last + 1}. Name that column, or correct the line: "
                    "a value that holds the separator needs quotes."
                )
            names[place] = f"Unnamed: {place}"
    require_distinct(names.values())
    return body[list(names)].set_axis(list(names.values()), axis=1)


def require_distinct(names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{count} columns are named {name!r}. Give each its own name.")


def _first_filled(column: pd.Series) -> int | None:
    return next((line for line, cell in column.dropna().items() if str(cell).strip()), None)


def _wide_rows(head: list[Row], later: list[Row]) -> list[Row]:
    used = {place for row in later for place, cell in enumerate(row.cells) if cell}
    usual, first = median(sum(map(bool, row.cells)) for row in later), min(used)

    def width(row: Row) -> int:
        unnamed_index = len(row.cells) > first and not row.cells[first]  # as pandas and R write
        return sum(map(bool, row.cells)) + unnamed_index

    return [row for row in head if width(row) >= min(2, len(used)) and 2 * width(row) > usual]


def _kinds(row: Row, numeric: set[int]) -> set[str]:
    """What the row holds in the columns of numbers. "inf" may well be a name."""
    cells = [row.cells[place] for place in numeric if place < len(row.cells)]
    return {
        "number" if is_number(cell) and not cell.isalpha() else "word"
        for cell in cells
        if cell not in MISSING
    }
