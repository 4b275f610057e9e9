"""Plots of a bootstrap's or a test's replicates."""

from collections.abc import Iterator

import numpy as np

from compstat_dist.results.plots.canvas import (
    PANELS,
    Axes,
    Figure,
    density,
    edges,
    first,
    legend,
    mark,
    panels,
)
from compstat_dist.results.plots.subject import Subject


def _histograms(subject: Subject, figure: Figure, title: str) -> Iterator[tuple[int, Axes]]:
    """Each shown output's number, and the panel with its replicates."""
    labels = subject.snapshot.read("original/output").tolist()
    places = subject.places("replicates", 2**17)
    columns = list(subject.elements("replicates", places, ["statistic"]).values())
    shown = first(figure, title, subject.pick(labels), PANELS, subject.wanted is not None)
    for label, axes in panels(figure, shown).items():
        values = columns[output := labels.index(label)]
        density(axes, values, edges(values), label="replicates")
        yield output, axes
    legend(figure)


def bootstrap(subject: Subject, figure: Figure) -> None:
    for output, axes in _histograms(subject, figure, "Bootstrap distribution"):
        row = subject.summary.iloc[output]
        mark(axes, row["estimate"], "estimate")
        for end in ("lower", "upper"):
            mark(axes, row[end], "95% interval", color="black", linestyle="--", linewidth=1)


def null(subject: Subject, figure: Figure) -> None:
    for output, axes in _histograms(subject, figure, "Distribution under the null hypothesis"):
        observed, pvalue = subject.summary["estimate"].iloc[2 * output : 2 * output + 2]
        mark(axes, observed, "observed")
        if np.isfinite(pvalue):
            axes.set_title(f"{axes.get_title()}: p = {pvalue:.2g}", fontsize=10)


KINDS = {"bootstrap": (bootstrap, ("replicates",)), "null": (null, ("replicates",))}
