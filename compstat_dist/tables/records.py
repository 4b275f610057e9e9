"""How delimited text divides into records and fields."""

import csv
import io
from collections.abc import Iterator
from itertools import groupby, islice

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.tables.cells import MISSING, is_number
from compstat_dist.tables.header import HEAD_ROWS, Row, filled_rows
from compstat_dist.tables.limits import LONGEST_LINE, require_shape

_SEPARATORS = "\t;|,"  # in a tie the comma loses, because it may be a decimal mark
_SPACE = b" \t\xc2\xa0"
_HEAD_BYTES = 2**18


class Lines:
    """UTF-8 text that ends with a line feed, from the line after `skipped` others."""

    def __init__(self, data: bytes, skipped: int) -> None:
        require_shape(data.count(b"\n"), 1)
        ends = _line_ends(data) + 1
        start = ends[min(skipped, len(ends)) - 1] if skipped else 0
        self.data, self.first = data[start:], skipped + 1
        self.ends = ends[skipped:] - start
        self.lengths = np.diff(self.ends, prepend=0)
        if self.lengths.max(initial=0) > LONGEST_LINE:
            raise InputError(
                f"line {self.first + self.lengths.argmax()} is longer than the limit of "
                f"{LONGEST_LINE // 2**20} MiB. A table has a line for each row."
            )
        # Enough rows to tell the layout, but few of a very wide table.
        self._head_rows = int(np.clip(np.searchsorted(self.ends, _HEAD_BYTES), 20, HEAD_ROWS))

    def head(self, sep: str) -> list[Row]:
        return filled_rows(self._records(sep), self._head_rows)

    def row(self, line: int) -> Row:
        end, length = self.ends[line - self.first], self.lengths[line - self.first]
        return Row(line, [self.data[end - length : end].decode().strip()])

    def only(self, keep: np.ndarray, top: bytes) -> bytes:
        """`top`, and then the lines that are marked in `keep`."""
        edges = np.flatnonzero(np.diff(keep, prepend=False, append=False))
        offsets, view = np.append(0, self.ends)[edges].tolist(), memoryview(self.data)
        runs = (view[a:b] for a, b in zip(offsets[::2], offsets[1::2], strict=True))
        return b"".join([top, *runs])

    def find_separator(self, decimal: str | None) -> str:
        """The one that gives the longest run of rows of equal width."""
        texts = (line.decode() for line in io.BytesIO(self.data) if not line.isspace())
        head = list(islice(texts, self._head_rows))
        present = [sep for sep in _SEPARATORS if any(sep in text for text in head)]
        if not _one_column_of_numbers(head, decimal):
            runs = {sep: _longest_run(self.head(sep)) for sep in present}
            if any(runs.values()):
                return max(runs, key=runs.__getitem__)
        trailing = (sep for sep in present if head[-1].rstrip(" \n").endswith(sep))
        return next(trailing, "\t")

    def layout(self, sep: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each record's line, its number of fields, and whether it is blank."""
        mark = sep.encode()
        skeleton = self.data.translate(None, bytes(set(range(256)) - set(mark + b'"\n')))
        skeleton = skeleton.replace(b'""', b"") if b'"' in skeleton else skeleton
        blank = self._blank(mark + _SPACE + b'"')
        widths = np.diff(_line_ends(skeleton), prepend=-1)
        if b'"' not in skeleton and sep != " ":  # every separator separates
            return np.arange(len(widths)) + self.first, widths, blank

        pairs = ((line, len(cells)) for line, cells in self._records(sep))
        lines, counts = np.fromiter(pairs, dtype=(np.int64, 2)).T
        starts = lines - self.first
        spans = np.diff(starts, append=len(widths))
        if (spans > 1).any():
            fields = np.diff(_line_ends(skeleton.replace(b'"', b"")), prepend=-1)
            for j in np.flatnonzero(spans > 1):
                last = self.row(lines[j] + spans[j] - 1).cells[0]
                stray = '"' not in last or f'{sep}"' in sep + last  # unclosed, or a ditto mark
                if stray and (fields[starts[j] : starts[j] + spans[j]] >= counts[j]).all():
                    raise InputError(
                        f"{self.row(lines[j])} opens a quote that takes in the rows below it. "
                        "Close or remove the quote."
                    )
        return lines, counts, blank[starts] & (spans == 1)

    def _blank(self, filling: bytes) -> np.ndarray:
        """For each line, whether it has only such bytes. Most show otherwise by their first."""
        firsts = np.frombuffer(self.data, np.uint8)[self.ends - self.lengths]
        if not np.isin(firsts, list(filling + b"\n"), kind="table").any():
            return np.zeros(len(firsts), bool)
        return np.diff(_line_ends(self.data.translate(None, filling)), prepend=-1) == 1

    def _records(self, sep: str) -> Iterator[tuple[int, list[str]]]:
        text = io.TextIOWrapper(io.BytesIO(self.data), encoding="utf-8")
        reader, line = csv.reader(text, delimiter=sep, skipinitialspace=True), self.first
        try:
            for cells in reader:
                yield line, cells
                line = self.first + reader.line_num
        except csv.Error:
            raise InputError(
                f"line {line} starts a cell of more than {csv.field_size_limit():,} characters. "
                "Close its quote, or shorten it."
            ) from None


def _line_ends(data: bytes) -> np.ndarray:
    return np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))


def _one_column_of_numbers(head: list[str], decimal: str | None) -> bool:
    """Whether lines such as 3,39 are one number each: their header has no comma."""
    cells = [text.strip().rstrip(_SEPARATORS).strip('"') for text in head]
    values = [is_number(cell) or cell in MISSING for cell in cells]
    if 2 * sum(values[len(values) // 2 :]) <= len(values) - len(values) // 2:
        return False
    first = next((j for j, cell in enumerate(cells) if is_number(cell)), 0)
    names = next((cell for cell in reversed(cells[:first]) if cell not in MISSING), "")
    if any(text.lstrip().startswith(tuple(_SEPARATORS)) for text in head[:first]):
        return False
    split = any("," in cell for cell in cells[first:]) and decimal != ","
    return not any(sep in names for sep in (_SEPARATORS if split else _SEPARATORS[:-1]))


def _longest_run(rows: list[Row]) -> int:
    if not any(any(row.cells[1:]) for row in rows):
        return 0
    runs = groupby(len(row.cells) for row in rows)
    return max(len(list(run)) for width, run in runs if width > 1)
