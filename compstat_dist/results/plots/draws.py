"""Plots of a posterior, however it was drawn."""

import numpy as np

from compstat_dist.models.labels import EVIDENCE_ROWS
from compstat_dist.results.plots.canvas import (
    BLUE,
    GREY,
    PANELS,
    Axes,
    Figure,
    density,
    dots,
    edges,
    first,
    grid,
    legend,
    panels,
    span,
    text,
)
from compstat_dist.results.plots.subject import Subject

FIGURES_OF_MERIT = [*EVIDENCE_ROWS, "log_likelihood", "aic", "bic"]  # on scales of their own
_PAIRS, _MOST_PAIRS, _DOTS = 5, 12, 4000  # variables by default and on request, and points
_FOREST, _COLUMN = 150, 50  # rows in all, and in one column


def marginals(subject: Subject, figure: Figure, group: str = "posterior") -> None:
    _, found = subject.sample(group)
    shown = first(figure, group.capitalize(), found, PANELS, subject.wanted is not None)
    for label, axes in panels(figure, shown).items():
        density(axes, found[label], edges(found[label]))


def prior_posterior(subject: Subject, figure: Figure) -> None:
    """The range is the posterior's, widened towards the prior's."""
    _, found = subject.sample("posterior")
    priors = subject.elements("prior", subject.places("prior", 2**16))
    labels = found if subject.wanted else sorted(found, key=lambda label: label not in priors)
    shown = first(figure, "Prior and posterior", labels, PANELS, subject.wanted is not None)
    for label, axes in panels(figure, shown).items():
        density(axes, found[label], edges(found[label]), label="posterior")
        if label in priors:
            (low, high), prior = span(found[label]), priors[label]
            reach = low - (high - low), high + (high - low)
            near = prior[(reach[0] <= prior) & (prior <= reach[1])]
            bins = edges(near) if len(near) >= 100 else np.linspace(*reach, 4)
            density(axes, prior, bins, color=GREY, alpha=0.5, label="prior", zorder=0)
    legend(figure)


def pairs(subject: Subject, figure: Figure) -> None:
    places, found = subject.sample("posterior", _DOTS)
    most = _PAIRS if subject.wanted is None else _MOST_PAIRS
    labels = first(figure, "Pairs", found, most, named=False)
    side = 4 if len(labels) == 1 else max(1.7, 6.4 / len(labels))
    axes = grid(figure, len(labels), len(labels), (side, side * 0.9), sharex="col")
    diverged = None
    if "sample_stats/diverging" in subject.snapshot:
        diverged = subject.snapshot.take("sample_stats/diverging", places)
    for (row, column), one in np.ndenumerate(axes):
        x, y = found[labels[column]], found[labels[row]]
        if column > row:
            one.remove()
        elif column == row:
            density(one, x, bins := edges(x))
            one.set_xlim(bins[0], bins[-1])
        else:
            dots(one, x, y)
            if diverged is not None and diverged.any():
                dots(one, x[diverged], y[diverged], color="red", label="divergence")
            one.set_ylim(span(y))
            one.tick_params(labelleft=column == 0)
    for label, bottom, left in zip(labels, axes[-1], axes[:, 0], strict=True):
        bottom.set_xlabel(text(label))
        bottom.locator_params("x", nbins=5 if len(labels) < 3 else 3)
        left.set_ylabel("" if left is axes[0, 0] else text(label))
    legend(figure)


def forest(subject: Subject, figure: Figure) -> None:
    """Every element on one axis, from the summary unless that would need all of the draws."""
    title = "Estimates and 95% intervals"
    if subject.length("posterior") and not subject.length("marginals"):
        _, found = subject.sample("posterior", 2**14)
        labels = first(figure, title, found, _FOREST, named=False)
        ends = {n: [found[n].mean(), *np.quantile(found[n], [0.025, 0.975])] for n in labels}
    else:
        table = subject.summary[["estimate", "lower", "upper"]]
        if subject.wanted is None and len(table.index.difference(FIGURES_OF_MERIT)):
            table = table.drop(FIGURES_OF_MERIT, errors="ignore")
        labels = first(figure, title, subject.pick(list(table.index)), _FOREST, named=False)
        ends = {label: list(table.loc[label]) for label in labels}
    columns = np.array_split(np.array(labels, object), -(-len(labels) // _COLUMN))
    (axes,) = grid(figure, 1, len(columns), (4, 0.9 + 0.17 * len(columns[0])), sharex=True)
    for one, own in zip(axes, columns, strict=True):
        (middle, low, high), places = np.array([ends[label] for label in own]).T, range(len(own))
        one.hlines(places, low, high, color=BLUE)
        one.plot(middle, places, "o", color=BLUE, markersize=4)
        one.set_yticks(places, map(text, own))
        one.set_ylim(len(columns[0]) - 0.3, -0.7)
        one.grid(axis="x", alpha=0.3)


def labelled_panels(
    subject: Subject, figure: Figure, title: str, labels: list[str]
) -> dict[int, Axes]:
    """A panel for each wanted label, keyed by the label's place in `labels`."""
    shown = first(figure, title, subject.pick(labels), PANELS, subject.wanted is not None)
    return {labels.index(label): axes for label, axes in panels(figure, shown).items()}
