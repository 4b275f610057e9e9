import io
import os

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import compstat_dist as cs
from compstat_dist.tables import limits


def test_only_local_files_are_read(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path, message in [
        (tmp_path, "folder"),
        (tmp_path / "pipe", "pipe"),
        (tmp_path / "gone.csv", "No such file"),
        ("https://ann:secret@example.invalid/table.csv", "Only local files"),
        (io.StringIO("x\n1\n"), "by its path"),
    ]:
        with pytest.raises(cs.InputError, match=message) as refusal:
            cs.read_table(path)
        assert "secret" not in str(refusal.value)


def test_a_file_over_the_limit(tmp_path):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(limits.MOST_BYTES + 1)
    with pytest.raises(cs.InputError, match="limit is 1,024 MiB"):
        cs.read_table(tmp_path / "big.csv")


def test_text_that_is_too_wide(read):
    with pytest.raises(cs.InputError, match="100,001 columns"):
        read("x,y\n" + "1,2\n" * 300 + "1,2" + "," * 99_999)
    with pytest.raises(cs.InputError, match="cells, and the limit"):
        read("x,y\n" + "1,2\n" * 2000 + "1,2" + "," * 90_000)
    with pytest.raises(cs.InputError, match="line 2 is longer"):
        read("x\n" + "1" * limits.LONGEST_LINE)


def test_a_small_workbook_that_expands(read, monkeypatch):
    def saved(**cells):
        book, file = openpyxl.Workbook(), io.BytesIO()
        for address, value in cells.items():
            book.active[address] = value
        book.save(file)
        return file.getvalue()

    with pytest.raises(cs.InputError, match="cells, and the limit"):
        read(saved(A1="x", A2=1, XFD10000=2))
    monkeypatch.setattr(limits, "MOST_BYTES", 30_000)
    with pytest.raises(cs.InputError, match="unpacks to"):
        read(saved(A1="x", A2="a" * 30_000))


def test_a_small_parquet_file_that_expands(read, monkeypatch):
    repeats = pa.DictionaryArray.from_arrays(np.zeros(20_000, np.int32), ["a" * 100_000])
    pq.write_table(pa.table({"x": repeats}), file := io.BytesIO(), store_schema=False)
    with pytest.raises(cs.InputError, match="unpacks to 2,000,000,000 bytes"):
        read(file.getvalue())
    monkeypatch.setattr(limits, "MOST_CELLS", 1000)
    with pytest.raises(cs.InputError, match="1,001 cells"):
        read(pd.DataFrame({"x": np.zeros(1001)}).to_parquet())
