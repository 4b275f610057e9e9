"""`compstat export`."""

import csv
import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from click.testing import CliRunner
from scipy import stats

import compstat_dist as cs
from compstat_dist.cli.main import main
from compstat_dist.results.exports import frames


def export(*arguments, code=0):
    finished = CliRunner().invoke(main, ["export", *map(str, arguments)])
    assert finished.exit_code == code, finished.output
    return finished.output


@pytest.fixture(scope="module")
def chains(tmp_path_factory):
    model = cs.Model(
        {"=1+1": stats.norm(), "b": stats.norm(np.zeros((2, 2))), "k": stats.poisson(2)},
        log_likelihood=lambda t: -(t["=1+1"] ** 2),
        derived=lambda t: {"big": t["k"] > 2},
        vectorized=True,
    )
    store = tmp_path_factory.mktemp("export") / "chains.zarr"
    cs.mcmc(model, chains=3, warmup=50, draws=101, seed=1, store=store, scheduler="sync")
    return store


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_table_holds_the_same_bits_in_any_pieces(chains, ending, tmp_path, monkeypatch):
    monkeypatch.setattr(frames, "_PIECE_VALUES", 200)
    export(chains, out := tmp_path / f"draws.{ending}")
    table = pd.read_csv(out, engine="pyarrow") if ending == "csv" else pd.read_parquet(out)
    first = "'=1+1" if ending == "csv" else "=1+1"
    assert list(table)[:5] == ["chain", "draw", first, "b[0, 0]", "b[0, 1]"]
    assert len(table) == 303 and table["k"].dtype == np.int64
    posterior, rows = cs.open_run(chains).posterior, (table["chain"], table["draw"])
    np.testing.assert_array_equal(table["b[1, 0]"], posterior["b"].values[*rows, 1, 0])
    np.testing.assert_array_equal(table[first], posterior["=1+1"].values[rows])


def test_netcdf_holds_every_group(chains, tmp_path):
    export(chains, out := tmp_path / "run.nc")
    ours = cs.open_run(chains).tree
    with xr.open_datatree(out, engine="h5netcdf") as theirs:
        assert theirs.equals(ours) and theirs.attrs["method"] == "mcmc"
        assert json.loads(theirs.attrs["settings"]) == ours.attrs["settings"]


def test_names_and_messages_stay_text_in_a_spreadsheet(store, tmp_path):
    names = ["=cmd()", "+1", "-a", "@b", " =c", "plain, with\r=d"]
    cs.bootstrap([-1, -2, -9], lambda x: dict.fromkeys(names, x.mean()), n_resamples=9, store=store)
    export(store, out := tmp_path / "summary.csv", "--group", "summary")
    with out.open(newline="", encoding="utf-8") as file:
        _, *rows = csv.reader(file)
    assert [row[0] for row in rows] == [*(f"'{name}" for name in names[:-1]), names[-1]]
    assert rows[0][1] == "-4.0"
    export(store, out, "--overwrite")
    assert list(pd.read_csv(out))[:2] == ["replicate", "statistic[=cmd()]"]


def test_bad_requests_write_nothing(chains, tmp_path):
    (mine := tmp_path / "mine.csv").write_text("kept")
    assert "add --overwrite" in export(chains, mine, code=2)
    assert "Did you mean 'prior'" in export(chains, mine, "--overwrite", "--group", "pri0r", code=2)
    assert "must end in .csv" in export(chains, tmp_path / "draws.xlsx", code=2)
    assert "Cannot write" in export(chains, tmp_path / "missing" / "draws.csv", code=2)
    assert list(tmp_path.iterdir()) == [mine] and mine.read_text() == "kept"
