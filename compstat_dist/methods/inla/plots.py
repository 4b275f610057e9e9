"""Plots of INLA's marginals and effects."""

from dataclasses import replace

import numpy as np
from matplotlib.tri import LinearTriInterpolator, Triangulation

from compstat_dist.methods.inla.cox import BASELINE
from compstat_dist.methods.inla.recipes import EffectRecipe, recipes_in
from compstat_dist.results.plots import overview
from compstat_dist.results.plots.canvas import (
    PAGE,
    Axes,
    Figure,
    colour_bar,
    grid,
    heading,
    name_panel,
    name_x,
    name_y,
    panels,
)
from compstat_dist.results.plots.draws import labelled_panels
from compstat_dist.results.plots.intervals import Intervals
from compstat_dist.results.plots.marks import BLUE, GREY, around, dots
from compstat_dist.results.plots.subject import Subject
from compstat_dist.results.plots.variables import Dimension, Variable, whole
from compstat_dist.stats import uniformity
from compstat_dist.store.reader import Snapshot

_TAIL = 5e-4  # of a marginal, left out on each side
_FAINT = 2e-3  # of its usual density, below which a long tail is left out too
_SMOOTH = ("RW1", "RW2", "AR1")  # the effects whose levels lie along a line
_PIXELS, _MARKED = 300, 1000  # along a side of a map; the most places that are marked on it


def marginals(subject: Subject, figure: Figure) -> None:
    names = ("quantity", "probability", "x", "density")
    labels, levels, x, density = (subject.snapshot.read(f"marginals/{name}") for name in names)
    body, central = (abs(levels - 0.5) < 0.5 - tail for tail in (_TAIL, 0.02))
    for row, axes in labelled_panels(
        subject, figure, "Posterior marginals", labels.tolist()
    ).items():
        ends = np.interp([0.025, 0.975], levels, x[row])
        inner = np.unique(x[row].clip(*ends))
        heights = np.interp(inner, x[row], density[row])
        shown = central | (body & (density[row] > _FAINT * np.median(density[row, central])))
        axes.plot(x[row, shown], density[row, shown], color=BLUE)
        axes.fill_between(inner, heights, color=BLUE, alpha=0.3, linewidth=0, label="95% interval")
        axes.set(ylim=(0, None), ylabel="density")
        name_x(axes, labels[row])


def effects(subject: Subject, figure: Figure) -> None:
    """A random walk or an autoregression is a band. The levels of other effects are categories."""
    read, described = subject.snapshot.read, subject.snapshot.settings["effects"]
    stored = subject.snapshot.names("effects")
    walks = [one.name for one in recipes_in(subject.snapshot.result) if one.kind == BASELINE]
    variables = []
    for name in (one.removesuffix("_skewness") for one in stored if one.endswith("_skewness")):
        smooth = name in walks or any(f"{kind}({name})" in described for kind in _SMOOTH)
        axis = "start of the interval" if name in walks else name
        dimensions = [Dimension(axis, read(f"effects/{name}_level"), smooth)]
        if (terms := f"effects/{name}_term") in subject.snapshot:
            dimensions.append(Dimension("term", read(terms), False))
        variables.append(whole(name, *dimensions))

    def describe(variable: Variable) -> Intervals:
        mean, sd = (
            read(f"effects/{variable.name}_{n}").ravel()[variable.places] for n in ("mean", "sd")
        )
        if len(variable) > 1 and len(variable.dimensions) == 1:  # the others need their own names
            variable = replace(variable, name="effect")
        ends = around(mean, sd)
        return Intervals(variable, mean, *ends, variable.is_curve(), "mean", baseline=0)

    overview.estimates(subject, figure, "Effects: mean ± 1.96 sd", variables, describe)


def maps(subject: Subject, figure: Figure) -> None:
    """The mean and the sd of each Matérn field, over the bounding box of its places."""
    fields = {one.name: one for one in recipes_in(subject.snapshot.result) if one.kind == "Matern"}
    names = subject.pick(list(fields))
    heading(figure, "Posterior mean and sd of the field")
    for name, pair in zip(names, grid(figure, len(names), 2, (PAGE / 2, 2.5)), strict=True):
        _map(subject.snapshot, fields[name], figure, pair)


def _map(snapshot: Snapshot, field: EffectRecipe, figure: Figure, pair: list[Axes]) -> None:
    numbers = map(snapshot.result["columns"].index, field.columns)
    places = np.array([_numbers(snapshot, f"constant_data/column_{number}") for number in numbers])
    margin = np.maximum(field.edge, (field.diameter / 5 - np.ptp(places, axis=1)) / 2)
    low, high = places.min(axis=1) - margin, places.max(axis=1) + margin
    nodes, triangles = (snapshot.read(f"fields/{field.name}_{n}") for n in ("nodes", "triangles"))
    x, y = ((nodes - low) / field.diameter).T
    mesh = Triangulation(x, y, triangles)
    pixels = np.meshgrid(*(np.linspace(0, side / field.diameter, _PIXELS) for side in high - low))
    for axes, key in zip(pair, ("mean", "sd"), strict=True):
        values = LinearTriInterpolator(mesh, snapshot.read(f"fields/{field.name}_{key}"))(*pixels)
        limit = abs(values).max()
        style = {"cmap": "RdBu_r", "vmin": -limit, "vmax": limit} if key == "mean" else {}
        extent = low[0], high[0], low[1], high[1]
        image = axes.imshow(values, origin="lower", extent=extent, **style)
        if key == "sd" and (marked := np.unique(places, axis=1)).shape[1] <= _MARKED:
            dots(
                axes,
                *marked,
                color="white",
                mec="black",
                mew=0.3,
                markersize=2,
                label="places of the data",
            )
        colour_bar(figure, image, [axes], f"posterior {key}")
        name_panel(axes, field.name)
        name_x(axes, field.columns[0])
        name_y(axes, field.columns[1])


def _numbers(snapshot: Snapshot, path: str) -> np.ndarray:
    """A stored column, even if the table had it as text."""
    values, categories = snapshot.read(path), f"{path}_categories"
    return (snapshot.read(categories)[values] if categories in snapshot else values).astype(float)


def calibration(subject: Subject, figure: Figure) -> None:
    """The leave-one-out PIT, which is uniform if the model is right.

    That of a count or a censored time is spread over its interval (Czado, Gneiting and Held, 2009).
    """
    lower, upper = (subject.snapshot.read(f"pointwise/pit_{end}") for end in ("lower", "upper"))
    lower, upper = lower[seen := ~np.isnan(lower)], upper[seen]
    count, widths = len(lower), (upper - lower).clip(1e-300)

    def share_below(points: np.ndarray) -> np.ndarray:
        return np.array([0, *(((at - lower) / widths).clip(0, 1).mean() for at in points), 1])

    heading(figure, "Calibration: each response's place in its leave-one-out prediction (PIT)")
    left, right = panels(figure, ["histogram", "distribution"]).values()
    bins = np.linspace(0, 1, 1 + int(np.clip(count // 20, 4, 20)))
    heights = np.diff(share_below(bins[1:-1])) / bins[1]
    left.stairs(heights, bins, color=BLUE, linewidth=1.5, baseline=None)
    left.axhline(1, color="black", linewidth=0.8, linestyle="--", label="uniform")
    left.set(xlim=(0, 1), ylim=(0, 1.1 * heights.max()), xlabel="PIT", ylabel="density")

    x = np.concatenate([[0], points := uniformity.points_for(count), [1]])
    ends = [np.concatenate([[0], one / count, [1]]) - x for one in uniformity.band(count, 0.95)]
    right.fill_between(
        x, *ends, color=GREY, alpha=0.3, lw=0, label="95% band if the model is right"
    )
    right.axhline(0, color="black", linewidth=0.8, linestyle="--")
    right.plot(x, share_below(points) - x, color=BLUE, label="the data")
    right.set(xlim=(0, 1), xlabel="PIT", ylabel="share below, minus uniform")


KINDS = {
    "marginals": (marginals, ("marginals",)),
    "effects": (effects, ("effects",)),
    "map": (maps, ("fields",)),
    "calibration": (calibration, ("pointwise",)),
}
