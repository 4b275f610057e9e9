"""Comparing runs by their evidence.

It serves every method whose summary has a `log_evidence` row. Where that is not the density of the
data, or the data are stored, the family says what it is of with `evidence_basis(snapshot)`: a dict
whose entries must be equal in all the runs. `default_priors(snapshot)` names any parameters whose
priors the user did not choose.
"""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from compstat_dist.errors import InputError, warn
from compstat_dist.results.elements import Excerpt
from compstat_dist.results.families import summary_module
from compstat_dist.results.run import Run, snapshot_of
from compstat_dist.results.table import as_columns, listed
from compstat_dist.stats.weights import normalise

if TYPE_CHECKING:
    import pandas as pd

_MENDS = {
    "data": "Fit every model to the same data.",
    "responses": "Fit every model to the same rows of one response, untransformed.",
    "summaries": "Give every run the same summaries function; learned ones differ by model.",
    "distance": "Give every run the same distance.",
    "functions": "Give every run the same summaries and distance.",
    "scales": "Each model's pilot gives its own. Scale the summaries yourself, alike in all.",
    "epsilon": "Give every run the same epsilon, and the simulations to reach it.",
}


def has_evidence(run: Run) -> bool:
    excerpt = Excerpt(snapshot_of(run))
    with excerpt.reading():
        return "log_evidence" in as_columns(summary_module(excerpt).summary(excerpt, 0.95))[0]


def by_evidence(runs: Mapping[str, Run]) -> "pd.DataFrame":
    import pandas as pd

    rows = []
    bases: dict[str, dict[str, Any]] = {}
    for name, run in runs.items():
        snapshot, table = snapshot_of(run), run.summary()
        rows.append(table.loc["log_evidence", ["estimate", "mcse"]].to_numpy())
        if math.isnan(rows[-1][0]):
            raise InputError(f"{name!r} has no estimate of its evidence. {' '.join(run.warnings)}")
        bases[name] = getattr(summary_module(snapshot), "evidence_basis", lambda _: {})(snapshot)
    _require_one_basis(bases)
    evidence, error = np.array(rows).T
    if evidence.max() == -math.inf:
        raise InputError("Every model has an evidence of zero, so none can be preferred.")
    columns = {
        "log_evidence": evidence,
        "mcse": error,
        "log_bayes_factor": evidence - evidence.max(),
    }
    table = pd.DataFrame(columns | {"probability": normalise(evidence)[0]}, index=list(runs))

    if any("epsilon" in basis for basis in bases.values()):
        warn(
            "ABC compares the models on the summaries, within the tolerance. Summaries that "
            "suffice within each model can still bias the choice between them, however many "
            "simulations are made. Try the choice on data simulated from each model."
        )
    _warn_of_defaults(runs)
    for name in table.index[np.isnan(error) & (evidence > -math.inf)]:
        warn(
            f"The Monte Carlo error of {name!r} is unknown, so its place may be chance. Run longer."
        )
    best, second = np.argsort(-evidence, kind="stable")[:2]
    if evidence[best] - evidence[second] < 2 * (blur := math.hypot(error[best], error[second])):
        warn(
            f"{table.index[best]!r} leads {table.index[second]!r} by less than twice the Monte "
            f"Carlo error of {blur:.2g}, so their order may be chance. Longer runs would tell."
        )
    return table


def _warn_of_defaults(runs: Mapping[str, Run]) -> None:
    """A wide prior costs a model evidence, unless every model has the same one (Lindley, 1957)."""
    defaults: dict[str, list[str]] = {}
    for name, run in runs.items():
        snapshot = snapshot_of(run)
        defaults[name] = getattr(summary_module(snapshot), "default_priors", lambda _: [])(snapshot)
    for name, labels in defaults.items():
        if own := [one for one in labels if not all(one in other for other in defaults.values())]:
            warn(
                f"{name!r} has a default prior for {listed(own)}, which some other model lacks. "
                "It is wide, and that counts against the model: ten times the width divides "
                "a Bayes factor by about ten. Choose priors that say what sizes are plausible."
            )


def _require_one_basis(bases: dict[str, dict[str, Any]]) -> None:
    seen: dict[str, tuple[str, Any]] = {}
    approximate = {"epsilon" in basis: name for name, basis in bases.items()}
    if len(approximate) > 1:
        raise InputError(
            f"The evidence of {approximate[True]!r} is the probability of falling within an ABC "
            f"tolerance, and that of {approximate[False]!r} a density. Fit both in the same way."
        )
    for name, basis in bases.items():
        for key, value in basis.items():
            other, theirs = seen.setdefault(key, (name, value))
            if theirs != value:
                values = f" ({theirs:g} and {value:g})" if isinstance(value, float) else ""
                raise InputError(
                    f"{other!r} and {name!r} differ in their {key}{values}, so their evidences "
                    f"cannot be compared. {_MENDS.get(key, '')}".rstrip()
                )
