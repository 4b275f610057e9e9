"""What the user may say about a table, where the file itself leaves doubt."""

from dataclasses import dataclass, fields
from numbers import Integral

from compstat_dist.errors import InputError


@dataclass
class Reading:
    encoding: str | None = None
    sep: str | None = None
    decimal: str | None = None
    skiprows: int | None = None
    sheet_name: str | int | None = None

    def __post_init__(self) -> None:
        if self.sep in ("\\t", "tab"):  # a shell makes the real one hard to type
            self.sep = "\t"
        if not isinstance(self.encoding, str | None):
            raise InputError(f"encoding must be a name such as 'cp1252', not {self.encoding!r}.")
        if self.sep is not None and self.sep not in list(",;\t|: ~^!@#$&*/\\"):
            raise InputError(
                f"sep must be one character, such as ',', ';', '|', ' ' or '\\t', not {self.sep!r}."
            )
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ',', not {self.decimal!r}.")
        if self.skiprows is not None and not _is_count(self.skiprows):
            raise InputError(
                f"skiprows must be the number of lines above the header, not {self.skiprows!r}."
            )
        if not (isinstance(self.sheet_name, str | None) or _is_count(self.sheet_name)):
            raise InputError(
                f"sheet_name must be a sheet's name or its place from 0, not {self.sheet_name!r}."
            )


READING_NAMES = tuple(field.name for field in fields(Reading))


def spelled(name: str, value: object) -> str:
    """An option as it is typed, for a message that reaches both the shell and Python."""
    return f"--{name.replace('_', '-')} {value!r} ({name}={value!r} in Python or a job file)"


def _is_count(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 0
