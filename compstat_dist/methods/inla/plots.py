"""Plots of INLA's marginals and effects."""

from dataclasses import replace

import numpy as np

from compstat_dist.results.plots import overview
from compstat_dist.results.plots.canvas import (
    Figure,
    name_x,
)
from compstat_dist.results.plots.draws import labelled_panels
from compstat_dist.results.plots.intervals import Intervals
from compstat_dist.results.plots.marks import (
    BLUE,
    around,
)
from compstat_dist.results.plots.subject import Subject
from compstat_dist.results.plots.variables import Dimension, Variable, whole

_TAIL = 5e-4  # of a marginal, left out on each side
_SMOOTH = ("RW1", "RW2", "AR1")  # the effects whose levels lie along a line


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
        axes.set(ylim=(0, None), ylabel="density")
        name_x(axes, labels[row])


def effects(subject: Subject, figure: Figure) -> None:
    """A random walk or an autoregression is a band. The levels of other effects are categories."""
    read, described = subject.snapshot.read, subject.snapshot.settings["effects"]
    stored = subject.snapshot.names("effects")
    variables = []
    for name in (one.removesuffix("_skewness") for one in stored if one.endswith("_skewness")):
        smooth = any(f"{kind}({name})" in described for kind in _SMOOTH)
        variables.append(whole(name, Dimension(name, read(f"effects/{name}_level"), smooth)))

    def describe(variable: Variable) -> Intervals:
        mean, sd = (read(f"effects/{variable.name}_{n}")[variable.places] for n in ("mean", "sd"))
        if len(variable) > 1:  # or else it needs its own name, among those of other effects
            variable = replace(variable, name="effect")
        ends = around(mean, sd)
        return Intervals(variable, mean, *ends, variable.is_curve(), "mean", baseline=0)

    overview.estimates(subject, figure, "Effects: mean ± 1.96 sd", variables, describe)


KINDS = {"marginals": (marginals, ("marginals",)), "effects": (effects, ("effects",))}
