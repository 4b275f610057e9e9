"""Plots of what is computed without drawing: INLA's marginals and effects, and profiles."""

import numpy as np

from compstat_dist.results.plots.canvas import (
    BLUE,
    GREY,
    ORANGE,
    PANELS,
    Axes,
    Figure,
    band,
    first,
    legend,
    mark,
    panels,
    text,
)
from compstat_dist.results.plots.subject import Subject
from compstat_dist.stats.profiles import profile_end

_TAIL = 5e-4  # of a marginal, left out on each side
_NAMED_LEVELS, _SEPARATE_LEVELS = 25, 100
_ROOTS = np.linspace(0, 3.3, 34)  # of the deviance, at which a profile is drawn


def _panels(subject: Subject, figure: Figure, title: str, labels: list[str]) -> dict[int, Axes]:
    """By the labels' numbers."""
    shown = first(figure, title, subject.pick(labels), PANELS, subject.wanted is not None)
    return {labels.index(label): axes for label, axes in panels(figure, shown).items()}


def marginals(subject: Subject, figure: Figure) -> None:
    names = ("quantity", "probability", "x", "density")
    labels, levels, x, density = (subject.snapshot.read(f"marginals/{name}") for name in names)
    body = abs(levels - 0.5) < 0.5 - _TAIL
    for row, axes in _panels(subject, figure, "Posterior marginals", labels.tolist()).items():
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


def profile(subject: Subject, figure: Figure) -> None:
    read = subject.snapshot.read
    labels, estimates, sds = (read(f"fit/{name}") for name in ("quantity", "estimate", "sd"))
    names = ("quantity", "upper", "value", "log_likelihood", "slope")
    quantity, upper, value, height, slope = (read(f"profile/{name}") for name in names)
    fall, falls = read("optima/log_likelihood")[0] - height, _ROOTS**2 / 2
    title = "Profile log-likelihood, below its maximum"
    for row, axes in _panels(subject, figure, title, labels.tolist()).items():
        for side in (False, True):
            own = (quantity == row) & (upper == side)
            knots = np.r_[estimates[row], value[own]], np.r_[0, fall[own]], np.r_[0, -slope[own]]
            x = np.array([profile_end(*knots, root) for root in _ROOTS])
            x[0] = estimates[row]
            # Past the last crossing the profile has levelled off or met a bound: follow its knots.
            inside = np.isfinite(knots[0]) & (knots[1] <= falls[-1])
            crossed = np.isfinite(x) & (falls <= knots[1][np.isfinite(knots[1])].max())
            points = np.r_[x[crossed], knots[0][inside]], -np.r_[falls[crossed], knots[1][inside]]
            order = np.argsort(points[0])
            axes.plot(points[0][order], points[1][order], color=BLUE, label="profile")
        limits = axes.get_xlim()
        roots = np.r_[-_ROOTS[::-1], _ROOTS]
        normal = estimates[row] + sds[row] * roots, -(roots**2) / 2
        axes.plot(*normal, ":", color=GREY, label="normal approximation")
        mark(axes, estimates[row], "estimate", linewidth=1, color=ORANGE)
        axes.axhline(-(1.96**2) / 2, color="black", linestyle="--", lw=1, label="95% interval")
        axes.set(xlim=limits, ylim=(-falls[-1], 0.3))
    legend(figure)
