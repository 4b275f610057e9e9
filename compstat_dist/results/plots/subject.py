"""What a plot is drawn from: a bounded sample of a run's arrays, element by element."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from compstat_dist.errors import InputError, suggestion
from compstat_dist.models.labels import label_of
from compstat_dist.store.layout import ArraySpec
from compstat_dist.store.reader import Snapshot

if TYPE_CHECKING:
    import pandas as pd

Elements = dict[str, np.ndarray]
_READ_VALUES = 2**25  # beyond which a group is sampled in stretches, and not read through
_STRETCHES = 64  # of a long run that are read, in place of all of it
_KEPT_VALUES = 2**23  # in memory for one plot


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
        picked: list[str] = []
        for name in self.wanted:
            own = [label for label in labels if label == name or label.startswith(f"{name}[")]
            if not own:
                raise InputError(f"var_names: there is no {name!r}. {suggestion(name, labels)}")
            picked += own
        return list(dict.fromkeys(picked))

    def places(self, group: str, values: int) -> np.ndarray:
        """Rows spread over the whole group, which hold about that many `values` of an element."""
        specs = [self.snapshot.specs[f"{group}/{name}"] for name in self.snapshot.names(group)]
        length, chains = specs[0].length, math.prod(specs[0].shape[: specs[0].axis])
        width = sum(math.prod(spec.shape_at(1)) for spec in specs)
        count = max(1, min(values // chains, _KEPT_VALUES // width))
        if length * width <= _READ_VALUES or count <= _STRETCHES:
            return np.arange(0, length, -(-length // count))
        span = max(_READ_VALUES // width, count) // _STRETCHES
        within = np.arange(0, span, -(-span * _STRETCHES // count))
        return (np.linspace(0, length - span, _STRETCHES, dtype=int)[:, None] + within).ravel()

    def elements(self, group: str, places: np.ndarray, names: Sequence[str] = ()) -> Elements:
        """Each number's values at those rows, with a leading chain axis, in the order stored."""
        found: Elements = {}
        for name in names or self.snapshot.names(group):
            spec = self.snapshot.specs[f"{group}/{name}"]
            if spec.dtype != "string":
                values = self.snapshot.take(spec.path, places).astype(float)
                values = values if spec.axis else values[None]
                keys = [self._keys(group, spec, a) for a in range(spec.axis + 1, len(spec.dims))]
                for index in np.ndindex(values.shape[2:]):
                    label = label_of(name, tuple(k[i] for k, i in zip(keys, index, strict=True)))
                    found[label] = values[:, :, *index]
        return found

    def _keys(self, group: str, spec: ArraySpec, axis: int) -> Sequence[Any]:
        """The coordinate of that axis, or else its positions."""
        path = f"{group}/{spec.dims[axis]}"
        return (
            self.snapshot.read(path).tolist() if path in self.snapshot else range(spec.shape[axis])
        )

    def sample(self, group: str, values: int = 2**16) -> tuple[np.ndarray, Elements]:
        """The rows' numbers, and the wanted elements there."""
        found = self.elements(group, places := self.places(group, values))
        return places, {label: found[label] for label in self.pick(list(found))}
