"""Predictive checks: data that a model simulates, beside those that were observed."""

from collections.abc import Sequence
from functools import partial
from itertools import islice

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.results.plots import intervals, ticks
from compstat_dist.results.plots.canvas import (
    MOST_PANELS,
    PANELS,
    Axes,
    Figure,
    Panel,
    heading,
    lay_out,
    name_x,
    omission,
    tiled,
)
from compstat_dist.results.plots.intervals import ARRAYS, POINTS, Intervals, quantiles
from compstat_dist.results.plots.marks import (
    BLUE,
    OBSERVED,
    band,
    dots,
    edges,
    finite,
    histogram,
    mark,
    remark,
)
from compstat_dist.results.plots.subject import Subject
from compstat_dist.results.plots.variables import Variable

_POOLED, _SEPARATE = 10, 100  # the least elements with a distribution; the most with a row each
_REPLICATES, _DRAWS = 1000, 4000  # for the band of a histogram, and for an element's interval
_BINNED = 20_000  # predicted values by which the bins are chosen, and as many observed ones


def predictive(
    subject: Subject,
    figure: Figure,
    group: str = "posterior_predictive",
    names: Sequence[str] = (),
    title: str = "Posterior predictive",
    whole_title: bool = False,
) -> None:
    """Check the variables of a `group`, or those of these `names`, against `observed_data`.

    A scalar gets a histogram. An array gets the distribution of its values, and also a band if
    it is a curve, or intervals if its elements are few. Values that are not finite are left out.
    """
    variables = subject.select(subject.variables(group, names))
    if not variables:
        raise InputError(f"kind: the group {group} has no numbers to plot.")
    shown = variables[: PANELS if subject.wanted is None else MOST_PANELS]
    panels: list[Panel] = []
    lines: list[tuple[Variable, np.ndarray | None]] = []
    compared = False
    for variable in shown:
        path, observed = f"{group}/{variable.name}", _observed(subject, variable)
        compared |= observed is not None
        if len(variable) == 1:
            panels.append(partial(_scalar, subject, path, variable, observed))
            continue
        if len(variable) >= _POOLED:
            panels.append(partial(_distribution, subject, path, variable, observed))
        slices = variable.slices()
        if len(variable) <= _SEPARATE or len(slices[0].varying) == 1:
            lines += [(line, observed) for line in slices]
    room = ARRAYS if subject.wanted is None else 2 * PANELS
    every = (_by_element(subject, group, *line) for line in lines)
    each = list(islice((e for e in every if e.is_curve or len(e.variable) <= _SEPARATE), room + 1))
    cut = f"The first {room} arrays by element; var_names picks others" * (len(each) > room)
    notes = omission(len(shown), len(variables)), cut
    ending = "" if whole_title else " check" if compared else " distribution"
    heading(figure, title + ending, *notes)
    lay_out(figure, [tiled(panels), *intervals.sections(each[:room])])


def _observed(subject: Subject, variable: Variable) -> np.ndarray | None:
    """The whole array, flattened, if it has a number for each predicted element."""
    spec = subject.snapshot.specs.get(f"observed_data/{variable.name}")
    size = np.prod([len(dimension.keys) for dimension in variable.dimensions])
    if spec is None or spec.dtype == "string" or np.prod(spec.shape) != size:
        return None
    values = subject.snapshot.read(spec.path).astype(float).ravel()
    return values if np.isfinite(values[variable.places]).any() else None


def _scalar(
    subject: Subject, path: str, variable: Variable, observed: np.ndarray | None, axes: Axes
) -> None:
    histogram(axes, subject.draws(path, variable.places), variable.labels[0], label="predicted")
    if observed is not None:
        mark(axes, observed[variable.places[0]], "observed value")


def _by_element(
    subject: Subject, group: str, variable: Variable, observed: np.ndarray | None
) -> Intervals:
    """The median, which heavy tails leave in place; but of yes-or-no data, the mean."""
    variable = variable.thinned(POINTS)
    draws = subject.draws(f"{group}/{variable.name}", variable.places, _DRAWS)
    found = intervals.of_draws(variable, draws)._replace(meaning="predicted mean")
    if not np.isin(finite(draws), (0, 1)).all():
        found = found._replace(middle=quantiles(draws, [0.5])[0], meaning="predicted median")
    return found._replace(observed=None if observed is None else observed[variable.places])


def _distribution(
    subject: Subject, path: str, variable: Variable, observed: np.ndarray | None, axes: Axes
) -> None:
    """How many values fall in each bin, in the data and in each simulated data set.

    Elements that were not observed are left out of the simulations too.
    """
    columns, data = variable.places, np.empty(0)
    if observed is not None:
        columns = columns[np.isfinite(observed[columns])]
        data = observed[columns]
    name_x(axes, variable.name)
    axes.set_ylabel("number of values")
    some = finite(subject.draws(path, columns[:: 1 + len(columns) // POINTS], 100))
    sample = np.r_[_typical(some), _typical(data)]
    bins = edges(sample, 4 * len(columns))  # finer than usual, since the band shows the noise
    counts = [
        _counts(row, bins) * len(columns) / known
        for piece in subject.pieces(path, columns, _REPLICATES)
        for row in piece
        if (known := np.isfinite(row).sum())
    ]
    draw = _bars if ticks.are_whole(sample) and bins[1] - bins[0] == 1 else _steps
    predicted = quantiles(np.array(counts), [0.5, 0.025, 0.975]) if counts else None
    draw(axes, bins, predicted, _counts(data, bins) if len(data) else None)
    if not counts:
        remark(axes, "no finite predictions")
    if beyond := np.count_nonzero((data < bins[0]) | (data > bins[-1])):
        axes.set_title(f"{beyond:,} observed beyond this range", fontsize=ticks.SIZE, loc="right")
    axes.set_ylim(bottom=0)
    ticks.suit(axes.xaxis, sample)
    ticks.counts(axes.yaxis)


def _typical(values: np.ndarray) -> np.ndarray:
    """Equally many from any sample that has some, so that neither outweighs the other."""
    ranks = np.linspace(0, len(values), _BINNED if len(values) else 0, endpoint=False, dtype=int)
    return np.sort(values)[ranks]


def _counts(values: np.ndarray, bins: np.ndarray) -> np.ndarray:
    return np.histogram(values, len(bins) - 1, (bins[0], bins[-1]))[0]


def _bars(
    axes: Axes, bins: np.ndarray, predicted: np.ndarray | None, observed: np.ndarray | None
) -> None:
    values = bins[:-1] + 0.5
    if observed is not None:
        axes.bar(values, observed, color="0.82", label="observed number")
    if predicted is not None:
        style = {"color": BLUE, "label": "predicted median and 95% interval"}
        axes.vlines(values, *predicted[1:], linewidth=1.2, **style)
        axes.plot(values, predicted[0], "o", markersize=3.5, **style)
    axes.set_xlim(bins[0] - 0.2, bins[-1] + 0.2)


def _steps(
    axes: Axes, bins: np.ndarray, predicted: np.ndarray | None, observed: np.ndarray | None
) -> None:
    if predicted is not None:
        middle, lower, upper = np.repeat(predicted, 2, axis=1)
        x, label = np.repeat(bins, 2)[1:-1], "predicted median and pointwise 95% band"
        band(axes, x, middle, (lower, upper), label)
    if observed is not None:
        dots(axes, (bins[:-1] + bins[1:]) / 2, observed, clip_on=False, **OBSERVED)
