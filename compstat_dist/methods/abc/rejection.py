"""Rejection ABC (Pritchard and others, 1999): keep the draws that simulate near the data.

Draws are kept in the order of their simulations' numbers, never in the order of finishing, which
would favour parameters that simulate quickly.
"""

import math
from functools import partial
from typing import Any

import numpy as np

from compstat_dist.inference.groups import read_group
from compstat_dist.inference.method import Progress, Round, Tables
from compstat_dist.inference.rows import between, take
from compstat_dist.inference.stopping import plausible_hits, rejection_cap
from compstat_dist.methods.abc.extent import TaskRows
from compstat_dist.methods.abc.metric import DistanceMetric
from compstat_dist.methods.abc.problem import Problem
from compstat_dist.methods.abc.sampler import UNADJUSTED, AbcSampler
from compstat_dist.methods.abc.state import AbcState, Accepted
from compstat_dist.records import record
from compstat_dist.stats.selection import order_statistics

_FIRST_ROUND = 2**16  # simulations that are all candidates for the nearest
_DISTANCES = "candidate_stats/distance"


@record
class RejectionState(AbcState):
    accepted: int = 0  # within epsilon
    round: int = 0  # these two are for `Nearest`
    threshold: float = math.inf


class _Rejection(AbcSampler[RejectionState]):
    name = "abc_rejection"
    version = 2

    def start(self) -> RejectionState:
        return RejectionState(DistanceMetric(self.comparison.target.flat))

    def _within(self, rows: TaskRows, start: int, stop: int, tolerance: float) -> Accepted:
        near = between(rows.near, rows.near.number, start, stop)
        if not len(near):  # whether derived quantities are among them depends on the task
            near.draws = {u.name: near.draws[u.name] for u in self.comparison.source.unknowns}
        near.distance = np.minimum(near.distance, tolerance)  # rounding must not split a tie
        return near


class WithinTolerance(_Rejection):
    """Simulates until `draws` lie within `epsilon`, or until the cap."""

    def __init__(self, problem: Problem, epsilon: float, cap: int | None) -> None:
        super().__init__(problem)
        self.epsilon, self.cap = epsilon, cap

    def _limit(self, state: RejectionState) -> int:
        return rejection_cap(self.cap, self.draws, state.accepted)

    def sample(self, state: RejectionState) -> Round | None:
        done, limit = state.simulations, self._limit(state)
        if state.accepted >= self.draws or done >= limit:
            return None
        request = self.request(state, self.epsilon)
        return Round(0, request.blocks(done, limit), request)

    def absorb(self, state: RejectionState, rows: TaskRows, stop: int, tables: Tables) -> None:
        start, end = state.simulations, min(stop, self._limit(state))
        numbers = rows.near.number
        last = np.searchsorted(numbers, start) + self.draws - state.accepted - 1
        if last < len(numbers):
            end = min(end, int(numbers[last]) + 1)
        near = self._within(rows, start, end, self.epsilon)
        self.store(tables, near)
        rows.count_into(state, end)
        state.accepted += len(near)

    def progress(self, state: RejectionState) -> Progress:
        return Progress(state.accepted, self.draws, "draws")

    def report(self, state: RejectionState) -> dict[str, Any]:
        return super().report(state) | {
            "within": state.accepted,
            "epsilon": self.epsilon,
            "capped": state.accepted < self.draws and self.plan(state) is None,
        }

    def early_warning(self, state: RejectionState) -> str | None:
        done, accepted, limit = state.simulations, state.accepted, self._limit(state)
        if not accepted and done >= min(1000, limit / 10):
            return (
                f"None of the first {done:,} simulations is within epsilon={self.epsilon:g}; the "
                f"nearest distance is {state.nearest:.4g}. The run stops at {limit:,} "
                "simulations. Raise epsilon, or leave it out to keep the nearest draws."
            )
        if done and plausible_hits(accepted) * limit / done < self.draws:
            return (
                f"Only {accepted:,} of {done:,} simulations are within epsilon={self.epsilon:g}, "
                f"too few to reach {self.draws:,} draws by the cap of {limit:,}. "
                "Raise epsilon or simulations."
            )
        return None


class Nearest(_Rejection):
    """Spends `simulations` and keeps the nearest `draws`; among ties, the earliest.

    Each round doubles the simulations, and stores as candidates only those that beat the
    `draws`-th distance at its start. The posterior is picked from them when the run stops.
    """

    final_groups = (*AbcSampler.published, *UNADJUSTED)

    def __init__(self, problem: Problem, simulations: int) -> None:
        super().__init__(problem)
        self.simulations = simulations

    def _round_end(self, number: int) -> int:
        batch = self.comparison.batch
        return -(-max(_FIRST_ROUND, self.draws) // batch) * batch * 2**number

    def sample(self, state: RejectionState) -> Round | None:
        if state.simulations >= self.simulations:
            return None
        limit = min(self.simulations, self._round_end(state.round))
        request = self.request(state, state.threshold)
        return Round(state.round, request.blocks(state.simulations, limit), request)

    def absorb(self, state: RejectionState, rows: TaskRows, stop: int, tables: Tables) -> None:
        end = min(stop, self.simulations)
        near = self._within(rows, state.simulations, end, state.threshold)
        tables.append("candidates", near.draws, ["candidate"])
        tables.append("candidate_stats", near.stats(self.problem.adjust), ["candidate"])
        rows.count_into(state, end)
        if end == self._round_end(state.round):
            state.round, state.threshold = state.round + 1, self._cut(tables)

    def _cut(self, tables: Tables) -> float:
        """The `draws`-th smallest distance."""
        if tables.length(_DISTANCES) < self.draws:
            return math.inf
        return order_statistics(partial(tables.scan, _DISTANCES), [self.draws - 1])[0]

    def close(self, state: RejectionState, tables: Tables) -> None:
        if not tables.length(_DISTANCES):
            return
        threshold = self._cut(tables)
        slack = self.slack(state, threshold)
        nearer = sum(int((chunk < threshold - slack).sum()) for chunk in tables.scan(_DISTANCES))
        ties_left, start = self.draws - nearer, 0
        for distances in tables.scan(_DISTANCES):
            chosen = distances < threshold - slack
            ties = np.flatnonzero(~chosen & (distances <= threshold + slack))[:ties_left]
            chosen[ties], ties_left = True, ties_left - len(ties)
            for first in range(0, len(chosen), self._slab):
                span = start + first, start + min(first + self._slab, len(chosen))
                draws = read_group(tables, "candidates", *span)
                rows = Accepted(draws, **read_group(tables, "candidate_stats", *span))
                self.store(tables, take(rows, chosen[first : first + self._slab]))
            start += len(chosen)
        self.predict(state, tables)

    @property
    def _slab(self) -> int:
        """Candidates in memory at once."""
        width = sum(unknown.bounds[0].size for unknown in self.comparison.source.unknowns)
        return max(1, 2**20 // (width + self.problem.adjust * self.comparison.target.flat.size))

    def progress(self, state: RejectionState) -> Progress:
        done = max(state.simulations, state.piloted)
        return Progress(done, self.simulations, "simulations")
