"""A simulator's results as named arrays for the store, and back again."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.inference.rows import join
from compstat_dist.models.axes import BARE, Axes, axis_of
from compstat_dist.models.calls import Draws, each_theta
from compstat_dist.models.derived import layout_of
from compstat_dist.models.labels import axes_of, label_keys, matching_order, require_name
from compstat_dist.models.numbers import as_array, numbers
from compstat_dist.records import record

UNNAMED = "output"

Labels = dict[str, list[Any]]  # by part and axis, the arguments of a pandas index, or None
_STORED = "?" + np.typecodes["AllInteger"] + "efd"  # the types that are kept as they are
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


def split(result: Any) -> Output:
    """A copy of one result, or of a batch of them."""
    if isinstance(result, Mapping):
        kind, items = "dict", list(result.items())
    elif hasattr(result, "iloc") and all(isinstance(label, str) for label in result.axes[-1]):
        if not result.axes[-1].is_unique:
            raise InputError(f"The simulator returned a label twice: {list(result.axes[-1])}.")
        kind, items = ("series", "frame")[result.ndim - 1], list(result.items())
    else:
        kind, items = "array", [(UNNAMED, result)]
    if not (parts := {name: _array(part) for name, part in items}):
        raise InputError("The simulator returned no outputs.")
    return Output(kind, parts, {name: axes for name, part in items if (axes := axes_of(part))})


def _array(part: Any) -> np.ndarray:
    if type(part) is np.ndarray and part.dtype.char in _STORED and part.ndim and part.size:
        return part.copy()
    if (floats := numbers(part)) is None or not floats.size:
        raise InputError(
            "The simulator must return a number, an array or a dict of them, none empty, not "
            f"{repr(part)[:80]}."
        )
    array = as_array(part)
    plain = array.dtype.char in _STORED and not np.ma.is_masked(array)
    # A lone 0 may well be followed by a 0.5.
    return np.array(array) if plain and (array.ndim or array.dtype.kind == "b") else floats.copy()


def form_of(output: Output, leading: int) -> Form:
    """The form of one result, or of a batch if it has a `leading` axis."""
    dtypes = {name: part.dtype.name for name, part in output.parts.items()}
    labels = {name: list(map(_as_json, axes[leading:])) for name, axes in output.axes.items()}
    return Form(output.kind, layout_of(output.parts, leading), dtypes, labels)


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


def stack(results: list[Any]) -> tuple[Draws, Form, dict[str, Draws]]:
    """Single results, some perhaps split already, along a new first axis.

    The first's form, and the keys of their labels, come with them.
    """
    each = [result if isinstance(result, Output) else split(result) for result in results]
    form = form_of(each[0], 0)
    for output in each:
        same = output.kind == form.kind and output.axes.keys() == form.labels.keys()
        if not same or layout_of(output.parts, 0) != form.shapes:
            require_alike(form_of(output, 0), form)
    parts = {name: np.array([one.parts[name] for one in each]) for name in form.shapes}
    return parts, form, join(list(map(keys_of, each)))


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
        raise InputError(
            f"The simulator must always return the same names and shapes, but gave "
            f"{form.shapes} after {before.shapes}. Pad its results to a fixed shape."
        )
    if differing := form.labels.keys() ^ before.labels.keys():
        raise InputError(
            f"The simulator gave {min(differing)!r} with labels at one call and without at "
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
    stored = {}
    for name, dtype in form.dtypes.items():
        with np.errstate(all="ignore"):
            stored[name] = parts[name].astype(dtype, copy=False)
        if stored[name] is not parts[name] and not np.array_equal(stored[name], parts[name]):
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
