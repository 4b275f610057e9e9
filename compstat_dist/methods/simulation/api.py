"""`simulate`."""

import math
from collections.abc import Callable
from typing import Any, Unpack

import numpy as np

from compstat_dist.arguments import whole_number
from compstat_dist.errors import InputError
from compstat_dist.inference.requirements import checked_batch, require_proper
from compstat_dist.inference.simulation.groups import Propose
from compstat_dist.inference.simulation.parameter_sources import FromPrior, FromTable, even_stride
from compstat_dist.inference.simulation.sources import unknown_facts, unknowns_of
from compstat_dist.launch import Job, RunOptions, public_method
from compstat_dist.methods.simulation.simulate import Simulate
from compstat_dist.models.calls import Draws
from compstat_dist.models.labels import require_name
from compstat_dist.models.model import (
    STORE_NAMES,
    Model,
    parameters,
    prior_identity,
    refuse_names,
    require_model,
)
from compstat_dist.models.numbers import numbers
from compstat_dist.results.fitted import require_same_labels
from compstat_dist.results.run import Run, as_run, snapshot_of

_POSTERIOR_VALUES = 2**21  # a larger posterior is thinned
_AXES = ("simulation", "setting", "_bound")


@public_method
def simulate(
    model: Model | Callable[..., Any],
    *,
    draws: int = 1000,
    given: Any = None,
    batch: int | None = None,
    **options: Unpack[RunOptions],
) -> Job:
    """Run the model's simulator, and store every simulation's parameters and outputs.

    The parameters are `draws` from the prior, or from the posterior of the run `given`. If `given`
    is a DataFrame of settings, each of its rows gets `draws` simulations: its columns appear in
    `theta`, the prior supplies the parameters that it lacks, and a bare `simulator(theta, rng)`
    can stand for the model. `batch` is the simulations in a vectorised call.

    The summary has a row for each output, and for each setting. A failure recorded under
    `on_error="record"` counts among the `draws`, and has no row in the group `simulations`.

    An output `x` may vary in length along its first axis. The simulations' values then lie end to
    end in the group `ragged`, and `x_length` takes its place in `simulations` and in the summary.

    >>> import pandas as pd
    >>> def study(theta, rng):
    ...     return {"found": rng.normal(theta["effect"], size=25).mean() > 1.645 / 5}
    >>> run = simulate(study, given=pd.DataFrame({"effect": [0.0, 0.5]}), draws=2000, seed=1)
    >>> run.summary()["estimate"].round(1).to_dict()["found[effect=0.5]"]
    0.8
    """
    draws, tabled = whole_number("draws", draws), hasattr(given, "columns")
    if tabled and callable(model):
        checked, simulator = None, model
    else:
        checked = require_model(model, "simulate", "simulator", fits=False)
        refuse_names(checked, _AXES)
        simulator = checked.simulator  # type: ignore[assignment]
    vectorized = checked is not None and checked.vectorized
    batch = checked_batch(batch, vectorized)

    columns: Draws = {}
    total, origin = draws, "prior"
    source: Propose
    if tabled:
        columns = _settings(given, checked)
        source, total, origin = FromTable(checked, columns), draws * len(given), "settings"
    else:
        assert checked is not None
        source = FromPrior(checked)
        if given is None and not checked.prior:  # a simulation needs a row of parameters
            fixed = checked.fixed.values.items()
            source = FromTable(None, columns := {name: np.array([one]) for name, one in fixed})
        elif given is not None:
            columns = _posterior(as_run("given", given, "a DataFrame"), checked)
            stride = even_stride(len(next(iter(columns.values()))))
            source, origin = FromTable(checked, columns, stride), "posterior"
    sizes = {name: values[0].size for name, values in columns.items()}
    facts: dict[str, Any] = {"rows": getattr(source, "length", 0), "parameters": []}
    data: dict[str, Any] = {"given": columns}
    if checked is not None:
        require_proper(checked, "simulate", "Give it finite bounds", but=columns)
        sizes |= {parameter.name: parameter.size for parameter in parameters(checked)}
        facts |= unknown_facts(unknowns_of(checked), checked)
        data |= prior_identity(checked)
    stored = columns if tabled else {}
    method = Simulate(checked, simulator, source, sum(sizes.values()), total, batch, stored, facts)
    settings = {"vectorized": vectorized, "batch": batch, "given": origin}
    counts, code = {"draws": draws}, {"simulator": simulator}
    return Job(method, settings, counts, data, code, feeds_others=True, model=checked)


def _settings(frame: Any, model: Model | None) -> Draws:
    if not frame.size or not frame.columns.is_unique:
        raise InputError("given must have a row, and columns with distinct names.")
    columns = {}
    for name, column in frame.items():
        if require_name("given", name) in (*STORE_NAMES, *_AXES):
            raise InputError(f"given: the results use the name {name!r}; rename that column.")
        if column.isna().any():
            raise InputError(f"given: {name!r} is missing in row {column.isna().idxmax()!r}.")
        cells = column.tolist()
        if not all(isinstance(cell, str) for cell in cells) and numbers(cells) is None:
            raise InputError(
                f"given: the column {name!r} must hold text, numbers, or arrays of one shape. To "
                "vary anything else, give it a name there and look that up in the simulator."
            )
        columns[name] = np.array(cells)
    if model is None:
        return columns
    model.fixed.refuse("given", columns)
    supplied = columns.keys() & model.prior.keys()
    if model.constraint is not None and 0 < len(supplied) < len(model.prior):
        raise InputError(
            "given: the model's constraint ties its parameters together, so the settings must "
            "have a column for all of them or for none."
        )
    return columns | _within_prior(columns, model)


def _posterior(run: Run, model: Model) -> Draws:
    """Its draws of the model's parameters, chain after chain."""
    if not model.prior:
        raise InputError("given: every parameter of the model is fixed, so leave given out.")
    snapshot = snapshot_of(run)
    paths = {name: f"posterior/{name}" for name in model.prior}
    for name, path in paths.items():
        if not snapshot.length(path):
            raise InputError(
                f"given: that run of {snapshot.attributes['method']} has no posterior draws of "
                f"{name!r}. Give a run of a model with the same parameters."
            )
    require_same_labels("given", snapshot, "posterior", model, model.prior)
    step = -(-sum(math.prod(snapshot.specs[p].shape) for p in paths.values()) // _POSTERIOR_VALUES)
    read = {name: snapshot.read(path, step) for name, path in paths.items()}
    return _within_prior({n: v.reshape(-1, *v.shape[2:]) for n, v in read.items()}, model)


def _within_prior(columns: Draws, model: Model) -> Draws:
    """The columns that are parameters, in the type of their prior."""
    checked = {}
    for prior in parameters(model):
        if prior.name not in columns:
            continue
        values = numbers(columns[prior.name])
        if values is None or values.shape[1:] != prior.shape:
            raise InputError(f"given: each {prior.name!r} must be numbers of shape {prior.shape}.")
        outside = ~((values >= prior.lower) & (values <= prior.upper))
        if outside.any():
            raise InputError(
                f"given: {prior.name} = {values[outside][0]:g} is outside the support of its "
                "prior. Widen the prior."
            )
        whole = prior.discrete and not (values % 1).any()
        checked[prior.name] = values.astype(np.int64) if whole else values
    return checked
