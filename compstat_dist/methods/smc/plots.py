"""Plots of how sequential Monte Carlo reached its posterior."""

import numpy as np

from compstat_dist.results.plots.canvas import BLUE, ORANGE, Figure, band, grid, legend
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
    axes = grid(figure, len(curves) + 1, 1, (7, 2), sharex=True)[:, 0]
    for one, (label, values) in zip(axes, curves.items(), strict=False):
        one.plot(numbers, values, "o-", color=BLUE, markersize=4)
        one.set_ylabel(label)
        if "observation" in found:
            one.set_ylim(bottom=0)
        elif len(values):
            one.set_yscale("log")
    for name, color in (("acceptance", BLUE), ("persistence", ORANGE)):
        axes[-1].plot(numbers, found[name], "o-", color=color, markersize=4, label=name)
    axes[-1].set(xlabel="generation", ylabel="share", ylim=(0, 1.03))
    axes[-1].xaxis.get_major_locator().set_params(integer=True)
    figure.suptitle("Generations")
    legend(figure)


def evidence(subject: Subject, figure: Figure) -> None:
    """The evidence as observations come in, and what each adds: a low one surprises the model."""
    time, total, error = (
        subject.snapshot.read(f"evidence/{name}") for name in ("time", "log_evidence", "mcse")
    )
    gains, shown = np.diff(total, prepend=0), slice(None, None, -(-len(time) // _TIMES))
    seen = ~np.isnan(subject.snapshot.rows("observed_data/y", 0, len(time)))
    gains[~seen.reshape(len(time), -1).any(axis=1)] = np.nan
    upper, lower = grid(figure, 2, 1, (7, 2.2), sharex=True)[:, 0]
    band(upper, time[shown], total[shown], 2 * error[shown], "")
    upper.set_ylabel("log evidence ± 2 mcse")
    lower.plot(time, gains, "o", color=BLUE, markersize=3, rasterized=True)
    lower.set(xlabel="time", ylabel="log predictive density")
    figure.suptitle("Evidence by observation")


KINDS = {"generations": (generations, ("generations",)), "evidence": (evidence, ("evidence",))}
