"""`predict`: a first call shows the forms of the results, and then every draw is evaluated.

A block is one draw of each chain, or a batch of those for a vectorised model.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

from compstat_dist.errors import UserCodeError
from compstat_dist.inference.failures import HOPELESS, store_failures
from compstat_dist.inference.groups import append_draws
from compstat_dist.inference.method import (
    BlockResults,
    Method,
    Progress,
    ReadableTables,
    Round,
    Tables,
    Work,
)
from compstat_dist.inference.rows import join, map_arrays, take
from compstat_dist.inference.simulation.groups import default_batch
from compstat_dist.methods.prediction.data import DataNames, Observations
from compstat_dist.methods.prediction.evaluation import Evaluated, Evaluator, ResultForms
from compstat_dist.models.axes import Axes
from compstat_dist.models.calls import Draws
from compstat_dist.models.model import Model, parameters
from compstat_dist.models.space import Space
from compstat_dist.records import record

COPIED = ("posterior", "sample_stats")  # from the fit
_PROBE, _DRAWS = range(2)  # the rounds


class FittedDraws(Protocol):
    """The fit's draws, which stay with the driver."""

    def rows(self, group: str, start: int, stop: int) -> Draws:
        """The group's variables, by chain and draw."""

    def parameters(self, start: int, stop: int) -> Draws:
        """The same of those in the posterior that the model takes."""

    def axes(self) -> Mapping[str, Axes]: ...


@record
class PredictionState:
    forms: ResultForms | None = None
    done: int = 0  # draws of each chain
    unmatched: int = 0  # simulations whose labels could not be put in the first one's order


@dataclass
class Predict(Method[PredictionState]):
    """With `gaps`, predictions are stored as floats, so that a failed one can be NaN."""

    name = "predict"
    version = 1

    model: Model
    space: Space | None
    fit: FittedDraws | None  # None on a worker
    shape: tuple[int, int]  # the chains, and the draws of each
    observed: Observations
    gaps: bool
    facts: dict[str, Any]

    def for_workers(self) -> "Predict":
        return replace(self, fit=None, observed=Observations({}, {}))

    def start(self) -> PredictionState:
        return PredictionState()

    def _batch(self, forms: ResultForms) -> int:
        """The draws of each chain in a block."""
        width = forms.width + sum(own.size for own in parameters(self.model))
        return (
            max(1, default_batch(width, least=1) // self.shape[0]) if self.model.vectorized else 1
        )

    def plan(self, state: PredictionState) -> Round | None:
        if state.forms is None:
            return Round(_PROBE, range(1), phase="first call")
        if state.done >= self.shape[1]:
            return None
        batch = self._batch(state.forms)
        return Round(_DRAWS, range(state.done // batch, -(-self.shape[1] // batch)), state.forms)

    def feed(self, round_: Round, blocks: range, tables: ReadableTables) -> tuple[int, Draws]:
        """The number of the first draw, and the parameters of the blocks, draw after draw."""
        assert self.fit is not None
        batch = (
            -(-HOPELESS // self.shape[0]) if round_.shared is None else self._batch(round_.shared)
        )
        found = self.fit.parameters(start := blocks.start * batch, blocks.stop * batch)
        return start, {n: v.swapaxes(0, 1).reshape(-1, *v.shape[2:]) for n, v in found.items()}

    def advance(self, shared: ResultForms | None, carry: None, work: Work) -> tuple[None, Any]:
        evaluator, (start, given), chains = (
            Evaluator(self.model, self.space, work),
            work.fed,
            self.shape[0],
        )
        if shared is None:
            return None, self._probe(evaluator, given, work)
        size, pieces = self._batch(shared) * chains, []
        for block, rng in work:
            own = take(given, slice(first := block * size - start * chains, first + size))
            pieces.append(evaluator.evaluate(own, block * size, shared, rng))
        return None, join(pieces)

    def _probe(self, evaluator: Evaluator, given: Draws, work: Work) -> ResultForms | None:
        ((_, rng),), forms = list(work), ResultForms()
        rows = range(len(next(iter(given.values()))))
        found = any(evaluator.probe(take(given, [row]), forms, rng) for row in rows)
        return forms if found else None

    def merge(self, state: PredictionState, results: BlockResults, tables: Tables) -> None:
        if state.forms is None:
            return self._begin(state, results, tables)
        assert self.fit is not None
        store_failures(tables, results.failures)
        rows: Evaluated = results.rows[0]
        count, names = len(rows.unmatched) // self.shape[0], self._names(state.forms)
        rows = map_arrays(lambda v: v.reshape(count, -1, *v.shape[1:]).swapaxes(0, 1), rows)
        groups = {group: self.fit.rows(group, state.done, state.done + count) for group in COPIED}
        groups["posterior"] |= rows.derived
        groups["posterior_predictive"] = rows.drawn | names.predictions(
            rows.simulated, rows.derived
        )
        groups["log_likelihood"] = names.terms(rows.terms, rows.derived)
        groups["log_prior"] = rows.log_prior
        if not state.done:
            self._label(state.forms, tables)
        for group, columns in groups.items():
            append_draws(tables, group, columns)
        state.done, state.unmatched = (
            state.done + count,
            state.unmatched + int(rows.unmatched.sum()),
        )

    def _begin(self, state: PredictionState, results: BlockResults, tables: Tables) -> None:
        if (forms := results.rows[0]) is None:
            raise UserCodeError(
                "The calls for the first draws all failed. The first: "
                f'{results.failures[0].message}. Run with on_error="raise" to see its inputs and '
                "traceback."
            )
        if self.gaps and forms.outputs:
            forms.outputs.dtypes = dict.fromkeys(forms.outputs.dtypes, "float64")
        self._label(forms, tables)
        tables.put("observed_data", self._names(forms).observations())
        state.forms = forms

    def _names(self, forms: ResultForms) -> DataNames:
        return DataNames(self.model, forms, self.observed)

    def _label(self, forms: ResultForms, tables: Tables) -> None:
        """What is computed anew has the model's labels; the rest keeps the fit's."""
        assert self.fit is not None
        kept = {name: axes for name, axes in self.fit.axes().items() if name not in forms.derived}
        tables.labelling = self._names(forms).labelling(tables.labelling).seeing(kept)

    def progress(self, state: PredictionState) -> Progress:
        return Progress(state.done * self.shape[0], math.prod(self.shape), "draws")

    def report(self, state: PredictionState) -> dict[str, Any]:
        derived = list(state.forms.derived) if state.forms else []
        return self.facts | {"derived": derived, "unmatched": state.unmatched}
