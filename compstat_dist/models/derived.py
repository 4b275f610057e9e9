"""Calling a model's `derived` function, and checking what it returns."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.models.calls import Draws, call, each_theta
from compstat_dist.models.labels import EVIDENCE_ROWS, LabelOrder, axes_of
from compstat_dist.models.model import STORE_NAMES, Model, require_name
from compstat_dist.models.numbers import numbers


def derive(model: Model, draws: Draws, watch: Callable[[Any], Any] = lambda f: f) -> Draws:
    """The derived quantities of a batch, as floats. It calls the user's code."""
    count = len(next(iter(draws.values())))
    if model.derived is None or not count:
        return {}
    function = watch(model.derived)
    if model.vectorized:
        columns = _quantities(call("derived function", function, draws))
    else:
        thetas = each_theta(draws, count)
        results = [call("derived function", function, theta) for theta in thetas]
        rows = list(map(_quantities, results))
        for row in rows:
            require_layout(layout_of(row, 0), layout_of(rows[0], 0))
        _require_one_order(results)
        columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    for name, values in columns.items():
        if require_name("derived", name) in (*model.prior, *STORE_NAMES, *EVIDENCE_ROWS):
            raise InputError(f"derived: the name {name!r} is taken; rename that quantity.")
        if values.shape[:1] != (count,) or not values.size:
            raise InputError(
                f"derived: {name!r} has shape {values.shape} for a batch of {count}. It must not "
                "be empty, and with vectorized=True the batch axis comes first."
            )
    return columns


def _require_one_order(results: list[Mapping[str, Any]]) -> None:
    for name, first in results[0].items():
        if axes_of(first):
            order = LabelOrder(f"derived: the labels of {name!r}")
            for result in results:
                order.check(result[name])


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
