"""The variables of a plot: their dimensions, their elements' labels, and which are curves."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

import numpy as np

from compstat_dist.models.labels import label_of

_UNNAMED = re.compile(r".*_dim_\d+")
_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ][\d:.]+)?")
_ZONE = re.compile(r"(?<=:\d\d)(\.\d+)?(Z|[+-]\d\d:\d\d)$")
_MEASURES = re.compile(
    r"(?<![a-z])(t|x|grid|time|date|year|quarter|month|week|day|hour|minute|second|step|lag|horizon"
    r"|age|dose|concentration|depth|distance|temperature|frequency|wavelength)s?(?![a-z]|.?id\b)",
    re.IGNORECASE,
)
_LEAST_POINTS, _LEAST_GUESSED = 3, 10  # of a curve along a coordinate, and of one without
_ROUGHNESS = 0.25  # of a curve at most, where unrelated values have 1
_SLICES = 6  # into which an array of several dimensions is cut, unless it is of curves


@dataclass(frozen=True)
class Dimension:
    """An axis of an array. Its `keys` are its coordinate, or else 0, 1, 2, …

    `continuous` says if it measures something, such as time, or only tells its elements apart.
    It is None for an axis without a name or a coordinate, which may do either.
    """

    name: str
    keys: np.ndarray
    continuous: bool | None

    @property
    def positions(self) -> np.ndarray | None:
        """The keys as numbers or dates, unless they are names."""
        return self.keys if self.keys.dtype.kind in "iuf" else _dates(self.keys)


def dimension_of(name: str, keys: np.ndarray) -> Dimension:
    """Floats and dates measure something. Integers do only under a name such as `year`.

    >>> [dimension_of(n, np.arange(3)).continuous for n in ("birth_year", "subject", "a_dim_0")]
    [True, False, None]
    """
    if unnamed := _UNNAMED.fullmatch(name):
        name = "index"
    if keys.dtype.kind in "iu":
        plain = unnamed and np.array_equal(keys, np.arange(len(keys)))
        return Dimension(name, keys, None if plain else bool(_MEASURES.search(name)))
    return Dimension(name, keys, keys.dtype.kind == "f" or _dates(keys) is not None)


def _dates(keys: np.ndarray) -> np.ndarray | None:
    """Times are read as their own zone's clocks showed them."""
    if not all(_DATE.fullmatch(_ZONE.sub("", str(key))) for key in keys):
        return None
    try:
        return np.array([_ZONE.sub("", str(key)) for key in keys], "datetime64[us]")
    except ValueError:
        return None


@dataclass(frozen=True)
class Variable:
    """Some elements of an array, by their `places` in its flattened form.

    One that comes from a table has `rows`, the labels of all its elements, from row `start` on.
    """

    name: str
    dimensions: tuple[Dimension, ...]
    places: np.ndarray
    rows: Sequence[str] | None = None
    start: int = 0

    def __len__(self) -> int:
        return len(self.places)

    def part(self, which: np.ndarray | slice) -> "Variable":
        return replace(self, places=self.places[which])

    def thinned(self, most: int) -> "Variable":
        return self.part(slice(None, None, -(-len(self) // most)))

    @cached_property
    def indices(self) -> tuple[np.ndarray, ...]:
        """Each element's position along each dimension."""
        shape = [len(dimension.keys) for dimension in self.dimensions]
        return np.unravel_index(self.places, shape) if shape else ()

    @cached_property
    def varying(self) -> list[int]:
        """The numbers of the dimensions along which its elements differ."""
        return [axis for axis, index in enumerate(self.indices) if np.ptp(index)]

    def keys(self, axis: int) -> np.ndarray:
        return self.dimensions[axis].keys[self.indices[axis]]

    @cached_property
    def labels(self) -> list[str]:
        """As in a summary."""
        if self.rows is not None:
            return [self.rows[place] for place in self.places]
        keys = [self.keys(axis).tolist() for axis in range(len(self.dimensions))]
        return [label_of(self.name, index) for index in zip(*keys, strict=True)] or [self.name]

    @property
    def title(self) -> str:
        """Its name; for a slice, such as `b[:, slope]`, with the keys that are fixed."""
        if len(self.varying) in (0, len(self.dimensions)):
            return self.name
        index = []
        for axis, dimension in enumerate(self.dimensions):
            says_what = dimension.keys.dtype.kind not in "iufb" or dimension.continuous is None
            fixed = f"{dimension.name}=" * (not says_what) + str(self.keys(axis)[0])
            index.append(":" if axis in self.varying else fixed)
        return label_of(self.name, index)

    @property
    def is_labelled(self) -> bool:
        return any(self.dimensions[axis].continuous is not None for axis in self.varying)

    def is_curve(self, values: np.ndarray | None = None) -> bool:
        """Whether it lies along one continuous dimension.

        Along a bare axis it does if `values`, with a column an element, change smoothly.
        """
        if len(self.varying) != 1 or len(self) < _LEAST_POINTS:
            return False
        continuous = self.dimensions[self.varying[0]].continuous
        if continuous is None and values is not None and len(self) >= _LEAST_GUESSED:
            return _are_smooth(np.atleast_2d(values))
        return bool(continuous)

    def slices(self) -> list["Variable"]:
        """An array of several dimensions as lines along the continuous one, or else the longest.

        One that is small, has gaps, or would give many lines which are not curves, stays whole.
        """
        sizes = {axis: len(self.dimensions[axis].keys) for axis in self.varying}
        if len(sizes) < 2 or len(self) < np.prod(list(sizes.values())):
            return [self]
        curved = [a for a in sizes if self.dimensions[a].continuous and sizes[a] >= _LEAST_POINTS]
        longest = max(sizes, key=sizes.__getitem__)
        along = max(curved or sizes, key=sizes.__getitem__)
        if self.dimensions[longest].continuous is None and sizes[along] <= _SLICES:
            along = longest  # which may be a curve too, at a few settings
        count = len(self) // sizes[along]
        if not curved and (sizes[along] < _LEAST_GUESSED or count > _SLICES):
            return [self]
        others = [self.indices[axis] for axis in reversed(self.varying) if axis != along]
        return list(map(self.part, np.lexsort(others).reshape(count, -1)))


def _are_smooth(rows: np.ndarray) -> bool:
    """By von Neumann's ratio of the squared steps to the variance, in most rows that vary."""
    rows = np.ma.masked_invalid(rows)
    ratios = ((np.ma.diff(rows) ** 2).mean(axis=1) / (2 * rows.var(axis=1))).compressed()
    return bool(len(ratios) and np.median(ratios) < _ROUGHNESS)


def whole(
    name: str, *dimensions: Dimension, rows: Sequence[str] | None = None, start: int = 0
) -> Variable:
    """All the elements of an array."""
    size = int(np.prod([len(dimension.keys) for dimension in dimensions]))
    return Variable(name, dimensions, np.arange(size), rows, start)


def variables_in(labels: Sequence[str]) -> list[Variable]:
    """The variables of a table that has only the `labels` of its rows.

    >>> [(one.name, len(one)) for one in variables_in(["mean", "q[0]", "q[1]"])]
    [('mean', 1), ('q', 2)]
    """
    if (keys := _measurements(labels)) is not None:  # as from a Series over a grid or over dates
        return [whole("value", Dimension("index", keys, True), rows=labels)]
    return list(_by_name(labels))


def _measurements(labels: Sequence[str]) -> np.ndarray | None:
    keys = np.array(labels, object)
    if len(keys) < _LEAST_POINTS:
        return None
    try:
        return keys.astype(float) if any("." in label for label in labels) else _dates(keys)
    except ValueError:
        return None


def _by_name(labels: Sequence[str]) -> Iterator[Variable]:
    start = 0
    for name, group in groupby(labels, lambda label: label.partition("[")[0]):
        rows = list(group)
        keys = np.arange(len(rows))
        if rows == [label_of(name, [place]) for place in range(len(rows))]:
            dimension = Dimension("index", keys, None)
        else:
            dimension = Dimension("element", np.array(rows, object), False)
        yield whole(name, dimension, rows=rows, start=start)
        start += len(rows)
