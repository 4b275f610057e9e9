"""`sbc`."""

from collections.abc import Callable
from typing import Any, Unpack

import numpy as np

from compstat_dist.arguments import LIMITS, whole_number
from compstat_dist.inference.requirements import require_proper
from compstat_dist.inference.simulation.outputs import each_result, form_of, split
from compstat_dist.launch import Job, RunOptions, public_method
from compstat_dist.methods.studies.api.for_each import require_function
from compstat_dist.methods.studies.api.items import Values
from compstat_dist.methods.studies.api.returned import texts_of
from compstat_dist.methods.studies.calibration import Calibration, store_ranks
from compstat_dist.methods.studies.outcomes import NUMBERS, Column, Outcome, UnusableResult
from compstat_dist.methods.studies.stored import REPLICATE
from compstat_dist.models.calls import Draws, copied, each_theta
from compstat_dist.models.derived import derive
from compstat_dist.models.model import (
    Model,
    labelling_of,
    prior_identity,
    refuse_names,
    require_model,
)
from compstat_dist.models.prior_draws import sample_prior
from compstat_dist.results.families import is_study
from compstat_dist.results.run import Run, snapshot_of
from compstat_dist.store.held import HeldRun

Fit = Callable[[Any, np.random.Generator], Run]


@public_method
def sbc(model: Model, fit: Fit, replicates: int = 200, **options: Unpack[RunOptions]) -> Job:
    """Check a way of fitting by simulation-based calibration (Talts and others, 2018).

    Each replicate draws parameters from the prior of `model` and data from its simulator.
    `fit(data, rng)` returns a `Run` with a posterior for those data. If the fit is right, each true
    value is equally likely to have any rank among the posterior's draws. Those are thinned to
    their effective number, and to at most 99.

    The summary has a row for each parameter and derived quantity: `estimate` is the share of its
    central intervals that held the true value, and `pvalue` tests that its ranks are uniform. A
    warning says whether the posterior is too narrow, wide, low or high. The default plot shows the
    ranks' distribution within a simultaneous band (Säilynoja, Bürkner and Vehtari, 2022).

    >>> import compstat_dist as cs
    >>> from scipy import stats
    >>> model = cs.Model({"p": stats.uniform()}, simulator=lambda t, rng: rng.binomial(5, t["p"]))
    >>> def fit(heads, rng):  # which takes every head for a tail
    ...     return cs.abc_rejection(model, 5 - heads, epsilon=0, draws=99)
    >>> "not calibrated" in sbc(model, fit, 50, seed=1).warnings[0]
    True
    """
    model = require_model(model, "sbc", "simulator")
    require_proper(model, "sbc", "Give it a proper prior")
    refuse_names(model, [REPLICATE])
    require_function("fit", fit, "data")
    count = whole_number("replicates", replicates, most=LIMITS["items"])
    method = Calibration(_Replicate(model, fit), Values(enumerate(range(count)), REPLICATE), None)
    settings = {"parameters": list(model.prior), "vectorized": model.vectorized}
    code = {"simulator": model.simulator, "fit": fit}
    return Job(method, settings, {"replicates": count}, prior_identity(model), code, model=model)


class _Replicate:
    """Simulates, fits and ranks."""

    def __init__(self, model: Model, fit: Fit) -> None:
        self._model, self.func = model, fit

    def __call__(self, number: int, rng: np.random.Generator) -> Outcome:
        drawn = sample_prior(self._model, 1, rng)
        truth = {name: one[0] for name, one in (drawn | derive(self._model, drawn)).items()}
        run = self.func(self._simulated(drawn, rng), rng)
        if not isinstance(run, Run) or is_study(snapshot := snapshot_of(run)):
            raise UnusableResult(f"it must be a Run with a posterior, not {repr(run)[:80]}.")
        with snapshot.reading():
            held = snapshot.names("posterior")
            draws = {name: snapshot.read(f"posterior/{name}") for name in truth if name in held}
        if not draws and (held or run.status == "complete"):
            raise UnusableResult(
                f"its run of {snapshot.attributes['method']} has no posterior draws of "
                f"{', '.join(self._model.prior)}. Give the fit's parameters the model's names."
            )
        if not draws:
            raise ValueError(f"the fit stopped without any draws. {' '.join(run.warnings)}")
        tables, arrays, columns = HeldRun(), {}, {}
        tables.labelling = labelling_of(self._model).seeing(snapshot.labelled_axes("posterior"))
        store_ranks(truth, draws, rng, tables)
        for path, spec in tables.specs.items():
            row = spec.dims[0] == REPLICATE  # or else it is a coordinate
            arrays[path] = tables.read(path).reshape(spec.shape[row:])
            columns[path] = Column(spec.dims[row:], spec.dtype)
        return Outcome(NUMBERS, tuple(sorted(draws)), arrays, columns, texts_of(run))

    def _simulated(self, drawn: Draws, rng: np.random.Generator) -> Any:
        simulator = self._model.simulator
        assert simulator is not None
        if not self._model.vectorized:
            return simulator(next(each_theta(drawn, 1)), rng)
        batch = split(simulator(copied(drawn), rng))
        if any(part.shape[:1] != (1,) for part in batch.parts.values()):
            raise UnusableResult("with vectorized=True, the simulator's batch axis comes first.")
        kind = "series" if batch.kind == "frame" else batch.kind
        return next(each_result(kind, batch.parts, 1, form_of(batch, 1).labels))
