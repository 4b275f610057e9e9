"""Reading stored replicates in bounded memory, for stopping rules and summaries alike."""

from collections.abc import Iterator, Mapping
from functools import cached_property, reduce
from typing import Any

import numpy as np

from compstat_dist.inference.method import ReadableTables
from compstat_dist.methods.resampling import pvalues
from compstat_dist.methods.resampling.multiplicity import ExtremeTally, Ranking, centre_of
from compstat_dist.stats import intervals, ties

_THINNED_VALUES = 2**16  # from which the spread of the replicates is judged
_THINNED_ROWS, _MOST_VALUES = 256, 2**21  # as many rows, unless there are very many outputs


class Replicates:
    """`labels`, `observed` and `tolerance` have an entry an output; none before the first task.

    Replicates come as `(replicates, outputs)`, without those that failed. `facts` are the run's.
    A test that has stored only its first replicates has a `tally` of them all.
    """

    def __init__(
        self, tables: ReadableTables, facts: Mapping[str, Any], tally: ExtremeTally | None = None
    ) -> None:
        self._tables, self._facts, self._tally = tables, facts, tally
        self.has_gaps = bool(facts.get("gaps"))  # an output may be missing from a replicate
        self._centre = facts.get("centre") or 0.0
        self.stored = tables.length("replicates/statistic")
        self.observed = self._original("statistic", np.empty(0))
        self._rankings: dict[str, Ranking] = {}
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
        found = ties.tolerance(self.some, self.observed, self._facts["resolution"], noise)
        return np.maximum(found, self._original("slack", 0.0))

    def ranking(self, alternative: str) -> Ranking:
        if alternative not in self._rankings:
            known = self._facts.get("centre") if alternative == "two-sided" else self._centre
            seen = self.observed
            centre = centre_of(self._fair()) if known is None else np.full(len(seen), known)
            self._rankings[alternative] = Ranking.of(seen, self.tolerance, centre, alternative)
        return self._rankings[alternative]

    def _fair(self) -> np.ndarray:
        """About as many as `some`, but at random: an enumeration's repeat at even steps."""
        count = min(self.stored, max(_THINNED_ROWS, len(self.some)))
        places = np.sort(np.random.default_rng(0).choice(self.stored, count, replace=False))
        return _successes(self._tables.take("replicates/statistic", places))

    def tally(self, alternative: str) -> ExtremeTally:
        """Of a test that has some replicates."""
        if self._tally is None:
            ranking = self.ranking(alternative)
            self._tally = reduce(ExtremeTally.plus, (ranking.tally(one)[0] for one in self.pages()))
        return self._tally

    def pages(self) -> Iterator[np.ndarray]:
        """All that are stored, the failed too, in longer pieces than a wide array's chunks."""
        step = max(1, _MOST_VALUES // len(self.observed))
        for start in range(0, self.stored, step):
            rows = self._tables.rows("replicates/statistic", start, min(start + step, self.stored))
            yield rows.reshape(len(rows), -1)

    def scan(self, name: str = "statistic") -> Iterator[np.ndarray]:
        pieces = self._tables.scan(f"replicates/{name}") if self.stored else ()
        return filter(len, map(_successes, pieces))

    @cached_property
    def spread(self) -> intervals.Spread:
        return intervals.spread_of(self.scan, self.observed, self.has_gaps)

    def tails(self, alternative: str) -> tuple[int, np.ndarray]:
        """How many replicates succeeded, and how many lie in each tail, as `(tails, outputs)`."""
        if self._tally is not None:
            return self._tally.replicates, self._tally.counts.tails(alternative)
        if alternative not in self._tails:
            terms = self.observed, self.tolerance, alternative, self._centre
            count, tails = 0, pvalues.tail_counts(np.empty((0, len(self.observed))), *terms)
            for values in self.scan():
                count, tails = count + len(values), tails + pvalues.tail_counts(values, *terms)
            self._tails[alternative] = count, tails
        return self._tails[alternative]


def _successes(values: np.ndarray) -> np.ndarray:
    values = values.reshape(len(values), -1)
    if not np.isnan(values[:, 0]).any():
        return values
    return values[~np.isnan(values).all(axis=1)]
