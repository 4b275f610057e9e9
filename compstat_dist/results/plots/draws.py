"""Plots of a posterior's elements against their priors, and against each other."""

import numpy as np

from compstat_dist.results.plots import ticks
from compstat_dist.results.plots.canvas import PAGE, PANELS, Axes, Figure, first, grid, panels
from compstat_dist.results.plots.marks import ORANGE, density, dots, edges, histogram, span
from compstat_dist.results.plots.subject import Subject
from compstat_dist.results.plots.text import text

_PAIRS, _MOST_PAIRS, _DOTS = 5, 12, 4000  # variables by default and on request, and points


def prior_posterior(subject: Subject, figure: Figure) -> None:
    """The range is the posterior's, widened towards the prior's."""
    _, found = subject.sample("posterior", room=PANELS)
    priors = subject.elements("prior", subject.places("prior", 2**16))
    labels = found if subject.wanted else sorted(found, key=lambda label: label not in priors)
    shown = first(figure, "Prior and posterior", labels, PANELS, subject.wanted is not None)
    for label, axes in panels(figure, shown).items():
        histogram(axes, found[label], label, label="posterior")
        if label in priors:
            (low, high), prior = span(found[label]), priors[label]
            reach = low - (high - low), high + (high - low)
            near = prior[(reach[0] <= prior) & (prior <= reach[1])]
            bins = edges(near) if len(near) >= 100 else np.linspace(*reach, 4)
            outline = {"fill": False, "color": "black", "alpha": 1, "baseline": None}
            density(axes, prior, bins, label="prior", **outline)


def pairs(subject: Subject, figure: Figure) -> None:
    places, found = subject.sample("posterior", _DOTS, _PAIRS)
    most = _PAIRS if subject.wanted is None else _MOST_PAIRS
    labels = first(figure, "Posterior draws in pairs", found, most, named=False)
    side = 4.5 if len(labels) == 1 else float(np.clip(PAGE / len(labels), 1.44, 2.6))
    axes = grid(figure, len(labels), len(labels), (side, side * 0.9), sharex="col")
    diverged = None
    if "sample_stats/diverging" in subject.snapshot:
        diverged = subject.snapshot.take("sample_stats/diverging", places)
    for (row, column), one in np.ndenumerate(axes):
        x, y = found[labels[column]], found[labels[row]]
        if column > row:
            one.remove()
            continue
        one.set(xlabel=text(labels[column], 16, 3), ylabel=text(labels[row], 16, 3))
        if column == row:
            density(one, x, bins := edges(x))
            ticks.suit(one.xaxis, x)
            one.set(xlim=_padded(bins), ylabel="density", yticks=[])
        else:
            dots(one, x, y)
            if diverged is not None and diverged.any():
                cross = {"marker": "X", "markersize": 5, "alpha": 0.9, "color": ORANGE}
                dots(one, x[diverged], y[diverged], label="divergence", **cross)
            one.set_ylim(_padded(edges(y)))
            ticks.suit(one.yaxis, y)
            one.tick_params(labelleft=column == 0)
            one.yaxis.label.set_visible(column == 0)
            one.yaxis.get_offset_text().set_visible(column == 0)
        one.xaxis.label.set_visible(row == len(labels) - 1)


def _padded(bins: np.ndarray) -> tuple[float, float]:
    margin = (bins[-1] - bins[0]) / 30
    return bins[0] - margin, bins[-1] + margin


def labelled_panels(
    subject: Subject, figure: Figure, title: str, labels: list[str]
) -> dict[int, Axes]:
    """A panel for each wanted label, keyed by the label's place in `labels`."""
    shown = first(figure, title, subject.pick(labels), PANELS, subject.wanted is not None)
    return {labels.index(label): axes for label, axes in panels(figure, shown).items()}
