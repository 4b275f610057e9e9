"""`--for-each`, and studies in job files."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from compstat_dist.cli.main import main
from tests.processes import write

MEAN = "bootstrap sites.csv --statistic mean --columns y --n-resamples 999 --for-each site"
TABLE = pd.DataFrame(
    {
        "site": np.repeat(["north", "=east", "south"], 40),
        "arm": list("ab") * 60,
        "y": np.random.default_rng(0).normal(size=120).round(3),
    }
)
FUNCTIONS = """
    import pandas as pd

    def total(path, rng):
        return {"total": pd.read_csv(path)["y"].sum()}

    def mean(rows, rng):
        return {"mean": rows["y"].mean()}

    def draw(scenario, rng):
        return {"x": rng.normal(scenario["y"], 1e-9)}
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("sites.csv", index=False)
    write(tmp_path / "functions.py", FUNCTIONS)


def invoke(line):
    return CliRunner().invoke(main, f"{line} --scheduler sync --seed 1 --json")


def summary(line):
    result = invoke(line)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)["summary"]


def estimates(line, quantity):
    return {item: rows[quantity]["estimate"] for item, rows in summary(line).items()}


def test_a_bootstrap_of_each_group():
    means = TABLE.groupby("site")["y"].mean().to_dict()
    assert estimates(MEAN, "statistic") == pytest.approx(means)
    assert estimates(MEAN.replace("each site", "each Site"), "statistic") == pytest.approx(means)


def test_a_test_in_each_group():
    arms = TABLE.groupby(["arm", "site"])["y"].mean()
    found = estimates("permutation sites.csv --value y --by arm --for-each site", "statistic")
    assert found == pytest.approx((arms["a"] - arms["b"]).to_dict())


def test_a_longer_table_adds_its_new_groups_and_a_changed_group_is_refused():
    before = summary(MEAN)
    longer = pd.concat([TABLE.iloc[:40].assign(site="west"), TABLE])
    longer.to_csv("sites.csv", index=False)
    after = summary(MEAN)
    assert after == before | {"west": after["west"]}
    assert len(list(Path().glob("*.zarr"))) == 1
    longer.iloc[:-1].to_csv("sites.csv", index=False)
    refused = invoke(MEAN)
    assert refused.exit_code == 2
    assert "site 'south'" in refused.stderr


def test_a_bad_value_is_named_by_its_group_and_line():
    TABLE.assign(y=TABLE["y"].mask(TABLE.index == 45)).to_csv("sites.csv", index=False)
    refused = invoke(MEAN)
    assert refused.exit_code == 2
    assert "site '=east'" in refused.stderr
    assert "line 47" in refused.stderr
    found = estimates(f"{MEAN} --on-error record", "statistic")
    assert [site for site, value in found.items() if value is None] == ["=east"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [("--for-each sight", "Did you mean 'site'"), ("--strata site", "both name 'site'")],
)
def test_a_column_that_cannot_be_the_groups(flags, words):
    refused = invoke(f"{MEAN} {flags}")
    assert refused.exit_code == 2
    assert words in refused.stderr


def test_the_groups_of_a_table_in_a_job_file():
    job = 'method = "for_each"\nfunction = "functions.py:mean"\nitems = "sites.csv"\nby = "site"'
    write(Path("job.toml"), job)
    means = TABLE.groupby("site")["y"].mean().to_dict()
    assert estimates("run job.toml", "mean") == pytest.approx(means)


def test_the_rows_of_a_table_are_scenarios():
    job = 'method = "for_each"\nfunction = "functions.py:draw"\nitems = "sites.csv"\nreplicates = 2'
    write(Path("job.toml"), job)
    assert list(estimates("run job.toml", "x").values()) == pytest.approx(TABLE["y"], abs=1e-6)


def test_files_are_found_beside_the_job(tmp_path, monkeypatch):
    job = 'method = "for_each"\nfunction = "functions.py:total"\nitems = {all = "sites.csv"}'
    write(Path("job.toml"), job)
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert estimates("run ../job.toml", "total") == {"all": pytest.approx(TABLE["y"].sum())}
