"""Every method's run can be plotted, reported and exported, whole or partial."""

import re
from types import SimpleNamespace

import pandas as pd
import pytest
import xarray as xr
from matplotlib import pyplot

from compstat_dist.catalog import METHODS
from compstat_dist.results.exports import export
from compstat_dist.results.families import summary_module
from compstat_dist.results.run import methods_of, snapshot_of
from tests.contract.cases import CASES
from tests.contract.runs import each_case, each_case_slowly, unbroken


@each_case
def test_the_default_plot_and_exports(name, tmp_path):
    run = unbroken(name)
    figure = run.plot()
    pyplot.close(figure)
    assert any(axes.has_data() for axes in figure.axes)
    export(snapshot_of(run), run.summary, tmp_path / "run.parquet", None)
    assert len(pd.read_parquet(tmp_path / "run.parquet"))
    export(snapshot_of(run), run.summary, tmp_path / "run.nc", None)
    with xr.open_datatree(tmp_path / "run.nc", engine="h5netcdf") as tree:
        assert tree.equals(run.tree)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_writes_its_methods(method):
    assert callable(summary_module(SimpleNamespace(attributes={"method": method})).methods_text)


@each_case
def test_the_methods_and_chosen_rows(name):
    run = unbroken(name)
    *own, software = methods_of(run, 0.9).split(". ")
    assert own and software.endswith("with the seed 7.")
    assert not re.search(r"None|\bnan\b|[{}]|  |95%", ". ".join(own))
    whole = run.summary()
    labels = whole.index.get_level_values(-1)
    for label in (labels[0], labels[-1]):
        pd.testing.assert_frame_equal(
            run.summary(var_names=label).dropna(axis=1, how="all"),
            whole[labels == label].dropna(axis=1, how="all"),
        )


@each_case_slowly
@pytest.mark.filterwarnings("error::UserWarning:matplotlib")
def test_reports_at_every_stage(name, store, tmp_path):
    for seconds in (1e-9, 0.03, 0.1, None):
        run = CASES[name].run(scheduler="sync", store=store, max_time=seconds)
        page = run.report(tmp_path / "report.html").read_text(encoding="utf-8")
        assert ("same call carries on" in page) == (run.status == "partial")
        assert ("The run is incomplete" in page) == (run.status == "partial")
        assert run.status in repr(run)
    assert "<img" in page
