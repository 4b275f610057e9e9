"""One item of a study as a run of its own, held in memory."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from compstat_dist.arguments import whole_number
from compstat_dist.errors import InputError
from compstat_dist.methods.studies.arrangement import Arrangement
from compstat_dist.methods.studies.entries import append_entries
from compstat_dist.methods.studies.outcomes import ATTRIBUTES, ERROR, STATUS, SUMMARY, WARNINGS
from compstat_dist.methods.studies.stored import StoredStudy
from compstat_dist.store.held import HeldRun
from compstat_dist.store.reader import Snapshot

_INHERITED = ("versions", "fingerprints")
_OF_THE_WHOLE = ("error", "began", "ended")
_RUNS_AT_ONCE = 32


def study_of(snapshot: Snapshot) -> StoredStudy:
    return StoredStudy(snapshot, snapshot.result)


def select(
    snapshot: Snapshot, label: Any, replicate: int | None
) -> tuple[Snapshot, list[str] | None]:
    """The run that a cell returned; or else a study of that one item or cell."""
    study = study_of(snapshot)
    item, width = study.item_of(label), study.grid.width
    if replicate is not None and not study.grid.replicates:
        raise InputError("replicate: this run has no replicates. Leave it out.")
    if replicate is None and study.grid.replicates:
        return _part(snapshot, study, item, None), None
    if (number := whole_number("replicate", replicate or 0, 0, width)) == width:
        raise InputError(f"replicate must be from 0 to {width - 1}, not {number}.")
    cells = np.array([item * width + number])
    texts = {path: _text(study, path, cells) for path in (ATTRIBUTES, WARNINGS, ERROR)}
    warnings = texts[WARNINGS].splitlines()
    if texts[ATTRIBUTES]:
        return next(inner_runs(snapshot, study, cells)), warnings
    part = _part(snapshot, study, item, None if replicate is None else number)
    if texts[ERROR]:
        part.attributes.update(status="failed", error=texts[ERROR])
        warnings.insert(0, f"The call for {study.name_of(cells[0])} failed: {texts[ERROR]}")
    return part, warnings if cells[0] in study.finished else None


def _text(study: StoredStudy, path: str, cells: np.ndarray) -> str:
    return "".join(stack.values[0] for stack in study.texts(path, cells))


def _part(snapshot: Snapshot, study: StoredStudy, item: int, replicate: int | None) -> HeldRun:
    arrangement = Arrangement(study, held := HeldRun(), item, replicate)
    append_entries(held, [study.entries[item]])
    arrangement.write()
    sizes = {"items": 1, "replicates": arrangement.grid.replicates, "unasked": 0, "selected": True}
    own = {name: value for name, value in snapshot.attributes.items() if name not in _OF_THE_WHOLE}
    held.attributes.update(own, result=snapshot.result | sizes | vars(arrangement.uneven))
    done, total = len(study_of(held).finished), arrangement.grid.width
    progress = {"done": done, "total": total, "unit": own["progress"]["unit"]}
    held.attributes.update(progress=progress, status="complete" if done == total else "partial")
    return held


def inner_runs(snapshot: Snapshot, study: StoredStudy, cells: np.ndarray) -> Iterator[HeldRun]:
    """Those that the `cells` returned."""
    paths = [path for path in study.columns if not path.startswith(f"{SUMMARY}/")]
    sources = {path: study.source(path) for path in (*paths, ATTRIBUTES, STATUS)}
    inherited = {name: snapshot.attributes[name] for name in _INHERITED}
    for own in np.split(cells, range(_RUNS_AT_ONCE, len(cells), _RUNS_AT_ONCE)):
        runs = {cell: HeldRun() for cell in own.tolist()}
        for path, source in sources.items():
            group, _, name = path.partition("/")
            for stack in source.pages(own) if source else ():
                for cell, values in zip(stack.cells.tolist(), stack.arrays(), strict=True):
                    if path == ATTRIBUTES:
                        runs[cell].attributes.update(inherited | json.loads(values.item()))
                    elif path == STATUS:
                        runs[cell].attributes["status"] = values.item()
                    else:
                        dims, dtype = study.columns[path]
                        typed = values if dtype == "string" else values.astype(dtype)
                        runs[cell].put(group, {name: typed}, dims)
        yield from runs.values()
