"""The statistics that are asked for by name."""

import numpy as np

from compstat_dist.methods.resampling.clusters import Clusters
from compstat_dist.methods.resampling.compiled_statistic import FromSums, Named, picked_sums
from compstat_dist.methods.resampling.data import (
    PooledSamples,
    Sample,
    Samples,
)
from compstat_dist.methods.resampling.deletions import Deletions
from compstat_dist.methods.resampling.jackknife_values import medians_without
from compstat_dist.methods.resampling.schemes import Picks

_CANCELLED = 64 * np.finfo(float).eps  # of a sum of squares, which rounding alone may leave


class Mean(FromSums):
    def _prepare(self, *sources: np.ndarray) -> None:
        self._centre = _middle(sources[0])
        self._x = sources[0] - self._centre

    def _of_rows(self, picks: Picks) -> np.ndarray:
        return self._centre + picked_sums(self._x, picks, 0) / _size(picks, 0)

    def _terms(self) -> list[list[np.ndarray]]:
        return [[self._x]]

    def _combine(self, *sums: np.ndarray) -> np.ndarray:
        ((n, total),) = sums
        return self._centre + total / n


class Median(Named):
    def _prepare(self, *sources: np.ndarray) -> None:
        order = np.argsort(sources[0])
        (clusters,) = self.data.clusters or [Clusters(np.arange(len(order)))]
        self.ordered, self._units = sources[0][order], clusters.codes[order]
        self._sizes = clusters.sizes

    def _evaluate(self, picks: Picks) -> np.ndarray:
        from compstat_dist.methods.resampling.statistic_kernels import counted_medians

        out, table = np.empty(len(picks.table)), np.ascontiguousarray(picks.table[:, *picks.spans])
        counted_medians(self.ordered, self._units, self._sizes, table, out)
        return out

    def without(self, deletions: Deletions, picks: Picks | None) -> np.ndarray:
        assert picks is None
        return medians_without(self.ordered, deletions.groups[self._units])[None]


class Variance(FromSums):
    least_rows = 2

    def _prepare(self, *sources: np.ndarray) -> None:
        self._exponent = _exponent(sources[0])
        self._x = np.ldexp(sources[0], -self._exponent)

    def _of_rows(self, picks: Picks) -> np.ndarray:
        return self._finish(_moments(self._x, picks, 0)[2])

    def _terms(self) -> list[list[np.ndarray]]:
        return [_powers(self._x)]

    def _combine(self, *sums: np.ndarray) -> np.ndarray:
        return self._finish(_squares(*sums[0]) / (sums[0][0] - 1))

    def _finish(self, variances: np.ndarray) -> np.ndarray:
        return np.ldexp(variances, 2 * self._exponent)


class StandardDeviation(Variance):
    def _finish(self, variances: np.ndarray) -> np.ndarray:
        return np.ldexp(np.sqrt(variances), self._exponent)


class Correlation(FromSums):
    columns = least_rows = 2
    undefined = "a column is constant"

    def _prepare(self, *sources: np.ndarray) -> None:
        self._xy = np.column_stack([np.ldexp(x, -_exponent(x)) for x in sources[0].T])

    def _of_rows(self, picks: Picks) -> np.ndarray:
        from compstat_dist.methods.resampling.statistic_kernels import correlations

        out, (span,) = np.empty(len(picks.table)), picks.spans
        correlations(self._xy, picks.table, span.start, span.stop, out)
        return out.clip(-1, 1)

    def _terms(self) -> list[list[np.ndarray]]:
        (x, xx), (y, yy) = map(_powers, self._xy.T)
        return [[x, xx, y, yy, x * y]]

    def _combine(self, *sums: np.ndarray) -> np.ndarray:
        ((n, x, xx, y, yy, xy),) = sums
        spread = np.sqrt(_squares(n, x, xx)) * np.sqrt(_squares(n, y, yy))
        return np.where(spread > 0, (xy - x * y / n) / spread, np.nan).clip(-1, 1)


class Association(Named):
    """The correlation of two `Rematched` samples."""

    undefined = Correlation.undefined

    def _prepare(self, *sources: np.ndarray) -> None:
        x, self._y = (np.ldexp(source, -_exponent(source)) for source in sources)
        x -= _middle(x)
        x -= x.mean()
        self._x = x / np.sqrt(np.square(x).sum())

    def _evaluate(self, picks: Picks) -> np.ndarray:
        from compstat_dist.methods.resampling.statistic_kernels import cross_correlations

        out = np.empty(len(picks.table))
        cross_correlations(self._x, self._y, picks.table, out)
        return out.clip(-1, 1)


class RatioOfMeans(FromSums):
    columns = 2
    undefined = "the mean of the second column is zero"

    def _prepare(self, *sources: np.ndarray) -> None:
        self._x, self._y = (column.copy() for column in sources[0].T)

    def _of_rows(self, picks: Picks) -> np.ndarray:
        return picked_sums(self._x, picks, 0) / picked_sums(self._y, picks, 0)

    def _terms(self) -> list[list[np.ndarray]]:
        return [[self._x, self._y]]

    def _combine(self, *sums: np.ndarray) -> np.ndarray:
        return sums[0][1] / sums[0][2]


class MeanDifference(FromSums):
    samples = 2

    def _prepare(self, *sources: np.ndarray) -> None:
        centre, pooled = _middle(sources[0]), isinstance(self.data, PooledSamples)
        self._a = sources[0] - centre
        self._b = self._a if pooled else sources[1] - centre
        self._total = self._a.sum() if pooled else None

    def _of_rows(self, picks: Picks) -> np.ndarray:
        m, n = _size(picks, 0), _size(picks, 1)
        if self._total is None:
            return picked_sums(self._a, picks, 0) / m - picked_sums(self._b, picks, 1) / n
        smaller = picked_sums(self._a, picks, int(n < m))
        a, b = (self._total - smaller, smaller) if n < m else (smaller, self._total - smaller)
        return a / m - b / n

    def _terms(self) -> list[list[np.ndarray]]:
        return [[self._a], [self._b]]

    def _combine(self, *sums: np.ndarray) -> np.ndarray:
        (m, a), (n, b) = sums
        return a / m - b / n


class WelchT(FromSums):
    samples = least_rows = 2
    undefined = "both samples are constant"

    def _prepare(self, *sources: np.ndarray) -> None:
        exponent = max(map(_exponent, sources))
        self._a = np.ldexp(sources[0], -exponent)
        self._b = (
            self._a if isinstance(self.data, PooledSamples) else np.ldexp(sources[1], -exponent)
        )
        self._gap = _middle(self._a) - _middle(self._b)

    def _of_rows(self, picks: Picks) -> np.ndarray:
        a, b = _moments(self._a, picks, 0), _moments(self._b, picks, 1)
        difference = (a[0] - b[0]) + (a[1] - b[1])
        return difference / np.sqrt(a[2] / _size(picks, 0) + b[2] / _size(picks, 1))

    def _terms(self) -> list[list[np.ndarray]]:
        return [_powers(self._a), _powers(self._b)]

    def _combine(self, *sums: np.ndarray) -> np.ndarray:
        (m, a, aa), (n, b, bb) = sums
        variance = _squares(m, a, aa) / (m * (m - 1)) + _squares(n, b, bb) / (n * (n - 1))
        return (self._gap + (a / m - b / n)) / np.sqrt(variance)


NAMED: dict[str, type[Named]] = {
    "mean": Mean,
    "median": Median,
    "var": Variance,
    "std": StandardDeviation,
    "corr": Correlation,
    "ratio_of_means": RatioOfMeans,
    "mean_difference": MeanDifference,
    "welch_t": WelchT,
}


def as_floats(sample: Sample) -> np.ndarray:
    """A sample as the kernels take it: a contiguous vector, or a matrix of two columns."""
    array = np.require(np.asarray(sample), float, ["C", "W"])
    return array.reshape(-1) if array.size == len(array) else array


def value_of(name: str, *samples: Sample) -> float:
    """The named statistic as a plain function, for data that are no resample."""
    if min(map(len, samples)) < NAMED[name].least_rows:
        return np.nan
    return NAMED[name](Samples(list(map(as_floats, samples)))).estimate()


def _exponent(x: np.ndarray) -> int:
    """The power of two by which to divide `x`, exactly, so that its squares stay in range."""
    return int(np.frexp(np.abs(x).max())[1])


def _middle(x: np.ndarray) -> float:
    """A median that is one of the values. It is within an sd of the mean, so little cancels."""
    return float(np.partition(x, len(x) // 2)[len(x) // 2])


def _powers(x: np.ndarray) -> list[np.ndarray]:
    deviations = x - _middle(x)
    return [deviations, deviations * deviations]


def _squares(n: np.ndarray, total: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """The sum of squares about the mean; 0 where rounding is all that is left of it."""
    centred = squares - total * total / n
    return np.where(centred > _CANCELLED * squares, centred, 0)


def _size(picks: Picks, sample: int) -> int:
    return int(picks.spans[sample].stop - picks.spans[sample].start)


def _moments(x: np.ndarray, picks: Picks, sample: int) -> np.ndarray:
    from compstat_dist.methods.resampling.statistic_kernels import moments

    out, span = np.empty((3, len(picks.table))), picks.spans[sample]
    moments(x, picks.table, span.start, span.stop, out)
    return out
