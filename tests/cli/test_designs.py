"""The flags for study designs, from a table to the printed result."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from compstat_dist.cli.main import main

MEAN = "bootstrap wards.csv --statistic mean --columns y"
TRIAL = "permutation trial.csv --value y --by arm --alternative greater"


@pytest.fixture(autouse=True)
def tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    wards = pd.DataFrame({"y": [0, 1, 2, 7] * 10, "ward": list("abcd") * 10})
    wards.to_csv("wards.csv", index=False)
    wards.assign(y=wards["y"].mask(wards.index >= 37)).to_csv("gaps.csv", index=False)
    # Each patient does better in arm a.
    trial = {"y": [20, 31, 42, 53, 50, 40, 30, 19], "arm": list("aaaabbbb")}
    trial |= {"patient": list("pqrssrqp"), "ward": list("wxxwyzyz")}
    pd.DataFrame(trial).to_csv("trial.csv", index=False)


def invoke(line):
    return CliRunner().invoke(main, f"{line} --scheduler sync --seed 1 --json")


def printed(line):
    result = invoke(line)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize(
    ("flags", "sd"), [("", 0.4257), ("--clusters Ward", 1.3463), ("--strata ward", 0)]
)
def test_the_units_of_a_bootstrap(flags, sd):
    row = printed(f"{MEAN} {flags}")["summary"]["statistic"]
    assert row["estimate"] == 2.5
    assert abs(row["sd"] - sd) <= 4 * row["mcse"]


@pytest.mark.parametrize(
    ("flags", "pvalue"),
    [
        ("--kind paired --strata patient", 1 / 16),
        ("--strata patient", 1 / 16),
        ("--clusters ward", 3 / 6),  # totals 73 and 73 against 80 and 59
    ],
)
def test_the_arrangements_of_a_test(flags, pvalue):
    row = printed(f"{TRIAL} {flags}")["summary"]["pvalue"]
    assert (row["estimate"], row["mcse"]) == (pvalue, 0)


def test_an_association():
    pd.DataFrame({"x": [1, 2, 3, 4], "y": [1, 4, 9, 16]}).to_csv("squares.csv", index=False)
    found = printed("permutation squares.csv --kind association --statistic corr --columns x,y")
    assert found["summary"]["pvalue"]["estimate"] == 2 / 24


def test_missing_values_are_refused_or_counted():
    line = MEAN.replace("wards", "gaps")
    refused = invoke(line)
    assert refused.exit_code == 2
    assert "(line 39)" in refused.stderr
    found = printed(f"{line} --nan-policy omit")
    assert found["summary"]["statistic"]["estimate"] == pytest.approx(90 / 37)
    assert found["warnings"][0].startswith("3 rows were left out")


def test_a_run_stops_at_its_mcse():
    error = printed(f"{MEAN} --mcse 0.002")["summary"]["statistic"]["mcse"]
    assert 0.002 / np.sqrt(2) < error <= 0.002


def test_a_formula_and_its_term():
    wild = printed("bootstrap trial.csv --statistic 'y ~ arm' --term arm --wild")["summary"]
    test = printed("permutation trial.csv --statistic 'y ~ arm' --term arm")["summary"]
    assert list(wild) == ["arm[T.b]"]
    assert wild["arm[T.b]"]["estimate"] == pytest.approx(-1.75)
    assert test["statistic"]["coefficient"] == pytest.approx(-1.75)


def test_several_values_weights_and_a_band():
    table = pd.read_csv("wards.csv").assign(z=np.arange(40.0), w=[1, 1, 1, 5] * 10)
    table.to_csv("wide.csv", index=False)
    line = "bootstrap wide.csv --statistic mean --value Y --value z --weights w"
    plain, band = (printed(f"{line} {flag}")["summary"] for flag in ("", "--simultaneous"))
    assert plain["Y"]["estimate"] == pytest.approx(38 / 8)
    assert band["z"]["upper"] - band["z"]["lower"] > plain["z"]["upper"] - plain["z"]["lower"]


def test_a_folder_of_parquet_files():
    pd.read_csv("wards.csv").to_parquet("wards", partition_cols=["ward"])
    found = printed("bootstrap wards --statistic quantile --q 0.5 --columns y")
    assert found["summary"]["statistic"]["estimate"] == 1.5
