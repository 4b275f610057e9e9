"""Plots of a study: its items side by side, and the ranks of a calibration."""

import numpy as np
import pandas as pd

from compstat_dist.methods.studies.outcomes import LEVEL
from compstat_dist.methods.studies.summary.quantities import quantities_of
from compstat_dist.methods.studies.summary.selection import study_of
from compstat_dist.results.plots import draws
from compstat_dist.results.plots.canvas import (
    BLUE,
    GREY,
    ORANGE,
    PANELS,
    Axes,
    Figure,
    density,
    edges,
    first,
    legend,
    panels,
    span,
    text,
)
from compstat_dist.results.plots.subject import Subject
from compstat_dist.results.ranks import stored_ranks
from compstat_dist.stats.uniformity import band, counts_below, points_for

_NAMED_ITEMS, _DRAWN_ITEMS = 40, 1000
_QUANTITIES = 6  # unless the user names more


def items(subject: Subject, figure: Figure) -> None:
    """A panel a quantity. Many items are put in order of their estimates, and are not named."""
    table, study = subject.summary, study_of(subject.snapshot)
    if table.index.nlevels == 1:
        return (_replicates if study.grid.replicates else draws.forest)(subject, figure)
    title = "Estimates" + " and 95% intervals" * bool(table["lower"].notna().any())
    title = "Means over the replicates, and 95% intervals" if study.grid.replicates else title
    quantities = subject.pick(table.index.unique(1).tolist())
    shown = first(figure, title, quantities, _QUANTITIES, subject.wanted is not None)
    each, count = panels(figure, shown), len(table.index.unique(0))
    for quantity, axes in each.items():
        rows = table.xs(quantity, level=1)
        if study.grid.replicates and quantity.partition("[")[0] not in study.flags:
            margin = 1.96 * rows["mcse"]
            rows = rows.assign(lower=rows["estimate"] - margin, upper=rows["estimate"] + margin)
        (_named if count <= _NAMED_ITEMS else _ranked)(axes, rows, text(study.grid.dimension))
    if count <= _NAMED_ITEMS:
        lines = next(iter(each.values())).get_gridspec().nrows
        figure.set_figheight(0.7 + lines * (1 + 0.19 * count))


def _named(axes: Axes, rows: pd.DataFrame, dimension: str) -> None:
    places = np.arange(len(rows))
    axes.hlines(places, rows["lower"], rows["upper"], color=BLUE)
    axes.plot(rows["estimate"], places, "o", color=BLUE, markersize=4)
    axes.set_yticks(places, map(text, rows.index))
    axes.set(ylim=(len(rows) - 0.3, -0.7), ylabel=dimension, xlabel="estimate")
    axes.grid(axis="x", alpha=0.3)


def _ranked(axes: Axes, rows: pd.DataFrame, dimension: str) -> None:
    rows = rows[np.isfinite(rows["estimate"])].sort_values("estimate")
    places = np.unique(np.linspace(0, len(rows) - 1, min(len(rows), _DRAWN_ITEMS)).astype(int))
    rows = rows.iloc[places]
    axes.vlines(places + 1, rows["lower"], rows["upper"], color=BLUE, alpha=0.3, linewidth=0.8)
    axes.plot(places + 1, rows["estimate"], ".", color=BLUE, markersize=2)
    axes.set(xlabel=f"{dimension}, in order of estimate", ylabel="estimate")


def _replicates(subject: Subject, figure: Figure) -> None:
    study = study_of(subject.snapshot)
    rows = quantities_of(subject.snapshot, study, study.answered, LEVEL)
    quantities = subject.pick(rows["quantity"].unique().tolist())
    shown = first(figure, "Over the replicates", quantities, PANELS, subject.wanted is not None)
    for quantity, axes in panels(figure, shown).items():
        values = rows["estimate"][rows["quantity"] == quantity].to_numpy()
        density(axes, values, edges(values))
        axes.set(xlim=span(values), xlabel="estimate")


def ecdf(subject: Subject, figure: Figure) -> None:
    """A curve above the band on the left and below it on the right means too narrow a posterior."""
    every = dict(stored_ranks(subject.snapshot))
    count, named = max(map(len, every.values())), subject.wanted is not None
    labels, which = subject.pick(list(every)), "first {}"
    if len(labels) > PANELS and not named:
        labels, which = list(subject.summary["pvalue"].sort_values().index), "{} least uniform"
    points, (least, most) = np.r_[0, points_for(count), 1], band(count, LEVEL)

    def excess(counts: np.ndarray) -> np.ndarray:
        return np.r_[0, counts, count] / count - points

    title = "Distribution of the true values' ranks, less the uniform"
    for label, axes in panels(figure, first(figure, title, labels, PANELS, named, which)).items():
        words = f"holds {LEVEL:.0%} of whole curves if the fit is right"
        style = {"color": GREY, "alpha": 0.3, "linewidth": 0, "label": words}
        axes.fill_between(points, excess(least), excess(most), **style)
        counts = counts_below(every[label])
        inside = ((least <= counts) & (counts <= most)).all()
        axes.plot(points, excess(counts), color=BLUE if inside else ORANGE)
        axes.set(xlim=(0, 1), xlabel="fractional rank", ylabel="ECDF difference")
    legend(figure)


KINDS = {"items": (items, ()), "ecdf": (ecdf, ())}
