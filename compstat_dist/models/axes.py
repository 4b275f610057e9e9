"""The names and labels of variables' axes: ArviZ's `dims` and `coords`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, NamedTuple

from compstat_dist.errors import InputError
from compstat_dist.models.labels import Label, as_labels, axes_of, is_name, label_of
from compstat_dist.records import tuple_record

UNNAMED_DATA = "y"  # the name of a result that is no dict


@tuple_record
class Axis(NamedTuple):
    """Either part may be unknown."""

    dim: str | None
    labels: list[Label] | None


Axes = tuple[Axis, ...]
BARE = Axis(None, None)


def default_dim(name: str, axis: int) -> str:
    return f"{name}_dim_{axis}"


def axes_in(value: Any, leading: int = 0) -> Axes:
    """Those of a Series, DataFrame or DataArray after the `leading` ones; else none.

    >>> import pandas as pd
    >>> axes_in(pd.Series([1, 2], pd.Index(["Oslo", "Rome"], name="city")))
    (Axis(dim='city', labels=['Oslo', 'Rome']),)
    """
    found = tuple(map(axis_of, axes_of(value)[leading:]))
    return found if any(axis != BARE for axis in found) else ()


def axis_of(index: Any) -> Axis:
    """Of a pandas index. Labels that repeat, or are the positions anyway, are left out."""
    named = is_name(index.name) and not index.name.startswith("dim_")  # which xarray makes up
    labels = as_labels(index)
    usable = is_distinct(labels) and labels != list(range(len(labels)))
    return Axis(index.name if named else None, labels if usable else None)


def is_distinct(labels: Sequence[Label]) -> bool:
    return len(set(map(str, labels))) == len(labels) and all(one == one for one in labels)


def is_reordered(ours: Sequence[Label] | None, theirs: Sequence[Label] | None) -> bool:
    """Whether matching two axes by position would contradict their labels.

    Numbers that are only partly shared do not, since they may be what is left of a table's index.

    >>> is_reordered(["a", "b"], ["b", "c"]), is_reordered([1, 2], [2, 5])
    (True, False)
    """
    if not (ours and theirs) or ours == theirs:
        return False
    places: dict[Label, int] = {one: i for i, one in enumerate(ours) if isinstance(one, str)}
    moved = any(places.get(label, place) != place for place, label in enumerate(theirs))
    return moved or set(ours) == set(theirs)


@dataclass(frozen=True)
class Labelling:
    """The `dims` and `coords` that were declared, and the axes `seen` on variables' values."""

    dims: Mapping[str, tuple[str | None, ...]] = field(default_factory=dict)
    coords: Mapping[str, list[Label]] = field(default_factory=dict)
    seen: Mapping[str, Axes] = field(default_factory=dict)

    def seeing(self, more: Mapping[str, Axes]) -> "Labelling":
        """With those too, for the variables that had none."""
        return replace(self, seen={**more, **self.seen}) if more else self

    def renaming_data(self, name: str) -> "Labelling":
        """For a method that stores under that `name` the data that are in no dict."""
        dims = self.dims.get(UNNAMED_DATA)
        return self if dims is None else replace(self, dims={name: dims, **self.dims})

    def axes(self, name: str, shape: Sequence[int]) -> list[Axis]:
        """What is declared goes before what was seen, and whatever does not fit is left out.

        A dimension that a matrix has twice is called `…_bis` the second time, as in ArviZ.
        """
        dims, seen = self.dims.get(name, ()), self.seen.get(name, ())
        found: list[Axis] = []
        for number, size in enumerate(shape):
            own = seen[number] if number < len(seen) else BARE
            if number < len(dims) and (dim := dims[number]) is not None:
                own = Axis(dim, self.coords.get(dim, own.labels))
            elif own.labels is None and own.dim and own.dim in self.coords:
                own = Axis(own.dim, self.coords[own.dim])
            while own.dim and any(own.dim == other.dim for other in found):
                own = own._replace(dim=f"{own.dim}_bis")
            found.append(own if own.labels is None or len(own.labels) == size else BARE)
        return found

    def element_labels(self, shapes: Mapping[str, tuple[int, ...]]) -> list[str]:
        """
        >>> Labelling({"a": ("city",)}, {"city": ["Oslo"]}).element_labels({"a": (1, 2), "b": ()})
        ['a[Oslo, 0]', 'a[Oslo, 1]', 'b']
        """
        return [
            label_of(name, index)
            for name, shape in shapes.items()
            for index in product(*_keys(self.axes(name, shape), shape))
        ]

    def require_fit(self, name: str, shape: Sequence[int], seen: Axes = ()) -> None:
        """Refuse a variable that contradicts what is declared."""
        if not self.dims:
            return
        if any(name in dims for dims in self.dims.values()):
            raise InputError(f"dims: {name!r} names both a variable and a dimension. Rename one.")
        if (dims := self.dims.get(name)) is None:
            return
        if len(dims) != len(shape):
            raise InputError(f"dims: {name!r} has shape {tuple(shape)}, which {dims} do not fit.")
        for number, (dim, size) in enumerate(zip(dims, shape, strict=True)):
            if dim is None or (labels := self.coords.get(dim)) is None:
                continue
            if len(labels) != size:
                raise InputError(
                    f"coords: {dim!r} has {len(labels)} labels, but {name!r} has {size} elements "
                    "along it."
                )
            if seen and is_reordered(seen[number].labels, labels):
                raise InputError(
                    f"coords: {name!r} has the labels of {dim!r} in another order, and values go "
                    "by position. Reindex it."
                )

    def require_order(self, argument: str, name: str, shape: Sequence[int], seen: Axes) -> None:
        """Refuse a value whose last axes, as `seen`, have a variable's labels in another order."""
        for given, own in zip(seen[::-1], self.axes(name, shape)[::-1], strict=False):
            if is_reordered(given.labels, own.labels):
                raise InputError(
                    f"{argument}: {name!r} has the model's labels in another order, and values go "
                    "by position. Reindex it."
                )


def _keys(axes: Iterable[Axis], shape: Sequence[int]) -> list[Sequence[Label]]:
    return [axis.labels or range(size) for axis, size in zip(axes, shape, strict=True)]
