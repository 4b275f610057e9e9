"""Reading what a figure shows."""

import io
import warnings
from itertools import pairwise

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PolyCollection

LONG = "a label that goes on and on, to {} and far beyond its very end"
ODD = ["$x$", r"a$b$c\frac", "_leading", "50%", "<b>", "two\nlines", "東京", "大阪", "Москва"]
ODD += [LONG.format(1), LONG.format(2)]


def labels(figure, axis):
    return [getattr(axes, f"get_{axis}label")() for axes in figure.axes]


def names(axis):
    return [tick.get_text() for tick in axis.get_ticklabels()]


def legend(figure):
    return [entry.get_text() for one in figure.legends for entry in one.get_texts()]


def has_band(axes):
    return any(isinstance(one, PolyCollection) for one in axes.collections)


def rendered(figure):
    """Draw it, and require no warning, no text off the page, and no ticks that overlap."""
    FigureCanvasAgg(figure)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        figure.savefig(io.BytesIO(), format="raw")
    used, page = figure.get_tightbbox(), figure.bbox_inches.padded(0.02)
    assert page.contains(*used.min) and page.contains(*used.max)
    for axis in (one for axes in figure.axes for one in (axes.xaxis, axes.yaxis)):
        low, high = sorted(axis.get_view_interval())
        seen = [tick.label1 for tick in axis.get_major_ticks() if low <= tick.get_loc() <= high]
        boxes = [one.get_window_extent() for one in seen if one.get_visible() and one.get_text()]
        assert not any(a.padded(-1).overlaps(b) for a, b in pairwise(boxes))
    return figure
