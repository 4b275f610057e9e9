"""A simulator's results as named arrays for the store, and back again.

A *form* says how results are built: their `kind`, and each array's shape and dtype.
"""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.models.calls import Draws, each_theta
from compstat_dist.models.model import layout_of, require_name
from compstat_dist.models.numbers import numbers

UNNAMED = "output"
Form = dict[str, Any]


class Output(NamedTuple):
    kind: str  # "array", "dict", "series" or "frame"
    parts: Draws


def split(result: Any) -> Output:
    """A copy of one result, or of a batch of them."""
    if isinstance(result, Mapping):
        kind, items = "dict", result.items()
    elif hasattr(result, "iloc") and all(isinstance(label, str) for label in result.axes[-1]):
        if not result.axes[-1].is_unique:
            raise InputError(f"The simulator returned a label twice: {list(result.axes[-1])}.")
        kind, items = ("series", "frame")[result.ndim - 1], result.items()
    else:
        return Output("array", {UNNAMED: _array(result)})
    if not (parts := {name: _array(part) for name, part in items}):
        raise InputError("The simulator returned no outputs.")
    return Output(kind, parts)


def _array(part: Any) -> np.ndarray:
    if type(part) is np.ndarray and part.dtype.kind in "biuf" and part.ndim and part.size:
        return part.copy()
    if (floats := numbers(part)) is None or not floats.size:
        raise InputError(
            "The simulator must return a number, an array or a dict of them, none empty, not "
            f"{repr(part)[:80]}."
        )
    array = np.array(part)
    plain = array.dtype.kind in "biuf" and not np.ma.is_masked(part)
    # A lone 0 may well be followed by a 0.5.
    return array if plain and (array.ndim or array.dtype.kind == "b") else floats.copy()


def form_of(output: Output, leading: int) -> Form:
    """`leading` axes are the batch's."""
    return {
        "kind": output.kind,
        "shapes": layout_of(output.parts, leading),
        "dtypes": {name: part.dtype.name for name, part in output.parts.items()},
    }


def stack(results: list[Any]) -> tuple[Draws, Form]:
    """Single results, some perhaps split already, along a new first axis; and the first's form."""
    each = [result if isinstance(result, Output) else split(result) for result in results]
    form = form_of(each[0], 0)
    for output in each:
        if output.kind != form["kind"] or layout_of(output.parts, 0) != form["shapes"]:
            require_alike(form_of(output, 0), form)
    return {name: np.array([one.parts[name] for one in each]) for name in form["shapes"]}, form


def width_of(form: Form) -> int:
    return sum(map(math.prod, form["shapes"].values()))


def require_alike(form: Form, before: Form) -> None:
    if (form["kind"], form["shapes"]) != (before["kind"], before["shapes"]):
        raise InputError(
            f"The simulator must always return the same names and shapes, but gave "
            f"{form['shapes']} after {before['shapes']}. Pad its results to a fixed shape."
        )


def require_names(form: Form, taken: list[str]) -> None:
    names = [*form["shapes"], *taken]
    for name in form["shapes"]:
        axis = "_dim_" in require_name("simulator", name) and name.split("_dim_")[0] in names
        if name in taken or axis:
            raise InputError(
                f"The simulator's output {name!r} has the name of a parameter, a setting or an "
                "axis, which are stored beside it. Return a dict with another name for it."
            )


def conform(parts: Draws, form: Form) -> Draws:
    """`parts` in the dtypes of `form`, which must hold their values exactly."""
    stored = {}
    for name, dtype in form["dtypes"].items():
        with np.errstate(all="ignore"):
            stored[name] = parts[name].astype(dtype, copy=False)
        if stored[name] is not parts[name] and not np.array_equal(stored[name], parts[name]):
            raise InputError(
                f"The simulator's first {name!r} was of type {dtype}, which cannot hold a later "
                "one. Make it return floats every time."
            )
    return stored


def rebuild(kind: str, parts: Mapping[str, Any]) -> Any:
    """One result, or a batch, as the simulator returned it."""
    if kind in ("array", "dict"):
        return parts[UNNAMED] if kind == "array" else parts
    import pandas as pd

    return pd.Series(parts) if kind == "series" else pd.DataFrame(parts)


def each_result(kind: str, parts: Draws, count: int) -> Iterator[Any]:
    return (rebuild(kind, row) for row in each_theta(parts, count))
