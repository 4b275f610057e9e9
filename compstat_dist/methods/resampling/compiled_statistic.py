"""The base classes of the statistics that are asked for by name, and run compiled.

Most are also a function of a few sums of *terms* over their samples' rows. Clusters and the
jackknife need no more than those sums.
"""

from abc import abstractmethod
from functools import cached_property
from typing import ClassVar

import numpy as np

from compstat_dist.methods.resampling.data import Arguments, Data, Rematched, Samples
from compstat_dist.methods.resampling.deletions import Deletions
from compstat_dist.methods.resampling.outputs import SCALAR, OutputLayout
from compstat_dist.methods.resampling.schemes import Picks
from compstat_dist.methods.resampling.statistic import Context, Statistic

LONGEST_BLOCK = 4096  # replicates, beside which a call costs nothing
_BLOCK_VALUES = 2**17  # a block's table of picks then stays in the processor's cache


class Named(Statistic):
    """A compiled statistic of `samples` writable, contiguous float arrays, `columns` wide."""

    symmetric = True
    samples: ClassVar[int] = 1
    columns: ClassVar[int] = 1
    least_rows: ClassVar[int] = 1
    undefined: ClassVar[str] = "the numbers are too large"  # why a value may not be finite

    def __init__(self, data: Data) -> None:
        self.data = data
        self.batch = max(1, min(LONGEST_BLOCK, _BLOCK_VALUES // sum(data.sizes)))
        with np.errstate(all="ignore"):
            self._prepare(*data.sources)

    @abstractmethod
    def _prepare(self, *sources: np.ndarray) -> None: ...

    @abstractmethod
    def _evaluate(self, picks: Picks) -> np.ndarray:
        """The value for each line."""

    def evaluate(self, picks: Picks) -> np.ndarray:
        with np.errstate(all="ignore"):
            return self._evaluate(picks)

    def estimate(self) -> float:
        return float(self.evaluate(self.data.original())[0])

    def warm_up(self, picks: Picks) -> None:
        self.evaluate(picks)

    def observe(self, context: Context) -> tuple[OutputLayout, np.ndarray]:
        return SCALAR, np.array([[self.estimate()]])

    def probe(self, samples: Arguments, context: Context) -> np.ndarray:
        data = Rematched(samples) if isinstance(self.data, Rematched) else Samples(samples)
        return np.array([type(self)(data).estimate()])

    def compute(self, picks: Picks, first: int, context: Context) -> np.ndarray:
        values = self.evaluate(picks)
        for line in context.unusable(values).nonzero()[0].tolist():
            shown = self.data.shown(picks.line(line))
            context.fail("statistic", f"is undefined: {self.undefined}", first + line, shown)
            values[line] = np.nan
        return values[:, None]

    def without(self, deletions: Deletions, picks: Picks | None) -> np.ndarray:
        """The jackknife of each line, or else of the data, in closed form, by deletion."""
        raise NotImplementedError


class FromSums(Named):
    @abstractmethod
    def _terms(self) -> list[list[np.ndarray]]:
        """For each sample, the terms that follow the count of its rows."""

    @abstractmethod
    def _combine(self, *sums: np.ndarray) -> np.ndarray:
        """The statistic, from each sample's count and sums along the first axis."""

    @abstractmethod
    def _of_rows(self, picks: Picks) -> np.ndarray:
        """The same where the units are rows: quicker, and safer from cancellation."""

    @cached_property
    def _unit_terms(self) -> list[np.ndarray]:
        terms = [np.array([np.ones(len(own[0])), *own]) for own in self._terms()]
        return [c.totals(own) for c, own in zip(self.data.clusters, terms, strict=False)] or terms

    def _evaluate(self, picks: Picks) -> np.ndarray:
        if not self.data.clusters:
            return self._of_rows(picks)
        sums = ([picked_sums(x, picks, j) for x in own] for j, own in enumerate(self._unit_terms))
        return self._combine(*map(np.array, sums))

    def without(self, deletions: Deletions, picks: Picks | None) -> np.ndarray:
        with np.errstate(all="ignore"):
            terms = [own[:, None] for own in self._unit_terms]
            if picks is not None:
                pairs = zip(self._unit_terms, picks.spans, strict=True)
                terms = [own.take(picks.table[:, span], axis=1) for own, span in pairs]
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
