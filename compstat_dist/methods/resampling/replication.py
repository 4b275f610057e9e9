"""What the resampling methods share: the statistic of the original data, then its replicates."""

import math
from abc import abstractmethod
from functools import partial
from typing import Any, ClassVar

import numpy as np

from compstat_dist.errors import UserCodeError
from compstat_dist.methods.failures import HOPELESS, store_failures
from compstat_dist.methods.protocol import (
    Method,
    Progress,
    Round,
    Rows,
    State,
    Stretch,
    Tables,
    Work,
)
from compstat_dist.methods.resampling.outputs import Layout, labels
from compstat_dist.methods.resampling.probes import pairs_rows, rounding_noise
from compstat_dist.methods.resampling.sources import Columns, Source
from compstat_dist.methods.resampling.statistic import Context
from compstat_dist.methods.resampling.stored import Replicates
from compstat_dist.methods.stopping import Goal

ORIGINAL, JACKKNIFE, SAMPLING, ENUMERATION = range(4)  # the rounds' numbers


class Replication(Method):
    """Stores replicates from `source` until the `goal` is met.

    A round's `shared` is its number, the layout of the outputs and the keys of their labels.
    `facts` go into the report; `independent` among them says that the samples' rows are not paired.
    """

    finite: ClassVar[bool]  # whether an infinite value is a failure

    def __init__(self, source: Source, goal: Goal, facts: dict[str, Any]) -> None:
        self.source, self.goal, self.facts = source, goal, facts

    @abstractmethod
    def error(self, replicates: Replicates) -> float:
        """The largest Monte Carlo error, as the stopping rule is to see it."""

    def start(self) -> State:
        precision = {"error": None, "latest": math.inf}
        return {"layout": None, "round": SAMPLING, "done": 0, "succeeded": False} | precision

    def plan(self, state: State) -> Round | None:
        if state["layout"] is None:
            return Round(ORIGINAL, range(1), (ORIGINAL, {}, {}), phase="original data")
        if self.goal.is_met(state["done"], state["error"]):
            return None
        batch, number = self.source.batch, state["round"]
        blocks = range(state["done"] // batch, -(-self.goal.cap // batch))
        return Round(number, blocks, (number, state["layout"], state.get("keys", {})))

    def advance(self, shared: Any, carry: None, work: Work) -> tuple[None, Rows]:
        number, layout, keys = shared
        context = Context(work, layout, dict(keys), self.finite, self.goal.cap, number == ORIGINAL)
        if number == ORIGINAL:
            return None, self._observe(context)
        return None, {"columns": self.source.replicate(context), "count": self.goal.cap}

    def _observe(self, context: Context) -> Rows:
        layout, columns = self.source.observe(context)
        statistic, (observed,) = self.source.statistic, columns["statistic"]
        probe = partial(statistic.probe, context=context.expecting(layout))
        samples = statistic.data.as_observed()
        with np.errstate(all="ignore"):
            noise = rounding_noise(probe, samples, observed, self.facts["precision"])
            suspect = self.facts.get("independent") and not statistic.symmetric
            paired = bool(suspect) and pairs_rows(probe, samples, observed, noise)
        found = layout, columns | {"rounding": noise[None]}
        return {"original": found, "keys": context.keys, "pairs_rows": paired}

    def merge(self, state: State, stretch: Stretch, tables: Tables) -> State:
        if stretch.round.number == ORIGINAL:
            learnt = {name: stretch.rows[0][name] for name in ("keys", "pairs_rows")}
            return state | learnt | {"layout": _store_original(stretch, tables)}
        (rows,) = stretch.rows
        first = stretch.blocks.start * self.source.batch
        # Rows that an earlier call left waiting were checked for failures up to its count only.
        end = min(first + len(rows["columns"]["statistic"]), rows["count"], self.goal.cap)
        checks = list(self.goal.checks(state["done"], end))
        for stop in sorted({*checks, end}):
            part = slice(state["done"] - first, stop - first)
            store_failures(tables, stretch.failures, range(state["done"], stop))
            state = self._append(state, {n: v[part] for n, v in rows["columns"].items()}, tables)
            if stop in checks:
                error = self.error(Replicates(tables, self.facts["resolution"]))
                state |= {"error": error, "latest": error * error * stop}
                if self.goal.is_met(stop, error):
                    break
        return state

    def _append(self, state: State, columns: Columns, tables: Tables) -> State:
        append_columns(tables, "replicates", "replicate", columns, state["layout"])
        values, start = columns["statistic"], state["done"]
        succeeded = state["succeeded"] or not np.isnan(values[: HOPELESS - start]).all()
        if not succeeded and start + len(values) >= (tried := min(HOPELESS, self.goal.cap)):
            raise UserCodeError(
                f"The first {tried} resamples all failed, so there is nothing to carry on with. "
                'Run with on_error="raise" to see the first one\'s inputs and traceback.'
            )
        return state | {"done": start + len(values), "succeeded": succeeded, "error": None}

    def progress(self, state: State) -> Progress:
        return self.goal.progress(state["done"], state["error"], state["latest"], "resamples")

    def report(self, state: State) -> dict[str, Any]:
        return self.facts | {"pairs_rows": state.get("pairs_rows", False)}


def _store_original(stretch: Stretch, tables: Tables) -> Layout:
    layout, columns = stretch.rows[0]["original"]
    names = {"output": np.array(labels(layout), dtype=object)}
    tables.put("original", names | {name: row[0] for name, row in columns.items()}, ["output"])
    return layout


def append_columns(
    tables: Tables, group: str, dimension: str, columns: Columns, layout: Layout
) -> None:
    """Add rows to the group's arrays, which have an `output` axis if there are several."""
    if columns["statistic"].shape[1] == 1:
        tables.append(group, {name: values[:, 0] for name, values in columns.items()}, [dimension])
        return
    if f"{group}/output" not in tables:
        tables.put(group, {"output": np.array(labels(layout), dtype=object)}, ["output"])
    tables.append(group, columns, [dimension, "output"])
