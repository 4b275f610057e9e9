"""`read_table`."""

import os

import pandas as pd

from compstat_dist.errors import InputError
from compstat_dist.tables import limits
from compstat_dist.tables.footer import refuse_footer
from compstat_dist.tables.options import Reading
from compstat_dist.tables.parquet import read_parquet
from compstat_dist.tables.text import read_text
from compstat_dist.tables.workbook import read_workbook

_UNREAD = {
    b"\xd0\xcf\x11\xe0": "it is an old (.xls) or encrypted workbook. Save it as .xlsx or CSV.",
    b"\x1f\x8b": "it is compressed with gzip. Unpack it first.",
}


def read_table(
    path: str | os.PathLike[str],
    *,
    encoding: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    skiprows: int | None = None,
    sheet_name: str | int | None = None,
) -> pd.DataFrame:
    """Read a local file of delimited text, an Excel workbook (.xlsx) or a Parquet file.

    The separator, the decimal mark and the header are found from the file. A title, blank rows,
    empty unnamed columns and spaces around names and cells are left out, so the result equals
    that of the tidy file. Missing cells are NaN. Floats are exact. Whole numbers with leading
    zeros, or too long for a number to hold, stay text.

    Where the file could be read in two ways, or has ragged rows or a row of totals, `InputError`
    names the line and the mend. These settle a doubt: `encoding` (default UTF-8), `sep` (one
    character), `decimal` ("." or ","; the other may then group thousands), `skiprows` (the number
    of lines above the header) and `sheet_name` (a name, or a place from 0).

    The limits are 1 GiB, on disk and unpacked, 100 million cells and 100,000 columns.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "trial.csv")
    ...     _ = path.write_text("Feeding trial\\n\\ndiet; gain\\nA; 23,3\\nB; 18,5\\n")
    ...     read_table(path).to_dict("list")
    {'diet': ['A', 'B'], 'gain': [23.3, 18.5]}
    """
    reading = Reading(encoding, sep, decimal, skiprows, sheet_name)
    return read_numbered(path, reading).reset_index(drop=True)


def read_numbered(path: str | os.PathLike[str], reading: Reading) -> pd.DataFrame:
    """The table, with the file's line numbers (Parquet has none) as an index named "line"."""
    file = limits.local_path(path)
    try:
        limits.require_file(file, limits.MOST_BYTES)
        with file.open("rb") as stream:
            start = stream.read(5)
        for signature, reason in _UNREAD.items():
            if start.startswith(signature):
                raise InputError(reason)
        if start == b"PAR1\x15":
            return read_parquet(file)
        table = (read_workbook if start.startswith(b"PK\x03\x04") else read_text)(file, reading)
        refuse_footer(table)
    except OSError as error:
        raise InputError(f"Cannot read the table {file}: {error.strerror}.") from None
    except InputError as error:
        raise InputError(f"Cannot read the table {file}: {error}") from None
    return table
