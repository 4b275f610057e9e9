"""All that a model gives at a batch of parameters."""

from dataclasses import field
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.inference.calls import FAILED, call_or_report
from compstat_dist.inference.likelihood import Likelihood
from compstat_dist.inference.method import Work
from compstat_dist.inference.rows import take
from compstat_dist.inference.simulation import outputs
from compstat_dist.inference.simulation.groups import Group
from compstat_dist.inference.simulation.outputs import Form
from compstat_dist.inference.simulation.running import Succeeded, run_group
from compstat_dist.inference.terms import Terms
from compstat_dist.models.calls import Draws, Theta, copied, each_theta, show
from compstat_dist.models.derived import derive, layout_of, require_layout
from compstat_dist.models.imported.model import ImportedModel
from compstat_dist.models.imported.program import Shapes, split_columns, width_of
from compstat_dist.models.model import Model
from compstat_dist.models.prior_draws import allowed, sample_prior
from compstat_dist.models.space import Space
from compstat_dist.records import record

_TRIES = 10**4  # at a draw of the parameters that the posterior lacks, under a constraint


@record
class ResultForms:
    """How the model's results are built, as their first calls show."""

    derived: Shapes = field(default_factory=dict)
    terms: Shapes = field(default_factory=dict)  # of the log-likelihood
    outputs: Form | None = None  # of the simulator
    keys: dict[str, Draws] = field(default_factory=dict)  # of the labels of those

    @property
    def width(self) -> int:
        simulated = outputs.width_of(self.outputs) if self.outputs else 0
        return width_of(self.derived) + width_of(self.terms) + simulated


@record
class Evaluated:
    """Arrays by name, with a row a draw. NaN stands where a call failed."""

    drawn: Draws  # the parameters that the posterior lacks
    derived: Draws
    log_prior: Draws
    terms: Draws
    simulated: Draws
    unmatched: np.ndarray  # of those, how many had labels that could not be put in order


class Evaluator:
    """Calls a model's functions for one task. `space` is None if its prior has no density."""

    def __init__(self, model: Model, space: Space | None, work: Work) -> None:
        self._model, self._space, self._work = model, space, work

    def probe(self, given: Draws, forms: ResultForms, rng: np.random.Generator) -> bool:
        """Fill in the `forms` from one draw; say whether every function has now answered."""
        model, theta = self._model, self._completed(given, rng)
        forms.derived = layout_of(derive(model, theta, self._work), 1)
        if model.log_likelihood is not None and not forms.terms:
            forms.terms = self._term_shapes(theta)
        if model.simulator and not forms.outputs and (done := self._simulate(theta, 0, rng)):
            forms.outputs, forms.keys = done[2], take(done[3], 0)
        return bool(
            (forms.terms or not model.log_likelihood) and (forms.outputs or not model.simulator)
        )

    def evaluate(
        self, given: Draws, first: int, forms: ResultForms, rng: np.random.Generator
    ) -> Evaluated:
        """Failures are reported under the numbers from `first` on."""
        theta = self._completed(given, rng)
        require_layout(
            layout_of(derived := derive(self._model, theta, self._work), 1), forms.derived
        )
        simulated, unmatched = self._predictions(theta, first, forms, rng)
        return Evaluated(
            {name: values for name, values in theta.items() if name not in given},
            derived,
            self._space.log_priors(theta) if self._space else {},
            self._terms(theta, first, forms.terms) if forms.terms else {},
            simulated,
            unmatched,
        )

    def _completed(self, given: Draws, rng: np.random.Generator) -> Draws:
        """With the parameters that the posterior lacks, drawn until they meet the constraint."""
        model, rows = self._model, np.arange(_count(given))
        if len(given) == len(model.prior):
            return given
        theta = sample_prior(model, len(rows), rng, given)
        if model.constraint is None:
            return theta
        for _ in range(_TRIES):
            if not len(rows := rows[~allowed(model, take(theta, rows), len(rows))]):
                return theta
            for name, values in sample_prior(model, len(rows), rng, take(given, rows)).items():
                if name not in given:
                    theta[name][rows] = values
        raise InputError(
            f"model: at the posterior's {show(take(given, rows[0]))}, the constraint allowed none "
            f"of {_TRIES:,} draws of the other parameters. Check it, or narrow their priors."
        )

    def _term_shapes(self, theta: Draws) -> Shapes:
        model, work = self._model, self._work
        if isinstance(model, ImportedModel):
            return model.split.term_shapes
        own = copied(theta) if model.vectorized else next(each_theta(theta, 1))
        assert model.log_likelihood is not None
        function = work.watch(model.log_likelihood)
        result = call_or_report(work, "log_likelihood", lambda: function(own), np.zeros(1), theta)
        if result is FAILED:
            return {}
        return Terms(model, work.remarks).shapes(result, 1 if model.vectorized else None)

    def _terms(self, theta: Draws, first: int, shapes: Shapes) -> Draws:
        assert self._space is not None
        values = self._space.flatten(theta)
        if isinstance(self._model, ImportedModel):
            return self._model.pointwise(values)
        lone = width_of(shapes) == 1
        likelihood = Likelihood(self._space, self._work, None if lone else shapes)
        likelihood.attempt = first
        totals, terms = likelihood.batch(values, np.ones(len(values), bool))
        return split_columns(totals[:, None] if lone else terms, shapes)

    def _simulate(self, theta: Draws, first: int, rng: np.random.Generator) -> Succeeded | None:
        calls = repeat((0, rng), 1 if self._model.vectorized else _count(theta))
        group = Group(first, theta, {}, self._simulator, calls)
        return run_group(group, first, self._work, self._model.vectorized)

    @cached_property
    def _simulator(self) -> Any:
        """Labels along the results' last axis are of one variable's elements, and name no "
        "others."""
        function: Any = self._model.simulator
        watched, ndim = self._work.watch(function), 1 + self._model.vectorized

        def simulator(theta: Theta, rng: np.random.Generator) -> Any:
            result = watched(theta, rng)
            is_labelled = hasattr(result, "iloc") and result.ndim == ndim
            return {outputs.UNNAMED: result} if is_labelled else result

        return simulator

    def _predictions(
        self, theta: Draws, first: int, forms: ResultForms, rng: np.random.Generator
    ) -> tuple[Draws, np.ndarray]:
        count, form = _count(theta), forms.outputs
        unmatched = np.zeros(count, np.int64)
        if form is None:
            return {}, unmatched
        rows, parts = np.empty(0, int), {name: np.empty((0, *s)) for name, s in form.shapes.items()}
        if done := self._simulate(theta, first, rng):
            rows, parts, found, keys = done
            outputs.require_alike(found, form)
            unmatched[0] = outputs.match_labels(parts, keys, forms.keys)
        parts = outputs.conform(parts, form)
        if len(rows) == count:
            return parts, unmatched
        return {
            name: _with_gaps(name, part, rows, count) for name, part in parts.items()
        }, unmatched


def _count(draws: Draws) -> int:
    return len(next(iter(draws.values())))


def _with_gaps(name: str, part: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    if part.dtype.kind != "f":
        raise InputError(
            f"A simulation failed, and {name!r} is stored as whole numbers, which have no NaN. "
            'Start afresh with on_error="record" and overwrite, which stores it as floats.'
        )
    whole = np.full((count, *part.shape[1:]), np.nan, part.dtype)
    whole[rows] = part
    return whole
