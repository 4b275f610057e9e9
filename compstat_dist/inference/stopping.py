"""Stopping once the Monte Carlo error is small enough.

The error is judged at fixed lengths only, so that a run stops at the same row on any workers and
after any interruption.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from compstat_dist.inference.method import Progress

FIRST_CHECK = 1000  # fewer rows say too little about their own error
_CHECKS_A_DOUBLING = 4  # so that a run overshoots its goal by under a fifth


# The default cap of a rejection sampler: so many tries while none is accepted, or for each draw.
FRUITLESS, PER_DRAW = 10**6, 10**4


def rejection_cap(cap: int | None, draws: int, accepted: int) -> int:
    """The tries that a rejection sampler may make: the user's `cap`, or else the default."""
    return cap or max(FRUITLESS, PER_DRAW * draws if accepted else 0)


def plausible_hits(hits: int) -> float:
    """About the largest expected count of which `hits` could be an unlucky draw."""
    return hits + 3 * math.sqrt(hits) + 3


def check_lengths(first: int) -> Iterator[int]:
    return (round(first * 2 ** (step / _CHECKS_A_DOUBLING)) for step in count())


@dataclass(frozen=True)
class Goal:
    """`cap` rows, or fewer if their error is at most `mcse`.

    An `error` is that of exactly the rows that are done, or None where it was not judged.
    """

    cap: int
    mcse: float | None = None

    def checks(self, start: int, stop: int) -> Iterator[int]:
        """The lengths in (start, stop] at which the error is to be judged.

        >>> list(Goal(10**6, 0.01).checks(1000, 2000))
        [1189, 1414, 1682, 2000]
        """
        for length in () if self.mcse is None else check_lengths(FIRST_CHECK):
            if length > stop:
                return
            if length > start:
                yield length

    def stretches(self, start: int, stop: int) -> Iterator[tuple[int, int, bool]]:
        """The rows from `start` to `stop`, cut at the checks, and whether each part ends at one.

        >>> list(Goal(10**6, 0.01).stretches(1000, 1200))
        [(1000, 1189, True), (1189, 1200, False)]
        """
        for end in self.checks(start, stop):
            yield start, end, True
            start = end
        if start < stop:
            yield start, stop, False

    def is_met(self, done: int, error: float | None) -> bool:
        precise = self.mcse is not None and error is not None and error <= self.mcse
        return precise or done >= self.cap

    def progress(self, done: int, error: float | None, latest: float, unit: str) -> Progress:
        """`latest` is error² × length at the last check, from which the total is projected."""
        if self.mcse is None:
            return Progress(done, self.cap, unit)
        if self.is_met(done, error):
            return Progress(done, done, unit)
        needed = latest / self.mcse / self.mcse if math.isfinite(latest) else self.cap
        return Progress(done, max(done + 1, math.ceil(min(needed, self.cap))), unit)
