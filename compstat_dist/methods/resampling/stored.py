"""Reading stored replicates in bounded memory, for stopping rules and summaries alike."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from compstat_dist.methods.protocol import Readable
from compstat_dist.stats import intervals, pvalues, ties

_THINNED_VALUES = 2**16  # from which the spread of the replicates is judged


class Replicates:
    """`labels`, `observed` and `tolerance` have an entry an output; none before the first task.

    Replicates come as `(replicates, outputs)`, without those that failed.
    """

    def __init__(self, tables: Readable, resolution: float) -> None:
        self._tables, self._resolution = tables, resolution
        self.stored = tables.length("replicates/statistic")
        self.labels: list[str] = []
        self.observed = np.empty(0)
        if "original/statistic" in tables:
            self.labels = tables.read("original/output").tolist()
            self.observed = tables.read("original/statistic")

    @cached_property
    def tolerance(self) -> np.ndarray:
        """The distance within which a replicate ties with the observed value."""
        some = self.read(
            step=1 + self.stored // max(256, _THINNED_VALUES // len(self.labels or "?"))
        )
        pairs = zip(some.T, self.observed, strict=True)
        return np.array([ties.tolerance(*pair, self._resolution) for pair in pairs])

    def read(self, name: str = "statistic", step: int = 1) -> np.ndarray:
        if not self.stored:
            return np.empty((0, len(self.labels)))
        return _successes(self._tables.read(f"replicates/{name}", step))

    def scan(self, name: str = "statistic") -> Iterator[np.ndarray]:
        pieces = self._tables.scan(f"replicates/{name}") if self.stored else ()
        return filter(len, map(_successes, pieces))

    def spread(self) -> intervals.Spread:
        return intervals.spread_of(self.scan, self.observed)

    def tails(self, alternative: str) -> tuple[int, np.ndarray]:
        """How many replicates succeeded, and how many lie in each tail, as `(tails, outputs)`."""
        terms = self.observed, self.tolerance, alternative
        count, tails = 0, pvalues.tail_counts(np.empty((0, len(self.labels))), *terms)
        for values in self.scan():
            count, tails = count + len(values), tails + pvalues.tail_counts(values, *terms)
        return count, tails


def _successes(values: np.ndarray) -> np.ndarray:
    values = values.reshape(len(values), -1)
    failed = np.isnan(values[:, 0])
    return values[~failed] if failed.any() else values
