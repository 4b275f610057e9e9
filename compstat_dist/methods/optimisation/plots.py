"""Plots of an optimisation."""

import numpy as np

from compstat_dist.methods.optimisation.summary import losses_of, outcome_of, sign_of
from compstat_dist.results.plots import ticks
from compstat_dist.results.plots.canvas import (
    PANELS,
    Axes,
    Figure,
    first,
    name_x,
    panels,
    single,
)
from compstat_dist.results.plots.marks import (
    BLUE,
    GREY,
    ORANGE,
    dots,
    finite,
    mark,
)
from compstat_dist.results.plots.subject import Subject
from compstat_dist.store.reader import Snapshot

_FAR = 3  # times the median's distance from the best, beyond which values would flatten the rest


def best_so_far(subject: Subject, figure: Figure) -> None:
    snapshot = subject.snapshot
    losses, sign, best = losses_of(snapshot), sign_of(snapshot), outcome_of(snapshot)
    numbers = np.arange(1, len(losses) + 1)
    axes = single(figure, "Best value so far", "evaluations", "value of the function")
    record = sign * np.fmin.accumulate(losses)
    axes.step(numbers, record, where="post", color=ORANGE, label="best so far", zorder=3)
    _values(axes, snapshot, numbers)
    if (design := snapshot.result["design"]) < len(losses):
        mark(axes, design + 0.5, "end of the Sobol start", color=GREY, linestyle=":")
    if best is not None and np.isfinite(best.sd):
        axes.axhline(best.value, color="black", ls="--", lw=1, label="best, allowing for noise")
    ticks.counts(axes.xaxis)


def evaluations(subject: Subject, figure: Figure) -> None:
    snapshot, best = subject.snapshot, outcome_of(subject.snapshot)
    bounds = {bound["name"]: bound for bound in snapshot.settings["bounds"]}
    title, named = "Value against each parameter", subject.wanted is not None
    shown = first(figure, title, subject.pick(list(bounds)), PANELS, named)
    for name, axes in panels(figure, shown).items():
        x = snapshot.read(f"evaluations/{name}")
        ticks.suit(axes.xaxis, x)
        if bounds[name]["log"]:
            ticks.logarithmic(axes.xaxis, x)
        _values(axes, snapshot, x)
        name_x(axes, name)
        axes.set_ylabel("value of the function")
        if best is not None:
            mark(axes, best.point[name], "best point", zorder=1)


def _values(axes: Axes, snapshot: Snapshot, x: np.ndarray) -> None:
    """Those off the scale, and the failures, are marked along the edge on the bad side."""
    losses, sign = losses_of(snapshot), sign_of(snapshot)
    start, known = finite(losses[: snapshot.result["design"]]), finite(losses)
    reach = np.inf
    if len(start) and (typical := max(np.median(start), np.median(known))) > known.min():
        reach = known.min() + _FAR * (typical - known.min())
    near = np.isfinite(losses) & (losses <= reach)
    dots(axes, x[near], sign * losses[near], label="evaluation")
    if near.any() and (width := np.ptp(losses[near])):
        low, high = losses[near].min() - width / 20, losses[near].max() + width / 8
        axes.set_ylim(sorted([sign * low, sign * high]))
    edge = {"transform": axes.get_xaxis_transform(), "linestyle": "", "markersize": 5}
    failed = np.isnan(losses)
    for rows, marker, color, label in (
        (~near & ~failed, "^" if sign > 0 else "v", BLUE, "off the scale"),
        (failed, "x", "black", "failed"),
    ):
        if rows.any():
            heights = np.full(rows.sum(), 0.5 + 0.47 * sign)
            axes.plot(x[rows], heights, marker=marker, color=color, label=label, **edge)


KINDS = {"best": (best_so_far, ("evaluations",)), "evaluations": (evaluations, ("evaluations",))}
