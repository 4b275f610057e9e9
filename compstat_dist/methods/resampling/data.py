"""The data, and how picked units become the arguments of a statistic.

Whatever is handed out is a copy, so a statistic may change its arguments.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from compstat_dist.methods.resampling.clusters import Clusters
from compstat_dist.methods.resampling.schemes import INDEX, Picks, numbers_within, spans_of

Sample = Any  # an array, Series or DataFrame
Arguments = tuple[Sample, ...]


class Data(ABC):
    sources: Arguments
    sizes: tuple[int, ...]  # in units
    values: int  # the numbers in one set of arguments
    clusters: Sequence[Clusters] = ()  # of each source, if they are the units and not its rows
    sampling_weights: Sequence[np.ndarray] = ()  # of each source's rows, with a mean of 1

    @property
    def flat(self) -> bool:
        return all(source.ndim == 1 for source in self.sources)

    @abstractmethod
    def arguments(self, picks: Picks, skip: int = 0) -> Iterator[Arguments]:
        """The statistic's arguments, line by line, after the first `skip` lines."""

    @abstractmethod
    def batch(self, picks: Picks) -> tuple[np.ndarray, ...]:
        """The arguments for all lines at once, a line a row. Only for `flat` data in rows."""

    def unit_weights(self, picks: Picks) -> list[np.ndarray]:
        """For each sample, how much each unit of its source counts, with a row for each line."""
        units = [len(one.sizes) for one in self.clusters] or map(len, self.sources)
        return [picks.counts(sample, count) for sample, count in enumerate(units)]

    def by_row(self, unit_weights: list[np.ndarray]) -> list[np.ndarray]:
        """The same for the sources' rows, with their sampling weights."""
        weights = unit_weights
        if self.clusters:
            pairs = zip(weights, self.clusters, strict=True)
            weights = [own.take(clusters.codes, axis=1) for own, clusters in pairs]
        return list(map(np.multiply, weights, self.sampling_weights)) or weights

    def original(self) -> Picks:
        """The picks that give the data as observed."""
        return Picks(np.arange(sum(self.sizes), dtype=INDEX)[None], spans_of(self.sizes))

    def observed(self) -> Arguments:
        return tuple(source.copy() for source in self.sources)

    def as_observed(self) -> Arguments:
        """The same for a caller that changes nothing, and so needs no copies."""
        return self.sources

    def shown(self, picks: Picks) -> dict[str, np.ndarray]:
        """The first line's units as a failure shows them, padded to the length of the original."""
        units = np.full(sum(self.sizes), -1, np.int32)
        picked = np.concatenate([picks.table[0, span] for span in picks.spans])
        units[: len(picked)] = picked
        return {"clusters" if self.clusters else "rows": units}


class Samples(Data):
    """Independent samples, whose units are numbered within each.

    In the frames' column `label`, each picked cluster gets a number of its own.
    """

    def __init__(
        self, samples: Sequence[Sample], clusters: Sequence[Clusters] = (), label: Hashable = None
    ) -> None:
        self.sources, self.clusters, self._label = tuple(samples), clusters, label
        self.sizes = tuple(len(c.sizes) for c in clusters) or tuple(map(len, samples))
        self.values = sum(int(sample.size) for sample in samples)

    def arguments(self, picks: Picks, skip: int = 0) -> Iterator[Arguments]:
        if self.clusters:
            return (tuple(self._whole(line, picks.spans)) for line in picks.table[skip:])
        pairs = zip(self.sources, picks.spans, strict=True)
        return zip(
            *(_each(source, picks.table[:, span], skip) for source, span in pairs), strict=True
        )

    def _whole(self, line: np.ndarray, spans: Sequence[slice]) -> Iterator[Sample]:
        for source, clusters, span in zip(self.sources, self.clusters, spans, strict=True):
            sample = take(source, clusters.rows(line[span]))
            if self._label is not None:
                labels = np.arange(span.start, span.stop)
                sample[self._label] = labels.repeat(clusters.sizes[line[span]])
            yield sample

    def batch(self, picks: Picks) -> tuple[np.ndarray, ...]:
        pairs = zip(self.sources, picks.spans, strict=True)
        return tuple(np.asarray(source).take(picks.table[:, span]) for source, span in pairs)

    def original(self) -> Picks:
        return Picks(numbers_within(self.sizes)[None], spans_of(self.sizes))


class PooledSamples(Samples):
    """Samples joined end to end, any of whose units may go to any of them."""

    def __init__(self, pool: Sample, sizes: Sequence[int], clusters: Clusters | None) -> None:
        super().__init__([pool] * len(sizes), [clusters] * len(sizes) if clusters else ())
        self.sizes, self.values = tuple(sizes), int(pool.size)

    def original(self) -> Picks:
        return Data.original(self)

    def observed(self) -> Arguments:
        return next(self.arguments(self.original()))

    as_observed = observed


class Rematched(Data):
    """Samples whose rows correspond. Picks reorder the last of them, or its column `by`."""

    def __init__(self, samples: Sequence[Sample], by: Hashable = None) -> None:
        self.sources, self._by = tuple(samples), by
        self.sizes, self.values = (len(samples[0]),), sum(int(sample.size) for sample in samples)

    def arguments(self, picks: Picks, skip: int = 0) -> Iterator[Arguments]:
        *fixed, last = self.sources
        for line in picks.table[skip:]:
            if self._by is None:
                moved = take(last, line)
            else:
                moved = last.copy()
                moved[self._by] = last[self._by].array.take(line)
            yield (*(sample.copy() for sample in fixed), moved)

    def batch(self, picks: Picks) -> tuple[np.ndarray, ...]:
        *fixed, last = map(np.asarray, self.sources)
        return (*(np.tile(x, (len(picks.table), 1)) for x in fixed), last.take(picks.table))


def take(source: Sample, rows: np.ndarray) -> Sample:
    """A copy of those rows, with a fresh index."""
    sample = source.take(rows, axis=0)
    if not isinstance(sample, np.ndarray):
        sample.index = range(len(sample))
    return sample


def _each(source: Sample, table: np.ndarray, skip: int) -> Iterator[Sample]:
    if isinstance(source, np.ndarray):
        # Skipped afterwards, because where a resample lies in memory can change a sum's last bit.
        return iter(source.take(table, axis=0)[skip:])
    return (take(source, line) for line in table[skip:])
