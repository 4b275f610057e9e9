"""A table that is too large to load, as partitions that workers read one at a time."""

import hashlib
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol
from urllib.parse import unquote

import pandas as pd

from compstat_dist.errors import InputError
from compstat_dist.tables.frames import with_sorted_categories
from compstat_dist.tables.parquet import lost_categories, reading_parquet, without_stray_spaces

_SUFFIXES = (".parquet", ".parq", ".pq")
_TABLE_LOGS = ("_delta_log", ".hoodie", "metadata/*.metadata.json")  # Delta, Hudi and Iceberg
_NO_KEY = "__HIVE_DEFAULT_PARTITION__"
_ROWS, _MOST_ROWS = 2**20, 2**25  # of row groups that are read together; of one row group


class Partition(Protocol):
    @property
    def name(self) -> str:
        """For messages."""

    def read(self) -> pd.DataFrame: ...


class PartitionedTable(Protocol):
    columns: list[Any]

    def partitions(self, columns: Sequence[Hashable]) -> Sequence[Partition]:
        """Of those columns alone. They can be pickled, and hold no more than they need."""

    def stamp(self) -> str:
        """Quick to find, and different if the table may have changed."""


class RowGroups(NamedTuple):
    """Some of one file's. `keys` are the columns that its folders name, as in `year=2024`."""

    name: str
    path: Path
    groups: list[int]
    first_row: int
    keys: dict[str, Any]
    columns: Sequence[Any] = ()

    def read(self) -> pd.DataFrame:
        with reading_parquet("the file"):
            from pyarrow import parquet

            with parquet.ParquetFile(self.path) as file:
                held = [name for name in self.columns if name in file.schema_arrow.names]
                for name in {*self.columns} - {*held, *self.keys}:
                    raise InputError(f"it has no column {name!r}, which other files have.")
                rows = file.read_row_groups(self.groups, held, use_threads=False)
            table = rows.to_pandas(ignore_metadata=True, use_threads=False)
        table.index = pd.RangeIndex(self.first_row, self.first_row + rows.num_rows)
        saved = rows.schema.pandas_metadata
        table = table if saved else with_sorted_categories(table)
        for name in lost_categories(table, saved):
            table[name] = table[name].astype("category")
        keys = {name: key for name, key in self.keys.items() if name not in held}
        return without_stray_spaces(table.assign(**keys)[list(self.columns)])


class ParquetFolder:
    """Its Parquet files at any depth, but for those that are hidden or begin with an underscore."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder = folder.absolute()
        for log in (path for pattern in _TABLE_LOGS for path in folder.glob(pattern)):
            raise InputError(
                f"data: {log} says which of that folder's files are current, and is not read here. "
                "Export the table to plain Parquet files."
            )
        self._files = sorted(filter(self._is_data, folder.rglob("*")))
        if not self._files:
            raise InputError(f"data: the folder {folder} holds no .parquet files.")
        self._keys = _hive_keys([path.relative_to(folder) for path in self._files])
        names: dict[str, None] = {}
        for path, keys in zip(self._files, self._keys, strict=True):
            with reading_parquet(f"data: {path}"):
                from pyarrow import parquet

                names |= dict.fromkeys([*parquet.read_schema(path).names, *keys])
        self.columns = [name for name in names if not name.startswith("__index_level_")]

    def _is_data(self, path: Path) -> bool:
        parts = path.relative_to(self._folder).parts
        if any(part.startswith((".", "_")) and "=" not in part for part in parts):
            return False
        if not path.is_file() or path.suffix.lower() in _SUFFIXES:
            return path.is_file()
        with path.open("rb") as file:
            return file.read(4) == b"PAR1"

    def partitions(self, columns: Sequence[Hashable]) -> list[RowGroups]:
        pairs = zip(self._files, self._keys, strict=True)
        return [one._replace(columns=columns) for pair in pairs for one in self._split(*pair)]

    def _split(self, path: Path, keys: dict[str, Any]) -> Iterator[RowGroups]:
        from pyarrow import parquet

        name = path.relative_to(self._folder).as_posix()
        with reading_parquet(f"data: {path}"):
            footer = parquet.read_metadata(path)
        groups, first, rows = list[int](), 0, 0
        for group in range(footer.num_row_groups):
            if (size := footer.row_group(group).num_rows) > _MOST_ROWS:
                raise InputError(
                    f"data: {path} has a row group of {size:,} rows; the most is {_MOST_ROWS:,}. "
                    "Save it with a smaller row_group_size."
                )
            if groups and rows + size > _ROWS:
                yield RowGroups(name, path, groups, first, keys)
                groups, first, rows = [], first + rows, 0
            groups, rows = [*groups, group], rows + size
        if groups:
            yield RowGroups(name, path, groups, first, keys)

    def stamp(self) -> str:
        found = ((path, path.stat()) for path in self._files)
        facts = [(str(path), one.st_size, one.st_mtime_ns, one.st_ctime_ns) for path, one in found]
        return hashlib.sha256(ascii(facts).encode()).hexdigest()[:24]


def _hive_keys(paths: list[Path]) -> list[dict[str, Any]]:
    """A key is a number, or true or false, if it is one for every file.

    >>> _hive_keys([Path("h=2.5/s=a%20b/0.parquet"), Path("h=10/s=1/0.parquet")])
    [{'h': 2.5, 's': 'a b'}, {'h': 10.0, 's': '1'}]
    """
    pairs = ([unquote(part).split("=", 1) for part in path.parent.parts] for path in paths)
    keys: list[dict[str, Any]] = [dict(pair for pair in own if len(pair) == 2) for own in pairs]
    for name in {name for own in keys for name in own}:
        given = {own[name] for own in keys if name in own} - {_NO_KEY}
        values: dict[str, Any] = {text: text for text in given}
        for convert in (float, int, {"true": True, "false": False}.__getitem__):
            with suppress(ValueError, KeyError):
                converted = {text: convert(text.lower()) for text in given}
                values = converted if len(set(converted.values())) == len(given) else values
        for own in (own for own in keys if name in own):
            own[name] = values.get(own[name])
    return keys
