"""The jackknife of the data, for BCa, and of each resample, for a studentised interval."""

from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from compstat_dist.methods.resampling.compiled_statistic import BuiltIn
from compstat_dist.methods.resampling.deletions import Deletions, LargeSampleDeletions
from compstat_dist.methods.resampling.jackknife_values import standard_errors
from compstat_dist.methods.resampling.schemes import Picks
from compstat_dist.methods.resampling.statistic import Context, Statistic

MOST_GROUPS = 500  # for a function; grouping then moves the acceleration by about 0.001
_MOST_NAMED = 2**17  # for a named statistic without strata, whose jackknife would outweigh its data
_SMALL = 2000  # units, in data of which a study may have thousands of sets


def _by_sample(sizes: tuple[int, ...], run: int, most: int | None) -> Deletions:
    return Deletions(sizes, np.arange(len(sizes)).repeat(sizes), run, most)


_remembered = lru_cache(maxsize=256)(_by_sample)


class Jackknife:
    """The jackknife of `statistic`, with `strata` and `run` as for `Deletions`."""

    def __init__(self, statistic: Statistic, strata: np.ndarray | None, run: int) -> None:
        self._statistic, self._strata, self._run = statistic, strata, run
        closed = isinstance(statistic, BuiltIn) and statistic.has_closed_jackknife
        self._named: Any = statistic if closed else None
        self.batch = statistic.batch

    @cached_property
    def deletions(self) -> Deletions:
        """Worked out where they are needed, so that they do not travel with the job."""
        sizes, strata = self._statistic.data.sizes, self._strata
        if self._named and strata is None and self._run == 1 and sum(sizes) > 2 * _MOST_NAMED:
            return LargeSampleDeletions(sizes, _MOST_NAMED)
        most = None if self._named else MOST_GROUPS
        if strata is not None:
            return Deletions(sizes, strata, self._run, most)
        return (_remembered if sum(sizes) <= _SMALL else _by_sample)(sizes, self._run, most)

    @property
    def blocks(self) -> int:
        return min(1, self.deletions.total) if self._named else self.deletions.total

    def values(self, context: Context) -> np.ndarray:
        """The jackknife values of the original data, for the task's blocks."""
        deletions = self.deletions
        if self._named:
            values = self._named.without(deletions, None).T
            return np.where(np.isfinite(values), values, np.nan)
        original = self._statistic.data.original()
        rows = (
            self._statistic.compute(deletions.apply(n, original), n - deletions.total, context)
            for n, _ in context.work
        )
        return np.concatenate(list(rows))

    def compute(self, picks: Picks, first: int, context: Context) -> np.ndarray:
        """The standard errors of each line. A resample's places have the original's strata."""
        deletions, statistic = self.deletions, self._statistic
        if self._named:
            values = self._named.without(deletions, picks)[:, None]
        else:
            deleted = (deletions.apply(number, picks) for number in range(deletions.total))
            values = np.stack([statistic.compute(one, first, context) for one in deleted], axis=-1)
        errors = standard_errors(values, deletions.stratum, deletions.kept, deletions.share)
        if statistic.has_gaps:
            return errors
        for line in np.flatnonzero(~np.isfinite(errors).all(axis=1)).tolist():
            shown = statistic.data.shown(picks.line(line))
            context.fail("jackknife standard error", "is undefined", first + line, shown)
            errors[line] = np.nan
        return errors
