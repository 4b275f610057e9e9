"""Excel workbooks, through openpyxl.

Rows are counted as they come: `pandas.read_excel` would pad one far cell out to billions.
"""

import zipfile
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd

from compstat_dist.errors import InputError, suggestion, without_warnings
from compstat_dist.tables.cells import Marks, interpret, marks_shown
from compstat_dist.tables.header import HEAD_ROWS, filled_rows, find_header, name_columns
from compstat_dist.tables.limits import require_shape, require_unpacked
from compstat_dist.tables.options import Reading, spelled


def read_workbook(path: Path, reading: Reading) -> pd.DataFrame:
    rows = _load(path, reading.sheet_name)
    lines = [line for line in rows if line > (reading.skiprows or 0)]
    span = range(lines[0], lines[-1] + 1) if lines else range(0)
    records = ((line, map(_text, rows.get(line, ()))) for line in span)
    header = find_header(filled_rows(records, HEAD_ROWS), reading.skiprows)
    lines = [line for line in lines if line > header.line]
    if not lines:
        raise InputError(f"it is empty below the header, {header}.")
    if sum(map(bool, header.cells)) == 1:  # an empty cell of the only column is a missing value
        lines = list(range(header.line + 1, lines[-1] + 1))

    width = max(map(len, rows.values()))
    padded = [(rows.get(line, ()) + (None,) * width)[:width] for line in lines]
    table = name_columns(pd.DataFrame(padded, pd.Index(lines, name="line"), dtype=object), header)
    texts = (cell for line in lines[:HEAD_ROWS] for cell in rows.get(line, ()))
    shown = marks_shown(cell.strip() for cell in texts if isinstance(cell, str))
    marks = Marks(reading.decimal, shown.pop() if len(shown) == 1 else None)
    for name in table.columns:
        table[name] = _values(table[name], name, marks)
    return table


def _values(column: pd.Series, name: str, marks: Marks) -> pd.Series:
    cells = column.tolist()
    if not any(isinstance(cell, str) for cell in cells):
        return pd.Series(cells, column.index) if column.notna().any() else column.astype(float)
    texts = [_text(cell, marks.given or marks.elsewhere or ".") for cell in cells]
    return interpret(pd.Series(texts, column.index), name, marks)


def _text(cell: Any, decimal: str = ".") -> str:
    if isinstance(cell, float):
        return repr(cell).replace(".", decimal)
    return "" if cell is None else str(cell)


def _load(path: Path, sheet_name: str | int | None) -> dict[int, tuple[Any, ...]]:
    """The sheet's rows that are not blank, by their numbers."""
    try:
        import openpyxl
    except ImportError:
        raise InputError(
            "Excel files need openpyxl: pip install 'compstat-dist[excel]', or save it as CSV."
        ) from None
    try:
        with zipfile.ZipFile(path) as archive:  # it never unpacks more than a member declares
            require_unpacked(sum(member.file_size for member in archive.infolist()))
        with (
            without_warnings(),  # about styles
            path.open("rb") as file,
            closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book,
        ):
            return _rows(_sheet(book.worksheets, sheet_name))
    except (InputError, MemoryError):
        raise
    except Exception as error:  # damage surfaces as whatever the XML or zip reader raises
        raise InputError(
            f"it is a zip archive, but not a sound .xlsx workbook ({error}). Unpack it, or save "
            "the table again as .xlsx or CSV."
        ) from None


def _sheet(sheets: list[Any], wanted: str | int | None) -> Any:
    titles = [sheet.title for sheet in sheets]
    for sheet in sheets:
        sheet.reset_dimensions()  # some programs declare too few rows
    if wanted is None:
        used = [s for s in sheets if s.sheet_state == "visible" and any(map(_trimmed, s.values))]
        if len(used) > 1:
            raise InputError(
                f"it has {len(used)} sheets ({', '.join(repr(s.title) for s in used[:20])}). "
                f"Choose one, as in {spelled('sheet_name', used[0].title)}."
            )
        return (used or sheets)[0]
    if isinstance(wanted, str):
        for sheet in sheets:
            if sheet.title == wanted:
                return sheet
    elif wanted < len(sheets):
        return sheets[wanted]
    raise InputError(f"it has no sheet {wanted!r}. {suggestion(wanted, titles)}")


def _rows(sheet: Any) -> dict[int, tuple[Any, ...]]:
    rows, width = {}, 1
    for line, values in enumerate(sheet.values, start=1):
        if cells := _trimmed(values):
            rows[line], width = cells, max(width, len(cells))
        require_shape(line, width)
    return rows


def _trimmed(values: tuple[Any, ...]) -> tuple[Any, ...]:
    end = len(values)
    while end and not _text(values[end - 1]).strip():
        end -= 1
    return tuple(values[:end])
