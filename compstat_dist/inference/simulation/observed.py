"""The observed summaries, and simulated ones laid out the same way."""

import copy
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from compstat_dist.errors import InputError, UserCodeError, user_traceback
from compstat_dist.models.labels import require_name
from compstat_dist.models.numbers import as_array, numbers


def as_parts(value: Any, name: str) -> dict[str, np.ndarray]:
    """A number, an array or a dict of them as named arrays."""
    parts = {}
    for key, part in (value if isinstance(value, Mapping) else {name: value}).items():
        if (array := numbers(part)) is None:
            raise InputError(
                f"{name} must be a number, an array or a dict of arrays, not {_brief(part)}."
            )
        parts[key] = array
    return parts


def storable(observed: Any) -> dict[str, np.ndarray]:
    """The arrays of the group `observed_data`."""
    parts = as_parts(observed, "observed")
    return {require_name("observed", key): part for key, part in parts.items() if part.size}


def summarised(observed: Any, summaries: Callable[[Any], Any] | None, vectorized: bool) -> Any:
    """A copy of the observed data, or their `summaries`."""
    observed = _each(_array_unless_labelled, copy.deepcopy(observed))
    if summaries is None:
        return observed
    if vectorized:
        observed = _each(lambda part: as_array(part)[None], observed)
    try:
        result = summaries(observed)
    except Exception as error:
        given = "the observed data, as a batch of one" if vectorized else "the observed data"
        raise UserCodeError(f"summaries failed on {given}.\n{user_traceback(error)}") from None
    return _each(_only_row, result) if vectorized else result


def _only_row(part: Any) -> Any:
    array = numbers(part)
    if array is None or array.shape[:1] != (1,):
        got = repr(part)[:80] if array is None else f"shape {array.shape}"
        raise InputError(
            f"summaries returned {got} for a batch of one data set. With vectorized=True it must "
            "keep the first axis: reduce with axis=-1, and join with np.stack(…, axis=-1)."
        )
    return array[0]


def _array_unless_labelled(part: Any) -> Any:
    return as_array(part) if isinstance(part, list | tuple) else part


def _each(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: function(part) for key, part in value.items()}
    return function(value)


class Observed:
    """What simulations are compared with. `role` names the function whose results those are.

    Data that are only shown beside simulations, and not `compared`, may be empty or have gaps.
    """

    def __init__(self, value: Any, role: str, compared: bool = True) -> None:
        self.role = role
        self.keyed = isinstance(value, Mapping)
        name = "observed" if role == "simulator" else "summaries(observed)"
        self.parts = as_parts(value, name)
        if compared and not sum(part.size for part in self.parts.values()):
            raise InputError(f"{name} is empty.")
        for key, part in self.parts.items():
            if compared and not np.isfinite(part).all():
                index = tuple(map(int, np.argwhere(~np.isfinite(part))[0]))
                where = f"{name}[{key!r}]" if self.keyed else name
                raise InputError(
                    f"{where}{list(index) if index else ''} is {part[index]}, and only finite "
                    "numbers can be compared. Leave such values out with `summaries`."
                )
        self.flat = np.concatenate([part.ravel() for part in self.parts.values()])
        given = value if self.keyed else {name: value}
        self._labels = {key: part.axes for key, part in given.items() if hasattr(part, "iloc")}
        self._arrays = {key: part for key, part in given.items() if hasattr(part, "get_axis_num")}

    def label(self, element: int) -> str:
        """The name of one entry of `flat`."""
        for key, part in self.parts.items():
            if element < part.size:
                index = list(map(int, np.unravel_index(element, part.shape)))
                if key in self._labels:
                    axes = zip(self._labels[key], index, strict=True)
                    index = [axis[i : i + 1].tolist()[0] for axis, i in axes]
                elif (array := self._arrays.get(key)) is not None:
                    dims = zip(array.dims, index, strict=True)
                    index = [array.get_index(dim)[i : i + 1].tolist()[0] for dim, i in dims]
                return f"{key}{index or ''}"
            element -= part.size
        raise IndexError(element)

    def labels(self) -> list[str]:
        return list(map(self.label, range(len(self.flat))))

    def unflatten(self, flat: np.ndarray) -> Any:
        """The inverse of `row`, or for a batch of `rows`."""
        pieces = np.split(flat, np.cumsum([part.size for part in self.parts.values()]), axis=-1)
        found: dict[str, Any] = {}
        for (key, part), piece in zip(self.parts.items(), pieces, strict=False):
            found[key] = piece.reshape((*flat.shape[:-1], *part.shape)).copy()[()]
            if key in self._labels and found[key].ndim <= 2:
                import pandas as pd

                axes = [None] * (flat.ndim - 1) + self._labels[key]
                found[key] = (pd.Series, pd.DataFrame)[len(axes) - 1](found[key], *axes)
        return found if self.keyed else found[key]

    def rows(self, batch: Any, count: int) -> np.ndarray:
        """A batch of `count` results as `(count, size)`."""
        columns = []
        for key, part in self.parts.items():
            array = numbers(self._part(batch, key))
            if array is None or array.shape[:1] != (count,) or not _fits(array.shape[1:], part):
                raise self._misfit(self._part(batch, key), key, (count, *part.shape))
            columns.append(array.reshape(count, -1))
        return columns[0] if len(columns) == 1 else np.concatenate(columns, axis=1)

    def row(self, result: Any) -> np.ndarray:
        """One result as a new array of shape `(size,)`."""
        pieces = []
        for key, part in self.parts.items():
            array = numbers(self._part(result, key))
            if array is None or not _fits(array.shape, part):
                raise self._misfit(self._part(result, key), key, part.shape)
            pieces.append(array)
        return np.concatenate(pieces, axis=None)

    def matched(self, result: Any) -> Any:
        """A result or a batch, with its labels in the observed order, if it has the same."""
        if self._labels or self._arrays:
            with suppress(InputError):
                parts = {key: self._part(result, key) for key in self.parts}
                return parts if self.keyed else parts.popitem()[1]
        return result

    def _part(self, result: Any, key: str) -> Any:
        if self.keyed and (not isinstance(result, Mapping) or result.keys() != self.parts.keys()):
            raise InputError(
                f"The {self.role} must return a dict with the keys {list(self.parts)}, like the "
                f"observed data, not {_brief(result)}."
            )
        part = result[key] if self.keyed else result
        if key in self._arrays and hasattr(part, "get_axis_num"):
            return self._like_array(part, self._arrays[key])
        return self._aligned(part, key) if key in self._labels and hasattr(part, "iloc") else part

    def _like_array(self, part: Any, observed: Any) -> Any:
        """A DataArray with the dimensions and the coordinates of the observed one in its order."""
        if not set(observed.dims) <= set(part.dims):
            return part
        part = part.transpose(..., *observed.dims)
        for dim in observed.indexes.keys() & part.indexes.keys() & {*observed.dims}:
            found, wanted = part.indexes[dim], observed.indexes[dim]
            if not found.equals(wanted) and found.is_unique and set(found) == set(wanted):
                part = part.isel({dim: found.get_indexer(wanted)})
        return part

    def _aligned(self, part: Any, key: str) -> Any:
        """A Series or DataFrame in the order of the observed one, which it must match by label.

        An unnamed 0, 1, 2, … in another order is refused: it may be labels, or sorted rows.
        Otherwise, where one side has only the default 0, 1, 2, …, they match by position.
        """
        for axis, wanted in zip(range(part.ndim)[::-1], self._labels[key][::-1], strict=False):
            found = part.axes[axis]
            if found.equals(wanted):
                continue
            same = found.is_unique and len(found) == len(wanted) and set(found) == set(wanted)
            if same and (found.dtype.kind not in "iu" or wanted.name or not _counts(sorted(found))):
                part = part.reindex(wanted, axis=axis)
            elif same or not (_counts(found) or _counts(wanted)):
                raise InputError(
                    f"The {self.role} returned the labels {_brief(list(found))}, where the "
                    f"observed data have {_brief(list(wanted))}. Give both the same labels in the "
                    "same order, or return an array to compare by position."
                )
        return part

    def _misfit(self, value: Any, key: str, shape: tuple[int, ...]) -> InputError:
        array = numbers(value)
        got = _brief(value) if array is None else f"shape {array.shape}"
        hint = "Make the two alike, or reduce both with `summaries`."
        if shape != self.parts[key].shape:
            hint = f"With vectorized=True the first axis is the batch of {shape[0]}."
        return InputError(
            f"The {self.role} returned {got}{f' for {key!r}' if self.keyed else ''}, where the "
            f"observed data call for numbers of shape {shape}. {hint}"
        )


def _counts(labels: Any) -> bool:
    return list(labels) == list(range(len(labels)))


def _fits(shape: tuple[int, ...], part: np.ndarray) -> bool:
    return shape == part.shape or (part.size == 1 and all(side == 1 for side in shape))


def _brief(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"a dict with the keys {list(value)}"
    return repr(value)[:80]
