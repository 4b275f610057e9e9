"""Replicates of data sets that the user's simulator makes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.methods.resampling.data import Arguments, Sample
from compstat_dist.methods.resampling.outputs import OutputLayout
from compstat_dist.methods.resampling.sources import Columns, Source, observe, with_errors
from compstat_dist.methods.resampling.statistic import Context
from compstat_dist.methods.resampling.user_statistic import UserStatistic
from compstat_dist.models.numbers import as_array


class Simulations(Source):
    """A block is one call of `simulator(data, rng)`. Data are a tuple if `several`."""

    statistic: UserStatistic
    batch = 1

    def __init__(
        self,
        simulator: Callable[..., Any],
        several: bool,
        statistic: UserStatistic,
        errors: UserStatistic | None = None,
    ) -> None:
        self._simulator, self._several = simulator, several
        self.statistic, self._errors = statistic, errors

    def observe(self, context: Context) -> tuple[OutputLayout, Columns]:
        return observe(self.statistic, self._errors, context)

    def replicate(self, context: Context) -> Columns:
        simulator, data = context.work.watch(self._simulator), self.statistic.data
        functions = [self.statistic, *filter(None, [self._errors])]
        failed = np.full((1, context.width), np.nan)
        rows: list[list[np.ndarray]] = [[] for _ in functions]
        for block, rng in context.work:
            copies = data.observed()
            try:
                made = simulator(copies if self._several else copies[0], rng)
            except Exception as error:
                context.fail("simulator", error, block, {})
                samples = None
            else:
                samples = self._checked(made)
                if any(map(_has_gaps, samples)):
                    context.fail("simulator", "returned NaN", block, {})
                    samples = None
            for function, found in zip(functions, rows, strict=True):
                if samples is None:
                    found.append(failed)
                else:
                    case = block, tuple(sample.copy() for sample in samples), None, 0
                    found.append(function.one_by_one([case], context))
        values, *errors = map(np.concatenate, rows)
        return with_errors(values, *errors) if errors else {"statistic": values}

    def _checked(self, made: Any) -> Arguments:
        sources = self.statistic.data.sources
        if not self._several:
            return (_like(sources[0], made),)
        if not isinstance(made, tuple | list | np.ndarray) or len(made) != len(sources):
            raise InputError(
                f"simulator must return a tuple of {len(sources)} samples, like data, "
                f"not {repr(made)[:80]}."
            )
        return tuple(map(_like, sources, made))


def _like(source: Sample, made: Any) -> Sample:
    """`made` as the same kind as `source`. It may have more rows or fewer."""
    try:
        sample: Any = made if hasattr(made, "iloc") else as_array(made)
        sample = np.where(sample.mask, np.nan, sample) if np.ma.is_masked(sample) else sample
    except ValueError:
        sample = np.asarray(None)
    if hasattr(source, "columns") and hasattr(sample, "columns"):
        if sample.columns.equals(source.columns):
            return sample
        if lacking := [name for name in source.columns if name not in sample.columns]:
            raise InputError(f"simulator returned a DataFrame without the column {lacking[0]!r}.")
        return sample[source.columns]
    if sample.ndim != source.ndim or sample.shape[1:] != source.shape[1:]:
        got = f"shape {sample.shape}" if sample.ndim else repr(made)[:80]
        raise InputError(
            f"simulator returned {got}, but it must return a data set like data, which has shape "
            f"{source.shape}."
        )
    if isinstance(source, np.ndarray):
        return np.asarray(sample)
    labels = {"name": source.name} if source.ndim == 1 else {"columns": source.columns}
    return type(source)(np.asarray(sample), **labels)


def _has_gaps(sample: Sample) -> bool:
    """pandas, or a sort, would pass over them without a word."""
    if isinstance(sample, np.ndarray):
        return sample.dtype.kind == "f" and bool(np.isnan(sample).any())
    return bool(sample.isna().to_numpy().any())
