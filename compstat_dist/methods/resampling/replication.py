"""What the resampling methods share: the statistic of the original data, then its replicates."""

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
from compstat_dist.methods.resampling.schemes import Scheme
from compstat_dist.methods.resampling.statistic import Context, Statistic

ORIGINAL, JACKKNIFE, SAMPLING, ENUMERATION = range(4)  # the rounds' numbers


class Replication(Method):
    """Stores `count` replicates of `statistic` under `scheme`.

    A round's `shared` is its number and the layout of the outputs. `facts` go into the report.
    """

    finite: ClassVar[bool]  # whether an infinite value is a failure

    def __init__(
        self, statistic: Statistic, scheme: Scheme, count: int, facts: dict[str, Any]
    ) -> None:
        self.statistic, self.scheme, self.count, self.facts = statistic, scheme, count, facts

    def start(self) -> State:
        return {"layout": None, "round": SAMPLING, "done": 0, "succeeded": False}

    def plan(self, state: State) -> Round | None:
        if state["layout"] is None:
            return Round(ORIGINAL, range(1), (ORIGINAL, None), phase="original data")
        if state["done"] >= self.count:
            return None
        batch, number = self.statistic.batch, state["round"]
        blocks = range(state["done"] // batch, -(-self.count // batch))
        return Round(number, blocks, (number, state["layout"]))

    def advance(self, shared: Any, carry: None, work: Work) -> tuple[None, Rows]:
        number, layout = shared
        context = Context(work, self.finite, self.count)
        if number == ORIGINAL:
            return None, {"original": self.statistic.observe(context)}
        if number == JACKKNIFE:
            return None, {"values": self.statistic.jackknife(layout, context)}
        values = self.statistic.replicate(self.scheme, layout, context)
        return None, {"values": values, "count": self.count}

    def merge(self, state: State, stretch: Stretch, tables: Tables) -> State:
        if stretch.round.number == ORIGINAL:
            return state | {"layout": _store_original(stretch, tables)}
        (rows,) = stretch.rows
        first, start = stretch.blocks.start * self.statistic.batch, state["done"]
        # Rows that an earlier call left waiting were checked for failures up to its count only.
        end = min(first + len(rows["values"]), rows["count"], self.count)
        values = rows["values"][start - first : end - first]
        append_values(tables, "replicates", "replicate", values, state["layout"])
        store_failures(tables, stretch.failures, range(start, end))
        succeeded = state["succeeded"] or not np.isnan(values[: HOPELESS - start]).all()
        if not succeeded and end >= min(HOPELESS, self.count):
            raise UserCodeError(
                f"The first {min(HOPELESS, self.count)} resamples all failed, so there is nothing "
                'to carry on with. Run with on_error="raise" to see the first one\'s inputs and '
                "traceback."
            )
        return state | {"done": end, "succeeded": succeeded}

    def progress(self, state: State) -> Progress:
        return Progress(state["done"], self.count, "resamples")

    def report(self, state: State) -> dict[str, Any]:
        return self.facts


def _store_original(stretch: Stretch, tables: Tables) -> Layout:
    layout, values = stretch.rows[0]["original"]
    names = np.array(labels(layout), dtype=object)
    tables.put("original", {"output": names, "statistic": values}, ["output"])
    return layout


def append_values(
    tables: Tables, group: str, dimension: str, values: np.ndarray, layout: Layout
) -> None:
    """Add rows to the group's `statistic`, which has an `output` axis if there are several."""
    if values.shape[1] == 1:
        tables.append(group, {"statistic": values[:, 0]}, [dimension])
        return
    if f"{group}/output" not in tables:
        tables.put(group, {"output": np.array(labels(layout), dtype=object)}, ["output"])
    tables.append(group, {"statistic": values}, [dimension, "output"])
