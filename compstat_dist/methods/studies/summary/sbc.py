"""The summary and warnings of `sbc`."""

from collections.abc import Iterator

import numpy as np

from compstat_dist.methods.studies.stored import StoredStudy
from compstat_dist.methods.studies.summary import wording
from compstat_dist.methods.studies.summary.findings import failures, warnings_by_kind
from compstat_dist.methods.studies.summary.selection import select, study_of
from compstat_dist.results.ranks import (
    FALSE_ALARM,
    FEW_DRAWS,
    coverage,
    fault_of,
    few_replicates,
    stored_ranks,
)
from compstat_dist.results.table import Row, listed
from compstat_dist.stats.uniformity import uniform_pvalue
from compstat_dist.store.reader import Snapshot

__all__ = ["PLOTS", "ranks", "select", "summary", "warnings"]

PLOTS = ("ecdf", "ranks")
methods_text = wording.sbc


def _values(study: StoredStudy, path: str) -> np.ndarray:
    source = study.source(path)
    assert source is not None
    stack = source.take(study.answered)
    return stack.values.reshape(len(stack.cells), *stack.shapes[0])


def ranks(snapshot: Snapshot) -> Iterator[tuple[str, list[np.ndarray], np.ndarray]]:
    """Each variable's name, the labels of its axes, and its ranks where the fit succeeded."""
    study = study_of(snapshot)
    for path in study.paths("ranks") if len(study.answered) else ():
        values, dims = _values(study, path), study.columns[path].dims
        keys = [
            _values(study, own)[0] if (own := f"ranks/{dim}") in study.columns else np.arange(size)
            for dim, size in zip(dims, values.shape[1:], strict=True)
        ]
        yield path.partition("/")[2], keys, values


def summary(snapshot: Snapshot, level: float) -> dict[str, Row]:
    each = stored_ranks(snapshot)
    return {label: coverage(own, level) | {"pvalue": uniform_pvalue(own)} for label, own in each}


def warnings(snapshot: Snapshot) -> list[str]:
    study, each, found = study_of(snapshot), dict(stored_ranks(snapshot)), []
    if not each:
        return list(failures(study))
    pvalues = sorted((uniform_pvalue(own), label) for label, own in each.items())
    if faults := [
        f"{fault_of(each[label])} for {label} (p {f'= {p:.1g}' if p > 1e-10 else '< 1e-10'})"
        for p, label in pvalues
        if p * len(each) < FALSE_ALARM
    ]:
        found.append(
            f"The fit is not calibrated: on simulated data its posterior is {listed(faults)}. "
            "Check that its prior and likelihood are those of the model that simulates, and that "
            "it converges."
        )
    if absent := [x for x in snapshot.settings["parameters"] if f"ranks/{x}" not in study.columns]:
        found.append(f"The fit's posterior has no {listed(absent)}, so that is not checked.")
    draws = _values(study, "replicate_stats/draws")
    if starved := int((draws < FEW_DRAWS).sum()):
        found.append(
            f"{starved:,} of the {len(draws):,} fits had under {FEW_DRAWS} effective draws, which "
            "hides faults. Give the fit more draws."
        )
    return [*found, *failures(study), *warnings_by_kind(study), *few_replicates(len(draws))]
