"""A statistic's results, flattened to a row of named outputs."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.models.labels import aligned, axes_of, label_keys, labels_at
from compstat_dist.models.numbers import as_array

# The shape of each part of a result, by name. A result without names is one part, named `UNNAMED`.
OutputLayout = dict[str, tuple[int, ...]]
Keys = dict[str, list[np.ndarray]]  # of the labels on each axis, for the parts that have some
UNNAMED = "statistic"
SCALAR: OutputLayout = {UNNAMED: ()}


class MissingOutputError(Exception):
    """A result lacks a name, as when a resample holds no row of some group."""


def layout_of(result: Any, role: str) -> OutputLayout:
    layout = {name: part.shape for name, part in _parts(result, role).items()}
    names = labels(layout)
    if not names:
        raise InputError(f"{role} returned no numbers; it must return at least one.")
    if len(set(names)) < len(names):
        raise InputError(f"{role} returned outputs whose names repeat: {_brief(names)}.")
    return layout


def width_of(layout: OutputLayout) -> int:
    return sum(map(math.prod, layout.values()))


def labels(layout: OutputLayout) -> list[str]:
    """The outputs' names.

    >>> labels({"slope": (), "quartile": (2,)})
    ['slope', 'quartile[0]', 'quartile[1]']
    """
    found = []
    for name, shape in layout.items():
        size = math.prod(shape)
        found += [name] if size == 1 else labels_at(name, [*map(np.arange, shape)], range(size))
    return found


def keys_of(result: Any) -> Keys:
    return {name: list(map(label_keys, axes)) for name, axes in _axes(result).items() if axes}


def _axes(result: Any) -> dict[str, list[Any]]:
    if isinstance(result, tuple) and hasattr(result, "_asdict"):
        result = result._asdict()
    if isinstance(result, Mapping):
        return {str(name): axes_of(part) for name, part in result.items()}
    return {} if hasattr(result, "iloc") else {UNNAMED: axes_of(result)}


def flatten(
    result: Any, layout: OutputLayout, role: str, batch: int | None = None, keys: Keys | None = None
) -> np.ndarray:
    """`result` as `(batch or 1, outputs)`. Parts are matched by name, and labels by `keys`."""
    series = hasattr(result, "iloc") and result.ndim == 1 and result.dtype == np.float64
    if series and batch is None and result.index.tolist() == list(layout):
        return result.to_numpy(copy=True)[None]
    parts = _parts(result, role)
    for name, found in keys_of(result).items() if keys else ():
        parts[name] = aligned(parts[name], found, (keys or {}).get(name, ()))
    if strangers := [name for name in parts if name not in layout]:
        raise InputError(
            f"{role} returned {_brief(strangers)} for a resample, but {_brief(list(layout))} "
            "for the original data. It must return the same outputs every time."
        )
    columns = []
    for name, shape in layout.items():
        if name not in parts:
            raise MissingOutputError(f"returned no value for {name!r}")
        if parts[name].shape != (shape if batch is None else (*shape, batch)):
            raise _misfit(role, parts[name].shape, shape, batch)
        columns.append(parts[name].reshape(-1, batch or 1))
    return np.concatenate(columns).T


def _misfit(
    role: str, got: tuple[int, ...], shape: tuple[int, ...], batch: int | None
) -> InputError:
    if batch is None:
        return InputError(
            f"{role} returned shape {got} for a resample, but {shape} for the original data. "
            "It must return the same shape every time."
        )
    return InputError(
        f"{role} returned shape {got} for a batch of {batch} samples, not {(*shape, batch)}. "
        "One with an `axis` argument must reduce along that axis alone, and put several outputs "
        "first, as np.stack does. Without that argument it gets one sample at a time."
    )


def _parts(result: Any, role: str) -> dict[str, np.ndarray]:
    pairs: list[tuple[Any, Any]]
    if isinstance(result, Mapping):
        pairs = list(result.items())
    elif isinstance(result, tuple) and hasattr(result, "_fields"):
        pairs = list(zip(result._fields, result, strict=True))
    elif hasattr(result, "iloc"):
        names = result.index
        if result.ndim == 2:
            names = [f"{row}, {column}" for row in result.index for column in result.columns]
        pairs = list(zip(names, result.to_numpy(object, na_value=np.nan).ravel(), strict=True))
    else:
        pairs = [(UNNAMED, result)]
    parts = {str(name): _numbers(part, role) for name, part in pairs}
    if len(parts) < len(pairs):
        repeating = [str(name) for name, _ in pairs]
        raise InputError(f"{role} returned outputs whose names repeat: {_brief(repeating)}.")
    return parts


def _numbers(part: Any, role: str) -> np.ndarray:
    try:
        array = as_array(part)
    except (TypeError, ValueError):
        array = np.asarray(None)
    if array.dtype.kind not in "biuf":
        raise InputError(
            f"{role} must return a real number, an array of them, or a Series or dict of them, "
            f"not {_brief(part)}."
        )
    if np.ma.isMaskedArray(array):
        return np.where(np.ma.getmaskarray(array), np.nan, array)
    return array.astype(float, copy=False)


def _brief(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:79]}…"
