"""Each job in `examples/` gives its known answer."""

import json

import numpy as np
import pytest

from tests.processes import ROOT, compstat, python


@pytest.fixture
def example(store):
    def run(name):
        job = ROOT / "examples" / f"{name}.toml"
        finished = compstat("run", job, "--json", "--store", store, cwd=store.parent)
        assert finished.returncode == 0, finished.stderr
        printed = json.loads(finished.stdout)
        assert printed["warnings"] == []
        return printed["summary"]

    return run


def assert_near(row, expected, column="estimate"):
    assert abs(row[column] - expected) < 4 * row["mcse"]


def test_cubic(example, store):
    rows = example("cubic")
    assert_near(rows["t"], -0.2729)
    assert_near(rows["log_evidence"], np.log(0.027329))
    printed = python(ROOT / "examples/analyse_store.py", store, cwd=store.parent).stdout
    assert f"mean {rows['t']['estimate']:.4f}" in printed


def test_law_schools(example):
    row = example("law_schools")["statistic"]
    assert row["estimate"] == pytest.approx(0.776374, abs=1e-6)
    assert_near(row, 0.1336, "sd")


def test_diets(example):
    row = example("diets")["pvalue"]
    assert (row["estimate"], row["mcse"]) == (pytest.approx(874 / 12870), 0)


def test_integral(example):
    row = example("integral")["integral"]
    assert_near(row, 0.9652009)
    assert row["mcse"] <= 0.001
    assert row["mcse"] * row["draws"] ** 0.5 == pytest.approx(1.0452, rel=0.005)


def test_coin(example):
    assert_near(example("coin")["p"], 0.75)


def test_bimodal(example):
    """Modes at ±6 with weights 0.8 and 0.2."""
    row = next(iter(example("bimodal").values()))
    assert_near({**row, "estimate": abs(row["estimate"])}, 0.8 * 6 - 0.2 * 6)
