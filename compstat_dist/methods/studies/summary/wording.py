"""The methods of a study and of a calibration, in words."""

from collections.abc import Iterator
from typing import Any

from compstat_dist.methods.studies.outcomes import NUMBERS
from compstat_dist.methods.studies.summary.selection import inner_runs, study_of
from compstat_dist.results.families import summary_module
from compstat_dist.results.wording import (
    counted,
    coverage_intervals,
    model_sentences,
    percent,
    quoted,
)
from compstat_dist.store.reader import Snapshot


def for_each(snapshot: Snapshot, level: float, **choices: Any) -> Iterator[str]:
    """Items may differ in their data and settings, so one is described as an example."""
    study = study_of(snapshot)
    grid, of_runs = study.grid, study.kind not in ("", NUMBERS)
    items = counted(grid.items, "item") + f" by {quoted(grid.dimension)}" * (
        grid.dimension != "item"
    )
    if snapshot.result.get("selected"):
        items = f"the item {quoted(study.labels[0])}"
    analysis = f"An analysis by {study.kind}" if of_runs else "A function supplied by the analyst"
    times = f", {counted(grid.replicates, 'time')} each" if grid.replicates else ""
    applied = "applied" if snapshot.attributes["status"] == "complete" else "to be applied"
    yield f"{analysis} was {applied} to {items}{times}, with a random stream for each call."
    if failed := len(study.statuses["failed"]):
        yield f"The results leave out {counted(failed, 'call')} that failed."
    if grid.replicates:
        yield (
            f"Estimates are means over the replicates, with the central {percent(level)} of the "
            "replicates as intervals."
        )
        if study.flags:
            yield "An output that is true or false has a share, with a Clopper–Pearson interval."
    elif of_runs and len(first := study.answered[:1]):
        run = next(inner_runs(snapshot, study, first))
        yield "No result is adjusted for the number of items."
        yield f"What follows describes {quoted(study.labels[first[0]])}; other items may differ."
        yield from summary_module(run).methods_text(run, level, **choices)


def sbc(snapshot: Snapshot, level: float) -> Iterator[str]:
    study = study_of(snapshot)
    yield from model_sentences(snapshot)
    yield (
        "The fitting procedure was checked by simulation-based calibration on "
        f"{counted(len(study.answered), 'data set')}, each simulated from a draw of the prior. "
        "Each true value was ranked among its posterior's draws, thinned to their effective number."
    )
    if failed := len(study.statuses["failed"]):
        yield f"That leaves out {counted(failed, 'replicate')} that failed."
    yield coverage_intervals(level)
