"""The rescaled bootstrap for samples from a survey (Rao and Wu, 1988; Rao, Wu and Yue, 1992).

From a stratum of n primary units it draws n − 1, and multiplies their weights by n / (n − 1). The
variance of a total is then the usual unbiased one, even with two units a stratum.
"""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from compstat_dist.methods.resampling.clusters import Clusters
from compstat_dist.methods.resampling.data import Arguments, Data, Sample
from compstat_dist.methods.resampling.schemes import Picks, spans_of


class Survey(Data):
    """Samples that are domains of one design, so that a unit may have rows in several.

    `units` and `weights` have an entry for each row of the samples, end to end, and `strata` one
    for each unit. A function gets the one sample, with a resample's weights in any `column` that
    held the original ones; and then those weights.
    """

    flat = False

    def __init__(
        self,
        samples: Sequence[Sample],
        units: np.ndarray,
        strata: np.ndarray,
        weights: np.ndarray,
        column: Hashable = None,
    ) -> None:
        self.sources, self.sizes, self._column = tuple(samples), (len(strata),), column
        self.values, self._strata = sum(int(one.size) for one in samples), Clusters(strata)
        spans = spans_of(list(map(len, samples)))
        self._units, codes = zip(
            *(np.unique(units[span], return_inverse=True) for span in spans), strict=True
        )
        self.clusters, self._scale = list(map(Clusters, codes)), weights.mean()
        self.sampling_weights = [weights[span] / weights[span].mean() for span in spans]

    def unit_weights(self, picks: Picks) -> list[np.ndarray]:
        """Each stratum is scaled back to its size, which serves the jackknife's picks too."""
        counts, strata = picks.counts(0, *self.sizes), self._strata
        counts *= (strata.sizes / strata.totals(counts)).take(strata.codes, axis=1)
        return [counts.take(own, axis=1) for own in self._units]

    def arguments(self, picks: Picks, skip: int = 0) -> Iterator[Arguments]:
        for weights in self.by_row(self.unit_weights(picks))[0][skip:]:
            sample, weights = self.sources[0].copy(), self._scale * weights
            if self._column is not None:
                sample[self._column] = weights
            yield sample, weights

    def batch(self, picks: Picks) -> tuple[np.ndarray, ...]:
        raise NotImplementedError  # it is not flat

    def observed(self) -> Arguments:
        return next(self.arguments(self.original()))

    as_observed = observed
