"""Checking the argument `keep`."""

from collections.abc import Mapping
from typing import Any

from compstat_dist.arguments import choice
from compstat_dist.errors import InputError
from compstat_dist.inference.simulation.observed import Observed
from compstat_dist.inference.simulation.outputs import UNNAMED
from compstat_dist.inference.simulation.sources import unknown_facts
from compstat_dist.methods.abc.api.problem import PosedProblem
from compstat_dist.methods.abc.keeping import Keeping
from compstat_dist.models.axes import UNNAMED_DATA, Labelling, axes_in
from compstat_dist.models.labels import require_name


def checked_keeping(keep: Any, posed: PosedProblem, observed: Any) -> Keeping | None:
    """Without a function for `summaries`, the outputs are their own."""
    if keep is None:
        return None
    comparison, unknowns = posed.problem.comparison, posed.source.unknowns
    wanted = choice("keep", keep, ("summaries", "outputs"))
    summarised = wanted == "summaries" and comparison.summaries is not None
    value, name = (comparison.observed, "summaries") if summarised else (observed, UNNAMED_DATA)
    parts = value if isinstance(value, Mapping) else {name: value}
    for key in parts:
        if require_name("keep", key) in ("chain", "draw"):
            raise InputError(f"keep: the results use the name {key!r}; rename that output.")
    # What was declared or seen of the data does not hold for their summaries.
    data = {*posed.problem.observed, UNNAMED_DATA, UNNAMED} - {one.name for one in unknowns}
    run = posed.labelling
    dims = {key: own for key, own in run.dims.items() if not (summarised and key in data)}
    seen = {key: own for key, own in run.seen.items() if key not in data}
    seen |= {key: axes for key, part in parts.items() if (axes := axes_in(part))}
    facts: dict[str, Any] = {"kept": "summaries" if summarised else "outputs"}
    facts |= unknown_facts(unknowns, posed.source.model)
    like = Observed(value, "simulator", compared=False)
    return Keeping(summarised, like, name, Labelling(dims, run.coords, seen), facts)
