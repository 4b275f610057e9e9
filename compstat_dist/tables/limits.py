"""Which files are read, and how large they may be."""

import os
import re
import stat
from pathlib import Path

from compstat_dist.errors import InputError

MOST_BYTES = 2**30
MOST_CELLS = 100_000_000
MOST_COLUMNS = 100_000
LONGEST_LINE = 2**24

_SMALLER = "Save only the rows and columns that you need."


def local_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"A table is given by its path, not by a {type(path).__name__}.")
    if url := re.match(r"\s*([A-Za-z][\w+.-]+)://", str(path)):  # the rest may hold a password
        raise InputError(f"Only local files are read, not {url[1]}:// URLs. Download the table.")
    return Path(os.path.expanduser(path))  # noqa: PTH111  (Path's own raises for "~$book.xlsx")


def require_file(path: Path, most_bytes: int) -> None:
    """Refuse, without opening it, whatever could make a reader wait or fill the memory."""
    status = path.stat()
    if stat.S_ISDIR(status.st_mode):
        raise InputError("it is a folder. Name one file.")
    if not stat.S_ISREG(status.st_mode):
        raise InputError("it is a pipe or a device. Save its contents to a file, and name that.")
    if status.st_size > most_bytes:
        raise InputError(
            f"it has {status.st_size:,} bytes, and the limit is {most_bytes // 2**20:,} MiB. "
            "Keep only what the job needs."
        )


def require_unpacked(size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(
            f"it unpacks to {size:,} bytes, and the limit is {MOST_BYTES // 2**20:,} MiB. "
            f"{_SMALLER}"
        )


def require_shape(rows: int, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(
            f"it has {columns:,} columns, and the limit is {MOST_COLUMNS:,}. {_SMALLER}"
        )
    if rows * columns > MOST_CELLS:
        raise InputError(
            f"it spans at least {rows * columns:,} cells, and the limit is {MOST_CELLS:,}. "
            f"{_SMALLER}"
        )
