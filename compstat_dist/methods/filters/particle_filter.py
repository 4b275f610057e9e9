"""Replicates of a particle filter, and the states pooled over them."""

import math
from dataclasses import field
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.inference.calls import CallError
from compstat_dist.inference.filtering.genealogy import Genealogy, SavedGenealogy
from compstat_dist.inference.filtering.groups import PATH_DIMS
from compstat_dist.inference.filtering.particles import Cloud, FilterDesign, SavedCloud
from compstat_dist.inference.filtering.propagation import Propagation, propagation
from compstat_dist.inference.groups import append_row
from compstat_dist.inference.method import Rows, Tables, Work
from compstat_dist.methods.filters.replicates import (
    FilterState,
    Replicated,
    RunningMean,
    add_to_mean,
)
from compstat_dist.models.series import Series
from compstat_dist.models.state_space import AnyStateSpace
from compstat_dist.records import record

_BLOCK, _LONGEST_BLOCK = 2000, 20  # particle steps and observations, beside which a stream is cheap


@record
class SavedFilter:
    cloud: SavedCloud
    records: np.ndarray
    genealogy: SavedGenealogy | None


@record
class FilterResult:
    """One replicate. `states` has the mean, variance and ESS by time, for each group."""

    log_likelihood: float
    lost_at: int = -1  # the observation at which every weight became zero
    states: dict[str, tuple[np.ndarray, ...]] = field(default_factory=dict)
    paths: np.ndarray | None = None


class _Replicate:
    """Its `records` have a row for each time: the log density, the ESS, means and variances."""

    def __init__(self, model: Propagation, design: FilterDesign, paths: int, saved: Any) -> None:
        from compstat_dist.inference.filtering.weight_kernels import record_step

        genealogy = Genealogy(saved and saved.genealogy) if paths else None
        self._cloud, self._paths = Cloud(model, design, saved and saved.cloud, genealogy), paths
        self._record, self._times = record_step, len(model.series)
        self._records: Any = saved and saved.records
        self._count = 0 if self._records is None else len(self._records)

    def step(self, index: int, rng: np.random.Generator) -> None:
        cloud = self._cloud
        if not cloud.ess:
            return
        gained, x, weights = cloud.step(index, rng), cloud.x, cloud.weights
        if not index:
            self._records = np.empty((0, 2 + 2 * x.shape[1]))
        if index == len(self._records):
            more = np.empty((min(max(index, 256), self._times - index), self._records.shape[1]))
            self._records = np.concatenate([self._records, more])
        x, self._count = x.astype(float, copy=False), index + 1
        if not self._record(self._records, index, gained, cloud.ess, x, weights):
            x, weights = x[weights > 0], weights[weights > 0]  # the others may be anything
            if not self._record(self._records, index, gained, cloud.ess, x, weights):
                raise CallError("transition", "returned a state that is NaN or infinite")

    def saved(self) -> SavedFilter:
        genealogy = self._cloud.genealogy.saved() if self._cloud.genealogy else None
        return SavedFilter(self._cloud.saved(), self._records[: self._count], genealogy)

    def result(self, rng: np.random.Generator) -> FilterResult:
        cloud, records = self._cloud, self._records[: self._count].copy()
        if not cloud.ess:
            return FilterResult(-math.inf, lost_at=len(records) - 1)
        result = FilterResult(records[:, 0].sum())
        result.states["filtered"] = *np.hsplit(records[:, 2:], 2), records[:, 1]
        if cloud.genealogy:
            result.states["smoothed"] = cloud.genealogy.smoothed(cloud.weights)
            result.paths = cloud.trajectories(self._paths, rng)
        return result


class ParticleFilter(Replicated):
    name = "particle_filter"
    version = 5

    def __init__(
        self,
        space: AnyStateSpace,
        series: Series,
        design: FilterDesign,
        replicates: int,
        paths: int,
    ) -> None:
        span = int(np.clip(_BLOCK // design.particles, 1, _LONGEST_BLOCK))
        super().__init__(space, series, design.particles, replicates, span)
        self.design, self.paths = design, paths

    def model(self, work: Work) -> Propagation:
        return propagation(self.space, self.series, self.design.proposal, work.watch)

    def replicate_from(self, model: Propagation, saved: SavedFilter | None) -> _Replicate:
        return _Replicate(model, self.design, self.paths, saved)

    def report(self, state: FilterState) -> dict[str, Any]:
        proposal = self.design.proposal
        if proposal == "auto":
            proposal = "guided" if getattr(self.space, "proposal", None) else "bootstrap"
        return super().report(state) | {"proposal": proposal}

    def absorb(self, state: FilterState, result: FilterResult, tables: Tables) -> None:
        facts = {"statistic": result.log_likelihood, "lost_at": result.lost_at}
        append_row(tables, "replicates", "replicate", facts)
        if result.paths is not None:
            tables.append("trajectories", {"x": result.paths}, ["trajectory", *PATH_DIMS])
        state.pooled = pooled = state.pooled or {}
        for group, columns in result.states.items():
            pooled[group] = list(map(add_to_mean, pooled.get(group, [None] * 3), columns))
        if state.done >= self.replicates and not pooled:
            index = int(tables.read("replicates/lost_at").max())
            raise InputError(
                f"Every particle had weight zero at {self.series.label(index)}, and no replicate "
                "got further. Check that value and the model's density for it; if it is only "
                "unlikely, raise particles or use a guided proposal."
            )

    def groups(self, pooled: dict[str, list[RunningMean]]) -> dict[str, Rows]:
        return {
            group: {
                "mean": mean.mean,
                "sd": np.sqrt(variance.mean + mean.squares / mean.count),
                "mcse": mean.sd / math.sqrt(mean.count),
                "ess": ess.mean,
            }
            for group, (mean, variance, ess) in pooled.items()
        }
