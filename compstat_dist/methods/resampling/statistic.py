"""What the resampling methods ask of a statistic."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from compstat_dist.inference.method import Work
from compstat_dist.methods.resampling.data import Arguments, Data
from compstat_dist.methods.resampling.multiplicity import Counting, Ranking
from compstat_dist.methods.resampling.outputs import Keys, OutputLayout, labels, width_of
from compstat_dist.methods.resampling.schemes import Picks, Scheme


class Context:
    """One task's terms. Results have a row a replicate and a column an output; NaN is a failure.

    With `finite`, an infinite result is a failure too. `count` replicates are wanted: a block may
    reach beyond, where nothing counts as failed. On the `original` data any failure is fatal.
    """

    def __init__(
        self,
        work: Work,
        layout: OutputLayout,
        keys: Keys,
        finite: bool,
        count: int,
        original: bool = False,
    ) -> None:
        self.work, self.layout, self.finite, self.count = work, layout, finite, count
        self.keys, self._original = keys, original
        self.width = width_of(layout)
        self._failed: set[int] = set()

    @cached_property
    def labels(self) -> list[str]:
        return labels(self.layout)

    def expecting(self, layout: OutputLayout) -> "Context":
        return Context(self.work, layout, self.keys, self.finite, self.count, self._original)

    def unusable(self, values: np.ndarray) -> Any:
        return ~np.isfinite(values) if self.finite else np.isnan(values)

    def fail(
        self, role: str, cause: Exception | str, attempt: int, inputs: Mapping[str, Any]
    ) -> None:
        """Report a replicate, once; or with a negative `attempt`, a jackknife value."""
        if self._original:
            self.work.fail(f"{role}, on the original data,", cause, 0, {}, fatal=True)
        if attempt < self.count and attempt not in self._failed:
            self._failed.add(attempt)
            case = f"resample {attempt}" if attempt >= 0 else "a jackknife sample"
            self.work.fail(f"{role}, on {case},", cause, attempt, inputs)


class Statistic(ABC):
    """A statistic of `data`. It computes `batch` replicates in a block."""

    symmetric: ClassVar[bool]  # it is known to ignore the order of a sample's rows
    data: Data
    batch: int
    names: list[str] | None = None  # of a built-in one's separate outputs
    centre: float | None = None  # its value where there is no effect, if that is known
    is_probed = True  # whether its rounding is measured

    @property
    def has_gaps(self) -> bool:
        """Whether a NaN is a gap in its own output, as when a level is not drawn."""
        return False

    def slack(self, observed: np.ndarray) -> np.ndarray | None:
        """How far the formula for the replicates may stray from those values, if notably far."""
        return None

    def warm_up(self, picks: Picks) -> None:  # noqa: B027
        """Compile what `compute` will need, without calling the user's code."""

    @abstractmethod
    def observe(self, context: Context) -> tuple[OutputLayout, np.ndarray]:
        """The names of the outputs, and their row of values for the original data."""

    @abstractmethod
    def probe(self, samples: Arguments, context: Context) -> np.ndarray:
        """The row of values for other data. It is NaN if that fails, which is no failure."""

    @abstractmethod
    def compute(self, picks: Picks, first: int, context: Context) -> np.ndarray:
        """The values for each line of `picks`, which are attempts number `first` and on."""

    def replicate(self, scheme: Scheme, context: Context) -> Iterator[np.ndarray]:
        """The replicates of the task's blocks, in pieces of bounded size."""
        size = self.batch
        for block, rng in context.work:
            yield self.compute(scheme.pick(block * size, size, rng), block * size, context)

    def counting(self, scheme: Scheme, context: Context, ranking: Ranking) -> Counting:
        """The same, for a test that only counts them."""
        return Counting(self.replicate(scheme, context), ranking.tally)
