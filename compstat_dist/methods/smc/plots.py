"""Plots of how sequential Monte Carlo reached its posterior."""

import numpy as np

from compstat_dist.results.plots import ticks
from compstat_dist.results.plots.canvas import (
    Figure,
    stacked,
)
from compstat_dist.results.plots.marks import (
    BLUE,
    ORANGE,
    around,
    band,
)
from compstat_dist.results.plots.subject import Subject

_TIMES = 4000  # the most that are drawn


def generations(subject: Subject, figure: Figure) -> None:
    """The target of each generation after the prior's, and how well its chains moved."""
    snapshot = subject.snapshot
    found = {n: snapshot.read(f"generations/{n}")[1:] for n in snapshot.names("generations")}
    numbers = np.arange(1, 1 + len(found["beta"]))
    if "observation" in found:
        seen = found["observation"] + found["beta"]
        curves = {"observations taken in": seen, "state particles": found["particles"]}
    else:
        curves = {"power of the likelihood": found["beta"]}
    axes = stacked(figure, "Generations", len(curves) + 1, "generation")
    for one, (label, values) in zip(axes, curves.items(), strict=False):
        one.plot(numbers, values, "o-", color=BLUE, markersize=4)
        one.set_ylabel(label)
        if "observation" in found:
            one.set_ylim(bottom=0)
            ticks.counts(one.yaxis)
        else:
            ticks.logarithmic(one.yaxis, values[values > 0])
    for name, style, color in (("acceptance", "o-", BLUE), ("persistence", "s--", ORANGE)):
        axes[-1].plot(numbers, found[name], style, color=color, markersize=4, label=name)
    axes[-1].set(ylabel="mixing of the moves", ylim=(0, 1.03))
    ticks.counts(axes[-1].xaxis)


def evidence(subject: Subject, figure: Figure) -> None:
    """The evidence as observations come in, and what each adds: a low one surprises the model."""
    time, total, error = (
        subject.snapshot.read(f"evidence/{name}") for name in ("time", "log_evidence", "mcse")
    )
    gains, shown = np.diff(total, prepend=0), slice(None, None, -(-len(time) // _TIMES))
    seen = ~np.isnan(subject.snapshot.rows("observed_data/y", 0, len(time)))
    gains[~seen.reshape(len(time), -1).any(axis=1)] = np.nan
    upper, lower = stacked(figure, "Evidence by observation", 2, "time")
    ends = around(total[shown], error[shown])
    band(upper, time[shown], total[shown], ends, "estimate and 95% Monte Carlo band")
    upper.set_ylabel("log evidence")
    ticks.suit(lower.xaxis, time)
    lower.plot(time, gains, "o", color=BLUE, markersize=3, rasterized=True)
    lower.set_ylabel("log predictive density")


KINDS = {"generations": (generations, ("generations",)), "evidence": (evidence, ("evidence",))}
