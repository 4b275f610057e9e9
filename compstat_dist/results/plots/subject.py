"""What a plot is drawn from: a bounded sample of a run's arrays, element by element."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from compstat_dist.errors import InputError, suggestion
from compstat_dist.results.plots.variables import (
    Dimension,
    Variable,
    dimension_of,
    variables_in,
    whole,
)
from compstat_dist.results.supports import is_constant, recentred
from compstat_dist.store.columns import width_of
from compstat_dist.store.reader import Snapshot

if TYPE_CHECKING:
    import pandas as pd

Elements = dict[str, np.ndarray]
_READ_VALUES = 2**25  # beyond which a group is sampled in stretches, and not read through
_STRETCHES = 64  # of a long run that are read, in place of all of it
_KEPT_VALUES = 2**23  # in memory for one plot
_PIECE_VALUES = 2**21  # of a variable, read at once


class Subject:
    """`wanted` are the names of variables or elements that the user asked for, if any."""

    def __init__(
        self,
        snapshot: Snapshot,
        summary: Callable[[], "pd.DataFrame"],
        wanted: Sequence[str] | None = None,
    ) -> None:
        if wanted is not None and not (wanted and all(isinstance(n, str) for n in wanted)):
            raise InputError(f"var_names must be a name or a list of names, not {wanted!r}.")
        self.snapshot, self._summary, self.wanted = snapshot, summary, wanted

    @cached_property
    def summary(self) -> "pd.DataFrame":
        return self._summary()

    def length(self, group: str) -> int:
        names = self.snapshot.names(group)
        return self.snapshot.length(f"{group}/{names[0]}") if names else 0

    def pick(self, labels: Sequence[str]) -> list[str]:
        """The `labels` that are wanted, in the user's order."""
        if self.wanted is None:
            return list(labels)
        return list(dict.fromkeys(one for name in self.wanted for one in _matching(name, labels)))

    def select(self, variables: Sequence[Variable]) -> list[Variable]:
        """Those that are wanted, in the user's order. A wanted element is a variable of its own."""
        if self.wanted is None:
            return list(variables)
        picked: list[Variable] = []
        for name in dict.fromkeys(self.wanted):
            if not (own := [one for one in variables if one.name == name]):
                every = {label: (one, i) for one in variables for i, label in enumerate(one.labels)}
                found = map(every.__getitem__, _matching(name, list(every)))
                own = [one.part(slice(place, place + 1)) for one, place in found]
            picked += own
        return picked

    def variables(self, group: str, names: Sequence[str] = ()) -> list[Variable]:
        """The group's arrays of numbers, or those of these `names`, in the order stored.

        A correlation matrix is without its diagonal.
        """
        specs = {
            n: self.snapshot.specs[f"{group}/{n}"] for n in names or self.snapshot.names(group)
        }
        return [
            self._without_constants(spec.path, whole(name, *self.dimensions(spec.path)))
            for name, spec in specs.items()
            if spec.dtype != "string" and width_of(self.snapshot, spec.path)
        ]

    def _without_constants(self, path: str, variable: Variable) -> Variable:
        return variable.part(~is_constant(self.snapshot, path, variable.places))

    def tabulated(self, labels: Sequence[str]) -> list[Variable]:
        """The variables of a summary's rows, with the dimensions of any stored array like them."""
        return [self._with_dimensions(one) if len(one) > 1 else one for one in variables_in(labels)]

    def _with_dimensions(self, variable: Variable) -> Variable:
        for group in self.snapshot.groups():
            if (path := f"{group}/{variable.name}") in self.snapshot:
                dimensions = self.dimensions(path)
                for first in reversed(range(len(dimensions))):  # a study's begin with others
                    if math.prod(len(one.keys) for one in dimensions[first:]) == len(variable):
                        return replace(variable, dimensions=tuple(dimensions[first:]))
        return variable

    def dimensions(self, path: str) -> list[Dimension]:
        """Those of one row of an array, with their coordinates if the group has them."""
        spec, found = self.snapshot.specs[path], []
        for name, size in list(zip(spec.dims, spec.shape, strict=True))[spec.axis + 1 :]:
            own = self.snapshot.specs.get(f"{path.partition('/')[0]}/{name}")
            stored = own is not None and own.shape == (size,) and own.dims == (name,)
            keys = self.snapshot.read(own.path) if own and stored else np.arange(size)
            found.append(dimension_of(name, keys))
        return found

    def places(self, group: str, values: int) -> np.ndarray:
        """Rows spread over the whole group, which hold about that many `values` of an element."""
        specs = [self.snapshot.specs[f"{group}/{name}"] for name in self.snapshot.names(group)]
        length, chains = specs[0].length, math.prod(specs[0].shape[: specs[0].axis])
        width = sum(math.prod(spec.shape_at(1)) for spec in specs)
        return _spread(length, width, min(values // chains, _KEPT_VALUES // width))

    def elements(self, group: str, places: np.ndarray, names: Sequence[str] = ()) -> Elements:
        """Each number's values at those rows, with a leading chain axis, in the order stored."""
        found: Elements = {}
        for variable in self.variables(group, names):
            values = self.snapshot.take(path := f"{group}/{variable.name}", places).astype(float)
            table = values.reshape(-1, len(places), width_of(self.snapshot, path))
            table = recentred(self.snapshot, path, table)[..., variable.places]
            found |= zip(variable.labels, np.moveaxis(table, 2, 0), strict=True)
        return found

    def sample(
        self, group: str, values: int = 2**16, room: float = math.inf
    ) -> tuple[np.ndarray, Elements]:
        """The rows' numbers, and the wanted elements there.

        If a plot has no `room` for all, small variables come first, so that no array hides them.
        """
        widths = {n: width_of(self.snapshot, f"{group}/{n}") for n in self.snapshot.names(group)}
        names = sorted(widths, key=widths.__getitem__) if sum(widths.values()) > room else ()
        found = self.elements(group, places := self.places(group, values), names)
        return places, {label: found[label] for label in self.pick(list(found))}

    def pieces(self, path: str, columns: np.ndarray, values: int) -> Iterator[np.ndarray]:
        """About that many `values` of some elements, from all over an array and from every chain.

        Each piece has a row a draw, and a column for each of the flat places in `columns`.
        """
        spec = self.snapshot.specs[path]
        chains, width = math.prod(spec.shape[: spec.axis]), math.prod(spec.shape_at(1))
        count = min(values // chains, max(_STRETCHES // chains, _READ_VALUES // width))
        places = _spread(spec.length, width, count)
        chunks = np.cumsum(np.diff(places // spec.chunk_length, prepend=0) > 0)
        numbers = chunks // max(1, _PIECE_VALUES // (width * spec.chunk_length))
        for own in np.split(places, np.flatnonzero(np.diff(numbers)) + 1):
            table = self.snapshot.take(path, own).reshape(chains * len(own), -1)
            yield table[:, columns].astype(float)

    def draws(self, path: str, columns: np.ndarray, values: int = 2**16) -> np.ndarray:
        """The `pieces` as one table, of bounded size. Angles are recentred, as in a summary."""
        values = min(values, _KEPT_VALUES // 2 // len(columns))
        table = np.concatenate(list(self.pieces(path, columns, values)))
        return recentred(self.snapshot, path, table, columns)


def _matching(name: str, labels: Sequence[str]) -> list[str]:
    if own := [label for label in labels if label == name or label.startswith(f"{name}[")]:
        return own
    raise InputError(f"var_names: there is no {name!r}. {suggestion(name, labels)}")


def _spread(length: int, width: int, count: int) -> np.ndarray:
    """About `count` of `length` rows, in stretches if rows so wide are too many to read through."""
    count = max(1, count)
    if length * width <= _READ_VALUES or count <= _STRETCHES:
        return np.arange(0, length, -(-length // count))
    span = min(length, max(_READ_VALUES // width, count)) // _STRETCHES or 1
    within = np.arange(0, span, -(-span * _STRETCHES // count))
    return np.unique(np.linspace(0, length - span, _STRETCHES, dtype=int)[:, None] + within)
