"""Plots of bootstraps, tests, integrals and cross-validation."""

from collections.abc import Iterator

import numpy as np

from compstat_dist.results.plots.canvas import (
    ORANGE,
    PANELS,
    Axes,
    Figure,
    band,
    density,
    dots,
    edges,
    first,
    legend,
    mark,
    panels,
    single,
    text,
)
from compstat_dist.results.plots.subject import Subject

_CLASSES = 20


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


def convergence(subject: Subject, figure: Figure) -> None:
    read, labels = subject.snapshot.read, list(subject.summary.index)
    draws = read("trace/draws")
    estimates, errors = (read(f"trace/{n}").reshape(len(draws), -1) for n in ("estimate", "mcse"))
    shown = first(
        figure,
        "Running estimate, with its 95% band",
        subject.pick(labels),
        PANELS,
        bool(subject.wanted),
    )
    for label, axes in panels(figure, shown).items():
        middle, margin = estimates[:, labels.index(label)], 1.96 * errors[:, labels.index(label)]
        band(axes, draws, middle, margin, "estimate")
        axes.set(xscale="log", xlabel="draws")
    legend(figure)


def predictions(subject: Subject, figure: Figure) -> None:
    snapshot = subject.snapshot
    places = subject.places("predictions", 10_000)
    predicted, rows = (snapshot.take(f"predictions/{n}", places) for n in ("prediction", "row"))
    kept, observed = (snapshot.read(f"observed_data/{name}") for name in ("row", "y"))
    observed = observed[np.searchsorted(kept, rows)]
    axes = single(figure, "Held-out predictions", "predicted", "observed")
    if predicted.dtype.kind == "f" and "predictions/correct" not in snapshot:
        dots(axes, predicted, observed)
        middle = float(np.median(observed))
        axes.axline((middle, middle), slope=1, color=ORANGE, linewidth=1)
        return
    classes, codes = np.unique([predicted.ravel(), observed.ravel()], return_inverse=True)
    counts = np.zeros((len(classes), len(classes)))
    np.add.at(counts, tuple(codes.reshape(2, -1)[::-1]), 1)
    figure.colorbar(axes.imshow(counts / counts.sum(), "Blues", vmin=0), label="share")
    if len(classes) <= _CLASSES:
        axes.set_xticks(range(len(classes)), map(text, classes), rotation=90 * (len(classes) > 5))
        axes.set_yticks(range(len(classes)), map(text, classes))
