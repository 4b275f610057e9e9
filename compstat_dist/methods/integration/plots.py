"""The plot of an integral's running estimate."""

from functools import partial

from compstat_dist.results.plots import ticks
from compstat_dist.results.plots.canvas import Figure, name_y
from compstat_dist.results.plots.draws import labelled_panels
from compstat_dist.results.plots.marks import around, band
from compstat_dist.results.plots.overview import forest
from compstat_dist.results.plots.subject import Subject


def convergence(subject: Subject, figure: Figure) -> None:
    read, labels = subject.snapshot.read, list(subject.summary.index)
    draws = read("trace/draws")
    estimates, errors = (read(f"trace/{n}").reshape(len(draws), -1) for n in ("estimate", "mcse"))
    for place, axes in labelled_panels(subject, figure, "Running estimate", labels).items():
        middle = estimates[:, place]
        band(axes, draws, middle, around(middle, errors[:, place]), "estimate and 95% band")
        ticks.counts(axes.xaxis)
        ticks.logarithmic(axes.xaxis, draws)
        axes.set_xlabel("draws")
        name_y(axes, labels[place])


KINDS = {"convergence": (convergence, ("trace",)), "forest": (partial(forest, guess=True), ())}
