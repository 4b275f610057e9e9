"""What the elements of an array are called in results, and matching arrays by their labels."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from compstat_dist.errors import InputError

EVIDENCE_ROWS = ("log_evidence", "log_evidence_path")


def label_of(name: str, index: Sequence[object]) -> str:
    return f"{name}[{', '.join(map(str, index))}]" if index else name


def element_labels(shapes: Mapping[str, tuple[int, ...]]) -> list[str]:
    """
    >>> element_labels({"beta": (2,), "sigma": ()})
    ['beta[0]', 'beta[1]', 'sigma']
    """
    return [label_of(name, index) for name, shape in shapes.items() for index in np.ndindex(shape)]


def labels_at(name: str, shape: tuple[int, ...], places: Any) -> list[str]:
    """The labels of the elements at some `places` of the flattened array."""
    if not shape:
        return [name] * len(places)
    indices = (axis.tolist() for axis in np.unravel_index(np.asarray(places, int), shape))
    return list(map(label_of(name.replace("%", "%%"), ["%d"] * len(shape)).__mod__, zip(*indices)))  # noqa: B905


def axes_of(value: Any) -> list[Any]:
    """The pandas index of each axis of a Series, DataFrame or DataArray; else nothing."""
    if hasattr(value, "iloc"):
        return list(value.axes)
    return list(map(value.get_index, value.dims)) if hasattr(value, "get_axis_num") else []


def label_keys(index: Any) -> np.ndarray:
    """A number for each label. Unnamed integers, which may be mere positions, are their own."""
    if index.dtype.kind in "iu" and index.name is None:
        return np.asarray(index, np.int64)
    from pandas.util import hash_pandas_object

    return hash_pandas_object(index, categorize=False).to_numpy().view(np.int64)


def matching_order(found: np.ndarray, wanted: np.ndarray) -> np.ndarray | None:
    """The places in `found` of the keys `wanted`, if both have the same ones, each once.

    0, 1, 2, … in another order have none: they may be labels, or rows that were sorted.

    >>> matching_order(np.array([30, 10, 20]), np.array([10, 20, 30]))
    array([1, 2, 0])
    """
    ranks, ordered = np.argsort(found), np.sort(wanted)
    if not np.array_equal(found[ranks], ordered) or (ordered[1:] == ordered[:-1]).any():
        return None
    if np.array_equal(ordered, np.arange(len(ordered))):
        return None
    return ranks[ordered.searchsorted(wanted)]


def aligned(
    array: np.ndarray, found: Iterable[np.ndarray], wanted: Iterable[np.ndarray]
) -> np.ndarray:
    """`array`, whose axes have the keys `found`, in the order `wanted` wherever they match."""
    for axis, (own, other) in enumerate(zip(found, wanted, strict=False)):
        if not np.array_equal(own, other) and (order := matching_order(own, other)) is not None:
            array = array.take(order, axis)
    return array


class LabelOrder:
    """Refuses a function's results if they carry the first one's labels in another order.

    It serves where results are stored by position. `role` names them in the error.
    """

    def __init__(self, role: str) -> None:
        self._role = role
        self._first: list[Any] = []

    def check(self, result: Any, leading: int = 0) -> None:
        """The `leading` axes are those of a batch, and may have any labels."""
        axes = axes_of(result)[leading:]
        self._first = self._first or axes
        for found, wanted in zip(axes, self._first, strict=False):
            moved = not found.equals(wanted)
            if moved and matching_order(label_keys(found), label_keys(wanted)) is not None:
                raise InputError(
                    f"{self._role} come in varying order. Sort them with sort_index, or return an "
                    "array to go by position."
                )


def require_same_order(name: str, given: Any, other_name: str, other: Any) -> None:
    """Rows are matched by position, which pandas objects must not contradict by their indexes."""
    indexed = hasattr(given, "iloc") and hasattr(other, "iloc")
    if indexed and not given.index.equals(other.index) and given.index.isin(other.index).all():
        raise InputError(
            f"{name} has the index of {other_name} in another order. Reindex it, or give an array."
        )
