"""Replicates of a particle filter, and the states pooled over them."""

import math
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.methods.protocol import Rows, State, Tables, Work
from compstat_dist.methods.series.calls import CallError
from compstat_dist.methods.series.genealogy import Genealogy
from compstat_dist.methods.series.particles import Cloud, Design
from compstat_dist.methods.series.propagation import Propagation, propagation
from compstat_dist.methods.series.replicates import Replicated, spread_of, tally
from compstat_dist.models.series import Series
from compstat_dist.models.state_space import AnyStateSpace

PATH_DIMS = ("time", "state")
_BLOCK, _LONGEST_BLOCK = 2000, 20  # particle steps and observations, beside which a stream is cheap


class _Runner:
    """Its `records` have a row for each time: the log density, the ESS, means and variances."""

    def __init__(self, model: Propagation, design: Design, paths: int, kept: State) -> None:
        from compstat_dist.methods.series.weight_kernels import record

        genealogy = Genealogy(kept.get("genealogy")) if paths else None
        self._cloud, self._paths = Cloud(model, design, kept.get("cloud"), genealogy), paths
        self._record, self._times = record, len(model.series)
        self._records: Any = kept.get("records")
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

    def kept(self) -> State:
        genealogy = self._cloud.genealogy
        kept = {"cloud": self._cloud.kept(), "records": self._records[: self._count]}
        return kept | {"genealogy": genealogy and genealogy.kept()}

    def result(self, rng: np.random.Generator) -> Rows:
        cloud, records = self._cloud, self._records[: self._count]
        if not cloud.ess:
            return {"lost_at": len(records) - 1}
        result: Rows = {"records": records.copy()}
        if cloud.genealogy:
            smoothed = cloud.genealogy.smoothed(cloud.weights)
            result["smoothed"] = dict(zip(("mean", "variance", "ess"), smoothed, strict=True))
            result["paths"] = cloud.trajectories(self._paths, rng)
        return result


class ParticleFilter(Replicated):
    name = "particle_filter"
    version = 4

    def __init__(
        self, space: AnyStateSpace, series: Series, design: Design, replicates: int, paths: int
    ) -> None:
        span = int(np.clip(_BLOCK // design.particles, 1, _LONGEST_BLOCK))
        super().__init__(space, series, design.particles, replicates, span)
        self.design, self.paths = design, paths

    def model(self, work: Work) -> Propagation:
        return propagation(self.space, self.series, self.design.proposal, work.watch)

    def runner(self, model: Propagation, kept: State) -> _Runner:
        return _Runner(model, self.design, self.paths, kept)

    def absorb(self, pooled: State, result: Rows, tables: Tables) -> State:
        """A replicate that lost all its weight estimates a likelihood of 0, and no states."""
        lost_at = result.get("lost_at", -1)
        total = result["records"][:, 0].sum() if lost_at < 0 else -math.inf
        tables.append("replicates", {"statistic": [total], "lost_at": [lost_at]}, ["replicate"])
        if lost_at >= 0:
            return pooled
        result = result | {"filtered": _named(result["records"])}
        if self.paths:
            tables.append("trajectories", {"x": result["paths"]}, ["trajectory", *PATH_DIMS])
        return {
            group: {name: tally(pooled.get(group, {}).get(name), v) for name, v in columns.items()}
            for group in ("filtered", "smoothed")
            if (columns := result.get(group))
        }

    def with_results(self, state: State, results: list[Rows], tables: Tables) -> State:
        state = super().with_results(state, results, tables)
        if state["done"] >= self.replicates and not state["pooled"]:
            index = int(tables.read("replicates/lost_at").max())
            raise InputError(
                f"Every particle had weight zero at {self.series.label(index)}, and no replicate "
                "got further. Check that value and the model's density for it; if it is only "
                "unlikely, raise particles or use a guided proposal."
            )
        return state

    def groups(self, pooled: State) -> dict[str, Rows]:
        return {group: _mixture(**tallies) for group, tallies in pooled.items()}


def _named(records: np.ndarray) -> Rows:
    size = records.shape[1] // 2 - 1
    return {"mean": records[:, 2:-size], "variance": records[:, -size:], "ess": records[:, 1]}


def _mixture(mean: State, variance: State, ess: State) -> Rows:
    return {
        "mean": mean["mean"],
        "sd": np.sqrt(variance["mean"] + mean["squares"] / mean["count"]),
        "mcse": spread_of(mean) / math.sqrt(mean["count"]),
        "ess": ess["mean"],
    }
