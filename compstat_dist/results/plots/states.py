"""Plots of a filter's states and weights over time."""

import numpy as np

from compstat_dist.results.plots import ticks
from compstat_dist.results.plots.canvas import Figure, first, name_y, panels, single
from compstat_dist.results.plots.marks import BLUE, GREY, OBSERVED, around, band, dots, remark
from compstat_dist.results.plots.subject import Subject
from compstat_dist.results.plots.variables import whole

_STATES, _POINTS = 5, 2000  # panels; points of a line


def states(subject: Subject, figure: Figure) -> None:
    """The observations have panels of their own, since they need not be on the states' scale."""
    take = subject.snapshot.take
    groups = [group for group in ("filtered", "smoothed") if subject.length(group)]
    variable = whole("x", *subject.dimensions(f"{groups[0]}/mean"))
    places = subject.places("observed_data", _POINTS)
    observed = subject.elements("observed_data", places, ["y"])
    labels = {label: state for state, label in enumerate(variable.labels)}
    wanted, title = subject.pick([*labels, *observed]), "States over time"
    if subject.wanted is None:
        wanted = [*first(figure, title, labels, _STATES, named=False), *list(observed)[:1]]
    else:
        wanted = first(figure, title, wanted, _STATES, named=True)
    axes = panels(figure, wanted, wide=True)
    times = take("observed_data/time", places)
    for group in groups:
        colour, words = BLUE if group == groups[-1] else GREY, f"{group} mean and 95% band"
        done = places[places < subject.snapshot.length(f"{group}/mean")]
        if len(done):
            at, mean, sd = (take(f"{group}/{name}", done) for name in ("time", "mean", "sd"))
            for label in filter(labels.__contains__, wanted):
                middle = mean[:, labels[label]]
                band(axes[label], at, middle, around(middle, sd[:, labels[label]]), words, colour)
    for label, one in axes.items():
        if label in observed:
            dots(one, times, observed[label], **OBSERVED)
            ticks.suit(one.yaxis, observed[label])
            if not np.isfinite(observed[label]).any():
                remark(one, "not observed")
        if one is not axes[wanted[0]]:
            one.sharex(axes[wanted[0]])
        one.set_xlabel("time")
        name_y(one, label)
        ticks.suit(one.xaxis, times)


def ess(subject: Subject, figure: Figure) -> None:
    """A long series shows the least of each stretch, so that no collapse is thinned away."""
    times, sizes = (subject.snapshot.read(f"filtered/{name}") for name in ("time", "ess"))
    starts = np.arange(0, len(times), -(-len(times) // _POINTS))
    axes = single(figure, "Effective sample size of the particles", "time", "particles")
    words = "effective sample size" + ", least of each stretch" * (len(starts) < len(times))
    axes.plot(times[starts], np.minimum.reduceat(sizes, starts), color=BLUE, lw=0.8, label=words)
    count = subject.snapshot.settings["particles"]
    axes.axhline(count, color="black", linestyle="--", linewidth=1, label="all particles")
    ticks.suit(axes.xaxis, times)
    ticks.counts(axes.yaxis)
    axes.set_ylim(bottom=0)
