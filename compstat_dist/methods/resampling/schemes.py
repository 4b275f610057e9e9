"""Ways to pick units, which are rows or clusters. A scheme knows nothing of data or statistic."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

INDEX = np.uint32
MOST_ROWS = 2**31  # so that an index fits 32 bits
BLOCK_KINDS = ("circular", "moving", "stationary")


class Picks(NamedTuple):
    """Units' numbers, a line for each replicate. Sample `j` gets columns `spans[j]` of the line."""

    table: np.ndarray
    spans: Sequence[slice]

    def line(self, number: int) -> "Picks":
        return Picks(self.table[number : number + 1], self.spans)

    def counts(self, sample: int, units: int) -> np.ndarray:
        """How often each line gives each of those `units` to the `sample`."""
        from compstat_dist.methods.resampling.weight_kernels import count

        counts, span = np.zeros((len(self.table), units)), self.spans[sample]
        count(self.table, span.start, span.stop, counts)
        return counts


def spans_of(sizes: Sequence[int]) -> list[slice]:
    return [slice(end - size, end) for size, end in zip(sizes, accumulate(sizes), strict=True)]


def numbers_within(sizes: Sequence[int]) -> np.ndarray:
    """The units of the samples end to end, each numbered within its own."""
    return np.concatenate([np.arange(size, dtype=INDEX) for size in sizes])


class Scheme(ABC):
    def __init__(self, sizes: Sequence[int]) -> None:
        self.sizes, self.width, self.spans = tuple(sizes), sum(sizes), spans_of(sizes)

    @abstractmethod
    def pick(self, first: int, count: int, rng: np.random.Generator) -> Picks:
        """Replicates `first` to `first + count`, or those of them that exist."""


class WithReplacement(Scheme):
    """Each sample is drawn from its own units, independently and uniformly."""

    def pick(self, first: int, count: int, rng: np.random.Generator) -> Picks:
        from compstat_dist.methods.resampling.index_kernels import draw, generators

        table = np.empty((count, self.width), INDEX)
        source = generators(rng)
        for size, span in zip(self.sizes, self.spans, strict=True):
            draw(*source, size, table, span.start, span.stop)
        return Picks(table, self.spans)


class WithinStrata(Scheme):
    """Each unit gives way to a draw from its own stratum, which lies within one sample."""

    def __init__(self, sizes: Sequence[int], strata: np.ndarray) -> None:
        super().__init__(sizes)
        counts = np.bincount(strata)
        self._members = numbers_within(sizes)[np.argsort(strata, kind="stable")]
        self._bounds = counts[strata].astype(INDEX)
        self._starts = (counts.cumsum() - counts)[strata].astype(INDEX)

    def pick(self, first: int, count: int, rng: np.random.Generator) -> Picks:
        from compstat_dist.methods.resampling.index_kernels import draw_each, generators, look_up

        table = np.empty((count, self.width), INDEX)
        draw_each(*generators(rng), self._bounds, table)
        look_up(self._members, self._starts, table)
        return Picks(table, self.spans)


class OneFewerWithinStrata(WithinStrata):
    """From each stratum of n units, n − 1 draws, as a `Survey` takes them. A lone unit stays."""

    def __init__(self, strata: np.ndarray) -> None:
        super().__init__([len(strata)], strata)
        _, firsts, counts = np.unique(strata, return_index=True, return_counts=True)
        self._bounds, self._starts = (
            np.delete(places, firsts[counts > 1]) for places in (self._bounds, self._starts)
        )
        Scheme.__init__(self, [len(self._bounds)])


class Blocks(Scheme):
    """Each sample is a series, rebuilt from runs of consecutive rows and cut to its own length.

    Runs are `length` long and end within the series (moving: Künsch, 1989), or wrap round its end
    (circular: Politis and Romano, 1992), or wrap and have geometric lengths of that mean
    (stationary: Politis and Romano, 1994).
    """

    def __init__(self, sizes: Sequence[int], length: float, kind: str) -> None:
        super().__init__(sizes)
        self._length, self._kind = length, kind

    def pick(self, first: int, count: int, rng: np.random.Generator) -> Picks:
        from compstat_dist.methods.resampling.index_kernels import fill_runs

        table = np.empty((count, self.width), INDEX)
        for size, span in zip(self.sizes, self.spans, strict=True):
            if self._kind == "stationary":
                begins = rng.random((count, size)) < 1 / self._length
                begins[:, 0] = True
            else:
                begins = np.zeros((count, size), bool)
                begins[:, :: int(self._length)] = True
            bound = size - int(self._length) + 1 if self._kind == "moving" else size
            fill_runs(begins, rng.integers(bound, size=np.count_nonzero(begins)), table, span.start)
        return Picks(table, self.spans)
