"""The data, and how picked rows become the arguments of a statistic.

Whatever is handed out is a copy, so a statistic may change its arguments.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from compstat_dist.methods.resampling.schemes import INDEX, Picks, spans_of

Sample = Any  # an array, Series or DataFrame whose rows are the units


class Data(ABC):
    sizes: tuple[int, ...]
    values: int  # the numbers in one set of arguments
    flat = False  # every sample is one-dimensional, so that a batch of them is a matrix

    @abstractmethod
    def arguments(self, picks: Picks, skip: int = 0) -> Iterator[tuple[Sample, ...]]:
        """The statistic's arguments, line by line, after the first `skip` lines."""

    def batch(self, picks: Picks) -> tuple[np.ndarray, ...]:
        """The arguments for all lines at once, a line a row. Only for `flat` data."""
        raise TypeError(f"{type(self).__name__} cannot be batched")

    def original(self) -> Picks:
        """The picks that give the data as observed."""
        return Picks(np.arange(sum(self.sizes), dtype=INDEX)[None], spans_of(self.sizes))

    def rows(self, picks: Picks) -> np.ndarray:
        """The first line's rows as they are shown to the user."""
        return np.concatenate([picks.table[0, span] for span in picks.spans])


class Samples(Data):
    """Independent samples. Rows are numbered within each, and `sources` holds them."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        self.sources = tuple(samples)
        self.sizes = tuple(map(len, samples))
        self.values = sum(int(sample.size) for sample in samples)
        self.flat = all(sample.ndim == 1 for sample in samples)

    def arguments(self, picks: Picks, skip: int = 0) -> Iterator[tuple[Sample, ...]]:
        pairs = zip(self.sources, picks.spans, strict=True)
        return zip(
            *(_each(source, picks.table[:, span], skip) for source, span in pairs), strict=True
        )

    def batch(self, picks: Picks) -> tuple[np.ndarray, ...]:
        pairs = zip(self.sources, picks.spans, strict=True)
        return tuple(np.asarray(source).take(picks.table[:, span]) for source, span in pairs)

    def original(self) -> Picks:
        table = np.concatenate([np.arange(size, dtype=INDEX) for size in self.sizes])
        return Picks(table[None], spans_of(self.sizes))


class Pool(Samples):
    """Samples joined end to end, any of whose rows may go to any of them."""

    def __init__(self, pool: Sample, sizes: Sequence[int]) -> None:
        super().__init__([pool] * len(sizes))
        self.sizes, self.values = tuple(sizes), int(pool.size)

    def original(self) -> Picks:
        return Data.original(self)


class LabelledFrame(Data):
    """A frame that stays as it is, but for the column `by`. `codes` numbers that column's groups.

    Picks are those of a `Pool` of the groups, with the spans in the groups' order.
    """

    def __init__(self, frame: Sample, by: Hashable, codes: np.ndarray) -> None:
        self._frame, self._by = frame, by
        self._order = np.argsort(codes, kind="stable")
        self.sizes, self.values = tuple(np.bincount(codes).tolist()), int(frame.size)

    def arguments(self, picks: Picks, skip: int = 0) -> Iterator[tuple[Sample, ...]]:
        labels = self._frame[self._by].array
        for number in range(skip, len(picks.table)):
            frame = self._frame.copy()
            frame[self._by] = labels.take(self.rows(picks.line(number)))
            yield (frame,)

    def rows(self, picks: Picks) -> np.ndarray:
        """For each row, the row whose label it gets."""
        donors = np.empty_like(self._order)
        donors[self._order[picks.table[0]]] = self._order
        return donors


def _each(source: Sample, table: np.ndarray, skip: int) -> Iterator[Sample]:
    if isinstance(source, np.ndarray):
        # Skipped afterwards, because where a resample lies in memory can change a sum's last bit.
        return iter(source.take(table, axis=0)[skip:])
    return (_relabelled(source.take(line)) for line in table[skip:])


def _relabelled(sample: Sample) -> Sample:
    sample.index = range(len(sample))
    return sample
