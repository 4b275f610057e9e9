"""Which units each value of a jackknife leaves out."""

from collections.abc import Sequence

import numpy as np

from compstat_dist.methods.resampling.jackknife_values import sums_of_others
from compstat_dist.methods.resampling.schemes import Picks, numbers_within, spans_of

_LEAST_GROUPS = 20  # in a stratum that is grouped; fewer would flatten its skewness
_OVERDRAFT = 4  # times `most` deletions, beyond which only some of the strata are used


class Deletions:
    """Each deletion leaves out one group of one stratum's units; they are numbered by stratum.

    `strata` numbers each unit's, over the samples end to end and in their order. A `run` of
    consecutive units counts as one. Above `most` in all, they are dealt into groups at random,
    because their order may mean something. A stratum's groups are equal in size, or a total would
    vary with the size alone; what remains is never left out, and nor is a lone unit.

    `groups` gives each unit's deletion, or −1. `stratum` and `kept`, the share of that stratum
    that stays, describe each deletion. `share` is that of the units that some deletion leaves out.
    """

    def __init__(
        self, sizes: Sequence[int], strata: np.ndarray, run: int = 1, most: int | None = None
    ) -> None:
        self._spans = spans_of(sizes)
        place = numbers_within(sizes)
        whole = place < np.repeat([size - size % run for size in sizes], sizes)
        opens = whole & (place % run == 0)
        of_run = strata[opens]
        counts = np.bincount(of_run)
        each, numbers = _grouping(counts, most)

        order = np.lexsort(
            (np.random.default_rng(0).random(len(of_run)) * (each > 1)[of_run], of_run)
        )
        group = np.empty_like(order)
        group[order] = np.arange(len(order)) - (counts.cumsum() - counts).repeat(counts)
        group //= each[of_run]
        group = np.where(group < numbers[of_run], group + (numbers.cumsum() - numbers)[of_run], -1)

        self.groups = np.where(whole, group[opens.cumsum() - 1], -1)
        self._describe(counts, each, numbers)

    def _describe(self, counts: np.ndarray, each: np.ndarray, numbers: np.ndarray) -> None:
        """From each stratum's units, the size of its groups and their number."""
        self.total = int(numbers.sum())
        self.stratum = np.arange(len(counts), dtype=np.int32).repeat(numbers)
        self.kept = 1 - each[self.stratum] / counts[self.stratum]
        self.share = float((each * numbers).sum() / max(1, counts[counts > 1].sum()))

    def apply(self, number: int, picks: Picks) -> Picks:
        """`picks` without the places that deletion `number` leaves out."""
        kept = self.groups != number
        sizes = [int(np.count_nonzero(kept[span])) for span in self._spans]
        return Picks(picks.table.compress(kept, axis=1), spans_of(sizes))

    def sums_without(self, sample: int, terms: np.ndarray) -> np.ndarray:
        """For each deletion from `sample`, the sum of the remaining `terms` on the last axis."""
        groups = self.groups[self._spans[sample]]
        if groups[0] >= 0 and (groups[1:] > groups[:-1]).all():
            return sums_of_others(terms)
        order = np.argsort(groups, kind="stable")
        starts = np.flatnonzero(np.diff(groups[order], prepend=-2))
        sums = terms.take(order, axis=-1)
        if len(starts) < len(groups):
            sums = np.add.reduceat(sums, starts, axis=-1)
        return sums_of_others(sums)[..., int(groups[order[0]] < 0) :]


class LargeSampleDeletions(Deletions):
    """The same for very many units, where each sample is a stratum, in a tenth of the memory."""

    def __init__(self, sizes: Sequence[int], most: int) -> None:
        self._spans, counts = spans_of(sizes), np.array(sizes)
        each, numbers = _grouping(counts, most)
        self.groups, rng = np.full(sum(sizes), -1, np.int32), np.random.default_rng(0)
        firsts = numbers.cumsum() - numbers
        for span, size, number, first in zip(self._spans, each, numbers, firsts, strict=True):
            own = self.groups[span]
            own[: size * number].reshape(size, number)[:] = first + np.arange(number)
            rng.shuffle(own)
        self._describe(counts, each, numbers)

    def sums_without(self, sample: int, terms: np.ndarray) -> np.ndarray:
        groups = self.groups[self._spans[sample]]
        first = int(self.stratum.searchsorted(sample))
        places = np.maximum(groups - (first - 1), 0)  # 0 is for the units that always stay
        rows = [np.bincount(places, row) for row in terms.reshape(-1, len(groups))]
        return sums_of_others(np.reshape(rows, (*terms.shape[:-1], -1)))[..., 1:]


def _grouping(counts: np.ndarray, most: int | None) -> tuple[np.ndarray, np.ndarray]:
    """For each stratum, the size of its groups and their number."""
    largest = 1 if most is None else -(-int(counts.sum()) // most)
    each = np.clip(counts // _LEAST_GROUPS, 1, largest)
    numbers = np.where(counts > 1, counts // each, 0)
    if most is not None and numbers.sum() > _OVERDRAFT * most:
        order = np.random.default_rng(0).permutation(len(counts))
        numbers[order[numbers[order].cumsum() > _OVERDRAFT * most]] = 0
    return each, numbers
