"""Plots of a bootstrap's or a test's replicates."""

from functools import partial

import numpy as np

from compstat_dist.results.plots import intervals, overview, ticks
from compstat_dist.results.plots.canvas import (
    PANELS,
    Axes,
    Figure,
    Panel,
    Section,
    first,
    lay_out,
    name_panel,
    tiled,
)
from compstat_dist.results.plots.marks import (
    GREY,
    finite,
    histogram,
    mark,
)
from compstat_dist.results.plots.subject import Subject
from compstat_dist.results.plots.variables import Variable, variables_in
from compstat_dist.results.rounding import pvalue_bound

_LEAST_LIKELY, _PVALUE_BINS = 9, 20  # of many outputs, those with a panel; bins for all


def _replicates(subject: Subject, outputs: np.ndarray) -> np.ndarray:
    return subject.draws("replicates/statistic", outputs, 2**17)


def bootstrap(subject: Subject, figure: Figure) -> None:
    def draw(output: int, label: str, values: np.ndarray, axes: Axes) -> None:
        histogram(axes, values, label, label="replicates")
        row = subject.summary.iloc[output]
        mark(axes, row["estimate"], "estimate")
        for end in ("lower", "upper"):
            mark(axes, row[end], "95% interval", linestyle="--", linewidth=1)

    def panels(elements: list[Variable]) -> list[Panel]:
        outputs = np.hstack([one.start + one.places for one in elements])
        each = zip(outputs, elements, _replicates(subject, outputs).T, strict=True)
        return [partial(draw, output, one.labels[0], values) for output, one, values in each]

    variables = variables_in(subject.snapshot.read("original/output").tolist())
    describe = partial(intervals.of_table, table=subject.summary)
    overview.distributions(subject, figure, "Bootstrap distribution", variables, describe, panels)


def null(subject: Subject, figure: Figure) -> None:
    """Of many outputs it shows all the p-values, and the outputs with the smallest."""
    labels = subject.snapshot.read("original/output").tolist()
    observed, pvalues = subject.summary["estimate"].to_numpy().reshape(-1, 2).T
    title, named = "Distribution under the null hypothesis", subject.wanted is not None
    many = len(labels) > PANELS and not named
    if many:
        ordered = [labels[place] for place in np.lexsort([-abs(observed), pvalues])]
        shown = first(figure, title, ordered, _LEAST_LIKELY, named, "{} smallest p-values")
    else:
        shown = first(figure, title, subject.pick(labels), PANELS, named)
    outputs = np.array([labels.index(label) for label in shown])
    replicates = dict(zip(outputs, _replicates(subject, outputs).T, strict=True))

    def draw(output: int, axes: Axes) -> None:
        histogram(axes, replicates[output], labels[output], label="replicates")
        mark(axes, observed[output], "observed")
        if np.isfinite(pvalues[output]):
            bound = pvalue_bound(pvalues[output], subject.summary["mcse"].iloc[2 * output + 1])
            name_panel(
                axes,
                f"p {bound or f'= {pvalues[output]:.2g}'}" + " (unadjusted)" * (len(labels) > 1),
            )

    each = tiled([partial(draw, output) for output in outputs])
    lay_out(figure, [Section([partial(_pvalues, finite(pvalues))] * many, 1, 2.0), each])


def _pvalues(pvalues: np.ndarray, axes: Axes) -> None:
    counts, bins = np.histogram(pvalues, _PVALUE_BINS, (0, 1))
    axes.stairs(counts, bins, fill=True, color=GREY, alpha=0.6)
    words = "expected if no null is false"
    axes.axhline(counts.mean(), color="black", linestyle="--", linewidth=1, label=words)
    axes.set(xlim=(0, 1), xlabel="unadjusted p-value", ylabel="outputs", label="pvalues")
    ticks.counts(axes.yaxis)


KINDS = {"bootstrap": (bootstrap, ("replicates",)), "null": (null, ("replicates",))}
