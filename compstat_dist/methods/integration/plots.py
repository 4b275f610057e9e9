"""The plot of an integral's running estimate."""

from compstat_dist.results.plots.canvas import (
    PANELS,
    Figure,
    band,
    first,
    legend,
    panels,
)
from compstat_dist.results.plots.subject import Subject


def convergence(subject: Subject, figure: Figure) -> None:
    read, labels = subject.snapshot.read, list(subject.summary.index)
    draws = read("trace/draws")
    estimates, errors = (read(f"trace/{n}").reshape(len(draws), -1) for n in ("estimate", "mcse"))
    shown = first(
        figure,
        "Running estimate, with its 95% band",
        subject.pick(labels),
        PANELS,
        bool(subject.wanted),
    )
    for label, axes in panels(figure, shown).items():
        middle, margin = estimates[:, labels.index(label)], 1.96 * errors[:, labels.index(label)]
        band(axes, draws, middle, margin, "estimate")
        axes.set(xscale="log", xlabel="draws")
    legend(figure)


KINDS = {"convergence": (convergence, ("trace",))}
