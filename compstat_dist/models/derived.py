"""Calling a model's `derived` function, and checking what it returns."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.models.axes import axes_in
from compstat_dist.models.calls import Draws, call, each_theta
from compstat_dist.models.labels import EVIDENCE_ROWS, LabelOrder, axes_of, require_name
from compstat_dist.models.model import STORE_NAMES, Model
from compstat_dist.models.numbers import numbers
from compstat_dist.models.remarks import Remarks


class Caller(Protocol):
    """The part of a task's `Work` through which the user's function is called."""

    remarks: Remarks

    def watch(self, function: Any) -> Any: ...


def derive(model: Model, draws: Draws, work: Caller | None = None) -> Draws:
    """The derived quantities of a batch, as floats. It calls the user's code."""
    count = len(next(iter(draws.values())))
    if model.derived is None or not count:
        return {}
    function = work.watch(model.derived) if work else model.derived
    if model.vectorized:
        results = [call("derived function", function, draws)]
        columns = _quantities(results[0])
    else:
        thetas = each_theta(draws, count)
        results = [call("derived function", function, theta) for theta in thetas]
        rows = list(map(_quantities, results))
        for row in rows:
            require_layout(layout_of(row, 0), layout_of(rows[0], 0))
        columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    for name, values in columns.items():
        if require_name("derived", name) in (*model.prior, *STORE_NAMES, *EVIDENCE_ROWS):
            raise InputError(f"derived: the name {name!r} is taken; rename that quantity.")
        if values.shape[:1] != (count,) or not values.size:
            raise InputError(
                f"derived: {name!r} has shape {values.shape} for a batch of {count}. It must not "
                "be empty, and with vectorized=True the batch axis comes first."
            )
        axes = axes_in(results[0][name], leading=model.vectorized)
        model._labelling.require_fit(name, values.shape[1:], axes)
        if axes_of(results[0][name]):
            varying = _has_varying_labels(name, results)
            (work.remarks if work else Remarks()).label(name, axes, varying)
    return columns


def _has_varying_labels(name: str, results: list[Mapping[str, Any]]) -> bool:
    order = LabelOrder(f"derived: the labels of {name!r}")
    for result in results:
        order.check(result[name])
    return order.varies


def _quantities(result: Any) -> Draws:
    if not isinstance(result, Mapping):
        raise InputError(f"derived must return a dict of quantities, not {repr(result)[:80]}.")
    quantities = {}
    for name, value in result.items():
        if (array := numbers(value)) is None:
            raise InputError(f"derived: {name!r} must be numbers, not {repr(value)[:80]}.")
        quantities[name] = array.copy()
    return quantities


def layout_of(quantities: Draws, leading: int) -> dict[str, tuple[int, ...]]:
    return {name: values.shape[leading:] for name, values in quantities.items()}


def require_layout(found: Mapping[str, Any], before: Mapping[str, Any]) -> None:
    if found != before:
        raise InputError(
            f"derived must always return the same names and shapes, but gave {found} after "
            f"{before}."
        )
