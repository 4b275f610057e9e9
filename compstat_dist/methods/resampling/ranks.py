"""The named statistics that rest on the order of the values. Ties share their mean rank."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from scipy.stats import rankdata

from compstat_dist.methods.resampling.clusters import Clusters
from compstat_dist.methods.resampling.compiled_statistic import Named
from compstat_dist.methods.resampling.data import Data, PooledSamples
from compstat_dist.methods.resampling.deletions import Deletions
from compstat_dist.methods.resampling.jackknife_values import medians_without
from compstat_dist.methods.resampling.moments import Association, Correlation
from compstat_dist.methods.resampling.schemes import Picks


class Sorted:
    """Columns of values, each a row of `values`, whose rows a resample weights."""

    def __init__(self, values: np.ndarray) -> None:
        values = np.atleast_2d(values)
        self.order = np.argsort(np.ascontiguousarray(values))
        self.ordered = np.take_along_axis(values, self.order, axis=1).copy()

    def quantiles(self, weights: np.ndarray, levels: Sequence[float], counts: bool) -> np.ndarray:
        """By column, level and line.

        If the weights are `counts` of rows, they are NumPy's. Otherwise they invert the weighted
        distribution function, and take the middle of a stretch where that equals the level.
        """
        from compstat_dist.methods.resampling.weight_kernels import quantiles

        out = np.empty((len(self.order), len(levels), len(weights)))
        weights = np.ascontiguousarray(weights)
        quantiles(self.ordered, self.order, weights, np.array(levels, float), counts, out)
        return out

    def ranks(self, column: int, weights: np.ndarray) -> np.ndarray:
        """Each row's rank in each line, less the mean rank."""
        from compstat_dist.methods.resampling.weight_kernels import centred_ranks

        out = np.empty(weights.shape)
        centred_ranks(self.ordered[column], self.order[column], weights, out)
        return out


class Quantile(Named):
    reads_picks = False
    undefined = "no row has any weight"

    def __init__(
        self, data: Data, names: list[str] | None = None, levels: Sequence[float] = (0.5,)
    ) -> None:
        self._columns, self._levels = names, levels
        if len(levels) > 1:
            own = [f"q={level:.15g}" for level in levels]
            names = [f"{name}, {level}" for name in names for level in own] if names else own
        super().__init__(data, names)

    def of(self, data: Data) -> Named:
        return type(self)(data, self._columns, self._levels)

    def _prepare(self, *sources: np.ndarray) -> None:
        self._sorted = Sorted(sources[0])

    def _of_weights(self, weights: list[np.ndarray]) -> np.ndarray:
        counts = not self.data.sampling_weights
        return self._sorted.quantiles(self.data.by_row(weights)[0], self._levels, counts)


class Median(Quantile):
    reads_picks = True

    def _prepare(self, *sources: np.ndarray) -> None:
        super()._prepare(*sources)
        self.ordered, order = self._sorted.ordered[0], self._sorted.order[0]
        (clusters,) = self.data.clusters or [Clusters(np.arange(len(order)))]
        self._units, self._sizes = clusters.codes[order], clusters.sizes

    def _of_picks(self, picks: Picks) -> np.ndarray:
        from compstat_dist.methods.resampling.statistic_kernels import counted_medians

        out, table = np.empty(len(picks.table)), np.ascontiguousarray(picks.table[:, *picks.spans])
        counted_medians(self.ordered, self._units, self._sizes, table, out)
        return out

    def without(self, deletions: Deletions, picks: Picks | None) -> np.ndarray:
        assert picks is None
        return medians_without(self.ordered, deletions.groups[self._units])[None]


class Spearman(Named):
    columns = least_rows = 2
    reads_picks = takes_weights = False
    undefined = Correlation.undefined

    def _prepare(self, *sources: np.ndarray) -> None:
        self._sorted = Sorted(sources[0])

    def _of_weights(self, weights: list[np.ndarray]) -> np.ndarray:
        (own,) = self.data.by_row(weights)
        x, y = (self._sorted.ranks(column, own) for column in (0, 1))
        return np.vecdot(own * x, y) / np.sqrt(np.vecdot(own * x, x) * np.vecdot(own * y, y))


class RankAssociation(Association):
    def _prepare(self, *sources: np.ndarray) -> None:
        super()._prepare(*(rankdata(source, axis=-1) for source in sources))


class _OfRankSums(Named):
    """Of samples that are ranked together."""

    samples: ClassVar[int | None] = 2
    reads_picks = False
    undefined = "all the values are equal"

    @abstractmethod
    def _combine(self, counts: np.ndarray, sums: np.ndarray, squares: np.ndarray) -> np.ndarray:
        """From each sample's count and sum of centred ranks, and all those ranks' squares."""

    def _prepare(self, *sources: np.ndarray) -> None:
        self._ranks: np.ndarray | None = None
        if isinstance(self.data, PooledSamples):  # whose ranks are the same in every arrangement
            pool = np.atleast_2d(sources[0])
            self._ranks = rankdata(pool, axis=-1) - (pool.shape[1] + 1) / 2
            self._squares = np.square(self._ranks).sum(axis=1, keepdims=True)
        else:
            self._sorted = Sorted(np.concatenate(sources, axis=-1))

    def _of_weights(self, weights: list[np.ndarray]) -> np.ndarray:
        weights = self.data.by_row(weights)
        counts = np.array([own.sum(axis=1) for own in weights])[:, None]
        if self._ranks is not None:
            sums = [self._ranks @ own.T for own in weights[:-1]]
            return self._combine(counts, np.array([*sums, -sum(sums)]), self._squares)
        starts, joined = np.cumsum([0, *(own.shape[1] for own in weights[:-1])]), np.hstack(weights)
        sums, squares = [], []
        for column in range(len(self._sorted.order)):
            ranks = self._sorted.ranks(column, joined)
            sums.append(np.add.reduceat(weighted := joined * ranks, starts, axis=1).T)
            squares.append(np.vecdot(weighted, ranks))
        return self._combine(counts, np.stack(sums, axis=1), np.array(squares))


class AreaUnderCurve(_OfRankSums):
    """The chance that a value of the first sample exceeds one of the second; a tie is half."""

    centre = 0.5

    def _combine(self, counts: np.ndarray, sums: np.ndarray, squares: np.ndarray) -> np.ndarray:
        return 0.5 + sums[0] / (counts[0] * counts[1])


class RankSum(_OfRankSums):
    """Wilcoxon's, as a z-score that allows for ties."""

    takes_weights = False

    def _combine(self, counts: np.ndarray, sums: np.ndarray, squares: np.ndarray) -> np.ndarray:
        m, n = counts
        return sums[0] / np.sqrt(squares * (m * n / ((m + n) * (m + n - 1))))


class Kruskal(_OfRankSums):
    samples, takes_weights, only_grows = None, False, True

    def _combine(self, counts: np.ndarray, sums: np.ndarray, squares: np.ndarray) -> np.ndarray:
        return (counts.sum(axis=0) - 1) * (sums * sums / counts).sum(axis=0) / squares
