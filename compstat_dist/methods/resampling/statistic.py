"""What the resampling methods ask of a statistic."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from compstat_dist.methods.protocol import Work
from compstat_dist.methods.resampling.data import Data
from compstat_dist.methods.resampling.outputs import Layout
from compstat_dist.methods.resampling.schemes import Deletions, Picks, Scheme


@dataclass(frozen=True)
class Context:
    """One task's terms. Results have a row a replicate and a column an output; NaN is a failure."""

    work: Work
    finite: bool  # an infinite result is a failure too
    count: int  # of the replicates wanted; a block may reach beyond, where nothing counts as failed

    def unusable(self, values: np.ndarray) -> Any:
        return ~np.isfinite(values) if self.finite else np.isnan(values)


class Statistic(ABC):
    """A statistic of `data`. It computes `batch` replicates in a block."""

    symmetric: ClassVar[bool]  # it is known to ignore the order of a sample's rows
    data: Data
    batch: int
    deletions: Deletions

    @abstractmethod
    def warm_up(self, scheme: Scheme) -> None:
        """Compile what `replicate` will need, without calling the user's code."""

    @abstractmethod
    def observe(self, context: Context) -> tuple[Layout, np.ndarray]:
        """The names and values of the outputs for the original data."""

    @abstractmethod
    def replicate(self, scheme: Scheme, layout: Layout, context: Context) -> np.ndarray:
        """The replicates of the task's blocks."""

    @abstractmethod
    def jackknife_blocks(self) -> int:
        """Into how many blocks `deletions` is cut."""

    @abstractmethod
    def jackknife(self, layout: Layout, context: Context) -> np.ndarray:
        """The values of `deletions` in the task's blocks."""

    def fail(self, context: Context, cause: Exception | str, attempt: int, picks: Picks) -> None:
        """Report a replicate, or with a negative `attempt` a jackknife value, and its rows."""
        if attempt >= context.count:
            return
        rows = np.full(sum(self.data.sizes), -1, np.int32)
        picked = self.data.rows(picks)
        rows[: len(picked)] = picked
        case = f"resample {attempt}" if attempt >= 0 else "a jackknife sample"
        context.work.fail(f"statistic, on {case},", cause, attempt, {"rows": rows})
