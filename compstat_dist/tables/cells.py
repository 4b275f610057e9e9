"""From a column of text to numbers, truth values or labels."""

import re
from collections.abc import Iterable
from typing import NamedTuple, NoReturn

import numpy as np
import pandas as pd

from compstat_dist.errors import InputError
from compstat_dist.tables.options import spelled

# These mean "missing" only among numbers or truth values: "NA" is also a region.
MISSING = frozenset(["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null"])

_OTHER = {".": ",", ",": "."}
_SPACERS = "'’\u00a0\u202f\u2009"  # not a plain space: "100 200" is more likely two numbers
_TRUTH = {"true": True, "false": False}
_SAMPLE = 1000  # cells, by which a column's kind is judged


def _number(mark: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}([{_OTHER[mark]}{_SPACERS}])\d{{3}}(?:\1\d{{3}})*"
    digits = rf"(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+"
    return re.compile(rf"[-+−]?(?:(?:{digits})(?:e[-+]?\d+)?|inf|infinity)", re.ASCII | re.I)


_NUMBER = {mark: _number(mark) for mark in _OTHER}
_TWO_WAYS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)
_HUNDREDS = re.compile(r"[-+−]?\d{3}", re.ASCII)
_WHOLE = re.compile(r"[-+]?\d+", re.ASCII)
_PADDED = re.compile(r"0\d+", re.ASCII)
_PLAIN = {
    mark: str.maketrans({"−": "-", mark: ".", other: None} | dict.fromkeys(_SPACERS))
    for mark, other in _OTHER.items()
}


class Marks(NamedTuple):
    """What is known of the decimal mark before a column's own cells are seen."""

    given: str | None
    elsewhere: str | None  # the one that the table's first rows show
    semicolons: bool = False  # which suggest a country where 1.234 is a whole number


def is_number(cell: str) -> bool:
    return bool(_NUMBER["."].fullmatch(cell) or _NUMBER[","].fullmatch(cell))


def marks_shown(cells: Iterable[str]) -> set[str]:
    """The decimal marks of those cells that can be read in one way only."""
    return {mark for cell in cells if (mark := _only_mark(cell))}


def interpret(column: pd.Series, name: str, marks: Marks) -> pd.Series:
    """The values of a column of text, whose index holds line numbers.

    Text among numbers leaves the column as text, so that only a job which uses it is refused.
    """
    column = stripped(column)
    if not _mostly_numbers(column):
        return _labels(column)
    codes, uniques = pd.factorize(column.fillna(""))
    cells = uniques.tolist()
    numerals = [cell for cell in cells if is_number(cell)]
    plain = _PLAIN[_decimal_mark(numerals, column, name, marks)]
    gaps = len(MISSING.intersection(cells))
    if len(numerals) + gaps < len(cells):
        respelled = {cell: cell.translate(plain) for cell in numerals} | dict.fromkeys(MISSING)
        values = pd.Series([respelled.get(cell, cell) for cell in cells], dtype=column.dtype)
    else:
        values = _numbers([cell.translate(plain) for cell in cells], gaps > 0)
    return values.take(codes).set_axis(column.index)


def stripped(column: pd.Series) -> pd.Series:
    column = column.str.strip()
    return column.mask(column == "")


def _mostly_numbers(column: pd.Series) -> bool:
    filled = column.dropna()
    filled = filled[~filled.isin(MISSING)]
    sample = filled.iloc[:: len(filled) // _SAMPLE + 1].tolist()
    return 2 * sum(map(is_number, sample)) >= len(sample)


def _labels(column: pd.Series) -> pd.Series:
    known = {*_TRUTH, *(cell.lower() for cell in MISSING)}
    if column.loc[column.first_valid_index()].lower() in known:
        lowered = column.fillna("").str.lower()
        if lowered.isin(known).all() and lowered.isin(_TRUTH).any():
            return lowered.astype(object).map(_TRUTH)
    return column


def _numbers(cells: list[str], gaps: bool) -> pd.Series:
    """Numbers, but for identifiers whose leading zeros or last digits a number would lose."""
    filled = [cell for cell in cells if cell not in MISSING]
    if filled and all(map(_WHOLE.fullmatch, filled)):
        exact = 2**53 if gaps else 2**63
        if any(_PADDED.fullmatch(c) or len(c) > 20 or abs(int(c)) >= exact for c in filled):
            return pd.Series([np.nan if cell in MISSING else cell for cell in cells])
        if not gaps:
            return pd.Series(list(map(int, cells)), dtype=np.int64)
    return pd.Series([np.nan if cell in MISSING else float(cell) for cell in cells], dtype=float)


def _only_mark(cell: str) -> str | None:
    point, comma = _NUMBER["."].fullmatch(cell), _NUMBER[","].fullmatch(cell)
    return None if bool(point) == bool(comma) else "." if point else ","


def _decimal_mark(numerals: list[str], column: pd.Series, name: str, marks: Marks) -> str:
    def refuse(cell: str, why: str) -> NoReturn:
        line = (column == cell).idxmax()
        raise InputError(f"line {line} of column {name!r} is {cell!r}, {why}.")

    shown: dict[str, list[str]] = {}
    for cell in numerals:
        if mark := _only_mark(cell):
            shown.setdefault(mark, []).append(cell)
    if marks.given:
        if against := shown.get(_OTHER[marks.given]):
            refuse(against[0], f"but decimal is {marks.given!r}. Correct it, or leave decimal out")
        return marks.given
    if len(shown) == 2:
        rare, usual = sorted(shown.values(), key=len)
        refuse(rare[0], f"but others are written like {usual[0]!r}. Use one decimal mark")

    own = next(iter(shown), None)
    doubtful = [cell for cell in numerals if _TWO_WAYS.fullmatch(cell)]
    if own is None and doubtful:
        beside_hundreds = any(map(_HUNDREDS.fullmatch, numerals))  # as in 987, 1.023
        own = marks.elsewhere or (None if marks.semicolons or beside_hundreds else ".")
    # A mark is taken for a thousands separator only on the word of its own column: 1,234.5.
    if not any(_OTHER[mark] in cell for mark, cells in shown.items() for cell in cells):
        for cell in doubtful:
            if (mark := cell[-4]) != own:
                refuse(
                    cell,
                    f"which may mean {cell.replace(mark, '')} or a number with three decimals. "
                    f"For the first, give {spelled('decimal', _OTHER[mark])}; "
                    f"for the second, --decimal {mark!r}",
                )
    return own or "."
