"""Plots of INLA's marginals and effects."""

import numpy as np

from compstat_dist.results.plots.canvas import (
    BLUE,
    GREY,
    PANELS,
    Figure,
    band,
    first,
    legend,
    panels,
    text,
)
from compstat_dist.results.plots.draws import labelled_panels
from compstat_dist.results.plots.subject import Subject

_TAIL = 5e-4  # of a marginal, left out on each side
_NAMED_LEVELS, _SEPARATE_LEVELS = 25, 100  # that fit an axis as labels, and as separate bars


def marginals(subject: Subject, figure: Figure) -> None:
    names = ("quantity", "probability", "x", "density")
    labels, levels, x, density = (subject.snapshot.read(f"marginals/{name}") for name in names)
    body = abs(levels - 0.5) < 0.5 - _TAIL
    for row, axes in labelled_panels(
        subject, figure, "Posterior marginals", labels.tolist()
    ).items():
        ends = np.interp([0.025, 0.975], levels, x[row])
        inner = np.unique(x[row].clip(*ends))
        heights = np.interp(inner, x[row], density[row])
        axes.plot(x[row, body], density[row, body], color=BLUE)
        axes.fill_between(inner, heights, color=BLUE, alpha=0.3, linewidth=0, label="95% interval")
        axes.set(yticks=[], ylim=(0, None))
        axes.spines["left"].set_visible(False)
    legend(figure)


def effects(subject: Subject, figure: Figure) -> None:
    """Levels that are few, or are names, stand apart; a long run of numbers is joined."""
    stored = subject.snapshot.names("effects")
    columns = [name.removesuffix("_skewness") for name in stored if name.endswith("_skewness")]
    title = "Effects: mean ± 1.96 sd"
    shown = first(figure, title, subject.pick(columns), PANELS // 2, subject.wanted is not None)
    for column, axes in panels(figure, shown, wide=True).items():
        names = (f"effects/{column}_{name}" for name in ("level", "mean", "sd"))
        levels, mean, sd = map(subject.snapshot.read, names)
        numbers = levels.dtype.kind in "iuf"
        x = levels if numbers else np.arange(len(levels))
        if len(levels) > _SEPARATE_LEVELS and numbers:
            band(axes, x, mean, 1.96 * sd, "")
        else:
            size = min(4, 40 / len(levels) ** 0.5)
            axes.vlines(x, mean - 1.96 * sd, mean + 1.96 * sd, color=BLUE, alpha=0.5, lw=size / 3)
            axes.plot(x, mean, "o", color=BLUE, markersize=size)
        if not numbers:
            step = -(-len(levels) // _NAMED_LEVELS)
            ticks = list(map(text, levels[::step]))
            crowded = len(ticks) * max(map(len, ticks)) > 50
            axes.set_xticks(x[::step], ticks, rotation=90 * crowded)
        axes.axhline(0, color=GREY, linewidth=0.5)


KINDS = {"marginals": (marginals, ("marginals",)), "effects": (effects, ("effects",))}
