"""The schemes of permutation tests: every way, or random ways, to exchange pooled units."""

import math
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from scipy.special import gammaln

from compstat_dist.methods.resampling.clusters import Clusters
from compstat_dist.methods.resampling.schemes import INDEX, Picks, Scheme, spans_of
from compstat_dist.methods.resampling.tiles import DEALT, TiledDeal


class Arrangements:
    """Units may change places within a stratum; two of one group doing so changes nothing.

    `groups` and `strata` number each unit's, and the units are sorted by group. A line of picks
    says which unit takes each unit's place. The statistic's samples are its first `sizes` places.
    `count` is None where it is far beyond enumeration.

    >>> Arrangements(np.repeat([0, 1], 8), None, [8, 8]).count
    12870
    """

    def __init__(self, groups: np.ndarray, strata: np.ndarray | None, sizes: Sequence[int]) -> None:
        self.sizes, self._stratified = tuple(sizes), strata is not None
        strata = np.zeros_like(groups) if strata is None else strata
        self.members = np.argsort(strata, kind="stable").astype(INDEX)
        stratum, group = strata[self.members], groups[self.members]
        opens = np.append(True, stratum[1:] != stratum[:-1])
        cell_starts = np.flatnonzero(opens | np.append(True, group[1:] != group[:-1]))
        # A cell is one group's units in one stratum. Edges are in members, and in cells.
        self.cells = np.diff(cell_starts, append=len(groups))
        self.edges = np.append(np.flatnonzero(opens), len(groups))
        self.cell_edges = np.searchsorted(cell_starts, self.edges)
        self.ways = self._ways()
        self.count = None if self.ways is None else math.prod(self.ways.tolist())

    def _ways(self) -> np.ndarray | None:
        """Each stratum's multinomial coefficient."""
        logarithm = gammaln(np.diff(self.edges) + 1).sum() - gammaln(self.cells + 1).sum()
        if logarithm + math.log(len(self.members)) > 62 * math.log(2):  # unranking multiplies them
            return None
        ways = np.ones(len(self.edges) - 1, np.int64)
        for stratum in np.flatnonzero(np.diff(self.cell_edges) > 1):
            cells = self.cells[slice(*self.cell_edges[stratum : stratum + 2])].tolist()
            ways[stratum] = math.prod(map(math.comb, accumulate(cells), cells))
        return ways

    def sampled(self, symmetric: bool) -> Scheme:
        if self._stratified:
            return ShuffleWithin(self)
        tiled = symmetric and len(self.sizes) == 2 and len(self.members) in DEALT
        return TiledDeal(self.sizes) if tiled else Shuffle(self.sizes, symmetric)

    def enumerated(self) -> Scheme:
        return Enumeration(self)


class Reassignments(Arrangements):
    """Ways to hand one variable round the units, whose `groups` say which have equal values.

    A line of picks says from which row each row gets its value. A unit is one of `clusters`; it
    gets another's values row by row, and the last of them again if it is longer.
    """

    def __init__(self, groups: np.ndarray, strata: np.ndarray | None, clusters: Clusters) -> None:
        self.order, self.clusters = np.argsort(groups, kind="stable"), clusters
        ordered = None if strata is None else strata[self.order]
        super().__init__(groups[self.order], ordered, [len(groups)])

    def sampled(self, symmetric: bool) -> Scheme:
        return Donors(super().sampled(symmetric=False), self)

    def enumerated(self) -> Scheme:
        return Donors(super().enumerated(), self)


class Shuffle(Scheme):
    """The pooled units are dealt to the samples at random.

    For a `symmetric` statistic, which ignores the order within a sample, the largest sample
    simply gets the units that are left over.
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


class ShuffleWithin(Scheme):
    """Each stratum is shuffled among its own places."""

    def __init__(self, arrangements: Arrangements) -> None:
        super().__init__(arrangements.sizes)
        self._members, edges = arrangements.members, arrangements.edges
        left = np.repeat(edges[1:], np.diff(edges)) - np.arange(len(self._members))
        self._steps, self._bounds = (
            a.astype(INDEX) for a in ((left > 1).nonzero()[0], left[left > 1])
        )

    def pick(self, first: int, count: int, rng: np.random.Generator) -> Picks:
        from compstat_dist.methods.resampling.index_kernels import draw_each, generators, swap

        offsets = np.empty((count, len(self._steps)), INDEX)
        draw_each(*generators(rng), self._bounds, offsets)
        table = np.empty((count, len(self._members)), INDEX)
        swap(self._members, self._steps, offsets, table)
        return Picks(table, self.spans)


class Enumeration(Scheme):
    """Each arrangement once; number 0 is the observed."""

    def __init__(self, arrangements: Arrangements) -> None:
        super().__init__(arrangements.sizes)
        self._all = arrangements

    def pick(self, first: int, count: int, rng: np.random.Generator) -> Picks:
        from compstat_dist.methods.resampling.index_kernels import unrank

        a = self._all
        assert a.count is not None
        table = np.empty((min(count, a.count - first), len(a.members)), INDEX)
        unrank(first, a.ways, a.edges, a.cell_edges, a.cells, a.members, table)
        return Picks(table, self.spans)


class Donors(Scheme):
    """Turns "unit u takes the place of unit v" into "u's rows get the values of v's"."""

    def __init__(self, places: Scheme, reassignments: Reassignments) -> None:
        clusters = reassignments.clusters
        super().__init__([len(clusters.members)])
        self._places = places
        self._layout = (reassignments.order, clusters.members, clusters.starts, clusters.sizes)

    def pick(self, first: int, count: int, rng: np.random.Generator) -> Picks:
        from compstat_dist.methods.resampling.index_kernels import donate

        places = self._places.pick(first, count, rng).table
        table = np.empty((len(places), self.width), INDEX)
        donate(places, *self._layout, table)
        return Picks(table, self.spans)
