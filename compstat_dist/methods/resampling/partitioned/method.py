"""The passes over a partitioned table. A block is one partition; the driver adds up in order."""

import math
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from compstat_dist.errors import InputError
from compstat_dist.inference.method import (
    BlockResults,
    Method,
    Progress,
    ReadableTables,
    Round,
    Tables,
    Work,
)
from compstat_dist.inference.stopping import Goal
from compstat_dist.methods.resampling.bootstrap import Bootstrap, error_of_sd
from compstat_dist.methods.resampling.jackknife_values import sums_of_others
from compstat_dist.methods.resampling.linear_model import LinearModel
from compstat_dist.methods.resampling.partitioned.census import GROUP, Census, census_of
from compstat_dist.methods.resampling.partitioned.quantiles import (
    PartitionedQuantile,
    QuantileSearch,
)
from compstat_dist.methods.resampling.partitioned.reductions import (
    PartitionedCoefficients,
    Ratios,
    Reduction,
)
from compstat_dist.methods.resampling.partitioned.rows import PASS_LENGTH, Rows, digest_of
from compstat_dist.methods.resampling.replication import append_columns
from compstat_dist.methods.resampling.stored import Replicates
from compstat_dist.records import record
from compstat_dist.stats.weights import effective_size
from compstat_dist.tables.partitions import Partition

CENSUS, SEARCH, ESTIMATE, RESAMPLES = "census", "quantile", "original data", ""  # kinds of pass
_RESOLUTION = 1e-10  # of ties, as for well-scaled data in memory


@dataclass(frozen=True)
class Question:
    """`check` gives a partition's usable rows, if any, and counts those that it dropped."""

    check: Callable[[pd.DataFrame, int], tuple[Rows | None, int]]
    columns: list[Any]
    clustered: bool
    weighted: bool
    paired: bool = False  # a ratio of the two columns
    level: float | None = None  # of a quantile
    linear: LinearModel | None = None
    term: Any = None

    def label_columns(self) -> list[Any] | None:
        return None if self.linear is None else self.linear.label_columns()

    def reduction(self, census: Census, search: QuantileSearch | None) -> Reduction:
        if self.linear is not None:
            return PartitionedCoefficients(self.linear, self.term, census)
        if search is not None and self.level is not None:
            return PartitionedQuantile(search, self.level, not self.weighted)
        return Ratios(self.columns, self.paired, census)


@record
class PassState:
    kind: str = CENSUS
    number: int = 0  # of the pass, among those before the resamples
    partitions: int = 0  # that this pass has added to its `total`
    total: Any = None
    census: Census | None = None
    search: QuantileSearch | None = None
    dropped: int = 0
    done: int = 0
    error: float | None = None  # these two are as `Goal.progress` takes them
    latest: float = math.inf


class _Fed(NamedTuple):
    partition: Partition
    digest: str | None  # of its values at the census


class PoissonBootstrap(Method[PassState]):
    """`stamp` changes whenever the partitions may have."""

    name, version = Bootstrap.name, Bootstrap.version

    def __init__(
        self, partitions: Sequence[Partition], stamp: str, question: Question, goal: Goal
    ) -> None:
        self._partitions, self._count, self._stamp = partitions, len(partitions), stamp
        self._question, self._goal = question, goal

    def for_workers(self) -> "PoissonBootstrap":
        light = copy(self)
        del light._partitions
        return light

    def start(self) -> PassState:
        return PassState()

    def take_up(self, tables: ReadableTables, result: Mapping[str, Any]) -> bool:
        if result["stamp"] != self._stamp and "partitions/digest" in tables:
            for fed in map(_Fed, self._partitions, tables.read("partitions/digest")):
                _read(fed)
        return False

    def plan(self, state: PassState) -> Round | None:
        blocks, shared = (
            range(state.partitions, self._count),
            (state.kind, state.census, state.search),
        )
        if state.kind != RESAMPLES:
            return Round(state.number, blocks, shared, phase=state.kind)
        if self._goal.is_met(state.done, state.error):
            return None
        return Round(state.done // PASS_LENGTH, blocks, shared, stage=1)

    def feed(self, round_: Round, blocks: range, tables: ReadableTables) -> list[_Fed]:
        digests: Any = [None] * len(blocks)
        if round_.phase != CENSUS:
            digests = tables.rows("partitions/digest", blocks.start, blocks.stop)
        return list(map(_Fed, self._partitions[blocks.start : blocks.stop], digests))

    def advance(self, shared: Any, carry: None, work: Work) -> tuple[None, list[Any]]:
        (kind, census, search), question, found = shared, self._question, []
        reduction = question.reduction(census, search) if kind in (ESTIMATE, RESAMPLES) else None
        key = int(work.stream().integers(2**63)) if kind == RESAMPLES else None
        for (number, _), fed in zip(work, work.fed, strict=False):
            frame, digest = _read(fed)
            try:
                rows, dropped = question.check(frame, number)
                del frame
                if rows is None:
                    own: Any = None
                elif reduction is not None:
                    own = rows.sums(reduction.terms(rows), key)
                elif kind == SEARCH:
                    own = search.histogram(rows)
                else:
                    own = census_of(rows, question.label_columns())
            except InputError as error:
                raise InputError(f"In {fed.partition.name}: {error}") from None
            found.append((own, digest, dropped))
        return None, found

    def merge(self, state: PassState, results: BlockResults, tables: Tables) -> None:
        for own, digest, dropped in results.rows[0]:
            if state.total is None or own is None:
                state.total = state.total if own is None else own
            else:
                state.total = (
                    own + state.total if isinstance(own, np.ndarray) else state.total.plus(own)
                )
            if state.kind == CENSUS:
                state.dropped += dropped
                tables.append("partitions", {"digest": np.array([digest], object)}, ["partition"])
        state.partitions = results.blocks.stop
        if state.partitions == self._count:
            with np.errstate(all="ignore"):
                self._end_pass(state, tables)
            state.partitions, state.total = 0, None

    def _end_pass(self, state: PassState, tables: Tables) -> None:
        question, total = self._question, state.total
        if state.kind == CENSUS:
            if total is None:
                raise InputError("data is empty; a sample needs at least one row of values.")
            state.census, state.search = (
                total,
                None if question.level is None else QuantileSearch(*total.span),
            )
            if question.linear is not None:
                PartitionedCoefficients(question.linear, question.term, total).require_row_by_row()
        elif state.search is not None and question.level is not None and state.kind == SEARCH:
            state.search = state.search.narrowed(total, question.level, not question.weighted)
        else:
            assert state.census is not None
            reduction = question.reduction(state.census, state.search)
            if state.kind == RESAMPLES:
                return self._append(state, _finite(reduction.combine(total).T), tables)
            _store_estimate(reduction, total[:, state.census.sizes > 0], tables)
            state.kind = RESAMPLES
            return None
        searching = state.search is not None and state.search.around is None
        state.kind, state.number = SEARCH if searching else ESTIMATE, state.number + 1
        return None

    def _append(self, state: PassState, values: np.ndarray, tables: Tables) -> None:
        first = state.done - state.done % PASS_LENGTH
        end = min(first + PASS_LENGTH, self._goal.cap)
        for start, stop, is_checked in self._goal.stretches(state.done, end):
            own = values[start - first : stop - first]
            append_columns(tables, "replicates", "replicate", {"statistic": own})
            state.done, state.error = stop, None
            if is_checked:
                state.error = error = error_of_sd(Replicates(tables, self.report(state)))
                state.latest = error * error * stop
                if self._goal.is_met(stop, error):
                    break

    def progress(self, state: PassState) -> Progress:
        """A pass that is under way counts for its share, short of its last resample."""
        done, total, unit = self._goal.progress(state.done, state.error, state.latest, "resamples")
        if state.kind != RESAMPLES or done >= total:
            return Progress(done, total, unit)
        pending = min(PASS_LENGTH - done % PASS_LENGTH, total - done)
        return Progress(done + pending * state.partitions // self._count, total, unit)

    def report(self, state: PassState) -> dict[str, Any]:
        question, census = self._question, state.census
        facts = {"stamp": self._stamp, "dropped": state.dropped, "resolution": _RESOLUTION}
        facts |= {"scheme": "poisson", "gaps": True, "jackknife_share": 1.0}
        if census is None:
            return facts
        rows = int(census.sizes.sum())
        if GROUP in census.levels:
            facts["groups"] = list(map(str, census.levels[GROUP].ordered()))
        return facts | {
            "sizes": [rows],
            "unit": "cluster" if question.clustered else "row",
            "units": min(rows, census.unit_count()) if question.clustered else rows,
            "effective_clusters": min(map(effective_size, census.masses.values())),
            "samples": 1,
            "strata": 1,
            "lone": 0,
        }


def _read(fed: _Fed) -> tuple[pd.DataFrame, str]:
    try:
        digest = digest_of(frame := fed.partition.read())
    except InputError as error:
        raise InputError(f"In {fed.partition.name}: {error}") from None
    if digest != (fed.digest or digest):
        raise InputError(
            f"data: {fed.partition.name} has changed since this run first read it. Restore it, "
            "name another store, or replace this one with overwrite."
        )
    return frame, digest


def _finite(values: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values), values, np.nan)


def _store_estimate(reduction: Reduction, by_group: np.ndarray, tables: Tables) -> None:
    estimate = _finite(reduction.combine(by_group.sum(axis=1, keepdims=True))[:, 0])
    if np.isnan(estimate).any() and isinstance(reduction, PartitionedCoefficients):
        name = reduction.names[np.flatnonzero(np.isnan(estimate))[-1]]
        raise InputError(f"formula: {name!r} is collinear with other terms. Drop one of them.")
    if np.isnan(estimate).all():
        raise InputError("statistic is undefined for the data, because a denominator is zero.")
    names, count = np.array(reduction.names, object), by_group.shape[1]
    tables.put("original", {"output": names, "statistic": estimate}, ["output"])
    values = _finite(reduction.combine(sums_of_others(by_group)).T)
    append_columns(tables, "jackknife", "deletion", {"statistic": values})
    described = {"stratum": np.zeros(count, np.int32), "kept": np.full(count, 1 - 1 / count)}
    tables.append("jackknife", described, ["deletion"])
