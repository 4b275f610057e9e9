import datetime
import gzip
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import compstat_dist as cs

CLEAN = "diet,gain,dose\nNA,233,0.5\nNA,291,\nB,185,2.125\n"
ROWS = [["diet", "gain", "dose"], ["NA", 233, 0.5], ["NA", 291], ["B", 185, 2.125]]


@pytest.fixture
def workbook(tmp_path):
    def save(**sheets):
        book = openpyxl.Workbook()  # whose first sheet stays empty
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


def test_a_workbook_equals_the_text(read, workbook):
    messy = [["Trial"], [], [" diet", "gain ", "dose"], ["NA ", "233", "0,5"], [], *ROWS[2:]]
    assert_frame_equal(cs.read_table(workbook(trial=ROWS)), read(CLEAN))
    assert_frame_equal(cs.read_table(workbook(trial=[[None, *r] for r in messy])), read(CLEAN))


def test_a_workbook_keeps_dates_padded_labels_and_gaps(workbook):
    day = datetime.datetime(2024, 5, 1)
    table = cs.read_table(workbook(a=[["day", "id", "x"], [day, "01", 1], [day, 1, 2]]))
    assert table.to_dict("list") == {"day": [day, day], "id": ["01", "1"], "x": [1, 2]}
    gapped = cs.read_table(workbook(a=[["x"], [1], [], [3]]))
    np.testing.assert_array_equal(gapped["x"], [1, np.nan, 3])


def test_one_of_several_sheets_must_be_chosen(read, workbook):
    path = workbook(notes=[["Read me"]], trial=ROWS)
    with pytest.raises(cs.InputError, match=r"2 sheets \('notes', 'trial'\).*--sheet-name"):
        cs.read_table(path)
    with pytest.raises(cs.InputError, match="Did you mean 'trial'"):
        cs.read_table(path, sheet_name="trail")
    assert_frame_equal(cs.read_table(path, sheet_name="trial"), read(CLEAN))
    assert_frame_equal(cs.read_table(path, sheet_name=2), read(CLEAN))


def test_a_workbooks_total_is_refused(workbook):
    with pytest.raises(cs.InputError, match="line 5 is a summary"):
        cs.read_table(workbook(trial=[*ROWS, ["Total", 709]]))


def test_parquet_equals_the_text(read):
    clean = read(CLEAN)
    messy = clean.assign(diet=["NA", " NA", "B "]).rename(columns={"gain": "gain "})
    assert_frame_equal(read(messy.set_axis([7, 3, 5]).to_parquet()), clean)
    assert_frame_equal(read(messy.set_index("diet").to_parquet()), clean)


def test_parquet_keeps_the_order_of_categories(read):
    groups = pd.Categorical(["low", "high ", "high"], ["low", "high", "high "])
    column = read(pd.DataFrame({"g": groups}).to_parquet())["g"]
    assert (list(column), list(column.cat.categories)) == (["low", "high", "high"], ["low", "high"])


def test_numbers_that_parquet_saved_as_categories_stay_numbers_with_a_warning(read):
    table = pd.DataFrame({"dose": pd.Categorical([10, 1, 5, 1]), "y": [1.0, 2, 3, 4]})
    with pytest.warns(cs.DiagnosticWarning, match=r"saved as categories.*C\(dose\)"):
        assert_frame_equal(read(table.to_parquet()), table.astype({"dose": "int64"}))


def test_damaged_and_unread_formats_are_named(read, workbook):
    for content, message in [
        (workbook(trial=ROWS).read_bytes()[:-100], "not a sound .xlsx"),
        (read(CLEAN).to_parquet()[:-100], "not a sound Parquet"),
        (pd.DataFrame({"x": [[1, 2]]}).to_parquet(), "'x' holds lists"),
        (gzip.compress(CLEAN.encode()), "gzip"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", r"\.xls"),
    ]:
        with pytest.raises(cs.InputError, match=message):
            read(content)


@pytest.mark.parametrize(
    ("module", "start", "extra"),
    [("openpyxl", b"PK\x03\x04", "excel"), ("pyarrow", b"PAR1\x15", "parquet")],
)
def test_a_missing_reader_names_its_extra(read, monkeypatch, module, start, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(cs.InputError, match=rf"compstat-dist\[{extra}\]"):
        read(start)
