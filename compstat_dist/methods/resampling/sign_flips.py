"""The one-sample t of many outputs, with the signs of rows or of clusters flipped."""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np

from compstat_dist.methods.resampling.clusters import Clusters
from compstat_dist.methods.resampling.least_squares import Regression
from compstat_dist.methods.resampling.multiplicity import (
    Counting,
    Counts,
    ExtremeTally,
    Ranking,
    directions,
)
from compstat_dist.methods.resampling.schemes import Scheme
from compstat_dist.methods.resampling.statistic import Context
from compstat_dist.methods.resampling.term_tests import FreedmanLane, signs_of

_MOST_UNITS = 400  # beyond which the lists of their sums outgrow the processor's cache
_LINES = 2048  # replicates that share one making of those lists


class SignFlips(FreedmanLane):
    """Of a `model` with one column.

    No flip changes the sum of squares, so t grows with the signed sum. Replicates that are only
    counted are therefore compared as sums.
    """

    def __init__(self, model: Regression, clusters: Clusters | None) -> None:
        super().__init__(model, True, clusters)
        self._latest = np.empty(0), np.empty(0)  # an order, and `_terms` of it

    def counting(self, scheme: Scheme, context: Context, ranking: Ranking) -> Counting:
        if self.data.sizes[0] > _MOST_UNITS:
            return super().counting(scheme, context, ranking)
        from compstat_dist.methods.resampling.count_kernels import t_or_f
        from compstat_dist.methods.resampling.flip_kernels import count_signed_sums

        terms = self._terms(ranking.order)
        bounds = self._as_sums(ranking.bounds().take(ranking.order, axis=1))

        def tally(entries: np.ndarray) -> tuple[ExtremeTally, np.ndarray]:
            ranked, sums = np.empty((4, len(ranking.order)), np.int64), np.empty(len(entries))
            up, down = directions(ranking.alternative)
            count_signed_sums(terms, entries, bounds, up, down, ranked, sums)
            counts, maxima = np.zeros((4, len(ranking.observed)), np.int64), np.empty_like(sums)
            counts[:, ranking.order] = ranked
            t_or_f(sums[None, None], 1, self._freedom, maxima[None])
            return ExtremeTally(len(entries), Counts(*counts)), maxima

        return Counting(self._entries(scheme, context), tally)

    def _terms(self, order: np.ndarray) -> np.ndarray:
        """What each unit adds to the sum of each output, with the outputs in that `order`."""
        if not np.array_equal((latest := self._latest)[0], order):
            terms = self._residuals[order] * self._axes
            terms = self._clusters.totals(terms) if self._clusters else terms
            self._latest = latest = order, np.ascontiguousarray(terms.T)
        return latest[1]

    def _as_sums(self, bounds: np.ndarray) -> np.ndarray:
        """The sums at which t meets the `bounds`. From a certain sum on, t is infinite."""
        from compstat_dist.methods.resampling.count_kernels import EXPLAINED

        edge = math.sqrt(1 - EXPLAINED)
        sums = np.sin(np.arctan(bounds / math.sqrt(self._freedom))).clip(-edge, edge)
        return np.where(bounds == [[-np.inf], [np.inf], [-np.inf]], bounds, sums)

    def _entries(self, scheme: Scheme, context: Context) -> Iterator[np.ndarray]:
        """The task's flips, as `count_signed_sums` takes them."""
        from compstat_dist.methods.resampling.flip_kernels import BITS, LISTS

        (units,), size = self.data.sizes, self.batch
        picks = (scheme.pick(block * size, size, rng) for block, rng in context.work)
        flips = (signs_of(own, units) < 0 for own in picks)
        while some := list(islice(flips, 1 + _LINES // size)):
            bits = np.pad(np.concatenate(some), [(0, 0), (0, -units % (BITS * LISTS))])
            yield np.packbits(bits.reshape(len(bits), -1, BITS), axis=2, bitorder="little")[..., 0]
