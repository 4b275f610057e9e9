"""Delimited text. pandas parses it; a column that it may have misread is read again as text."""

import io
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from compstat_dist.errors import InputError
from compstat_dist.tables.cells import MISSING, Marks, interpret, marks_shown
from compstat_dist.tables.header import Row, find_header, name_columns, numeric_columns
from compstat_dist.tables.limits import require_shape
from compstat_dist.tables.options import Reading, spelled
from compstat_dist.tables.records import Lines

_SEP_LINE = re.compile(rb'"?sep=([,;\t|: ])"?[,;\t ]*\n', re.I)  # Excel's own
_PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
_EXACT = {"float_precision": "round_trip"} if _PANDAS < (3, 1) else {}  # the default since then


def read_text(path: Path, reading: Reading) -> pd.DataFrame:
    data = _as_utf8(path, reading.encoding)
    declared = _SEP_LINE.match(data)
    lines = Lines(data, max(reading.skiprows or 0, int(bool(declared))))
    sep = reading.sep or (
        declared[1].decode() if declared else lines.find_separator(reading.decimal)
    )
    head = lines.head(sep)
    header = find_header(head, reading.skiprows)
    sample = [row for row in head if row.line > header.line]
    numeric = numeric_columns(sample)
    shown = marks_shown(cell for row in sample for j, cell in enumerate(row.cells) if j in numeric)
    shown = shown or ({"."} if sep == "," else set())
    marks = Marks(reading.decimal, shown.pop() if len(shown) == 1 else None, sep == ";")

    body = _parse(*_body(lines, sep, header), sep, numeric, marks.given or marks.elsewhere)
    table = name_columns(body, header)
    for name in table.select_dtypes(exclude="number"):
        table[name] = interpret(table[name], name, marks)
    return table


def _as_utf8(path: Path, encoding: str | None) -> bytes:
    mend = f"Save it as UTF-8, or name its encoding, such as {spelled('encoding', 'cp1252')}"
    mend += ", or 'utf-16' for Excel's Unicode text."
    try:
        data = path.read_text(encoding=encoding or "utf-8-sig").removeprefix("\ufeff").encode()
    except LookupError:
        raise InputError(f"there is no encoding {encoding!r}. {mend}") from None
    except UnicodeError as error:
        raise InputError(f"it is not {encoding or 'UTF-8'} text ({error}). {mend}") from None
    if b"\0" in data:
        raise InputError(f"it holds zero bytes, so it is not {encoding or 'UTF-8'} text. {mend}")
    return data if data.endswith(b"\n") else data + b"\n"


def _body(lines: Lines, sep: str, header: Row) -> tuple[bytes, pd.Index, int]:
    """The data rows under a header of places, their line numbers, and their greatest width."""
    numbers, widths, blank = lines.layout(sep)
    rows = (numbers > header.line) & ~blank
    if not rows.any():
        raise InputError(f"it is empty below the header, {header}.")
    named = [place for place, cell in enumerate(header.cells) if cell]
    if (short := rows & (widths <= named[-1])).any():
        raise InputError(
            f"{lines.row(numbers[short][0])} has {widths[short][0]} of the header's "
            f"{named[-1] + 1} fields. Give it the rest, empty if they are missing, or delete it "
            f"if it is not data. If the separator is not {sep!r}, name it with --sep."
        )
    if len(named) == 1:  # a blank line is how one column shows a missing value
        rows = (numbers > header.line) & (numbers <= numbers[rows][-1])
    width = int(widths[rows].max())
    require_shape(int(rows.sum()), width)
    spans = np.diff(numbers, append=lines.first + len(lines.ends))
    places = sep.join(map(str, range(width))).encode() + b"\n"
    return lines.only(np.repeat(rows, spans), places), pd.Index(numbers[rows], name="line"), width


def _parse(
    data: bytes, index: pd.Index, width: int, sep: str, numeric: set[int], decimal: str | None
) -> pd.DataFrame:
    """Columns by place: numbers where those are beyond doubt, and otherwise text."""

    def read(**options: Any) -> pd.DataFrame:
        try:
            with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
                return pd.read_csv(
                    io.BytesIO(data),
                    sep=sep,
                    index_col=False,
                    skipinitialspace=True,
                    skip_blank_lines=False,
                    keep_default_na=False,
                    **options,
                ).set_axis(index)
        except ValueError as error:
            raise InputError(
                f"its rows cannot be told apart ({str(error).strip()}). Look for a quote that is "
                "not closed."
            ) from None

    numeric = set() if decimal == sep else numeric
    body = read(
        dtype={str(j): str for j in range(width) if j not in numeric},
        na_values=MISSING,
        decimal=decimal if decimal and numeric else ".",
        **_EXACT,
    ).rename(columns=int)
    again = _doubtful(body, numeric, decimal is not None, data, sep)
    if again:
        body[again] = read(usecols=again, dtype=str, na_values=[""]).rename(columns=int)
    return body


def _doubtful(
    body: pd.DataFrame, numeric: set[int], mark_known: bool, data: bytes, sep: str
) -> list[int]:
    again, whole = [], []
    for place, column in body.items():
        if place not in numeric:
            if column.hasnans:  # which may have been the label "NA"
                again.append(place)
            continue
        values = column.to_numpy()
        if values.dtype.kind == "i":
            whole.append(place)
        elif values.dtype.kind != "f" or not mark_known:
            again.append(place)
        elif np.array_equal(np.trunc(values), values, equal_nan=True):
            (again if (np.abs(values) >= 2**53).any() else whole).append(place)
    if whole and _has_padded_number(data, sep):
        again += whole
    return sorted(again)


def _has_padded_number(data: bytes, sep: str) -> bool:
    """Whether any field is like 007. With one kind of boundary, the search is for a literal."""
    boundaries = bytes.maketrans(sep.encode(), b"\n")
    fields = b"\n" + data.translate(boundaries, b' \t"'.replace(sep.encode(), b""))
    return re.search(rb"\n0\d+\n", fields) is not None
