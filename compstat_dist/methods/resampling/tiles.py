"""Picks in nearly ascending order, for statistics that ignore the order of a sample's rows.

The units are cut into tiles that fit the processor's cache. A replicate first draws how many come
from each tile, and then which. As a set it has exactly the plain scheme's distribution.
"""

from collections.abc import Sequence

import numpy as np

from compstat_dist.methods.resampling.schemes import INDEX, Picks, Scheme, spans_of

TILE = 2**11  # a power of two, of at most 16 bits
DRAWN_FROM = 2 * TILE  # units, below which tiles gain nothing
DEALT = range(2**17, 10**9)  # likewise; and NumPy's hypergeometric takes no more


def _lengths(size: int, tile: int) -> np.ndarray:
    """Only the first can be short."""
    whole, rest = divmod(size - 1, tile)
    return np.array([rest + 1] + [tile] * whole)


class TiledDraws(Scheme):
    """Each sample is drawn from its own units, with replacement."""

    def __init__(self, sizes: Sequence[int], tile: int = TILE) -> None:
        super().__init__(sizes)
        self._lengths = [_lengths(size, tile) for size in sizes]

    def pick(self, first: int, count: int, rng: np.random.Generator) -> Picks:
        from compstat_dist.methods.resampling.index_kernels import draw_by_tiles, generators

        table, (state, halves) = np.empty((count, self.width), INDEX), generators(rng)
        for size, span, lengths in zip(self.sizes, self.spans, self._lengths, strict=True):
            counts = rng.multinomial(size, lengths / size, count)
            draw_by_tiles(state, halves, lengths, counts, table, span.start)
        return Picks(table, self.spans)


class TiledDeal(Scheme):
    """The pooled units are dealt to two samples. The smaller comes first in a line."""

    def __init__(self, sizes: Sequence[int], tile: int = TILE) -> None:
        super().__init__(sizes)
        self.spans = spans_of(sorted(sizes))[:: 1 if sizes[0] <= sizes[1] else -1]
        self._lengths = _lengths(self.width, tile)

    def pick(self, first: int, count: int, rng: np.random.Generator) -> Picks:
        from compstat_dist.methods.resampling.index_kernels import deal_by_tiles, generators

        table = np.empty((count, self.width), INDEX)
        counts = rng.multivariate_hypergeometric(self._lengths, min(self.sizes), count)
        deal_by_tiles(*generators(rng), self._lengths, counts, table)
        return Picks(table, self.spans)
