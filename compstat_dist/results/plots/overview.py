"""All the variables of a run in one figure, each in the form that suits it."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby

import numpy as np

from compstat_dist.models.labels import EVIDENCE_ROWS
from compstat_dist.results.plots import intervals
from compstat_dist.results.plots.canvas import (
    MOST_PANELS,
    PANELS,
    Figure,
    Panel,
    heading,
    lay_out,
    omission,
    tiled,
)
from compstat_dist.results.plots.intervals import ARRAYS, POINTS, Intervals
from compstat_dist.results.plots.marks import histogram
from compstat_dist.results.plots.subject import Subject
from compstat_dist.results.plots.variables import Variable

FIGURES_OF_MERIT = [*EVIDENCE_ROWS, "log_likelihood", "aic", "bic"]  # on scales of their own
_SMALL = 4  # elements of an array that is treated as so many scalars
_DRAWS = 2**14  # for an interval
Describe = Callable[[Variable], Intervals]


def distributions(
    subject: Subject,
    figure: Figure,
    title: str,
    variables: Sequence[Variable],
    describe: Describe,
    panels_of: Callable[[list[Variable]], Sequence[Panel]],
) -> None:
    """A panel an element, from `panels_of`. Curves, and arrays too large for that, are whole.

    An array that the user names gets a panel an element too, unless it is a curve or very large.
    """
    variables, named = subject.select(variables), subject.wanted is not None
    room = MOST_PANELS if named else PANELS
    fits = sum(map(len, variables)) <= room
    singles: list[Variable] = []
    arrays: list[Variable] = []
    for variable in variables:
        line = variable.slices()[0]
        small = fits or len(variable) <= _SMALL
        if not small or line.is_curve() or (len(line) > _SMALL and describe(line).is_curve):
            arrays += variable.slices()
        else:
            singles += [variable.part(slice(place, place + 1)) for place in range(len(variable))]
    shown = arrays[: PANELS * 2 if named else ARRAYS]
    notes = omission(room, len(singles)), omission(len(shown), len(arrays), "first {} arrays")
    heading(figure, title, *notes)
    panels = panels_of(singles[:room]) if singles else []
    lay_out(figure, [tiled(panels), *intervals.sections(list(map(describe, shown)))])


def marginals(
    subject: Subject, figure: Figure, group: str = "posterior", title: str = "Posterior"
) -> None:
    """The `distributions` of a group's draws."""

    def panels_of(elements: list[Variable]) -> list[Panel]:
        found: list[Panel] = []
        for name, alike in groupby(elements, lambda element: element.name):
            own = list(alike)
            draws = subject.draws(f"{group}/{name}", np.hstack([one.places for one in own]))
            for one, values in zip(own, draws.T, strict=True):
                found.append(partial(histogram, values=values, name=one.labels[0]))
        return found

    describe = partial(from_draws, subject, group)
    distributions(subject, figure, title, subject.variables(group), describe, panels_of)


def from_draws(subject: Subject, group: str, variable: Variable, guess: bool = True) -> Intervals:
    variable = variable.thinned(POINTS * 5)
    draws = subject.draws(f"{group}/{variable.name}", variable.places, _DRAWS)
    return intervals.of_draws(variable, draws, guess)


def estimates(
    subject: Subject, figure: Figure, title: str, variables: Sequence[Variable], describe: Describe
) -> None:
    """Intervals: the scalars and small bare arrays together, and each other array by itself."""
    small: list[Variable] = []
    arrays: list[Variable] = []
    for variable in subject.select(variables):
        if len(variable) > _SMALL or variable.is_labelled:
            arrays += variable.slices()
        else:
            small.append(variable)
    shown = arrays[: ARRAYS if subject.wanted is None else PANELS * 2]
    heading(figure, title, omission(len(shown), len(arrays), "first {} arrays"))
    each = [*intervals.pooled(list(map(describe, small))), *map(describe, shown)]
    lay_out(figure, intervals.sections(each))


def forest(subject: Subject, figure: Figure, guess: bool = False) -> None:
    """From the summary, unless that would need all of the draws.

    Only a coordinate makes a band, unless it may `guess` that a smooth array is a curve.
    """
    if subject.length("posterior") and not subject.length("marginals"):
        describe = partial(from_draws, subject, "posterior", guess=guess)
        estimates(subject, figure, "Posterior", subject.variables("posterior"), describe)
        return
    table = subject.summary
    if subject.wanted is None and len(table.index.difference(FIGURES_OF_MERIT)):
        table = table.drop(FIGURES_OF_MERIT, errors="ignore")
    describe = partial(intervals.of_table, table=table, guess=guess)
    estimates(subject, figure, "Estimates", subject.tabulated(list(table.index)), describe)
