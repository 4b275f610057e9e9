"""Writing simulations to the groups `simulations` and `simulation_stats`.

An output is an array by simulation until one result has another length. It is then moved to the
group `ragged`, in the contiguous layout of the CF conventions: values end to end, and a length for
each simulation. So the layout follows from the results alone, however they were cut into tasks.
"""

from collections.abc import Sequence
from dataclasses import field, replace
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.inference.groups import labelled
from compstat_dist.inference.method import Tables
from compstat_dist.inference.rows import map_arrays, take
from compstat_dist.inference.simulation import outputs, ragged
from compstat_dist.inference.simulation.outputs import Form
from compstat_dist.models.axes import Axis, Labelling, default_dim
from compstat_dist.models.calls import Draws
from compstat_dist.models.labels import are_positions
from compstat_dist.records import record

_DIMS = ("simulation",)


@record
class SimulatedRows:
    number: np.ndarray
    draws: Draws
    parts: Draws  # of the outputs
    notes: Draws
    keys: dict[str, Draws]


@record
class StoredOutputs:
    """What a run remembers of the outputs that it has stored."""

    form: Form | None = None
    keys: dict[str, Draws] = field(default_factory=dict)  # of the first result's labels
    unmatched: int = 0  # results whose labels could not be put in that order
    ragged: list[str] = field(default_factory=list)  # the outputs whose length varies


def joined(pieces: Sequence[SimulatedRows]) -> SimulatedRows:
    return map_arrays(ragged.concatenated, *pieces)


def output_facts(stored: StoredOutputs) -> dict[str, Any]:
    """Entries for a report, by which the outputs are read back. `outputs` names their arrays."""
    form = _stored_form(stored) if stored.form else Form("", {}, {}, {})
    return {
        "kind": form.kind or None,
        "outputs": [ragged.length_name(n) if n in stored.ragged else n for n in form.shapes],
        "labels": {name: own for name, own in form.labels.items() if any(own)},
        "unmatched": stored.unmatched,
        "ragged": [name for name in form.shapes if name in stored.ragged],
    }


def append_simulations(
    stored: StoredOutputs, rows: SimulatedRows, form: Form, tables: Tables
) -> None:
    """Add at least one row, whose outputs have that `form`."""
    stored.form = form = outputs.common_form(stored.form, form) if stored.form else form
    stored.keys = stored.keys or take(rows.keys, 0)
    taken = [*rows.draws, *_DIMS]
    outputs.require_names(form, taken)
    while total := len(rows.number):
        fixed = (name for name in form.shapes if name not in stored.ragged)
        alike = {name: _leading_alike(rows.parts[name], form.shapes[name]) for name in fixed}
        if count := min(alike.values(), default=total):
            _append(stored, take(rows, slice(count)), tables)
        for name in alike if count < total else ():
            if alike[name] == count:
                _make_ragged(name, stored, [*taken, *form.shapes], tables)
        rows = take(rows, slice(count, None))


def _leading_alike(rows: np.ndarray, shape: tuple[int, ...]) -> int:
    """How many of the first rows fit an array of that shape by simulation."""
    if not shape:
        return len(rows)
    others = np.flatnonzero((ragged.lengths_of(rows) != shape[0]) | (shape[0] == 0))
    return int(others[0]) if len(others) else len(rows)


def _append(stored: StoredOutputs, rows: SimulatedRows, tables: Tables) -> None:
    assert stored.form is not None
    parts, keys, wanted = {}, {}, {}
    for name, part in rows.parts.items():
        own = rows.keys.get(name, {})
        if name in stored.ragged:
            parts[name] = ragged.as_ragged(part)
            _require_positions(name, own.pop("0", ()))
        else:
            parts[name] = _plain(part)
        keys[name] = {axis: _plain(one) for axis, one in own.items()}
        wanted[name] = {axis: stored.keys[name][axis] for axis in own}
    stored.unmatched += outputs.match_labels(parts, keys, wanted)
    columns = dict(rows.draws)
    for name, dtype in stored.form.dtypes.items():
        if name in stored.ragged:
            columns[ragged.length_name(name)] = _append_ragged(name, parts[name], stored, tables)
        else:
            columns[name] = outputs.conform_part(name, parts[name], dtype)
    labelling = tables.labelling
    if not tables.names("simulations"):
        labelling = _labelling(stored, tables)
        for name, shape in stored.form.shapes.items():
            if name not in stored.ragged:
                labelling.require_fit(name, shape, labelling.seen.get(name, ()))
    with labelled(tables, labelling):
        tables.append("simulations", columns, _DIMS)
    tables.append("simulation_stats", rows.notes, _DIMS)


def _plain(rows: np.ndarray) -> np.ndarray:
    return np.array(rows.tolist()) if ragged.is_ragged(rows) else rows


def _make_ragged(name: str, stored: StoredOutputs, taken: list[str], tables: Tables) -> None:
    """From now on the output is ragged, and so are the rows of it that are stored already."""
    for clash in {ragged.length_name(name), f"{name}_element"}.intersection(taken):
        raise InputError(
            f"The simulator's output {name!r} varies in length, so the results use the name "
            f"{clash!r}. Rename the output or the parameter that has that name."
        )
    labelling = _labelling(stored, tables)
    if (dims := labelling.dims.get(name)) and dims[0] in labelling.coords:
        raise InputError(
            f"coords: {name!r} varies in length, so it cannot have the labels of {dims[0]!r}."
        )
    if name in stored.keys:
        _require_positions(name, [stored.keys[name]["0"]])
    stored.ragged.append(name)
    if (path := f"simulations/{name}") in tables:
        for chunk in tables.scan(path):
            lengths = _append_ragged(name, chunk, stored, tables)
            tables.append("simulations", {ragged.length_name(name): lengths}, _DIMS)
        tables.drop(path)


def _append_ragged(name: str, rows: np.ndarray, stored: StoredOutputs, tables: Tables) -> Any:
    """Store the rows' values and their starts, and return their lengths."""
    assert stored.form is not None
    lengths, path = ragged.lengths_of(rows), f"{ragged.GROUP}/{name}"
    group, _, starts = ragged.start_path(name).partition("/")
    tables.append(group, {starts: tables.length(path) + lengths.cumsum() - lengths}, _DIMS)
    if not lengths.any():  # an empty result tells neither the type nor the other axes
        return lengths
    values = np.concatenate(list(rows[lengths > 0]))
    labelling = tables.labelling
    if path not in tables:
        _, *axes = _labelling(stored, tables).axes(name, values.shape)
        named = (Axis(a.dim or default_dim(name, n), a.labels) for n, a in enumerate(axes, 1))
        labelling = Labelling(seen={name: tuple(named)})
    with labelled(tables, labelling):
        values = outputs.conform_part(name, values, stored.form.dtypes[name])
        tables.append(ragged.GROUP, {name: values}, [f"{name}_element"])
    return lengths


def _require_positions(name: str, keys: Any) -> None:
    if not all(map(are_positions, keys)):
        raise InputError(
            f"The simulator's output {name!r} varies in length, so its rows' labels cannot be "
            "stored. Return them as an output of their own, as reset_index() does, or give every "
            "result the same labels."
        )


def _stored_form(stored: StoredOutputs) -> Form:
    """Without the labels of an axis that varies."""
    assert stored.form is not None
    labels = stored.form.labels.items()
    own = {name: [None, *axes[1:]] if name in stored.ragged else axes for name, axes in labels}
    return replace(stored.form, labels=own)


def _labelling(stored: StoredOutputs, tables: Tables) -> Labelling:
    """The run's, with the axes that the outputs were seen to have."""
    form, labelling = _stored_form(stored), tables.labelling.renaming_data(outputs.UNNAMED)
    seen = outputs.labelled_axes(form) if form.labels else {}
    return replace(labelling, seen={**labelling.seen, **seen})
