"""Plots of a study: its items side by side, and the ranks of a calibration."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from compstat_dist.methods.studies.outcomes import LEVEL
from compstat_dist.methods.studies.summary.quantities import quantities_of
from compstat_dist.methods.studies.summary.selection import study_of
from compstat_dist.results.plots import intervals, overview
from compstat_dist.results.plots.canvas import (
    MOST_PANELS,
    PANELS,
    Figure,
    Panel,
    first,
    heading,
    lay_out,
    name_panel,
    omission,
    panels,
)
from compstat_dist.results.plots.intervals import ARRAYS, Intervals
from compstat_dist.results.plots.marks import (
    BLUE,
    GREY,
    ORANGE,
    around,
    histogram,
)
from compstat_dist.results.plots.subject import Subject
from compstat_dist.results.plots.variables import Dimension, Variable, whole
from compstat_dist.results.ranks import stored_ranks
from compstat_dist.stats.uniformity import band, counts_below, points_for


def items(subject: Subject, figure: Figure) -> None:
    """The items side by side, for each quantity; but for a curve, a band for each item."""
    table, study = subject.summary, study_of(subject.snapshot)
    if table.index.nlevels == 1:
        return (_replicates if study.grid.replicates else _one_item)(subject, figure)
    if study.grid.replicates:
        flags = [one.partition("[")[0] in study.flags for one in table.index.get_level_values(1)]
        lower, upper = around(table["estimate"], table["mcse"])
        table = table.assign(
            lower=table["lower"].where(flags, lower), upper=table["upper"].where(flags, upper)
        )
    names, quantities = table.index.unique(0), table.index.unique(1)
    dimension = Dimension(study.grid.dimension, names.to_numpy(), False)
    each: list[Callable[[], Intervals]] = []
    for variable in subject.select(subject.tabulated(quantities.tolist())):
        if len(variable) > 1 and variable.is_curve(_estimates(table, names[:ARRAYS], variable)):
            each += [partial(_curve, table, variable, name) for name in names[:ARRAYS]]
        else:
            each += [partial(_across, table, dimension, label) for label in variable.labels]
    shown = [describe() for describe in each[: ARRAYS if subject.wanted is None else MOST_PANELS]]
    cut = any(one.is_curve for one in shown) and len(names) > ARRAYS
    heading(
        figure,
        "Means over the replicates" if study.grid.replicates else "Estimates",
        omission(len(shown), len(each)),
        f"Curves of the first {ARRAYS} of {len(names):,} items; sel picks another" * cut,
    )
    lay_out(figure, intervals.sections(shown))


def _estimates(table: pd.DataFrame, items: pd.Index, variable: Variable) -> np.ndarray:
    """A row an item, and a column an element."""
    rows = pd.MultiIndex.from_product([items, variable.labels])
    return table["estimate"].reindex(rows).to_numpy().reshape(len(items), -1)


def _across(table: pd.DataFrame, items: Dimension, quantity: str) -> Intervals:
    rows = table.xs(quantity, level=1).reindex(items.keys)
    return intervals.of_table(whole(quantity, items), rows)


def _curve(table: pd.DataFrame, variable: Variable, item: object) -> Intervals:
    own = replace(variable, name=f"{variable.name} of {item}", start=0)
    rows = table.xs(item, level=0).reindex(variable.labels)
    return intervals.of_table(own, rows)._replace(is_curve=True)


def _one_item(subject: Subject, figure: Figure) -> None:
    variables = subject.tabulated(subject.summary.index.tolist())
    describe = partial(intervals.of_table, table=subject.summary)
    overview.estimates(subject, figure, "Estimates", variables, describe)


def _replicates(subject: Subject, figure: Figure) -> None:
    study = study_of(subject.snapshot)

    def panels_of(quantities: list[Variable]) -> list[Panel]:
        each = {one.labels[0]: rows["quantity"] == one.labels[0] for one in quantities}
        estimates = rows["estimate"].to_numpy()
        return [partial(histogram, values=estimates[own], name=name) for name, own in each.items()]

    rows = quantities_of(subject.snapshot, study, study.answered, LEVEL)
    variables = subject.tabulated(subject.summary.index.tolist())
    describe = partial(intervals.of_table, table=subject.summary)
    overview.distributions(subject, figure, "Over the replicates", variables, describe, panels_of)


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
        color, dashes, verdict = (BLUE, "-", "stays in") if inside else (ORANGE, "--", "leaves")
        axes.plot(points, excess(counts), dashes, color=color, label=f"{verdict} the band")
        name_panel(axes, label)
        axes.set(xlim=(0, 1), xlabel="fractional rank", ylabel="ECDF difference")


KINDS = {"items": (items, ()), "ecdf": (ecdf, ())}
