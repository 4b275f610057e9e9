"""The base classes of the statistics that are built in, and run compiled.

A resample is a weight for each unit. Most statistics are a function of a few weighted sums of
*terms* over their samples' rows, so many columns and many resamples make one matrix product.
Clusters and the jackknife need no more than those sums either.
"""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np

from compstat_dist.methods.resampling.data import Arguments, Data, Rematched, Samples
from compstat_dist.methods.resampling.deletions import Deletions
from compstat_dist.methods.resampling.outputs import SCALAR, UNNAMED, OutputLayout
from compstat_dist.methods.resampling.schemes import Picks
from compstat_dist.methods.resampling.statistic import Context, Statistic

LONGEST_BLOCK = 4096  # replicates, beside which a call costs nothing
_BLOCK_VALUES = 2**17  # a block's table of picks then stays in the processor's cache
_PRODUCT_LINES, _MOST_WEIGHTS = (112, 1024), 2**22
Sums = Sequence[np.ndarray] | np.ndarray  # a count, and then the sum of each term


def batch_for_products(rows: int, outputs: int = 1) -> int:
    """Enough replicates for a matrix product to pay, if their weights fit in memory."""
    cached = np.clip(2 * _BLOCK_VALUES // max(rows, outputs), *_PRODUCT_LINES)
    return max(1, min(int(cached), _MOST_WEIGHTS // rows))


class BuiltIn(Statistic):
    """A statistic that calls no code of the user's."""

    symmetric = True
    centre = 0.0
    is_probed = has_closed_jackknife = False
    only_grows = False  # with the effect, so that a test takes its upper tail
    undefined: ClassVar[str] = "the numbers are too large"  # why a value may not be finite

    @property
    def has_gaps(self) -> bool:
        return self.names is not None or bool(self.data.sampling_weights)

    @abstractmethod
    def _evaluate(self, picks: Picks) -> np.ndarray:
        """The value for each line; or if there are `names`, a row of them for each output."""

    def evaluate(self, picks: Picks) -> np.ndarray:
        """With a row a line and a column an output."""
        with np.errstate(all="ignore"):
            return self._evaluate(picks).reshape(-1, len(picks.table)).T

    @cached_property
    def estimates(self) -> np.ndarray:
        """The outputs for the original data."""
        return self.evaluate(self.data.original())[0]

    def warm_up(self, picks: Picks) -> None:
        self.evaluate(picks)

    def observe(self, context: Context) -> tuple[OutputLayout, np.ndarray]:
        values = np.where(context.unusable(self.estimates), np.nan, self.estimates)
        return SCALAR if len(values) == 1 else {UNNAMED: values.shape}, values[None]

    def probe(self, samples: Arguments, context: Context) -> np.ndarray:
        return np.full(context.width, np.nan)

    def compute(self, picks: Picks, first: int, context: Context) -> np.ndarray:
        values = self.evaluate(picks)
        if self.has_gaps:
            return np.where(np.isinf(values), np.nan, values) if context.finite else values
        for line in context.unusable(values).nonzero()[0].tolist():
            shown = self.data.shown(picks.line(line))
            context.fail("statistic", f"is undefined: {self.undefined}", first + line, shown)
            values[line] = np.nan
        return values

    def without(self, deletions: Deletions, picks: Picks | None) -> np.ndarray:
        """The jackknife of each line, or else of the data, in closed form, by deletion."""
        raise NotImplementedError


class Named(BuiltIn):
    """A statistic of `samples` writable, contiguous float arrays, `columns` wide.

    One that takes a single column applies to each of several, if they have `names`. `_prepare`
    gets the samples transposed, so that the rows are along the last axis in either case.
    """

    samples: ClassVar[int | None] = 1  # None for any number from two up
    columns: ClassVar[int] = 1
    least_rows: ClassVar[int] = 1
    takes_weights: ClassVar[bool] = True  # whether it has a meaning with sampling weights
    reads_picks: ClassVar[bool] = True  # whether it has a quicker way than weights for one column

    def __init__(self, data: Data, names: list[str] | None = None) -> None:
        self.data, self.names = data, names
        plain = names is None and not data.sampling_weights
        self.is_probed, self.has_closed_jackknife = plain, plain and self.reads_picks
        if self.has_closed_jackknife:
            self.batch = max(1, min(LONGEST_BLOCK, _BLOCK_VALUES // sum(data.sizes)))
        else:
            self.batch = batch_for_products(sum(map(len, data.sources)), len(names or ()))
        with np.errstate(all="ignore"):
            self._prepare(*(source.T for source in data.sources))

    @abstractmethod
    def _prepare(self, *sources: np.ndarray) -> None: ...

    @abstractmethod
    def _of_weights(self, weights: list[np.ndarray]) -> np.ndarray:
        """`_evaluate`, from the data's `unit_weights`."""

    def _of_picks(self, picks: Picks) -> np.ndarray:
        raise NotImplementedError

    def _evaluate(self, picks: Picks) -> np.ndarray:
        if self.has_closed_jackknife:
            return self._of_picks(picks)
        return self._of_weights(self.data.unit_weights(picks))

    def of(self, data: Data) -> "Named":
        """The same statistic of other data."""
        return type(self)(data, self.names)

    def probe(self, samples: Arguments, context: Context) -> np.ndarray:
        rematched = isinstance(self.data, Rematched)
        return self.of(Rematched(samples) if rematched else Samples(samples)).estimates


class FromSums(Named):
    @abstractmethod
    def _terms(self) -> list[list[np.ndarray]]:
        """For each sample, the terms that follow the count of its rows."""

    @abstractmethod
    def _combine(self, *sums: Sums) -> np.ndarray:
        """The statistic, from each sample's count and sums."""

    def _of_rows(self, picks: Picks) -> np.ndarray:
        """The same where the units are rows, which may be quicker, and safer from cancellation."""
        return self._of_units(picks)

    @cached_property
    def _unit_terms(self) -> list[list[np.ndarray]]:
        terms = [[np.ones(own[0].shape[-1]), *own] for own in self._terms()]
        for own, weights in zip(terms, self.data.sampling_weights, strict=False):
            own[:] = (term * weights for term in own)
        for own, clusters in zip(terms, self.data.clusters, strict=False):
            own[:] = map(clusters.totals, own)
        return terms

    def _of_weights(self, weights: list[np.ndarray]) -> np.ndarray:
        pairs = zip(self._unit_terms, weights, strict=True)
        return self._combine(*([term @ own.T for term in terms] for terms, own in pairs))

    def _of_picks(self, picks: Picks) -> np.ndarray:
        return self._of_units(picks) if self.data.clusters else self._of_rows(picks)

    def _of_units(self, picks: Picks) -> np.ndarray:
        each = enumerate(self._unit_terms)
        return self._combine(*([picked_sums(x, picks, j) for x in own] for j, own in each))

    def without(self, deletions: Deletions, picks: Picks | None) -> np.ndarray:
        with np.errstate(all="ignore"):
            terms = [np.array(own)[:, None] for own in self._unit_terms]
            if picks is not None:
                pairs = zip(terms, picks.spans, strict=True)
                terms = [own[:, 0].take(picks.table[:, span], axis=1) for own, span in pairs]
            whole = [own.sum(axis=-1, keepdims=True) for own in terms]
            values = [
                self._combine(*whole[:j], deletions.sums_without(j, own), *whole[j + 1 :])
                for j, own in enumerate(terms)
            ]
        return np.concatenate(values, axis=-1)


def picked_sums(x: np.ndarray, picks: Picks, sample: int) -> np.ndarray:
    from compstat_dist.methods.resampling.statistic_kernels import sums

    out, span = np.empty(len(picks.table)), picks.spans[sample]
    sums(x, picks.table, span.start, span.stop, out)
    return out
