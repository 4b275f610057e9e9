"""Plots of a filter's states and weights over time."""

import numpy as np

from compstat_dist.results.plots.canvas import (
    BLUE,
    GREY,
    ORANGE,
    Figure,
    band,
    dots,
    first,
    legend,
    panels,
    single,
)
from compstat_dist.results.plots.subject import Subject

_STATES, _POINTS = 5, 2000  # panels; points of a line
_COLOURS = {"filtered": BLUE, "smoothed": ORANGE}


def states(subject: Subject, figure: Figure) -> None:
    """The observations have panels of their own, since they need not be on the states' scale."""
    take, specs = subject.snapshot.take, subject.snapshot.specs
    count = specs["filtered/mean" if "filtered/mean" in specs else "smoothed/mean"].shape[1]
    places = subject.places("observed_data", _POINTS)
    observed = subject.elements("observed_data", places, ["y"])
    labels = {f"x[{state}]": state for state in range(count)}
    wanted, title = subject.pick([*labels, *observed]), "States, with 95% bands"
    if subject.wanted is None:
        wanted = [*first(figure, title, labels, _STATES, named=False), *list(observed)[:1]]
    else:
        wanted = first(figure, title, wanted, _STATES, named=True)
    axes = panels(figure, wanted, wide=True)
    times = take("observed_data/time", places)
    for group, colour in _COLOURS.items():
        done = places[places < subject.snapshot.length(f"{group}/mean")]
        if len(done):
            at, mean, sd = (take(f"{group}/{name}", done) for name in ("time", "mean", "sd"))
            for label in filter(labels.__contains__, wanted):
                state = labels[label]
                band(axes[label], at, mean[:, state], 1.96 * sd[:, state], group, colour)
    for label, one in axes.items():
        if label in observed:
            dots(one, times, observed[label], color="black", label="observed")
        if one is not axes[wanted[0]]:
            one.sharex(axes[wanted[0]])
    figure.axes[-1].set_xlabel("time")
    legend(figure)


def ess(subject: Subject, figure: Figure) -> None:
    """A long series shows the least of each stretch, so that no collapse is thinned away."""
    times, sizes = (subject.snapshot.read(f"filtered/{name}") for name in ("time", "ess"))
    starts = np.arange(0, len(times), -(-len(times) // _POINTS))
    axes = single(figure, "Effective sample size of the particles", "time", "particles")
    axes.plot(times[starts], np.minimum.reduceat(sizes, starts), ".-", color=BLUE, linewidth=0.8)
    axes.axhline(subject.snapshot.settings["particles"], color=GREY, linewidth=1)
    axes.set_ylim(bottom=0)
