import csv
import io

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import compstat_dist as cs
from compstat_dist.tables.options import Reading
from compstat_dist.tables.reading import read_numbered

CLEAN = "diet,gain,dose\nA,233,0.5\nA,291,1.25\nB,185,2.125\nB,263,10.75\nB,246,0.1\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
NAN = np.nan


def quoted(text, sep=","):
    return "".join(f'"{line}"\n'.replace(sep, f'"{sep}"') for line in text.splitlines())


TWINS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "quoted decimal commas": quoted(EUROPEAN, ";").replace(";", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.strip(),
    "blank rows": "\n" + CLEAN.replace("\nB,185", "\n \n,,\n\u00a0\nB,185") + ',,\n"","",""\n\n',
    "title": "Feeding trial\n" + CLEAN,
    "padded title": "Feeding trial,,\n2024,,\n" + CLEAN,
    "title with commas": "Trial, spring, 2024\n\n" + CLEAN,
    "title over decimal commas": "Trial, spring\nBarn 2, east\n" + EUROPEAN,
    "title of two lines in quotes": '"Feeding,\ntrial",,\n' + CLEAN,
    "export details": "Exported by,Ann\nDate,2024-05-01\n\n" + CLEAN,
    "comments": "# diets, gains, doses\n" + CLEAN,
    "spaces": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "no-break spaces": CLEAN.replace(",", "\u00a0,"),
    "quotes": quoted(CLEAN).replace(",", ", "),
    "sep line": "sep=;\n" + EUROPEAN,
    "empty last columns": CLEAN.replace("\n", ",,\n"),
    "empty last column below the header": CLEAN.replace("5\n", "5,\n"),
    "trailing tabs": CLEAN.replace("\n", "\t\n"),
    "empty first column": "".join(f",{line}\n" for line in ["Trial,,", *CLEAN.splitlines()]),
}


@pytest.mark.parametrize("name", TWINS)
def test_a_messy_file_equals_its_clean_twin(read, name):
    assert_frame_equal(read(TWINS[name]), pd.read_csv(io.StringIO(CLEAN)), check_exact=True)


@pytest.mark.parametrize(
    ("text", "options", "values"),
    [
        ("x\n3,39\n2,5\n4\n", {}, [3.39, 2.5, 4]),
        ("x\n3,39\n2,51\n4,25\n", {}, [3.39, 2.51, 4.25]),
        ("x;\n3,39;\n2,5;\n", {}, [3.39, 2.5]),
        ("Trial, spring\n\nx\n3,39\n2,5\n1,5\n", {}, [3.39, 2.5, 1.5]),
        ("x, kg\n3,39\n2,5\n", {"decimal": ","}, [3.39, 2.5]),
        ("x, kg\n3.39\n2.5\n", {}, [3.39, 2.5]),
        ("x\n1\n\n3\n\n\n", {}, [1, NAN, 3]),
        ("x\n\n1\n3\n", {}, [NAN, 1, 3]),
        ("x\n1.234\n2.345\n", {}, [1.234, 2.345]),
        ("x\n1,234\n987\n", {"decimal": "."}, [1234, 987]),
        ("x\n1,234\n987\n", {"decimal": ","}, [1.234, 987]),
        ("x\n1.234\n987\n", {"decimal": ","}, [1234, 987]),
        ("x\n1,234\n0,5\n", {}, [1.234, 0.5]),
        ("x;y\n1,234;0,5\n2,345;7\n", {}, [1.234, 2.345]),
        ("x;y\n1.234,5;a\n2.345;b\n", {}, [1234.5, 2345]),
        ('x,y\n"1,234,567",a\n"2,345",b\n', {}, [1234567, 2345]),
        ("x;y\n1\u202f234,5;a\n−2;b\n", {}, [1234.5, -2]),
        ("x;y\n1\u202f234,567;a\n2;b\n", {}, [1234.567, 2]),
        ("x y\n1   2\n3 4\n", {"sep": " "}, [1, 3]),
        ("x\ty\n1\t2\n", {"sep": "\\t"}, [1]),
        ("x,y\n1,a\nNA,b\n n/a ,c\n,d\n", {}, [1, NAN, NAN, NAN]),
        ("x,y\nNA,1\nNone,2\nEU ,3\n,4\n", {}, ["NA", "None", "EU", NAN]),
        ("x,y\n1,1\n01,2\n2,3\n", {}, ["1", "01", "2"]),
        ("x,y\n9007199254740993,1\n,2\n", {}, ["9007199254740993", NAN]),
        ("x,y\n9007199254740993,1\n7,2\n", {}, [9007199254740993, 7]),
        ("x,y\n123456789012345678901,1\n7,2\n", {}, ["123456789012345678901", "7"]),
        ("x,y\nTRUE,1\nfalse ,2\n", {}, [True, False]),
        ("x;y\n1,5;1\nlost;2\n2,5;3\n", {}, ["1.5", "lost", "2.5"]),
        ("x,y\nlost,A\n2,A\n3,B\n4,A\n", {}, ["lost", "2", "3", "4"]),
        ('x,y\n"a, b\nc",1\n5" disk,2\n', {}, ["a, b\nc", '5" disk']),
        ("x,y\na;b,1\nc;d,2\n", {}, ["a;b", "c;d"]),
        ("x,y\ngood,1\npoor,7\ngood,2\naverage,9\n", {}, ["good", "poor", "good", "average"]),
        ("inf,Na\n1,2\n3,4\n", {}, [1, 3]),
        (",x\n0,5\n1,7\n", {}, [0, 1]),
        ("x,2019\na,1\nb,2\n", {"skiprows": 0}, ["a", "b"]),
        ("Rows,2\ng,x\na,1\nb,2\n", {"skiprows": 1}, ["a", "b"]),
    ],
)
def test_the_first_column(read, text, options, values):
    column = read(text, **options).iloc[:, 0]
    pd.testing.assert_series_equal(column, pd.Series(values), check_names=False, check_exact=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x\n987\n1,234\n", "line 3 of column 'x' is '1,234'.*--decimal"),
        ('x,y\n2.5,a\n"1,234",b\n', "line 3 of column 'x' is '1,234'.*--decimal"),
        ("x;y\n1.234;a\n2.345;b\n", "line 2 of column 'x' is '1.234'.*--decimal"),
        ("x\ty\n1.234\t0,5\n2.345\t1,5\n", "line 2 of column 'x' is '1.234'.*--decimal"),
        ("x\n987\n1.023\n", "line 3 of column 'x' is '1.023'.*--decimal"),
        ("x;y\n1,5;a\n2.5;b\n3,5;c\n", "line 3 .* '2.5', but others are written like '1,5'"),
        ("1,2\n3,4\n5,6\n", "line 1 .* Add a line of names"),
        ("233,A\n291,B\n", "line 1 .* Add a line of names"),
        ("1.5\n2.5\n", "line 1 .* Add a line of names"),
        ("Rows,2\n\ng,x\na,1\nb,2\nc,4\n", "line 1 .* --skiprows"),
        ("x,y\nkg,cm\n1,2\n3,4\n", "line 1 .* and line 2 .* --skiprows 1"),
        (CLEAN + CLEAN, "line 7 .* second table"),
        (CLEAN + "Total,1218,14.725\n", "line 7 is a summary"),
        (CLEAN + "\nMean,243.6,2.9\nSD,39.2,4.4\n", "line 8 is a summary"),
        (CLEAN + ",1218,\n", "line 7 holds the sum"),
        (CLEAN + "\nSource: the barn,,\n", "line 8 looks like a note"),
        (CLEAN + "Source: the barn\n", "line 7 .* has 1 of the header's 3 fields"),
        (CLEAN.replace("291,", ""), "line 3 .* has 2 of the header's 3 fields"),
        (CLEAN.replace("291", "1,291"), "line 3 has a value in column 4"),
        ("x,y,\n1,2,\n1,2,5\n3,4,\n", "line 3 has a value in column 3"),
        ("x, x \n1,2\n", "2 columns are named 'x'"),
        ('x,y\n1,a\n2,"\n3,"\n4,b\n', "line 3 .* opens a quote"),
        ('x,y\n1,a\n2,"b\n', "quote"),
        ("name\nAnn\nLee, B\nOtt, C\n", "line 3 .* more fields than line 1 .* --sep"),
        ("", "it is empty"),
        ("\n,,\n", "it is empty"),
        ("x,y\n\n", "empty below the header"),
        ("x\né\n".encode("cp1252"), "not UTF-8.*--encoding"),
        (CLEAN.encode("utf-16"), "not UTF-8.*--encoding"),
        (CLEAN.encode("utf-16-le"), "not UTF-8.*--encoding"),
    ],
)
def test_what_could_be_misread_is_refused(read, text, message):
    with pytest.raises(cs.InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoding": "klingon"}, "no encoding 'klingon'"),
        ({"sep": ",,"}, "sep must be one character"),
        ({"decimal": ";"}, "decimal must be"),
        ({"decimal": ","}, "'0.5', but decimal is ','"),
        ({"skiprows": -1}, "skiprows must be"),
        ({"skiprows": 99}, "empty below line 99"),
        ({"sheet_name": [1]}, "sheet_name must be"),
    ],
)
def test_bad_options(read, options, message):
    with pytest.raises(cs.InputError, match=message):
        read(CLEAN, **options)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_named_encoding(read, encoding):
    table = read("région,x\nÎle,1\n".encode(encoding), encoding=encoding)
    assert table.to_dict("list") == {"région": ["Île"], "x": [1]}


def test_a_bare_last_value_that_may_be_a_total_is_kept_with_a_warning(read):
    with pytest.warns(cs.DiagnosticWarning, match="line 6 holds the sum"):
        assert read("x\n1\n2\n3\n4\n10\n")["x"].tolist() == [1, 2, 3, 4, 10]


@pytest.mark.parametrize(
    "style", [{}, {"sep": ";", "decimal": ","}, {"sep": "\t", "quoting": csv.QUOTE_ALL}]
)
def test_what_pandas_saves_comes_back_exactly(read, style):
    rng, rows = np.random.default_rng(1), 3000
    table = pd.DataFrame(
        {
            "x": rng.normal(size=rows) * 10.0 ** rng.integers(-30, 30, rows),
            "n": rng.integers(-(2**62), 2**62, rows),
            "gaps": np.where(rng.random(rows) < 0.3, NAN, rng.random(rows)),
            "note": rng.choice(["NA", "a,b;c", 'say "hi"', "two\nlines"], rows),
            "id": [*map(str, range(rows - 1)), "007"],
        }
    )
    assert_frame_equal(read(table.to_csv(index=False, **style)), table, check_exact=True)


def test_the_numbered_table_has_the_files_lines(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text('sep=,\nTitle\n\nx,note\n1,"two\n\nlines"\n\n2,b\n')
    index = read_numbered(path, Reading()).index
    assert (index.name, index.tolist()) == ("line", [5, 9])
