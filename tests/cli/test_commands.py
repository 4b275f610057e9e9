import json
import shutil
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from compstat_dist.cli.main import main
from compstat_dist.methods.resampling.named import NAMED
from tests.processes import ROOT, compstat, python, write

COIN = """
    from scipy import stats
    import compstat_dist as cs
    from tossing import TOSSES

    print("noise on import")

    def toss(theta, rng):
        return rng.binomial(TOSSES, theta["p"])

    def broken(theta, rng):
        return TOSSES / 0

    model = cs.Model({"p": stats.uniform()}, simulator=toss)
    failing = cs.Model({"p": stats.uniform()}, simulator=broken)
"""
JOB = 'method = "abc_rejection"\nmodel = "coin.py:model"\nobserved = 8\nepsilon = 0\nseed = 1\n'


@pytest.fixture
def invoke(tmp_path, monkeypatch):
    """Runs the command in this process, from a folder with a job and two tables below it."""
    write(tmp_path / "jobs/coin.py", COIN)
    write(tmp_path / "jobs/tossing.py", "TOSSES = 10")
    write(tmp_path / "jobs/coin.toml", JOB)
    for table in ("law_schools.csv", "diets.csv"):
        shutil.copy(ROOT / "examples" / table, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return lambda line: CliRunner().invoke(main, line)


def test_help_imports_nothing_heavy(tmp_path):
    script = "import sys, compstat_dist.cli.main; print('numpy' in sys.modules)"
    assert python("-c", script, cwd=tmp_path).stdout == "False\n"


@pytest.mark.slow
def test_a_job_runs_on_workers_without_its_files(invoke, tmp_path, one_worker):
    finished = compstat("run", "jobs/coin.toml", "--json", "--scheduler", one_worker, cwd=tmp_path)
    assert finished.returncode == 0, finished.stderr
    printed = json.loads(finished.stdout)
    assert (printed["status"], printed["warnings"]) == ("complete", [])
    row = printed["summary"]["p"]
    assert abs(row["estimate"] - 0.75) < 4 * row["mcse"]
    assert row["epsilon"] is None
    assert json.loads(invoke("summary jobs/coin.zarr --json").stdout) == printed
    assert "log_evidence" in invoke("summary jobs/coin.zarr").stdout
    status = invoke("status jobs/coin.zarr").stdout
    assert status.startswith("abc_rejection: complete, 1,000 of 1,000 draws\nBegan ")


def test_flags_override_the_job_and_a_partial_run_exits_3(invoke):
    result = invoke("run jobs/coin.toml --set simulations=500 --store here.zarr --json")
    assert result.exit_code == 3
    assert "cap of 500" in json.loads(result.stdout)["warnings"][0]
    assert "Warning: The run stopped at its cap" in result.stderr
    status = invoke("status here.zarr --json")
    assert (status.exit_code, json.loads(status.stdout)["status"]) == (3, "partial")
    assert invoke("run jobs/coin.toml --store here.zarr").exit_code == 0


def test_an_error_in_user_code_shows_the_users_traceback(invoke):
    result = invoke("run jobs/coin.toml --set model=coin.py:failing")
    assert result.exit_code == 1
    assert "Inputs: p = 0." in result.stderr
    assert "return TOSSES / 0" in result.stderr
    assert "compstat_dist" not in result.stderr
    status = invoke("status jobs/coin.zarr")
    assert status.exit_code == 1
    assert "ZeroDivisionError" in status.stdout


def test_a_model_file_that_fails_to_load(invoke, tmp_path):
    write(tmp_path / "jobs/coin.py", "import no_such_package")
    result = invoke("run jobs/coin.toml")
    assert result.exit_code == 1
    assert 'coin.py", line 1' in result.stderr
    assert "compstat_dist" not in result.stderr


def test_observed_data_from_a_table(invoke, tmp_path):
    write(tmp_path / "jobs/heads.csv", "heads\n8\n")
    from_table = invoke("run jobs/coin.toml --set observed=heads.csv --store a.zarr")
    assert from_table.stdout == invoke("run jobs/coin.toml --store b.zarr").stdout != ""


def test_two_questions_about_one_table_get_two_stores(invoke, tmp_path):
    def estimate(flags):
        result = invoke(f"bootstrap law_schools.csv --json {flags}")
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)["summary"]["statistic"]["estimate"]

    write(tmp_path / "mine.py", "def top(frame):\n    return frame['GPA'].max()")
    assert estimate("--statistic corr --columns LSAT,GPA") == pytest.approx(0.776374, abs=1e-6)
    assert estimate("--statistic mean --columns LSAT") == pytest.approx(600.26667)
    assert estimate("--statistic mean --columns LSAT --n-resamples 20000") > 600
    assert estimate("--statistic mine.py:top --n-resamples 200") == 3.44
    assert len(list(tmp_path.glob("law_schools-*.zarr"))) == 3


def test_permutation(invoke):
    result = invoke("permutation diets.csv --value gain --by diet --n-resamples 20000 --json")
    rows = json.loads(result.stdout)["summary"]
    np.testing.assert_allclose(rows["statistic"]["estimate"], 38.125)
    np.testing.assert_allclose(rows["pvalue"]["estimate"], 874 / 12870)


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        (JOB + "drawz = 5", "run jobs/x", "no argument 'drawz'. Did you mean 'draws'?"),
        (JOB.replace("abc_rejection", "abc_reject"), "run jobs/x", "Did you mean 'abc_rejection'"),
        (JOB.replace("method", "#"), "run jobs/x", "needs a line such as method"),
        (JOB.replace("observed", "#"), "run jobs/x", "needs the argument 'observed'"),
        (JOB.replace(":model", ":modle"), "run jobs/x", "Did you mean 'model'?"),
        (JOB.replace(":model", ""), "run jobs/x", "name an object in the file"),
        (JOB.replace("coin.py", "gone.py"), "run jobs/x", "there is no file"),
        (JOB + "draws = 'many'", "run jobs/x", "draws must be a whole number"),
        (JOB + "draws = = 1", "run jobs/x", "line 6"),
        (JOB, "run jobs/x --set draws", "KEY=VALUE"),
        (JOB, "run jobs/x --store jobs", "not a compstat store"),
        (JOB, "run jobs/x --store jobs/x", "is a file"),
        (JOB, "run jobs/x --store s3://key:secret@bucket/run", "no credentials"),
        ("", "cancel s3://key:secret@bucket/run --scheduler sync", "no credentials"),
        ("", "run missing.toml", "does not exist"),
        ("", "status nowhere.zarr", "there is no run"),
        ("", "bootstrap jobs/x --statistic mean", "Cannot read"),
        ("a\n", "bootstrap jobs/x --statistic mean", "empty"),
        ("a,b\n1,2,3\n", "bootstrap jobs/x --statistic mean", "Cannot read"),
        ("a\n1\nlost\n3\n", "bootstrap jobs/x --statistic mean", "'lost'"),
        ("a,b\n1,2\n,3\n4,5\n", "bootstrap jobs/x --statistic corr", "row"),
        ("", "bootstrap law_schools.csv --statistic mean --columns lsta", "Did you mean 'LSAT'?"),
        ("", "bootstrap law_schools.csv --statistic cor", "Did you mean 'corr'?"),
        ("", "permutation diets.csv --value gain --by diets", "Did you mean 'diet'?"),
    ],
)
def test_bad_input_exits_2_with_a_mend(invoke, tmp_path, text, line, message):
    write(tmp_path / "jobs/x", text)
    result = invoke(line)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert "Traceback" not in result.stderr
    assert "secret" not in result.stderr
    assert not list(tmp_path.rglob("*.zarr"))


def test_the_output_opens_with_the_methods_and_has_the_rows_asked_for(invoke):
    line = "bootstrap law_schools.csv --statistic quantile --q 0.25 --q 0.5 --columns LSAT,GPA"
    line += " --n-resamples 50 --scheduler sync --level 0.8 --interval percentile"
    methods, table = invoke(line).stdout.split("\n\n")
    assert methods.startswith("The data were 15 observations of “LSAT” and “GPA”.")
    first, *_, last = (row.rsplit(maxsplit=8)[0] for row in table.splitlines()[1:])
    assert "," in last
    printed = json.loads(invoke(f"{line} --json --var-names '{last}' --var-names '{first}'").stdout)
    assert list(printed["summary"]) == [last, first]
    assert (
        printed["methods"] == " ".join(methods.split()) and "80% percentile" in printed["methods"]
    )

    line = "permutation diets.csv --value gain --by diet --scheduler sync --var-names"
    assert list(json.loads(invoke(f"{line} pvalue,statistic --json").stdout)["summary"]) == [
        "pvalue",
        "statistic",
    ]
    assert "Did you mean 'pvalue'?" in invoke(f"{line} pvalu").stderr


def test_help_lists_the_named_statistics(invoke):
    def listed(command):
        lines = invoke(f"{command} --help").stdout.partition("Named statistics:\n")[2].splitlines()
        return [line.split()[0] for line in lines]

    assert listed("bootstrap") == list(NAMED)
    assert listed("permutation") == [name for name in NAMED if name != "quantile"]
