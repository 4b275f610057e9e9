"""Monte Carlo integration, in memory that does not grow with the draws.

Workers reduce each block to a tally, and the driver joins those one at a time in block order, so
no sum depends on where tasks were cut. The block in which a run ends is tallied whole for the
next call to start from again, and up to the count for the result.
"""

import math
from dataclasses import field, replace
from typing import Any

import numpy as np

from compstat_dist.inference.failures import store_failures
from compstat_dist.inference.method import BlockResults, Method, Progress, Round, Tables, Work
from compstat_dist.inference.stopping import FIRST_CHECK, Goal
from compstat_dist.methods.integration.calls import default_batch
from compstat_dist.methods.integration.integrand import Integrand, Shape
from compstat_dist.methods.integration.points import SCRAMBLINGS, Points, Schedule
from compstat_dist.methods.integration.tally import (
    Estimate,
    Tally,
    estimate,
    independent,
    joined,
    largest_jumps,
    tally_of,
)
from compstat_dist.records import UNSET, record
from compstat_dist.stats.tails import Extremes

_TRIAL, _SAMPLING = range(2)  # the rounds' numbers
_LARGEST_BATCH = 2**14  # beyond which NumPy gains nothing
_LONG = 10**6  # draws after which an error that cannot be believed is worth a warning


@record
class IntegralState:
    shape: Shape = UNSET  # of the function's result, once a trial call has shown it
    missed: np.ndarray = UNSET  # as `Integrand.missed` gives it
    done: int = 0
    whole: tuple[Tally, np.ndarray] = (
        UNSET  # the tally and the extreme terms of the finished blocks
    )
    cut: tuple[Tally, np.ndarray] = UNSET  # those of all units, if the run ends inside a block
    error: float | None = None  # at `done`, if that is a length at which the run may stop
    latest: float = math.inf  # as `Goal.progress` takes it


@record
class BlockRun:
    """Consecutive blocks up to the unit `end`; or, if `cut`, one block as far as that."""

    extremes: Any
    cut: bool = False
    end: int = 0
    tallies: list[Tally] = field(default_factory=list)


class Expectation(Method[IntegralState]):
    """Averages `integrand` over `points`. Lengths are in the units of `points`."""

    name = "integrate"
    version = 1
    final_groups = ("tails",)

    def __init__(
        self,
        integrand: Integrand,
        points: Points,
        draws: int,
        mcse: float | None,
        batch: int | None,
    ) -> None:
        self.integrand, self.points, self.batch = integrand, points, batch
        self.goal = Goal(points.units(draws), mcse)

    def start(self) -> IntegralState:
        return IntegralState()

    def _batch(self, shape: Shape) -> int:
        width = max(self.points.source.size, math.prod(shape) + len(self.integrand.known))
        return self.batch or default_batch(width, _LARGEST_BATCH)

    def _schedule(self, shape: Shape) -> Schedule:
        return self.points.schedule(self._batch(shape))

    def _judged(self, shape: Shape) -> int:
        """How many rows of the terms have their tails kept: the outputs and the weights."""
        return math.prod(shape) + (self.integrand.proposal is not None)

    def _extremes(self, shape: Shape) -> Extremes:
        return Extremes(min(1000, max(100, 2**15 // self._judged(shape))))

    def plan(self, state: IntegralState) -> Round | None:
        if state.shape is None:
            return Round(_TRIAL, range(1), phase="trial")
        if self.goal.is_met(state.done, state.error):
            return None
        block_of = self._schedule(state.shape).block_of
        blocks = range(block_of(state.done), block_of(self.goal.cap - 1) + 1)
        return Round(_SAMPLING, blocks, state.shape)

    def advance(self, shared: Shape | None, carry: None, work: Work) -> tuple[None, Any]:
        """Rows are runs of blocks, each of which ends at a mark or sooner."""
        if shared is None:
            ((_, rng),) = work
            shape = self.integrand.output_shape(self._batch(()), rng, work)
            missed = self.integrand.missed(shape, self._batch(shape), rng, work)
            return None, (shape, missed)
        schedule, judged, cap = self._schedule(shared), self._judged(shared), self.goal.cap
        controls, marks = len(self.integrand.known), set(self.points.marks)
        on_a_line = self.points.width == SCRAMBLINGS and self.points.source.size == 1
        runs: list[BlockRun] = []
        for block, rng in work:
            units = schedule.units(block)
            x = self.points.draw(units, rng, work)
            terms = self._terms(x, units, shared, work)
            if inside := cap in units[1:]:
                extremes = self._extremes(shared)
                extremes.add(independent(head := terms[:, :, : cap - units.start])[:judged])
                runs.append(BlockRun(extremes, True, cap, [tally_of(head, controls)]))
            if inside or not runs or units.start in marks:
                runs.append(BlockRun(self._extremes(shared)))
            runs[-1].end = units.stop
            runs[-1].tallies.append(tally := tally_of(terms, controls))
            if on_a_line and units.stop in marks:
                tally.jumps = largest_jumps(terms, x)
            runs[-1].extremes.add(independent(terms)[:judged])
        return None, [replace(run, extremes=run.extremes.values()) for run in runs]

    def _terms(self, x: np.ndarray, units: range, shape: Shape, work: Work) -> np.ndarray:
        width = self.points.width
        attempts = np.arange(units.start * width, units.stop * width).reshape(-1, width).T.ravel()
        terms = self.integrand.terms(x, attempts, shape, work)
        return terms.reshape(len(terms), width, len(units))

    def merge(self, state: IntegralState, results: BlockResults, tables: Tables) -> None:
        (rows,) = results.rows
        if results.round.number == _TRIAL:
            state.shape, state.missed = rows
            return
        before, cap, width = state.done, self.goal.cap, self.points.width
        for run in rows:
            # Rows that an earlier call left waiting may be cut at its count and not at ours.
            # What they lack is left for `plan` to ask for again.
            if run.end > cap or self.goal.is_met(state.done, state.error):
                break
            if not run.cut or run.end == cap:
                self._take(state, run, tables)
        store_failures(tables, results.failures, range(before * width, state.done * width))

    def _take(self, state: IntegralState, run: BlockRun, tables: Tables) -> None:
        tally, extremes = None, self._extremes(state.shape)
        if state.whole is not None:
            tally = state.whole[0]
            extremes.add(state.whole[1])
        for other in run.tallies:
            tally = joined(tally, other)
        extremes.add(run.extremes)
        kept, state.done, state.error = (tally, extremes.values()), run.end, None
        state.whole, state.cut = (state.whole, kept) if run.cut else (kept, UNSET)
        if (done := run.end) not in self.points.marks:
            return
        found, draws, shape = self._estimate(state), done * self.points.width, state.shape
        columns = {"estimate": found.value, "mcse": found.error}
        columns = {name: values.reshape(1, *shape) for name, values in columns.items()}
        axes = [f"integral_dim_{axis}" for axis in range(len(shape))]
        tables.append("trace", {"draws": [draws]}, ["checkpoint"])
        tables.append("trace", columns, ["checkpoint", *axes])
        if (draws if self.points.width == SCRAMBLINGS else done) >= FIRST_CHECK:
            state.error = error = found.cautious_error(draws)
            state.latest = error * error * done

    def _estimate(self, state: IntegralState) -> Estimate:
        tally, extremes = state.cut or state.whole
        return estimate(tally, extremes, math.prod(state.shape), self.integrand.known)

    def close(self, state: IntegralState, tables: Tables) -> None:
        if state.done:
            extremes, outputs = (state.cut or state.whole)[1], math.prod(state.shape)
            terms = extremes[:outputs].T
            tables.put("tails", {"terms": terms}, ["rank", "output"])
            if self.integrand.proposal is not None:
                tables.put("tails", {"weights": extremes[outputs]}, ["rank"])

    def progress(self, state: IntegralState) -> Progress:
        done, total, unit = self.goal.progress(state.done, state.error, state.latest, "draws")
        return Progress(done * self.points.width, total * self.points.width, unit)

    def report(self, state: IntegralState) -> dict[str, Any]:
        facts = {"shape": state.shape, "draws": state.done * self.points.width}
        facts["controls"] = len(self.integrand.known)
        if not state.done:
            return facts
        terms = (state.cut or state.whole)[0].moments
        facts |= self._estimate(state)._asdict() | {"terms": terms.size, "missed": state.missed}
        if self.integrand.proposal is not None:
            mean, norm = (part[math.prod(state.shape)] for part in (terms.mean, terms.norm))
            # Kish's effective size, (Σw)² / Σw².
            facts["ess"] = terms.size / (1 + (norm / mean) ** 2 / terms.size) if mean else 0.0
        return facts

    def early_warning(self, state: IntegralState) -> str | None:
        draws, cap = state.done * self.points.width, self.goal.cap * self.points.width
        if self.goal.mcse is None or draws < _LONG:
            return None
        if state.latest == math.inf:
            return (
                f"After {draws:,} draws the error still rests on a few of them, or on none: the "
                "function is nearly constant or has a heavy tail. Unless that changes, the run "
                f"goes on to its cap of {cap:,} draws. Use a proposal, or lower draws."
            )
        hopeless = math.sqrt(state.latest / self.goal.cap) > 2 * self.goal.mcse
        if hopeless and self.points.width != SCRAMBLINGS:  # nets gain faster than the root
            return (
                f"mcse={self.goal.mcse:g} seems out of reach within the cap of {cap:,} draws. "
                'Raise mcse, or try sampling="sobol", controls or a proposal.'
            )
        return None
