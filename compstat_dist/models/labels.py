"""What variables and their elements are called in results, and matching arrays by their labels."""

import datetime
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from compstat_dist.errors import InputError

EVIDENCE_ROWS = ("log_evidence", "log_evidence_path")
Label = str | int | float | bool


def is_name(name: Any) -> bool:
    """Whether it is fit to name an array in a store."""
    if not (isinstance(name, str) and name.isprintable() and 0 < len(name.encode()) <= 200):
        return False
    return not (name.startswith((".", "__")) or set(name) & set("/\\[]") or name == "zarr.json")


def require_name(argument: str, name: Any) -> str:
    if not is_name(name):
        raise InputError(
            f"{argument}: {name!r} cannot be a name. Use text of at most 200 bytes without "
            "slashes or square brackets, which does not start with a dot or two underscores."
        )
    return name


def label_of(name: str, index: Sequence[object]) -> str:
    return f"{name}[{', '.join(map(str, index))}]" if index else name


def labels_at(name: str, keys: Sequence[np.ndarray], places: Any) -> list[str]:
    """Those of the elements at some `places` of a flattened array, whose axes have these `keys`."""
    if not keys:
        return [name] * len(places)
    indices = np.unravel_index(np.asarray(places, int), tuple(map(len, keys)))
    picked = (own[index].tolist() for own, index in zip(keys, indices, strict=True))
    return list(map(label_of(name.replace("%", "%%"), ["%s"] * len(keys)).__mod__, zip(*picked)))  # noqa: B905


def as_label(given: Any) -> Label:
    """A number or text that stands for `given`, whatever type a table gave it.

    >>> as_label(np.float32(3)), as_label(("Oslo", 2020.0)), as_label(np.datetime64("2020-03-01"))
    (3, 'Oslo, 2020', '2020-03-01')
    """
    if isinstance(given, np.datetime64):
        given = given.astype("datetime64[us]")
    if isinstance(given, np.generic):
        given = given.item()
    if isinstance(given, tuple):
        return ", ".join(str(as_label(part)) for part in given)
    if isinstance(given, datetime.datetime):
        return str(given).removesuffix(" 00:00:00")
    if type(given) is float and given.is_integer() and abs(given) < 2**53:
        return int(given)
    if type(given) in (float, bool) or (type(given) is int and abs(given) < 2**63):
        return given
    return str(given).encode(errors="replace").decode()


def as_coordinate(labels: Sequence[Label]) -> np.ndarray:
    """Numbers if all are, and else text."""
    kinds = set(map(type, labels))
    if kinds == {bool} or kinds <= {int, float}:
        return np.array(labels, None if labels else np.int64)
    return np.array(list(map(str, labels)), object)


def as_labels(given: Any) -> list[Label]:
    """`as_label` of each entry of a list, an array or an index. Floats are a scale, and stay."""
    if isinstance(dtype := getattr(given, "dtype", None), np.dtype) and dtype.kind in "if":
        return np.asarray(given).tolist()
    entries = list(given.values if hasattr(given, "get_axis_num") else given)
    return entries if set(map(type, entries)) == {float} else list(map(as_label, entries))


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


def are_positions(keys: np.ndarray) -> bool:
    """Whether these `label_keys` are of 0, 1, 2, …, under a name or not."""
    if np.array_equal(keys, np.arange(len(keys))):
        return True
    from pandas import RangeIndex

    return np.array_equal(keys, label_keys(RangeIndex(len(keys), name="position")))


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
        self.varies = False  # whether some had other labels altogether

    def check(self, result: Any, leading: int = 0) -> None:
        """The `leading` axes are those of a batch, and may have any labels."""
        axes = axes_of(result)[leading:]
        self._first = self._first or axes
        for found, wanted in zip(axes, self._first, strict=False):
            moved = not found.equals(wanted)
            self.varies |= moved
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
