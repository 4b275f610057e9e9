"""What the resampling methods share: the statistic of the original data, then its replicates."""

import math
from abc import abstractmethod
from dataclasses import field
from functools import partial
from typing import Any, ClassVar

import numpy as np

from compstat_dist.errors import UserCodeError
from compstat_dist.inference.failures import HOPELESS, store_failures
from compstat_dist.inference.method import BlockResults, Method, Progress, Round, Tables, Work
from compstat_dist.inference.rows import take
from compstat_dist.inference.stopping import Goal
from compstat_dist.methods.resampling.multiplicity import ExtremeTally, Ranking
from compstat_dist.methods.resampling.outputs import Keys, OutputLayout, labels
from compstat_dist.methods.resampling.probes import pairs_rows, rounding_noise
from compstat_dist.methods.resampling.sources import Columns, Source
from compstat_dist.methods.resampling.statistic import Context
from compstat_dist.methods.resampling.stored import Replicates
from compstat_dist.records import UNSET, record
from compstat_dist.stats.ties import is_benign

ORIGINAL, JACKKNIFE, SAMPLING, ENUMERATION = range(4)  # the rounds' numbers


@record
class ReplicateState:
    round: int = SAMPLING  # or ENUMERATION
    layout: OutputLayout = UNSET  # of the statistic's outputs, once the original data have shown it
    keys: Keys = field(default_factory=dict)  # of their labels
    pairs_rows: bool = False  # whether the statistic matches its samples row by row
    jackknife_blocks: int = 0
    done: int = 0
    succeeded: bool = False  # whether any replicate has
    error: float | None = None  # these two are as `Goal.progress` takes them
    latest: float = math.inf
    # Of a test that has gone on to count its replicates, and no longer stores them.
    ranking: Ranking | None = None
    tally: ExtremeTally | None = None

    def round_of(self, number: int, blocks: range, phase: str = "") -> Round:
        return Round(number, blocks, (number, self.layout or {}, self.keys), phase=phase)


class Replication(Method[ReplicateState]):
    """Stores replicates from `source` until the `goal` is met.

    `facts` go into the report; `independent` among them says that the samples' rows are not paired.
    """

    finite: ClassVar[bool]  # whether an infinite value is a failure

    def __init__(self, source: Source, goal: Goal, facts: dict[str, Any]) -> None:
        self.source, self.goal = source, goal
        self.facts = facts | {"gaps": source.statistic.has_gaps}

    @abstractmethod
    def error(self, replicates: Replicates) -> float:
        """The largest Monte Carlo error, as the stopping rule is to see it."""

    def start(self) -> ReplicateState:
        return ReplicateState()

    def plan(self, state: ReplicateState) -> Round | None:
        if state.layout is None:
            return state.round_of(ORIGINAL, range(1), "original data")
        if self.goal.is_met(state.done, state.error):
            return None
        batch = self.source.batch
        return state.round_of(state.round, range(state.done // batch, -(-self.goal.cap // batch)))

    def advance(self, shared: Any, carry: None, work: Work) -> tuple[None, Any]:
        number, layout, keys = shared
        context = Context(work, layout, dict(keys), self.finite, self.goal.cap, number == ORIGINAL)
        if number == ORIGINAL:
            return None, self._observe(context)
        return None, self.compute(number, context)

    def compute(self, number: int, context: Context) -> Any:
        """The rows of a task of round `number`, and the count up to which they were checked."""
        return self.source.replicate(context), self.goal.cap

    def refuse_paired_rows(self) -> None:
        """Called if the statistic pairs the rows of samples that are resampled apart."""

    def _observe(self, context: Context) -> tuple[OutputLayout, Keys, bool, Columns]:
        layout, columns = self.source.observe(context)
        statistic, (observed,) = self.source.statistic, columns["statistic"]
        if (slack := statistic.slack(observed)) is not None:
            columns["slack"] = slack[None]
        benign = is_benign(self.facts["resolution"], self.facts["contrast"])
        if not statistic.is_probed or (statistic.symmetric and benign):
            unmeasured = np.full((1, len(observed)), np.nan)
            return layout, context.keys, False, columns | {"rounding": unmeasured}
        probe = partial(statistic.probe, context=context.expecting(layout))
        samples = statistic.data.as_observed()
        with np.errstate(all="ignore"):
            noise = rounding_noise(probe, samples, observed, self.facts["precision"])
            suspect = self.facts.get("independent") and not statistic.symmetric
            paired = bool(suspect) and pairs_rows(probe, samples, observed, noise)
        if paired:
            self.refuse_paired_rows()
        return layout, context.keys, paired, columns | {"rounding": noise[None]}

    def merge(self, state: ReplicateState, results: BlockResults, tables: Tables) -> None:
        if results.round.number == ORIGINAL:
            state.layout, state.keys, state.pairs_rows, columns = results.rows[0]
            names = np.array(self.source.statistic.names or labels(state.layout), dtype=object)
            return tables.put("original", {"output": names} | take(columns, 0), ["output"])
        columns, count = results.rows[0]
        first = results.blocks.start * self.source.batch
        # Rows that an earlier call left waiting were checked for failures up to its count only.
        end = min(first + len(columns["statistic"]), count, self.goal.cap)
        for start, stop, is_checked in self.goal.stretches(state.done, end):
            store_failures(tables, results.failures, range(start, stop))
            self._append(state, take(columns, slice(start - first, stop - first)), tables)
            if is_checked and self.judge(state, tables):
                break

    def judge(self, state: ReplicateState, tables: Tables) -> bool:
        """Note the error of the replicates so far, and say whether it meets the goal."""
        state.error = error = self.error(Replicates(tables, self.facts, state.tally))
        state.latest = error * error * state.done
        return self.goal.is_met(state.done, error)

    def _append(self, state: ReplicateState, columns: Columns, tables: Tables) -> None:
        append_columns(tables, "replicates", "replicate", columns)
        values, start = columns["statistic"], state.done
        succeeded = state.succeeded or not np.isnan(values[: HOPELESS - start]).all()
        if not succeeded and start + len(values) >= (tried := min(HOPELESS, self.goal.cap)):
            raise UserCodeError(
                f"The first {tried} resamples all failed, so there is nothing to carry on with. "
                'Run with on_error="raise" to see the first one\'s inputs and traceback.'
            )
        state.done, state.succeeded, state.error = start + len(values), succeeded, None

    def progress(self, state: ReplicateState) -> Progress:
        return self.goal.progress(state.done, state.error, state.latest, "resamples")

    def report(self, state: ReplicateState) -> dict[str, Any]:
        return self.facts | {"pairs_rows": state.pairs_rows}


def append_columns(tables: Tables, group: str, dimension: str, columns: Columns) -> None:
    """Add rows to the group's arrays, which have an `output` axis if there are several."""
    if columns["statistic"].shape[1] == 1:
        tables.append(group, {name: values[:, 0] for name, values in columns.items()}, [dimension])
        return
    if f"{group}/output" not in tables:
        tables.put(group, {"output": tables.read("original/output")}, ["output"])
    tables.append(group, columns, [dimension, "output"])
