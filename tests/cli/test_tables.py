import json
import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from compstat_dist.cli import jobs
from compstat_dist.cli.main import main
from compstat_dist.errors import InputError
from tests.processes import ROOT

QUICK = "--scheduler sync --seed 1 --n-resamples 200 --json"


def invoke(line):
    return CliRunner().invoke(main, line)


@pytest.fixture(autouse=True)
def examples(tmp_path, monkeypatch):
    for name in ("law_schools.csv", "diets.csv", "diets.toml"):
        shutil.copy(ROOT / "examples" / name, tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def passed(monkeypatch):
    """Runs a command as far as the call of its method, and returns that call's arguments."""
    calls = []

    def method(
        data=0,
        statistic=0,
        columns=0,
        value=0,
        by=0,
        clusters=0,
        strata=0,
        block_length=0,
        block_kind=0,
        kind=0,
        mcse=0,
        nan_policy=0,
        n_resamples=0,
        X=0,
        y=0,
        groups=0,
        **options,
    ):
        calls.append(locals() | options)
        raise InputError("Called.")

    def run(line):
        assert "Called." in invoke(line).stderr
        return calls.pop()

    monkeypatch.setattr(jobs, "find_method", lambda name: method)
    return run


def test_a_messy_twin_is_the_same_job():
    Path("mine.py").write_text("def top(frame):\n    return (frame.LSAT * frame.GPA).mean()")
    clean = Path("law_schools.csv").read_text()
    messy = "Écoles\n\n" + clean.lower().replace(",", " ; ").replace(".", ",").replace("\n", ";\n")
    Path("messy.csv").write_text(messy, encoding="cp1252")
    for store, statistic in [("a.zarr", "corr"), ("b.zarr", "mine.py:top")]:
        flags = f"--statistic {statistic} --columns LSAT,GPA --store {store} {QUICK}"
        first = invoke(f"bootstrap law_schools.csv {flags}")
        again = invoke(f"bootstrap messy.csv --encoding cp1252 {flags}")
        assert (again.exit_code, again.stdout) == (0, first.stdout), again.stderr
    assert "--encoding" in invoke(f"bootstrap messy.csv {flags}").stderr


def test_a_job_file_from_windows_with_reading_options():
    table = Path("diets.csv").read_text().upper().replace(",", ":")
    Path("diets.csv").write_text(table, encoding="utf-16")
    job = Path("diets.toml").read_text() + 'encoding = "utf-16"\nsep = ":"\n'
    Path("diets.toml").write_text(job, encoding="utf-8-sig", newline="\r\n")
    rows = json.loads(invoke("run diets.toml --scheduler sync --json").stdout)["summary"]
    assert rows["pvalue"]["estimate"] == pytest.approx(874 / 12870)


@pytest.mark.parametrize(
    ("content", "line", "message"),
    [
        ("Title\n\nx,y\n1,2\n\n,3\n4,5\n", "bootstrap f --statistic corr", "(line 6)"),
        ("x\n1\n\n2\n", "bootstrap f --statistic mean", "(line 3)"),
        ("x;y\n1,5;1\nlost;2\n2,5;4\n", "bootstrap f --statistic corr", "(line 3) of column 'x'"),
        ("Ab,AB\n1,2\n", "bootstrap f --statistic mean --columns ab", "could be 'Ab' or 'AB'"),
        ("", "bootstrap . --statistic mean", "folder"),
        ("", "bootstrap s3://bucket/t.csv --statistic mean", "Only local files"),
        ("", "run diets.toml --set data=s3://bucket/t.csv", "Only local files"),
        ("", "run diets.toml --set data=[1,2] --sep ';'", "sep is for reading a table"),
        ("", "permutation diets.csv --value gain", "by"),
        ("x\n1\nlost\n2\n", "run abc.toml", "observed: line 3 of column 'x' is 'lost'"),
        ("", """run abc.toml --set 'observed="2.0"'""", "Write 2.0 without quotes"),
        ("# é", "run f", "not UTF-8"),
        pytest.param("a = " + "[" * 5000, "run f", "Cannot read the job", id="nested"),
        pytest.param("#" * (jobs.MOST_JOB_BYTES + 1), "run f", "limit is 4 MiB", id="large"),
        ("", "run pipe", "a pipe"),
    ],
)
def test_a_refusal_names_its_cause(content, line, message):
    Path("f").write_text(content, encoding="cp1252")
    Path("abc.toml").write_text('method = "abc_rejection"\nmodel = 1\nobserved = "f"')
    os.mkfifo("pipe")
    result = invoke(line)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            "bootstrap diets.csv --statistic mean --value gain --by diet --block-length 4 "
            "--block-kind circular --mcse 0.01 --nan-policy omit",
            {"value": "gain", "by": "diet", "block_length": 4, "block_kind": "circular"}
            | {"mcse": 0.01, "nan_policy": "omit"},
        ),
        ("bootstrap diets.csv --statistic mean --block-length 2.5", {"block_length": 2.5}),
        (
            "permutation diets.csv --kind paired --columns 'GAIN, Diet' --clusters diet "
            "--strata ' gain'",
            {"kind": "paired", "columns": ["GAIN", "Diet"], "clusters": "Diet", "strata": "GAIN"},
        ),
    ],
)
def test_flags_reach_the_method(passed, line, expected):
    arguments = passed(line)
    assert repr({key: arguments[key] for key in expected}) == repr(expected)
    assert list(arguments["data"]) == expected.get("columns", ["gain", "diet"])


def test_the_default_store_depends_on_the_reading_but_not_the_precision(passed):
    def store(flags):
        return passed(f"bootstrap diets.csv --statistic mean {flags}")["store"]

    assert store("") == store("--mcse 0.1 --n-resamples 50") != store("--decimal .")


def test_y_and_groups_are_columns_of_x_or_else_files(passed):
    Path("job.toml").write_text('method = "any"\nX = "diets.csv"\ny = "Gain"\ngroups = "pens"')
    Path("Gain").write_text("decoy\n1\n")
    Path("pens").write_text("pen\n" + "a\nb\n" * 8)
    arguments = passed("run job.toml")
    assert arguments["X"][arguments["y"]].iloc[0] == 233
    assert arguments["groups"].tolist() == ["a", "b"] * 8
    assert arguments["groups"].index.equals(arguments["X"].index)
    assert "Did you mean 'gain'?" in invoke("run job.toml --set y=gian").stderr
    assert "must have one" in invoke("run job.toml --set y=diets.csv").stderr
