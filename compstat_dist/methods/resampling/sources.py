"""Where replicates come from."""

from abc import ABC, abstractmethod

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.methods.resampling.compiled_statistic import LONGEST_BLOCK
from compstat_dist.methods.resampling.jackknife import Jackknife
from compstat_dist.methods.resampling.multiplicity import Counting, Ranking
from compstat_dist.methods.resampling.outputs import OutputLayout, labels
from compstat_dist.methods.resampling.ranks import Median
from compstat_dist.methods.resampling.schemes import Scheme
from compstat_dist.methods.resampling.statistic import Context, Statistic

# `statistic` and perhaps `standard_error`, each with a row a replicate and a column an output.
Columns = dict[str, np.ndarray]


class Source(ABC):
    statistic: Statistic
    batch: int  # replicates in a block

    def warm_up(self) -> None:  # noqa: B027
        """Compile what `replicate` will need, where its time is not mistaken for a long run's."""

    @abstractmethod
    def observe(self, context: Context) -> tuple[OutputLayout, Columns]:
        """The names of the outputs, and their values for the original data."""

    @abstractmethod
    def replicate(self, context: Context) -> Columns:
        """The replicates of the task's blocks."""

    def counting(self, context: Context, ranking: Ranking) -> Counting:
        """The statistic's alone, for a test that only counts them."""
        return Counting(iter([self.replicate(context)["statistic"]]), ranking.tally)


class Resamples(Source):
    def __init__(self, statistic: Statistic, scheme: Scheme) -> None:
        self.statistic, self.scheme, self.batch = statistic, scheme, statistic.batch

    def warm_up(self) -> None:
        self.statistic.warm_up(self.scheme.pick(0, 1, np.random.default_rng(0)))

    def observe(self, context: Context) -> tuple[OutputLayout, Columns]:
        return observe(self.statistic, None, context)

    def replicate(self, context: Context) -> Columns:
        return {"statistic": np.concatenate(list(self.statistic.replicate(self.scheme, context)))}

    def counting(self, context: Context, ranking: Ranking) -> Counting:
        return self.statistic.counting(self.scheme, context, ranking)


class StudentizedResamples(Resamples):
    """Each with the standard error that `errors` gives for it."""

    def __init__(self, statistic: Statistic, scheme: Scheme, errors: Statistic | Jackknife) -> None:
        super().__init__(statistic, scheme)
        self.errors, self.batch = errors, min(statistic.batch, errors.batch)

    def observe(self, context: Context) -> tuple[OutputLayout, Columns]:
        return observe(self.statistic, self.errors, context)

    def replicate(self, context: Context) -> Columns:
        values, errors = [], []
        for block, rng in context.work:
            first = block * self.batch
            picks = self.scheme.pick(first, self.batch, rng)
            values.append(self.statistic.compute(picks, first, context))
            errors.append(self.errors.compute(picks, first, context))
        return with_errors(np.concatenate(values), np.concatenate(errors))


class MiddleValues(Source):
    """Medians of plain resamples, in a time that does not grow with the sample.

    A resample is the sorted data at ⌊nU⌋ for n uniforms U. The k-th smallest of those is
    Beta(k, n + 1 − k), and the next is the least of n − k uniforms above it.
    """

    batch = LONGEST_BLOCK

    def __init__(self, median: Median) -> None:
        self.statistic = self._median = median

    def warm_up(self) -> None:
        self._draw(np.random.default_rng(0))

    def observe(self, context: Context) -> tuple[OutputLayout, Columns]:
        return observe(self._median, None, context)

    def replicate(self, context: Context) -> Columns:
        return {"statistic": np.concatenate([self._draw(rng) for _, rng in context.work])[:, None]}

    def _draw(self, rng: np.random.Generator) -> np.ndarray:
        from compstat_dist.methods.resampling.statistic_kernels import medians

        n, out = len(self._median.ordered), np.empty(self.batch)
        k = (n + 1) // 2
        lower = rng.beta(k, n + 1 - k, self.batch)
        step = np.zeros(self.batch) if n % 2 else rng.beta(1, n - k, self.batch)
        medians(self._median.ordered, lower, step, out)
        return out


def observe(
    statistic: Statistic, errors: Statistic | Jackknife | None, context: Context
) -> tuple[OutputLayout, Columns]:
    layout, values = statistic.observe(context)
    if errors is None:
        return layout, {"statistic": values}
    if isinstance(errors, Jackknife):
        found = errors.compute(statistic.data.original(), 0, context.expecting(layout))
        return layout, with_errors(values, found)
    own, found = errors.observe(context)
    if own != layout:
        raise InputError(
            f"standard_error returned the outputs {labels(own)[:10]}, but statistic returned "
            f"{labels(layout)[:10]}. It must return the same names and shapes."
        )
    places = {label: place for place, label in enumerate(labels(own))}
    return layout, with_errors(values, found[:, [places[label] for label in labels(layout)]])


def with_errors(values: np.ndarray, errors: np.ndarray) -> Columns:
    """Where a value or its standard error is missing, so is the other."""
    if (errors < 0).any():
        raise InputError(f"standard_error returned {np.nanmin(errors):g}; it cannot be negative.")
    failed = np.isnan(values + errors)
    values[failed] = errors[failed] = np.nan
    return {"statistic": values, "standard_error": errors}
