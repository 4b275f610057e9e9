"""The rounds of an optimisation: one block chooses a batch, and then a block evaluates a point."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.inference.calls import FAILED, call_or_report
from compstat_dist.inference.failures import require_success, store_failures
from compstat_dist.inference.method import BlockResults, Method, Progress, Round, Tables, Work
from compstat_dist.methods.optimisation.box import Box
from compstat_dist.methods.optimisation.history import History
from compstat_dist.methods.optimisation.proposal import first_batch, next_batch
from compstat_dist.methods.optimisation.surrogate import fit_losses
from compstat_dist.models.calls import Theta, each_theta, show
from compstat_dist.models.numbers import numbers
from compstat_dist.records import record

NAMES = ("best", "value", "evaluation", "failure", "attempt", "message")


@record
class SearchState:
    points: np.ndarray  # they run ahead of the losses by the rest of a batch
    losses: np.ndarray
    batches: int = 0
    exhausted: bool = False  # whether every point of a discrete box has been tried


class BayesOptimize(Method[SearchState]):
    """`sign` turns a value into a loss."""

    name = "bayes_optimize"
    version = 2
    final_groups = ("surrogate", "kernel")

    def __init__(
        self,
        function: Callable[..., Any],
        random: bool,
        box: Box,
        sign: int,
        evaluations: int,
        batch: int,
    ) -> None:
        self.function, self.random, self.box, self.sign = function, random, box, sign
        self.evaluations, self.batch = evaluations, batch
        design = max(6, min(2 * box.dimensions + 2, box.dimensions + 10))
        self.design = -(-design // batch) * batch

    def start(self) -> SearchState:
        return SearchState(np.empty((0, self.box.dimensions)), np.empty(0))

    def _history(self, state: SearchState) -> History:
        return History(state.points[: len(state.losses)], state.losses, self.random)

    def plan(self, state: SearchState) -> Round | None:
        done, chosen = len(state.losses), len(state.points)
        if done >= self.evaluations or state.exhausted:
            return None
        if done == chosen:
            return Round(2 * state.batches, range(1), self._history(state), phase="choosing")
        blocks, shared = range(done, min(chosen, self.evaluations)), (done, state.points[done:])
        return Round(2 * state.batches - 1, blocks, shared, phase="evaluating", costly=True)

    def advance(self, shared: Any, carry: None, work: Work) -> tuple[None, np.ndarray]:
        if isinstance(shared, History):
            ((_, rng),) = work
            if not len(shared.losses):
                return None, first_batch(self.box, self.design, rng)
            return None, next_batch(self.box, shared, self.batch, rng)
        (first, points), losses = shared, []
        function = work.watch(self.function)
        for block, rng in work:
            (theta,) = each_theta(self.box.columns(points[[block - first]]), 1)
            call = partial(function, dict(theta), **({"rng": rng} if self.random else {}))
            value = call_or_report(work, "function", call, block, theta)
            losses.append(math.nan if value is FAILED else self._loss(value, theta, block, work))
        return None, np.array(losses)

    def _loss(self, value: Any, theta: Theta, block: int, work: Work) -> float:
        """Infinitely bad is valid, and infinitely good a failure."""
        if (array := numbers(value)) is None or array.size != 1:
            raise InputError(
                f"function must return one real number, but at {show(theta)} it returned "
                f"{repr(value)[:80]}."
            )
        if (loss := self.sign * array.item()) > -math.inf:
            return loss
        cause = "NaN" if math.isnan(loss) else f"{array.item()}, which nothing can improve on"
        work.fail("function", f"returned {cause}", block, theta)
        return math.nan

    def merge(self, state: SearchState, results: BlockResults, tables: Tables) -> None:
        if isinstance(results.round.shared, History):
            state.points = np.vstack([state.points, *results.rows])
            state.batches = state.batches + 1
            return
        done, (losses,) = results.blocks.stop, results.rows
        columns = self.box.columns(state.points[results.blocks.start : done])
        tables.append("evaluations", columns | {"value": self.sign * losses}, ["evaluation"])
        batches = np.full(len(losses), state.batches - 1)
        tables.append("evaluation_stats", {"batch": batches}, ["evaluation"])
        state.losses = np.append(state.losses, losses)
        if self.box.size <= done == len(state.points):
            state.exhausted = len(self._history(state).closed) == self.box.size
        store_failures(tables, results.failures)
        require_success(tables, done, final=self.plan(state) is None)

    def close(self, state: SearchState, tables: Tables) -> None:
        history = self._history(state)
        if not history.varies:
            return
        places, usable, noisy = self.box.places(history.points), history.usable, history.noisy
        surrogate = fit_losses(places[usable], history.losses[usable], bool(noisy))
        mean, sd = np.full((2, len(places)), np.nan)
        mean[usable], sd[usable] = surrogate.losses(places[usable])
        tables.put("surrogate", {"mean": self.sign * mean, "sd": sd}, ["evaluation"])
        process = surrogate.process
        columns = {"parameter": np.array(self.box.names, object), "length_scale": process.scales}
        tables.put("kernel", columns, ["parameter"])
        noise = (np.nanmin(mean) - surrogate.least + surrogate.offset) * process.noise
        if noisy is None:
            noisy = surrogate.rough and not state.exhausted
        tables.put("kernel", {"noise": noise if noisy else 0.0}, ["final"])

    def progress(self, state: SearchState) -> Progress:
        done = len(state.losses)
        total = done if state.exhausted else max(done, self.evaluations)
        return Progress(done, total, "evaluations")

    def report(self, state: SearchState) -> dict[str, Any]:
        noisy = self._history(state).noisy
        return {"design": self.design, "exhausted": state.exhausted, "noisy": noisy}
