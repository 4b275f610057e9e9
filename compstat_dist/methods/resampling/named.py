"""The statistics that are asked for by name, and run compiled."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from compstat_dist.methods.resampling.data import Pool, Samples
from compstat_dist.methods.resampling.outputs import SCALAR, Layout
from compstat_dist.methods.resampling.schemes import (
    MOST_ROWS,
    Deletions,
    Picks,
    Scheme,
    WithReplacement,
)
from compstat_dist.methods.resampling.statistic import Context, Statistic
from compstat_dist.stats import jackknife

_BLOCK_VALUES = 2**17  # a block's table of picks then stays in the processor's cache
_LONGEST_BLOCK = 4096


class Named(Statistic):
    """Its data are writable, contiguous float arrays: `samples` of them, `columns` wide."""

    symmetric = True
    samples: ClassVar[int] = 1
    columns: ClassVar[int] = 1
    least_rows: ClassVar[int] = 1
    undefined: ClassVar[str] = "the numbers are too large"  # why a value may not be finite

    def __init__(self, data: Samples) -> None:
        self.data = data
        self.batch = max(1, min(_LONGEST_BLOCK, _BLOCK_VALUES // sum(data.sizes)))
        self.deletions = Deletions(data.sizes, MOST_ROWS)
        with np.errstate(all="ignore"):
            self._prepare(data.sources)

    @abstractmethod
    def _prepare(self, sources: tuple[np.ndarray, ...]) -> None: ...

    @abstractmethod
    def _evaluate(self, picks: Picks) -> np.ndarray:
        """The value for each line."""

    @abstractmethod
    def _leave_one_out(self) -> np.ndarray:
        """The values of `deletions`, in closed form."""

    def evaluate(self, picks: Picks) -> np.ndarray:
        with np.errstate(all="ignore"):
            return self._evaluate(picks)

    def estimate(self) -> float:
        return float(self.evaluate(self.data.original())[0])

    def warm_up(self, scheme: Scheme) -> None:
        self.evaluate(scheme.pick(0, 1, np.random.default_rng(0)))

    def observe(self, context: Context) -> tuple[Layout, np.ndarray]:
        return SCALAR, np.array([self.estimate()])

    def replicate(self, scheme: Scheme, layout: Layout, context: Context) -> np.ndarray:
        blocks = []
        with np.errstate(all="ignore"):
            for block, rng in context.work:
                first = block * self.batch
                picks = scheme.pick(first, self.batch, rng)
                blocks.append(values := self._evaluate(picks))
                for line in context.unusable(values).nonzero()[0].tolist():
                    cause = f"is undefined: {self.undefined}"
                    self.fail(context, cause, first + line, picks.line(line))
                    values[line] = np.nan
        return np.concatenate(blocks)[:, None]

    def jackknife_blocks(self) -> int:
        return min(1, self.deletions.total)

    def jackknife(self, layout: Layout, context: Context) -> np.ndarray:
        with np.errstate(all="ignore"):
            values = self._leave_one_out()
        return np.where(np.isfinite(values), values, np.nan)[:, None]


class Mean(Named):
    def _prepare(self, sources: tuple[np.ndarray, ...]) -> None:
        self._centre = np.median(sources[0])
        self._x = sources[0] - self._centre

    def _evaluate(self, picks: Picks) -> np.ndarray:
        return self._centre + _sums(self._x, picks, 0) / _size(picks, 0)

    def _leave_one_out(self) -> np.ndarray:
        return self._centre + jackknife.means(self._x)


class Median(Named):
    def _prepare(self, sources: tuple[np.ndarray, ...]) -> None:
        self._x, self._ordered = sources[0], np.sort(sources[0])
        self.batch = _LONGEST_BLOCK

    def _evaluate(self, picks: Picks) -> np.ndarray:
        return np.median(self._x[picks.table], axis=1)

    def _leave_one_out(self) -> np.ndarray:
        return jackknife.medians(self._x)

    def warm_up(self, scheme: Scheme) -> None:
        self._draw(np.random.default_rng(0))

    def replicate(self, scheme: Scheme, layout: Layout, context: Context) -> np.ndarray:
        assert isinstance(scheme, WithReplacement)  # `_draw` holds for that scheme alone
        return np.concatenate([self._draw(rng) for _, rng in context.work])[:, None]

    def _draw(self, rng: np.random.Generator) -> np.ndarray:
        """A block of replicates, in a time that does not grow with the sample.

        A resample is the sorted data at ⌊nU⌋ for n uniforms U. The k-th smallest of those is
        Beta(k, n + 1 − k), and the next is the least of n − k uniforms above it.
        """
        from compstat_dist.methods.resampling.statistic_kernels import medians

        n, out = len(self._ordered), np.empty(self.batch)
        k = (n + 1) // 2
        lower = rng.beta(k, n + 1 - k, self.batch)
        step = np.zeros(self.batch) if n % 2 else rng.beta(1, n - k, self.batch)
        medians(self._ordered, lower, step, out)
        return out


class Variance(Named):
    least_rows = 2

    def _prepare(self, sources: tuple[np.ndarray, ...]) -> None:
        self._exponent = _exponent(sources[0])
        self._x = np.ldexp(sources[0], -self._exponent)

    def _evaluate(self, picks: Picks) -> np.ndarray:
        return self._finish(_moments(self._x, picks, 0)[2])

    def _leave_one_out(self) -> np.ndarray:
        return self._finish(jackknife.variances(self._x))

    def _finish(self, variances: np.ndarray) -> np.ndarray:
        return np.ldexp(variances, 2 * self._exponent)


class StandardDeviation(Variance):
    def _finish(self, variances: np.ndarray) -> np.ndarray:
        return np.ldexp(np.sqrt(variances), self._exponent)


class Correlation(Named):
    columns = least_rows = 2
    undefined = "a column is constant"

    def _prepare(self, sources: tuple[np.ndarray, ...]) -> None:
        self._xy = np.column_stack([np.ldexp(x, -_exponent(x)) for x in sources[0].T])

    def _evaluate(self, picks: Picks) -> np.ndarray:
        from compstat_dist.methods.resampling.statistic_kernels import correlations

        out, (span,) = np.empty(len(picks.table)), picks.spans
        correlations(self._xy, picks.table, span.start, span.stop, out)
        return out.clip(-1, 1)

    def _leave_one_out(self) -> np.ndarray:
        return jackknife.correlations(*self._xy.T)


class RatioOfMeans(Named):
    columns = 2
    undefined = "the mean of the second column is zero"

    def _prepare(self, sources: tuple[np.ndarray, ...]) -> None:
        self._x, self._y = (column.copy() for column in sources[0].T)

    def _evaluate(self, picks: Picks) -> np.ndarray:
        return _sums(self._x, picks, 0) / _sums(self._y, picks, 0)

    def _leave_one_out(self) -> np.ndarray:
        return jackknife.means(self._x) / jackknife.means(self._y)


class MeanDifference(Named):
    samples = 2

    def _prepare(self, sources: tuple[np.ndarray, ...]) -> None:
        centre, pooled = np.median(sources[0]), isinstance(self.data, Pool)
        self._a = sources[0] - centre
        self._b = self._a if pooled else sources[1] - centre
        self._total = self._a.sum() if pooled else None

    def _evaluate(self, picks: Picks) -> np.ndarray:
        m, n = _size(picks, 0), _size(picks, 1)
        if self._total is None:
            return _sums(self._a, picks, 0) / m - _sums(self._b, picks, 1) / n
        smaller = _sums(self._a, picks, int(n < m))
        a, b = (self._total - smaller, smaller) if n < m else (smaller, self._total - smaller)
        return a / m - b / n

    def _leave_one_out(self) -> np.ndarray:
        a, b = self._a, self._b
        return np.concatenate([jackknife.means(a) - b.mean(), a.mean() - jackknife.means(b)])


class WelchT(Named):
    samples = least_rows = 2
    undefined = "both samples are constant"

    def _prepare(self, sources: tuple[np.ndarray, ...]) -> None:
        exponent = max(map(_exponent, sources))
        self._a = np.ldexp(sources[0], -exponent)
        self._b = self._a if isinstance(self.data, Pool) else np.ldexp(sources[1], -exponent)

    def _evaluate(self, picks: Picks) -> np.ndarray:
        a, b = _moments(self._a, picks, 0), _moments(self._b, picks, 1)
        difference = (a[0] - b[0]) + (a[1] - b[1])
        return difference / np.sqrt(a[2] / _size(picks, 0) + b[2] / _size(picks, 1))

    def _leave_one_out(self) -> np.ndarray:
        def without_each(x: np.ndarray, other: np.ndarray) -> np.ndarray:
            squared_error = jackknife.variances(x) / (len(x) - 1) + other.var(ddof=1) / len(other)
            return (jackknife.means(x) - other.mean()) / np.sqrt(squared_error)

        centre = np.median(self._a)
        a, b = self._a - centre, self._b - centre
        return np.concatenate([without_each(a, b), -without_each(b, a)])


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


def _exponent(x: np.ndarray) -> int:
    """The power of two by which to divide `x`, exactly, so that its squares stay in range."""
    return int(np.frexp(np.abs(x).max())[1])


def _size(picks: Picks, sample: int) -> int:
    return int(picks.spans[sample].stop - picks.spans[sample].start)


def _sums(x: np.ndarray, picks: Picks, sample: int) -> np.ndarray:
    from compstat_dist.methods.resampling.statistic_kernels import sums

    out, span = np.empty(len(picks.table)), picks.spans[sample]
    sums(x, picks.table, span.start, span.stop, out)
    return out


def _moments(x: np.ndarray, picks: Picks, sample: int) -> np.ndarray:
    from compstat_dist.methods.resampling.statistic_kernels import moments

    out, span = np.empty((3, len(picks.table))), picks.spans[sample]
    moments(x, picks.table, span.start, span.stop, out)
    return out
