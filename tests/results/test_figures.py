"""What holds for every kind of plot of every method, on the stores that releases wrote."""

import matplotlib
import pytest
from matplotlib.figure import Figure

import compstat_dist as cs
from compstat_dist.results.families import summary_module
from compstat_dist.results.plots import draw
from compstat_dist.results.plots.subject import Subject
from compstat_dist.results.run import snapshot_of
from tests.released.test_stores import ARCHIVES, each_archive, unpacked
from tests.results.figures import rendered

FIRSTS = {path.stem.partition(".")[0]: path for path in reversed(ARCHIVES)}
# These draw with the same code as others do, so the quick suite leaves them out.
ALIKE = ("mcmc", "pmmh", "smc", "nested_sampling", "abc_rejection", "rejection_sample")
ALIKE += ("kalman_filter", "unscented_filter", "ensemble_filter", "monte_carlo_test")
METHODS = [pytest.param(m, marks=pytest.mark.slow if m in ALIKE else ()) for m in sorted(FIRSTS)]


def figures(archive, folder):
    run = cs.open_run(unpacked(archive, folder)[0])
    subject = Subject(snapshot_of(run), run.summary)
    return (draw(subject, kind, Figure) for kind in summary_module(subject.snapshot).PLOTS)


def assert_labelled(figure):
    assert figure.get_suptitle() if figure.axes else figure.texts
    for axes in figure.axes:
        is_bar = axes.get_label() == "<colorbar>"
        assert axes.has_data()
        for axis in (axes.yaxis,) if is_bar else (axes.xaxis, axes.yaxis):
            assert axis.get_label_text()
            assert axis.label.get_visible() or not axis.majorTicks[0].label1.get_visible()


@pytest.mark.parametrize("method", METHODS)
def test_every_axis_has_a_label_and_every_panel_data(method, tmp_path):
    settings = matplotlib.rcParams.copy()
    for figure in figures(FIRSTS[method], tmp_path):
        assert_labelled(figure)
    assert matplotlib.rcParams.copy() == settings


@pytest.mark.slow
@each_archive
def test_no_text_is_clipped_and_no_ticks_overlap(archive, tmp_path):
    for figure in figures(archive, tmp_path):
        assert_labelled(figure)
        assert rendered(figure).texts
