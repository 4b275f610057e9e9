"""The named statistics that rest on means and variances."""

from functools import cached_property

import numpy as np

from compstat_dist.methods.resampling.compiled_statistic import FromSums, Named, Sums, picked_sums
from compstat_dist.methods.resampling.data import PooledSamples, Samples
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

    def _combine(self, *sums: Sums) -> np.ndarray:
        ((n, total),) = sums
        return self._centre + total / n


class Variance(FromSums):
    least_rows = 2

    def _prepare(self, *sources: np.ndarray) -> None:
        self._exponent = _exponent(sources[0])
        self._x = np.ldexp(sources[0], -self._exponent)

    def _of_rows(self, picks: Picks) -> np.ndarray:
        return self._finish(_moments(self._x, picks, 0)[2])

    def _terms(self) -> list[list[np.ndarray]]:
        return [_powers(self._x)]

    def _combine(self, *sums: Sums) -> np.ndarray:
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
        self._xy = np.column_stack([np.ldexp(x, -_exponent(x)) for x in sources[0]])

    def _of_rows(self, picks: Picks) -> np.ndarray:
        from compstat_dist.methods.resampling.statistic_kernels import correlations

        out, (span,) = np.empty(len(picks.table)), picks.spans
        correlations(self._xy, picks.table, span.start, span.stop, out)
        return out.clip(-1, 1)

    def _terms(self) -> list[list[np.ndarray]]:
        (x, xx), (y, yy) = map(_powers, self._xy.T)
        return [[x, xx, y, yy, x * y]]

    def _combine(self, *sums: Sums) -> np.ndarray:
        ((n, x, xx, y, yy, xy),) = sums
        spread = np.sqrt(_squares(n, x, xx)) * np.sqrt(_squares(n, y, yy))
        return np.where(spread > 0, (xy - x * y / n) / spread, np.nan).clip(-1, 1)


class Association(Named):
    """The correlation of two `Rematched` samples, the first of which may have several columns."""

    undefined = Correlation.undefined

    def _prepare(self, *sources: np.ndarray) -> None:
        x, self._y = (np.ldexp(source, -_exponent(source)) for source in sources)
        self._x = _standardised(x)

    def _of_weights(self, weights: list[np.ndarray]) -> np.ndarray:
        raise NotImplementedError  # it depends on the order of the picks

    def _evaluate(self, picks: Picks) -> np.ndarray:
        from compstat_dist.methods.resampling.statistic_kernels import cross_correlations

        if self.names is not None:
            return (self._x @ _standardised(self._y[picks.table]).T).clip(-1, 1)
        out = np.empty(len(picks.table))
        cross_correlations(self._x, self._y, picks.table, out)
        return out.clip(-1, 1)


class RatioOfMeans(FromSums):
    columns = 2
    undefined = "the mean of the second column is zero"

    def _prepare(self, *sources: np.ndarray) -> None:
        self._x, self._y = (column.copy() for column in sources[0])

    def _of_rows(self, picks: Picks) -> np.ndarray:
        return picked_sums(self._x, picks, 0) / picked_sums(self._y, picks, 0)

    def _terms(self) -> list[list[np.ndarray]]:
        return [[self._x, self._y]]

    def _combine(self, *sums: Sums) -> np.ndarray:
        return sums[0][1] / sums[0][2]


class RatioDifference(FromSums):
    samples, columns = 2, 2
    undefined = "the mean of a sample's second column is zero"

    def _prepare(self, *sources: np.ndarray) -> None:
        self._columns = [[column.copy() for column in source] for source in sources]

    def _terms(self) -> list[list[np.ndarray]]:
        return self._columns

    def _combine(self, *sums: Sums) -> np.ndarray:
        (_, a, b), (_, c, d) = sums
        return a / b - c / d


class MeanDifference(FromSums):
    samples = 2

    def _prepare(self, *sources: np.ndarray) -> None:
        centre, pooled = _middle(sources[0]), isinstance(self.data, PooledSamples)
        self._a = sources[0] - centre
        self._b = self._a if pooled else sources[1] - centre
        self._total = self._a.sum() if pooled and self.names is None else None

    def _of_rows(self, picks: Picks) -> np.ndarray:
        m, n = _size(picks, 0), _size(picks, 1)
        if self._total is None:
            return picked_sums(self._a, picks, 0) / m - picked_sums(self._b, picks, 1) / n
        smaller = picked_sums(self._a, picks, int(n < m))
        a, b = (self._total - smaller, smaller) if n < m else (smaller, self._total - smaller)
        return a / m - b / n

    def _terms(self) -> list[list[np.ndarray]]:
        return [[self._a], [self._b]]

    def _combine(self, *sums: Sums) -> np.ndarray:
        (m, a), (n, b) = sums
        return a / m - b / n


class _TestStatistic(FromSums):
    """Of samples that are each measured from their middle, `_origins`, in one unit."""

    takes_weights = False
    power = 3  # of its value, in proportion to which its sums of squares lose digits

    def _prepare(self, *sources: np.ndarray) -> None:
        pooled = isinstance(self.data, PooledSamples)
        distinct = sources[:1] if pooled else sources
        exponent = np.max(list(map(_exponent, distinct)), axis=0)
        self._scaled = [np.ldexp(source, -exponent) for source in distinct]
        self._copies = len(sources) // len(distinct)
        self._origins = list(map(_middle, self._scaled)) * self._copies

    def _terms(self) -> list[list[np.ndarray]]:
        return list(map(_powers, self._scaled)) * self._copies

    @cached_property
    def estimates(self) -> np.ndarray:
        """Samples that lie far apart are best measured apart, which those of a pool are not."""
        apart = self.of(Samples(self.data.observed())) if self._copies > 1 else self
        return apart.evaluate(apart.data.original())[0]

    def slack(self, observed: np.ndarray) -> np.ndarray | None:
        return cancellation(observed, self.power)


class OneSampleT(_TestStatistic):
    least_rows = 2
    undefined = "the sample is constant"

    def _combine(self, *sums: Sums) -> np.ndarray:
        ((n, total, squares),) = sums
        return (self._origins[0] + total / n) / np.sqrt(_squares(n, total, squares) / (n * (n - 1)))


class WelchT(_TestStatistic):
    samples = least_rows = 2
    undefined = "both samples are constant"

    def _of_rows(self, picks: Picks) -> np.ndarray:
        a, b = _moments(self._scaled[0], picks, 0), _moments(self._scaled[-1], picks, 1)
        difference = (a[0] - b[0]) + (a[1] - b[1])
        return difference / np.sqrt(a[2] / _size(picks, 0) + b[2] / _size(picks, 1))

    def _combine(self, *sums: Sums) -> np.ndarray:
        (m, a, aa), (n, b, bb) = sums
        variance = _squares(m, a, aa) / (m * (m - 1)) + _squares(n, b, bb) / (n * (n - 1))
        return (self._origins[0] - self._origins[1] + (a / m - b / n)) / np.sqrt(variance)

    def slack(self, observed: np.ndarray) -> np.ndarray | None:
        return super().slack(observed) if self.names or self.data.clusters else None


class OneWayF(_TestStatistic):
    samples, power, only_grows = None, 2, True
    undefined = "no sample varies"

    def _combine(self, *sums: Sums) -> np.ndarray:
        counts, gaps = [own[0] for own in sums], (one - self._origins[0] for one in self._origins)
        means = [gap + own[1] / own[0] for gap, own in zip(gaps, sums, strict=True)]
        rows = sum(counts[1:], counts[0])
        grand = sum(map(np.multiply, counts, means)) / rows
        between = sum(n * (mean - grand) ** 2 for n, mean in zip(counts, means, strict=True))
        within = sum(_squares(*own) for own in sums)
        return (rows - len(sums)) / (len(sums) - 1) * between / within


def cancellation(observed: np.ndarray, power: int) -> np.ndarray:
    """The rounding of a t (`power` 3) or an F (2) whose denominator is a difference of sums."""
    with np.errstate(all="ignore"):
        size = np.where(np.isfinite(observed), abs(observed), 0)
        return np.minimum(_CANCELLED * size**power, size / 2)


def _standardised(x: np.ndarray) -> np.ndarray:
    """With a mean of 0 and a sum of squares of 1."""
    x = x - _middle(x)
    x -= x.mean(axis=-1, keepdims=True)
    return x / np.sqrt(np.square(x).sum(axis=-1, keepdims=True))


def _exponent(x: np.ndarray) -> np.ndarray:
    """The power of two by which to divide `x`, exactly, so that its squares stay in range."""
    return np.frexp(np.abs(x).max(axis=-1, keepdims=True))[1]


def _middle(x: np.ndarray) -> np.ndarray:
    """A median that is one of the values. It is within an sd of the mean, so little cancels."""
    half = x.shape[-1] // 2
    return np.partition(x, half)[..., half, None].copy()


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
