"""Estimates and intervals of many elements: a band for a curve, and a forest for categories."""

import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from compstat_dist.results.plots import ticks
from compstat_dist.results.plots.canvas import (
    PAGE,
    Axes,
    Section,
    name_x,
    name_y,
    side_by_side,
    tiled,
)
from compstat_dist.results.plots.marks import BLUE, GREY, OBSERVED, band, dots, remark
from compstat_dist.results.plots.text import text, texts
from compstat_dist.results.plots.variables import Dimension, Variable, whole

if TYPE_CHECKING:
    import pandas as pd

ARRAYS = 6  # that are drawn whole, unless the user names more
POINTS = 2000  # elements of one array that are drawn
NAMED = 150  # elements that a forest names; more are put in order of their estimates
_COLUMN, _LONG_COLUMN, _ROW = 30, 50, 0.15  # rows of a forest: by choice, at most; inches of one
_APART = 30  # the ratio of sizes at which quantities no longer share an axis
_BASELINE = {"color": GREY, "linestyle": ":", "linewidth": 1, "label": "no effect", "zorder": 0}


class Intervals(NamedTuple):
    """An estimate and a 95% interval for each element of a variable, with NaN for none."""

    variable: Variable
    middle: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    is_curve: bool = False
    meaning: str = "estimate"  # of the middle, for the legend
    observed: np.ndarray | None = None
    baseline: float | None = None  # the value that means no effect

    def legend(self, shape: str) -> str:
        return self.meaning + f" and {shape}" * bool(np.isfinite(self.lower).any())


def of_draws(variable: Variable, draws: np.ndarray, guess: bool = True) -> Intervals:
    """Means and equal-tailed intervals of the finite `draws`, which have a column an element.

    With `guess`, an array along a bare axis is a curve if it is smooth.
    """
    curve = variable.is_curve(draws[:: 1 + len(draws) // 100] if guess else None)
    known = np.isfinite(draws)
    means = np.where(known, draws, 0).sum(axis=0) / known.sum(axis=0)
    lower, upper = quantiles(draws, [0.025, 0.975])
    return Intervals(variable, means, lower, upper, curve, "mean")


def quantiles(draws: np.ndarray, levels: Sequence[float]) -> np.ndarray:
    """Of the finite values in each column. Unlike NumPy's, it takes no step a column."""
    known = np.isfinite(draws)
    ranks = np.outer(levels, np.maximum(0, known.sum(axis=0) - 1)).round().astype(int)
    return np.take_along_axis(np.sort(np.where(known, draws, np.nan), axis=0), ranks, axis=0)


def of_table(variable: Variable, table: "pd.DataFrame", guess: bool = True) -> Intervals:
    """Those in the variable's rows of a summary."""
    rows = variable.start + variable.places
    middle, lower, upper = (table[name].to_numpy()[rows] for name in ("estimate", "lower", "upper"))
    return Intervals(variable, middle, lower, upper, variable.is_curve(middle if guess else None))


def pooled(parts: Sequence[Intervals]) -> list[Intervals]:
    """Several variables as one, under their labels; or as a few, if their sizes are far apart."""
    if not parts:
        return []
    labels = np.array([label for part in parts for label in part.variable.labels], object)
    values = np.hstack([[part.middle, part.lower, part.upper] for part in parts])
    sizes = np.fmax.reduce(np.abs(np.where(np.isfinite(values), values, np.nan)))
    ordered = np.sort(sizes[sizes > 0]) if len(labels) <= _COLUMN else sizes[:0]
    groups = ordered[1:][ordered[1:] > _APART * ordered[:-1]].searchsorted(sizes, "right")
    return [
        parts[0]._replace(
            variable=whole("value", Dimension("quantity", labels[groups == group], False)),
            **dict(zip(("middle", "lower", "upper"), values[:, groups == group], strict=True)),
        )
        for group in dict.fromkeys(groups.tolist())
    ]


def sections(each: Sequence[Intervals]) -> list[Section]:
    """The curves, and then the others."""
    curves = [partial(_curve, one) for one in each if one.is_curve]
    others = [_forest(one) for one in each if not one.is_curve]
    return [tiled(curves, wide=True), *side_by_side(others)]


def _curve(intervals: Intervals, axes: Axes) -> None:
    variable = intervals.variable
    (axis,) = variable.varying
    dimension, x = variable.dimensions[axis], variable.indices[axis]
    if (positions := dimension.positions) is None:  # names that have an order
        ticks.categories(axes.xaxis, dimension.keys.tolist(), 12, rotation=90)
    else:
        ticks.suit(axes.xaxis, x := positions[x])
    order = np.argsort(x, kind="stable")
    ends, words = (intervals.lower[order], intervals.upper[order]), "pointwise 95% band"
    band(axes, x[order], intervals.middle[order], ends, intervals.legend(words))
    if intervals.observed is not None:
        dots(axes, x, intervals.observed, **OBSERVED)
    if intervals.baseline is not None:
        axes.axhline(intervals.baseline, **_BASELINE)
    axes.set_label("band")
    name_x(axes, dimension.name)
    name_y(axes, variable.title)


def _forest(intervals: Intervals) -> Section:
    variable = intervals.variable
    axes = variable.varying or range(len(variable.dimensions))
    dimension = ", ".join(variable.dimensions[axis].name for axis in axes)
    if all(variable.dimensions[axis].continuous is None for axis in axes):
        dimension = "element"
    if len(variable) > NAMED:
        return Section([partial(_ranked, intervals, dimension)], 1, 2.6)
    keys = zip(*(variable.keys(axis).tolist() for axis in axes), strict=True)
    bare = dimension == "element"
    names = texts(variable.labels if bare else (", ".join(map(str, key)) for key in keys))
    width = 1.8 + ticks.LETTER * max(map(len, names))
    needed, wanted = (-(-len(names) // most) for most in (_LONG_COLUMN, _COLUMN))
    columns = max(needed, min(wanted, int(PAGE / width)))
    rows = -(-len(names) // columns)
    panels = [
        partial(_named, intervals, dimension, names, slice(start, start + rows))
        for start in range(0, len(names), rows)
    ]
    width = max(PAGE, max(2, columns) * width)  # since one column may get a neighbour
    return Section(panels, columns, max(1.1, 0.6 + _ROW * rows), width, one_scale=True)


def _named(intervals: Intervals, dimension: str, names: list[str], own: slice, axes: Axes) -> None:
    places, label = np.arange(len(names[own])), intervals.legend("95% interval")
    if np.isfinite(intervals.lower).any():
        ends = intervals.lower[own], intervals.upper[own]
        axes.hlines(places, *ends, color=BLUE, linewidth=1.2, label=label)
    axes.plot(intervals.middle[own], places, "o", color=BLUE, markersize=3.5, label=label)
    if intervals.observed is not None:
        dots(axes, intervals.observed[own], places, **OBSERVED)
    if intervals.baseline is not None:
        axes.axvline(intervals.baseline, **_BASELINE)
    for place in np.flatnonzero(~np.isfinite(intervals.middle[own])):
        where = {"transform": axes.get_yaxis_transform(), "va": "center", "ha": "center"}
        axes.text(0.5, place, "no estimate", fontsize=ticks.SIZE - 1, style="italic", **where)
    axes.set_yticks(places, names[own])
    axes.set_ylim(own.stop - own.start - 0.3, -0.7)
    axes.grid(color="0.92", linewidth=0.6)
    axes.set_axisbelow(True)
    axes.set_label("forest")
    name_x(axes, intervals.variable.title)
    name_y(axes, dimension)


def _ranked(intervals: Intervals, dimension: str, axes: Axes) -> None:
    """A caterpillar plot, whose axis is the rank of the estimate, and not the identifier."""
    order = np.argsort(intervals.middle)
    order = order[np.isfinite(intervals.middle[order])]
    ranks = np.linspace(0, len(order) - 1, min(len(order), POINTS)).round().astype(int)
    own, label = order[ranks], intervals.legend("95% interval")
    if np.isfinite(intervals.lower).any():
        style = {"color": BLUE, "alpha": 0.35, "linewidth": min(0.9, 400 / max(1, len(own)))}
        axes.vlines(ranks + 1, intervals.lower[own], intervals.upper[own], label=label, **style)
    axes.plot(ranks + 1, intervals.middle[own], "o", color=BLUE, markersize=1.5, label=label)
    if intervals.baseline is not None:
        axes.axhline(intervals.baseline, **_BASELINE)
    if not len(own):
        remark(axes, "no finite estimates")
    axes.set_label("ranked")
    ticks.counts(axes.xaxis)
    variable = intervals.variable
    size = math.prod(len(variable.dimensions[axis].keys) for axis in variable.varying)
    some = f"\n({len(order):,} of {size:,})" * (len(order) < size)
    axes.set_xlabel(f"{text(dimension, 24)}, ranked by {intervals.meaning}{some}")
    name_y(axes, variable.title)
