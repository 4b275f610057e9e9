"""Plots of ABC: distances, kept simulations, and the descent of ABC-SMC."""

import numpy as np

from compstat_dist.results.families import summary_module
from compstat_dist.results.plots import ticks
from compstat_dist.results.plots.canvas import (
    PANELS,
    Figure,
    first,
    name_y,
    panels,
    stacked,
)
from compstat_dist.results.plots.marks import (
    BLUE,
    GREY,
    ORANGE,
    dots,
    mark,
    span,
)
from compstat_dist.results.plots.predictive import predictive
from compstat_dist.results.plots.subject import Elements, Subject

_DOTS, _SEARCHED = 3000, 2**16  # points drawn, and rows searched for near misses
_BEYOND = 3  # times ε, up to which rejected simulations are shown
_MISSES = {"candidates": "candidate_stats/distance", "populations": "population_stats/distance"}


def distance(subject: Subject, figure: Figure) -> None:
    """Adjusted draws are shown as they were simulated, since it is those that had a distance."""
    snapshot = subject.snapshot
    epsilon = summary_module(snapshot).evidence_basis(snapshot)["epsilon"]
    group, stats, title = "posterior", "sample_stats", "Draws against their distance"
    if snapshot.settings["adjust"]:
        group, stats, title = "unadjusted", "unadjusted_stats", f"{title}, before adjustment"
    names = [name for name in snapshot.names(group) if name != "log_weight"]
    found = subject.elements(group, places := subject.places(group, _DOTS), names)
    distances = snapshot.take(f"{stats}/distance", places)
    far, misses = _near_misses(subject, epsilon)
    shown = first(figure, title, subject.pick(list(found)), PANELS, subject.wanted is not None)
    for label, axes in panels(figure, shown).items():
        dots(axes, distances, found[label], label="kept")
        values = found[label].ravel()
        if label in misses:
            dots(axes, far, misses[label], color=GREY, marker="s", label="some of those rejected")
            values = np.append(values, misses[label])
        mark(axes, epsilon, f"ε = {epsilon:.4g}")
        low, high = span(values)
        axes.set_ylim(low - (high - low) / 20, high + (high - low) / 20)
        axes.set_xlabel("distance")
        name_y(axes, label)
        ticks.suit(axes.yaxis, values)


def _near_misses(subject: Subject, epsilon: float) -> tuple[np.ndarray, Elements]:
    """Distances and parameters a little beyond ε, if the store has any in the same unit."""
    for group, path in _MISSES.items():
        if subject.length(group) and subject.snapshot.settings["distance"] != "adaptive":
            distances = subject.snapshot.take(path, places := subject.places(group, _SEARCHED))
            rows = np.flatnonzero((epsilon < distances) & (distances <= _BEYOND * epsilon))
            if len(rows := rows[:: 1 + len(rows) // _DOTS]):
                return distances[rows], subject.elements(group, places[rows])
    return np.empty(0), {}


def tolerance(subject: Subject, figure: Figure) -> None:
    read = subject.snapshot.read
    epsilons, rates = read("generations/epsilon"), read("generations/acceptance")
    numbers = np.arange(len(epsilons))
    upper, lower = stacked(figure, "Tolerance and acceptance rate", 2, "generation")
    style = {"marker": "o", "markersize": min(5, 30 / len(numbers) ** 0.5), "color": BLUE}
    upper.plot(numbers, epsilons, **style)
    lower.plot(numbers, rates, **style)
    if subject.length("evidence"):
        final = read("evidence/epsilon")[0]
        upper.plot(len(numbers), final, "D", color=ORANGE, label=f"final ε = {final:.4g}")
        epsilons = np.append(epsilons, final)
    ticks.counts(lower.xaxis)
    for axes, values in ((upper, epsilons), (lower, rates)):
        positive = values[values > 0]
        if not len(positive) or positive.max() < 20 * positive.min():
            axes.set_ylim(bottom=-0.04 * axes.get_ylim()[1])
        elif len(positive) == len(values):
            ticks.logarithmic(axes.yaxis, values)
        else:
            axes.set_yscale("symlog", linthresh=positive.min())
    upper.set_ylabel("tolerance ε")
    lower.set_ylabel("share of simulations\nwithin the previous ε")


def accepted(subject: Subject, figure: Figure) -> None:
    """They look better than fresh predictions would, so the title does not call this a check."""
    predictive(subject, figure, title="Simulations accepted as near the data", whole_title=True)


KINDS = {
    "predictive": (accepted, ("posterior_predictive",)),
    "distance": (distance, ("posterior",)),
    "tolerance": (tolerance, ("generations",)),
}
