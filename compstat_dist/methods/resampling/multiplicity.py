"""P-values that allow for the number of outputs tested.

Step-down max-T (Westfall and Young, 1993) compares each output with the greatest replicate among
the outputs that are no more extreme than it. That needs only counts, which add up over replicates.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from compstat_dist.records import tuple_record

_OFF_CENTRE = 0.5  # a median of the replicates this many interquartile ranges from zero


@tuple_record
class Counts(NamedTuple):
    """For each output, the replicates that were so extreme, ties included."""

    at_least: np.ndarray  # the observed value
    at_most: np.ndarray
    beyond: np.ndarray  # by the output's own score
    step_down: np.ndarray  # by the greatest score of it and the less extreme outputs

    def tails(self, alternative: str) -> np.ndarray:
        """As `pvalues.tail_counts` gives them."""
        return np.array(
            [self.at_least, self.at_most] if alternative == "two-sided" else [self.beyond]
        )


@tuple_record
class ExtremeTally(NamedTuple):
    replicates: int  # that succeeded
    counts: Counts

    def plus(self, other: "ExtremeTally") -> "ExtremeTally":
        counts = Counts(*map(np.add, self.counts, other.counts))
        return ExtremeTally(self.replicates + other.replicates, counts)


class Counting(NamedTuple):
    """Replicates to be counted, in whatever form is quickest."""

    pieces: Iterator[np.ndarray]  # with a row for each replicate
    tally: Callable[[np.ndarray], tuple[ExtremeTally, np.ndarray]]  # `Ranking.tally`, of such rows


@tuple_record
class Ranking(NamedTuple):
    """How extreme a value is: its *score* is its distance from `centre`, in a tested direction."""

    observed: np.ndarray
    tolerance: np.ndarray
    centre: np.ndarray
    alternative: str
    order: np.ndarray  # of the outputs that have a value, from the least extreme up

    @classmethod
    def of(
        cls, observed: np.ndarray, tolerance: np.ndarray, centre: np.ndarray, alternative: str
    ) -> "Ranking":
        scores = _scores(observed - centre, alternative)
        order = np.argsort(scores, kind="stable")[: np.count_nonzero(~np.isnan(scores))]
        return cls(observed, tolerance, centre, alternative, order)

    def bounds(self) -> np.ndarray:
        """By output, the least value `at_least`, the greatest `at_most`, and the least score."""
        seen, slack = self.observed, self.tolerance
        score = _scores(seen - self.centre, self.alternative)
        with np.errstate(invalid="ignore"):
            return np.array([seen - slack, seen + slack, score - slack])

    def tally(self, values: np.ndarray) -> tuple[ExtremeTally, np.ndarray]:
        """Of `(replicates, outputs)`; with each one's greatest score, or NaN if it failed."""
        from compstat_dist.methods.resampling.count_kernels import count_extremes

        counts, maxima = np.zeros((4, len(self.observed)), np.int64), np.empty(len(values))
        limits = self.bounds(), self.centre, *directions(self.alternative)
        count_extremes(np.ascontiguousarray(values.T), self.order, *limits, counts, maxima)
        failed = np.isnan(values[:, self.order[0]])
        maxima[failed] = np.nan
        return ExtremeTally(int(len(values) - failed.sum()), Counts(*counts)), maxima

    def step_down(self, counts: Counts) -> np.ndarray:
        """Its counts, raised so that no output has fewer than one that is more extreme."""
        raised, falling = counts.step_down.copy(), self.order[::-1]
        raised[falling] = np.maximum.accumulate(raised[falling])
        return raised


def _scores(deviations: np.ndarray, alternative: str) -> np.ndarray:
    up, down = directions(alternative)
    return np.maximum(up * deviations, down * deviations)


def directions(alternative: str) -> tuple[float, float]:
    """The two factors of which a score takes the greater product."""
    return -1.0 if alternative == "less" else 1.0, 1.0 if alternative == "greater" else -1.0


def centre_of(replicates: np.ndarray) -> np.ndarray:
    """Zero; or the median of an output whose replicates plainly lie elsewhere, as a ratio's do."""
    if not len(replicates):
        return np.zeros(replicates.shape[1])
    low, middle, high = np.quantile(replicates, [0.25, 0.5, 0.75], axis=0, method="nearest")
    with np.errstate(invalid="ignore"):
        return np.where(abs(middle) > _OFF_CENTRE * (high - low), np.nan_to_num(middle), 0.0)


def false_discovery(pvalues: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Benjamini and Hochberg's (1995) adjusted p-values, and their Monte Carlo errors.

    Each is a multiple of one p-value, and takes that one's error. NaN is no test.

    >>> false_discovery(np.array([0.04, 0.01, np.nan, 0.03]), np.zeros(4))[0]
    array([0.04, 0.03,  nan, 0.04])
    """
    count = np.count_nonzero(~np.isnan(pvalues))
    falling, factors = np.argsort(pvalues)[:count][::-1], count / np.arange(count, 0, -1)
    scaled = factors * pvalues[falling]
    setters = np.where(scaled == np.minimum.accumulate(scaled), np.arange(count), 0)
    setters, found = np.maximum.accumulate(setters), np.full((2, len(pvalues)), np.nan)
    found[:, falling] = scaled[setters], (factors * errors[falling])[setters]
    return found[0], found[1]
