"""Reading stored replicates in bounded memory, for stopping rules and summaries alike."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from compstat_dist.inference.method import ReadableTables
from compstat_dist.methods.resampling import pvalues
from compstat_dist.stats import intervals, ties

_THINNED_VALUES = 2**16  # from which the spread of the replicates is judged
_THINNED_ROWS, _MOST_VALUES = 256, 2**21  # as many rows, unless there are very many outputs


class Replicates:
    """`labels`, `observed` and `tolerance` have an entry an output; none before the first task.

    Replicates come as `(replicates, outputs)`, without those that failed.
    """

    def __init__(self, tables: ReadableTables, resolution: float) -> None:
        self._tables, self._resolution = tables, resolution
        self.stored = tables.length("replicates/statistic")
        self.observed = self._original("statistic", np.empty(0))
        self._tails: dict[str, tuple[int, np.ndarray]] = {}

    def _original(self, name: str, otherwise: Any) -> Any:
        path = f"original/{name}"
        return self._tables.read(path) if path in self._tables else otherwise

    @cached_property
    def labels(self) -> list[str]:
        return list(self._original("output", ()))

    @cached_property
    def some(self) -> np.ndarray:
        """Replicates from all over the run, which are enough to judge their spread and shape."""
        width = max(1, len(self.observed))
        rows = max(8, min(_THINNED_ROWS, _MOST_VALUES // width), _THINNED_VALUES // width)
        if not self.stored:
            return np.empty((0, len(self.observed)))
        return _successes(self._tables.read("replicates/statistic", 1 + self.stored // rows))

    @cached_property
    def tolerance(self) -> np.ndarray:
        """The distance within which a replicate ties with the observed value."""
        noise = self._original("rounding", np.nan)
        return ties.tolerance(self.some, self.observed, self._resolution, noise)

    def scan(self, name: str = "statistic") -> Iterator[np.ndarray]:
        pieces = self._tables.scan(f"replicates/{name}") if self.stored else ()
        return filter(len, map(_successes, pieces))

    @cached_property
    def spread(self) -> intervals.Spread:
        return intervals.spread_of(self.scan, self.observed)

    def tails(self, alternative: str) -> tuple[int, np.ndarray]:
        """How many replicates succeeded, and how many lie in each tail, as `(tails, outputs)`."""
        if alternative not in self._tails:
            terms = self.observed, self.tolerance, alternative
            count, tails = 0, pvalues.tail_counts(np.empty((0, len(self.observed))), *terms)
            for values in self.scan():
                count, tails = count + len(values), tails + pvalues.tail_counts(values, *terms)
            self._tails[alternative] = count, tails
        return self._tails[alternative]


def _successes(values: np.ndarray) -> np.ndarray:
    values = values.reshape(len(values), -1)
    failed = np.isnan(values[:, 0])
    return values[~failed] if failed.any() else values
