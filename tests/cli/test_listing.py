"""When runs began and ended, and `compstat list`."""

import json
import shutil
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner

import compstat_dist as cs
from compstat_dist.cli.main import main
from compstat_dist.engine import checkpoint
from tests.processes import write
from tests.stores import attributes


def invoke(*words):
    return CliRunner().invoke(main, list(map(str, words)))


def bootstrap(store, count=20, statistic="mean", **options):
    options |= {"seed": 12, "scheduler": "sync", "store": store}
    return cs.bootstrap([1, 2, 3, 10], statistic, n_resamples=count, **options)


def times(store):
    return attributes(store).get("began"), attributes(store).get("ended")


def test_a_run_keeps_its_beginning(store, monkeypatch):
    bootstrap(store)
    began, ended = map(datetime.fromisoformat, first := times(store))
    assert began.utcoffset() == timedelta(0)
    assert datetime.now(UTC) - timedelta(minutes=10) < began <= ended <= datetime.now(UTC)

    monkeypatch.setattr(checkpoint, "_now", lambda: later)
    later = "2100-01-02T03:04:05+00:00"
    bootstrap(store)
    assert times(store) == first
    bootstrap(store, 40)
    assert times(store) == (first[0], later)
    assert invoke("status", store).stdout.endswith(", ended 2100-01-02 03:04:05 UTC\n")
    assert json.loads(invoke("status", store, "--json").stdout)["began"] == first[0]
    bootstrap(store, overwrite=True)
    assert times(store) == (later, later)


def test_a_run_has_no_end_until_it_stops_or_fails(store):
    def statistic(values):
        raise ValueError(f"\x1b[2J ended: {'ended' in attributes(store)}")

    with pytest.raises(cs.UserCodeError, match="ended: False"):
        bootstrap(store, statistic=statistic)
    assert all(times(store))
    assert r"\x1b[2J ended" in CliRunner().invoke(main, ["status", str(store)], color=True).stdout


def test_a_folder_with_runs_and_other_things(store, tmp_path):
    bootstrap(store)
    root = json.loads((store / "zarr.json").read_text())
    shutil.copytree(store, tmp_path / "a\ncopy")
    write(tmp_path / "cut.zarr/zarr.json", "{")
    write(tmp_path / "foreign/zarr.json", "{}")
    root["attributes"]["progress"]["done"] = None
    write(tmp_path / "odd/zarr.json", json.dumps(root))
    write(tmp_path / "old.zarr/.zgroup", "{}")
    write(tmp_path / "notes/readme.txt", "")
    write(tmp_path / "table.csv", "")

    result = invoke("list", tmp_path)
    _, copy, cut, foreign, odd, old, run = result.stdout.splitlines()
    assert result.exit_code == 0 and copy.startswith(r"a\ncopy ")
    began, ended = (stamp[:19].replace("T", " ") for stamp in times(store))
    assert (
        run.split() == f"run.zarr bootstrap complete 20 of 20 resamples {began} {ended} 12".split()
    )
    assert "damaged" in cut and "damaged" in odd and "no zarr.json" in old
    assert foreign.endswith("unreadable: it is a Zarr store that compstat did not write")
    listed = json.loads(invoke("list", tmp_path, "--json").stdout)
    assert listed[-1]["progress"] == {"done": 20, "total": 20, "unit": "resamples"}
    assert json.loads(invoke("list", store, "--json").stdout) == listed[-1:]


def test_an_empty_or_missing_folder(tmp_path):
    assert invoke("list", tmp_path).stdout == "No runs.\n"
    missing = invoke("list", tmp_path / "absent")
    assert missing.exit_code == 2 and "There is no folder" in missing.stderr
