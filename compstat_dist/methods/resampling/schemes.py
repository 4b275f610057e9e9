"""Ways to pick rows. A scheme knows the samples' sizes, and nothing of data or statistic."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

INDEX = np.uint32
MOST_ROWS = 2**31


class Picks(NamedTuple):
    """Row numbers, a line for each replicate. Sample `j` gets columns `spans[j]` of the line."""

    table: np.ndarray
    spans: Sequence[slice]

    def line(self, number: int) -> "Picks":
        return Picks(self.table[number : number + 1], self.spans)


def spans_of(sizes: Sequence[int]) -> list[slice]:
    return [slice(end - size, end) for size, end in zip(sizes, accumulate(sizes), strict=True)]


class Scheme(ABC):
    def __init__(self, sizes: Sequence[int]) -> None:
        self.sizes, self.width, self.spans = tuple(sizes), sum(sizes), spans_of(sizes)

    @abstractmethod
    def pick(self, first: int, count: int, rng: np.random.Generator) -> Picks:
        """Replicates `first` to `first + count`, or those of them that exist."""


class WithReplacement(Scheme):
    """Each sample is drawn from its own rows, independently and uniformly."""

    def pick(self, first: int, count: int, rng: np.random.Generator) -> Picks:
        from compstat_dist.methods.resampling.index_kernels import draw, generators

        table = np.empty((count, self.width), INDEX)
        source = generators(rng)
        for size, span in zip(self.sizes, self.spans, strict=True):
            draw(*source, size, table, span.start, span.stop)
        return Picks(table, self.spans)


class Shuffle(Scheme):
    """The pooled rows are dealt to the samples at random.

    For a `symmetric` statistic, which ignores the order within a sample, the largest sample
    simply gets the rows that are left over.
    """

    def __init__(self, sizes: Sequence[int], symmetric: bool) -> None:
        super().__init__(sizes)
        self._steps = self.width - 1
        if symmetric:
            order = np.argsort(sizes, kind="stable")
            spans = spans_of([sizes[sample] for sample in order])
            self.spans = [spans[place] for place in np.argsort(order)]
            self._steps = self.width - max(sizes)

    def pick(self, first: int, count: int, rng: np.random.Generator) -> Picks:
        from compstat_dist.methods.resampling.index_kernels import generators, shuffle

        table = np.empty((count, self.width), INDEX)
        shuffle(*generators(rng), table, self._steps)
        return Picks(table, self.spans)


class EverySplit(Scheme):
    """Each of the `total` splits of the pooled rows into the samples; number 0 is the observed."""

    def __init__(self, sizes: Sequence[int], total: int) -> None:
        super().__init__(sizes)
        self.total = total

    def pick(self, first: int, count: int, rng: np.random.Generator) -> Picks:
        from compstat_dist.methods.resampling.index_kernels import unrank

        table = np.empty((min(count, self.total - first), self.width), INDEX)
        sizes = np.array(self.sizes, np.int64)
        unrank(first, self.total, sizes, table, np.empty_like(sizes))
        return Picks(table, self.spans)


def count_splits(sizes: Sequence[int]) -> int | None:
    """The multinomial coefficient, or None where it is far beyond enumeration.

    >>> count_splits([8, 8]), count_splits([1000, 1000])
    (12870, None)
    """
    rows = sum(sizes)
    logarithm = math.lgamma(rows + 1) - sum(math.lgamma(size + 1) for size in sizes)
    if logarithm + math.log(rows) > 62 * math.log(2):  # unranking multiplies the two
        return None
    return math.prod(map(math.comb, accumulate(sizes), sizes))


class Deletions:
    """The jackknife: each replicate leaves out one group of one sample's rows.

    A sample of up to `most` rows has a group for each row, in order. A larger one is dealt at
    random into `most` groups, because its order may mean something. A lone row is never left out.
    """

    def __init__(self, sizes: Sequence[int], most: int) -> None:
        self.sizes = tuple(sizes)
        self.groups = [min(size, most) if size > 1 else 0 for size in sizes]
        self.total = sum(self.groups)

    def describe(self) -> dict[str, np.ndarray]:
        """For each replicate, its `sample` and how many rows are `left_out`."""
        left_out = [
            size // groups + (np.arange(groups) < size % groups)
            for size, groups in zip(self.sizes, self.groups, strict=True)
            if groups
        ]
        return {
            "sample": np.repeat(np.arange(len(self.sizes), dtype=np.int32), self.groups),
            "left_out": np.concatenate(left_out, dtype=np.int32),
        }

    def deal(self, rng: np.random.Generator) -> list[np.ndarray]:
        """For each sample, the number of the replicate that leaves out each row."""
        dealt = []
        for size, span in zip(self.sizes, spans_of(self.groups), strict=True):
            groups = span.stop - span.start
            if not groups:
                dealt.append(np.full(size, -1))
                continue
            places = np.arange(size) if groups == size else rng.permutation(size)
            dealt.append(span.start + places % groups)
        return dealt

    @staticmethod
    def pick(number: int, dealt: Sequence[np.ndarray]) -> Picks:
        kept = [np.flatnonzero(numbers != number) for numbers in dealt]
        return Picks(np.concatenate(kept).astype(INDEX)[None], spans_of(list(map(len, kept))))
