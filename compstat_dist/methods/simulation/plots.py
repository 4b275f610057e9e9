"""Plots of simulations: all together, or setting by setting."""

import numpy as np

from compstat_dist.methods.simulation.summary import setting_labels
from compstat_dist.results.plots import intervals, overview
from compstat_dist.results.plots.canvas import Figure
from compstat_dist.results.plots.intervals import Intervals
from compstat_dist.results.plots.predictive import predictive
from compstat_dist.results.plots.subject import Subject
from compstat_dist.results.plots.variables import Dimension, Variable, dimension_of, whole


def simulations(subject: Subject, figure: Figure) -> None:
    """The parameters of a grid of settings are shown, over all of it, only if they are named."""
    outputs = subject.snapshot.result["outputs"]
    wanted = [name.partition("[")[0] for name in subject.wanted or outputs]
    if _settings(subject) and wanted and set(wanted) <= set(outputs):
        _outputs(subject, figure, guess=True)
    else:
        overview.marginals(subject, figure, "simulations", "Simulations")


def check(subject: Subject, figure: Figure) -> None:
    titles = {"posterior": "Posterior predictive", "settings": "Over all settings: predictive"}
    title = titles.get(subject.snapshot.settings["given"], "Prior predictive")
    predictive(subject, figure, "simulations", subject.snapshot.result["outputs"], title)


def _outputs(subject: Subject, figure: Figure, guess: bool = False) -> None:
    """The summary has a row for each element of each output, and within those for each setting."""
    table, variables, start = subject.summary, [], 0
    for name in subject.snapshot.result["outputs"]:
        dimensions = *subject.dimensions(f"simulations/{name}"), *_settings(subject)
        stop = start + len(whole(name, *dimensions))
        variables.append(whole(name, *dimensions, rows=list(table.index[start:stop]), start=start))
        start = stop

    def describe(variable: Variable) -> Intervals:
        return intervals.of_table(variable, table, guess)._replace(meaning="mean")

    overview.estimates(subject, figure, "Simulated outputs", variables, describe)


def _settings(subject: Subject) -> list[Dimension]:
    """The dimension of a grid, if there is one. A lone column serves as its coordinate."""
    snapshot = subject.snapshot
    if snapshot.settings["given"] != "settings":
        return []
    first, *others = snapshot.names("settings")
    keys = snapshot.read(f"settings/{first}")
    if not others and keys.ndim == 1 and len(set(keys.tolist())) == len(keys):
        return [dimension_of(first, keys)]
    labels = [label[1:-1] for label in setting_labels(snapshot)]
    return [Dimension("setting", np.array(labels, object), False)]


KINDS = {
    "simulations": (simulations, ("simulations",)),
    "predictive": (check, ("simulations",)),
    "forest": (_outputs, ()),
}
