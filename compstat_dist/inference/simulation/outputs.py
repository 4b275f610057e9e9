"""A simulator's results as named arrays for the store, and back again."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.inference.rows import map_arrays
from compstat_dist.inference.simulation import ragged
from compstat_dist.models.axes import BARE, Axes, axis_of
from compstat_dist.models.calls import Draws, each_theta
from compstat_dist.models.derived import layout_of
from compstat_dist.models.labels import axes_of, label_keys, matching_order, require_name
from compstat_dist.models.numbers import as_array, numbers
from compstat_dist.records import record

UNNAMED = "output"
PLAIN = (float, int, np.float64, np.int64)  # the usual types of a lone number

Labels = dict[str, list[Any]]  # by part and axis, the arguments of a pandas index, or None
_STORED = "?" + np.typecodes["AllInteger"] + "efd"  # the types that are kept as they are
_ONLY_LENGTH = "Only the first axis of an array may vary in length."
_MOST_LABELS = 10_000  # of an axis, since the store keeps them in its metadata


@record
class Form:
    """How a simulator's results are built."""

    kind: str  # as in `Output`
    shapes: dict[str, tuple[int, ...]]
    dtypes: dict[str, str]
    labels: Labels


class Output(NamedTuple):
    kind: str  # "array", "dict", "series" or "frame"
    parts: Draws
    axes: dict[str, list[Any]]  # the pandas indexes of the parts that have labels


def split(result: Any, varying: bool = False, batch: bool = False) -> Output:
    """A copy of one result, or of a batch of them.

    If lengths may be `varying`, a result may be empty, and a `batch` may be a list of arrays.
    """
    if isinstance(result, Mapping):
        kind, items = "dict", list(result.items())
    elif hasattr(result, "iloc") and _are_text(result.axes[-1]):
        if not result.axes[-1].is_unique:
            raise InputError(f"The simulator returned a label twice: {list(result.axes[-1])}.")
        kind, items = ("series", "frame")[result.ndim - 1], list(result.items())
    else:
        kind, items = "array", [(UNNAMED, result)]
    if not (parts := {name: _array(part, varying, batch) for name, part in items}):
        raise InputError("The simulator returned no outputs.")
    return Output(kind, parts, {name: axes for name, part in items if (axes := axes_of(part))})


def _are_text(labels: Any) -> bool:
    return len(labels) > 0 and all(isinstance(label, str) for label in labels)


def _array(part: Any, varying: bool, batch: bool) -> np.ndarray:
    if type(part) is np.ndarray and part.dtype.char in _STORED and part.ndim and part.size:
        return part.copy()
    if (floats := numbers(part)) is None and varying and batch and _holds_arrays(part):
        return ragged.stacked([_array(row, varying, False) for row in part])
    if floats is None or not (floats.size or (varying and floats.shape[batch:][:1] == (0,))):
        raise InputError(
            "The simulator must return a number, an array or a dict of them"
            f"{', none empty' * (not varying)}, not {repr(part)[:80]}."
        )
    array = as_array(part)
    plain = array.dtype.char in _STORED and not np.ma.is_masked(array)
    # A lone 0 may well be followed by a 0.5.
    return np.array(array) if plain and (array.ndim or array.dtype.kind == "b") else floats.copy()


def _holds_arrays(part: Any) -> bool:
    """Whether it is a sequence of arrays or lists, which have no labels to lose."""
    sequence = isinstance(part, list | tuple) or (isinstance(part, np.ndarray) and part.ndim == 1)
    return sequence and all(
        isinstance(row, list) or (isinstance(row, np.ndarray) and row.ndim) for row in part
    )


def form_of(output: Output, leading: int) -> Form:
    """The form of one result, or of a batch if it has a `leading` axis."""
    if any(map(ragged.is_ragged, output.parts.values())):
        uneven = {name: rows for name, rows in output.parts.items() if ragged.is_ragged(rows)}
        first = {name: _first_filled(name, rows)[None] for name, rows in uneven.items()}
        output = output._replace(parts=output.parts | first)
    dtypes = {name: part.dtype.name for name, part in output.parts.items()}
    labels = {name: list(map(_as_json, axes[leading:])) for name, axes in output.axes.items()}
    return Form(output.kind, layout_of(output.parts, leading), dtypes, labels)


def _first_filled(name: str, rows: np.ndarray) -> np.ndarray:
    """The first row that is not empty. All must be alike but for their length."""
    first = next(filter(len, rows), rows[0])
    for row in rows:
        if not _differ_in_length_only(row.shape, first.shape):
            raise _unlike({name: row.shape}, {name: first.shape}, _ONLY_LENGTH)
    return first


def _as_json(index: Any) -> dict[str, Any] | None:
    """Labels that are text or integers, for whoever reads the stored simulations."""
    if index.inferred_type not in ("string", "integer") or len(index) > _MOST_LABELS:
        return None
    if index.name is None and np.array_equal(index, range(len(index))):
        return None
    return {"data": index.tolist(), "name": None if index.name is None else str(index.name)}


def labelled_axes(form: Form) -> dict[str, Axes]:
    import pandas as pd

    return {
        name: tuple(BARE if one is None else axis_of(pd.Index(**one)) for one in labels)
        for name, labels in form.labels.items()
        if any(labels)
    }


def keys_of(output: Output, count: int = 0) -> dict[str, Draws]:
    """By part and axis, the `label_keys` of one result; or of each in a batch of `count`."""
    keys: dict[str, Draws] = {}
    known: dict[int, np.ndarray] = {}  # a frame's columns share their index
    for name, axes in output.axes.items():
        keys[name] = {}
        for axis, index in enumerate(axes[bool(count) :]):
            if id(index) not in known:
                known[id(index)] = np.tile(label_keys(index), (count or 1, 1))
            keys[name][str(axis)] = known[id(index)]
    return keys


def stack(results: list[Any], varying: bool = False) -> tuple[Draws, Form, dict[str, Draws]]:
    """Single results, some perhaps split already, along a new first axis.

    The first's form, and the keys of their labels, come with them. If lengths may be `varying`,
    the parts and keys in which they do are ragged.
    """
    if all(type(result) in PLAIN for result in results):  # none needs to be taken apart
        output = Output("array", {UNNAMED: np.array(results, float)}, {})
        return output.parts, form_of(output, 1), {}
    each = [result if isinstance(result, Output) else split(result, varying) for result in results]
    form = form_of(each[0], 0)
    for output in each:
        same = output.kind == form.kind and output.axes.keys() == form.labels.keys()
        if not same or layout_of(output.parts, 0) != form.shapes:
            if not varying:
                require_alike(form_of(output, 0), form)
            form = common_form(form, form_of(output, 0))
    parts = {name: ragged.stacked([one.parts[name] for one in each]) for name in form.shapes}
    return parts, form, map_arrays(ragged.concatenated, *map(keys_of, each))


def match_labels(parts: Draws, keys: dict[str, Draws], wanted: dict[str, Draws]) -> int:
    """Put each simulation's `parts` in the order `wanted`; count those whose labels forbid it."""
    unmatched: set[int] = set()
    for name, axes in wanted.items():
        for axis, first in axes.items():
            rows = np.flatnonzero((keys[name][axis] != first).any(axis=1))
            parts[name] = parts[name].copy() if len(rows) else parts[name]
            for row in rows.tolist():
                if (order := matching_order(keys[name][axis][row], first)) is None:
                    unmatched.add(row)
                else:
                    parts[name][row] = parts[name][row].take(order, int(axis))
    return len(unmatched)


def width_of(form: Form) -> int:
    return sum(map(math.prod, form.shapes.values()))


def require_alike(form: Form, before: Form) -> None:
    if (form.kind, form.shapes) != (before.kind, before.shapes):
        raise _unlike(form.shapes, before.shapes, "Pad its results to a fixed shape.")
    _require_like_labels(form, before)


def common_form(before: Form, later: Form) -> Form:
    """The form of results that may differ in length: for each part, its first that is not empty."""
    alike = (later.kind, later.shapes.keys()) == (before.kind, before.shapes.keys())
    if not alike or not all(
        _differ_in_length_only(later.shapes[name], shape) for name, shape in before.shapes.items()
    ):
        raise _unlike(later.shapes, before.shapes, _ONLY_LENGTH)
    _require_like_labels(later, before)
    for name, shape in before.shapes.items():
        if shape[:1] == (0,) and later.shapes[name][0]:
            shapes = before.shapes | {name: later.shapes[name]}
            before = replace(
                before, shapes=shapes, dtypes=before.dtypes | {name: later.dtypes[name]}
            )
    return before


def _differ_in_length_only(a: tuple[int, ...], b: tuple[int, ...]) -> bool:
    """An empty list stands for an array of any shape."""
    return a == b or (bool(a and b) and (a[1:] == b[1:] or (0,) in (a, b)))


def _unlike(shapes: Mapping[str, Any], before: Mapping[str, Any], mend: str) -> InputError:
    return InputError(
        f"The simulator must always return the same names and shapes, but gave {shapes} after "
        f"{before}. {mend}"
    )


def _require_like_labels(form: Form, before: Form) -> None:
    now, then = ({(name, len(axes)) for name, axes in f.labels.items()} for f in (form, before))
    if differing := now ^ then:
        raise InputError(
            f"The simulator gave {min(differing)[0]!r} with labels at one call and without at "
            "another. Return the same kind of object every time."
        )


def require_names(form: Form, taken: list[str]) -> None:
    names = [*form.shapes, *taken]
    for name in form.shapes:
        axis = "_dim_" in require_name("simulator", name) and name.split("_dim_")[0] in names
        if name in taken or axis:
            raise InputError(
                f"The simulator's output {name!r} has the name of a parameter, a setting or an "
                "axis, which are stored beside it. Return a dict with another name for it."
            )


def conform(parts: Draws, form: Form) -> Draws:
    """`parts` in the dtypes of `form`, which must hold their values exactly."""
    return {name: conform_part(name, parts[name], dtype) for name, dtype in form.dtypes.items()}


def conform_part(name: str, part: np.ndarray, dtype: str) -> np.ndarray:
    with np.errstate(all="ignore"):
        stored = part.astype(dtype, copy=False)
    if stored is not part and not np.array_equal(stored, part, equal_nan=True):
        raise InputError(
            f"The simulator's first {name!r} was of type {dtype}, which cannot hold a later "
            "one. Make it return floats every time."
        )
    return stored


def rebuild(kind: str, parts: Mapping[str, Any], labels: Labels | None = None) -> Any:
    """One result, or a batch, as the simulator returned it."""
    if labels:
        parts = {name: _labelled(part, labels.get(name, [])) for name, part in parts.items()}
    if kind in ("array", "dict"):
        return parts[UNNAMED] if kind == "array" else parts
    import pandas as pd

    return pd.Series(parts) if kind == "series" else pd.DataFrame(parts)


def _labelled(part: Any, labels: list[Any]) -> Any:
    if not any(labels) or part.ndim > 2:
        return part
    import pandas as pd

    axes = [None] * (part.ndim - len(labels)) + [one and pd.Index(**one) for one in labels]
    return (pd.Series, pd.DataFrame)[part.ndim - 1](part, *axes)


def each_result(kind: str, parts: Draws, count: int, labels: Labels) -> Iterator[Any]:
    return (rebuild(kind, row, labels) for row in each_theta(parts, count))
