"""Checking the arguments that the ABC methods share."""

import copy
import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from compstat_dist.arguments import choice, is_number, whole_number
from compstat_dist.engine.code.fingerprint import Fingerprint
from compstat_dist.engine.code.fingerprint_v1 import FingerprintV1
from compstat_dist.engine.execution.threads import single_threaded
from compstat_dist.errors import InputError, UserCodeError, user_traceback
from compstat_dist.inference.method import Method
from compstat_dist.inference.requirements import checked_batch, require_proper
from compstat_dist.inference.simulation.groups import default_batch, page_size
from compstat_dist.inference.simulation.observed import Observed, as_parts
from compstat_dist.inference.simulation.sources import (
    Replayed,
    SimulationSource,
    Simulator,
    Unknown,
)
from compstat_dist.launch import Job
from compstat_dist.methods.abc.metric import DISTANCES
from compstat_dist.methods.abc.problem import Problem
from compstat_dist.methods.abc.simulation import Comparison
from compstat_dist.models.angles import circle_of
from compstat_dist.models.axes import Labelling, axes_in
from compstat_dist.models.imported.model import ImportedModel
from compstat_dist.models.imported.space import space_of
from compstat_dist.models.joint import is_correlation
from compstat_dist.models.labels import require_name
from compstat_dist.models.model import (
    Model,
    labelling_of,
    parameters,
    prior_identity,
    require_model,
)
from compstat_dist.models.numbers import as_array, numbers
from compstat_dist.results.run import Run, as_run, snapshot_of
from compstat_dist.results.stored_simulations import StoredSimulations

_NAMES = ("log_evidence", "log_weight", "simulation", "sample")
_PILOT, _LEARNING_PILOT = 1000, 5000  # simulations; a regression needs more than a scale does
_PILOT_VALUES = 2**24  # in a default pilot, which the driver reads whole


class PosedProblem(NamedTuple):
    """A problem, and its part of a `Job`."""

    problem: Problem
    settings: dict[str, Any]
    data: dict[str, Any]
    code: dict[str, Any]
    data_v1: dict[str, Any]
    source: "Given"
    labelling: Labelling

    def job(self, method: Method[Any], settings: dict[str, Any], counts: dict[str, Any]) -> Job:
        model, stored, identity = self.source.model, self.source.store, (self.data, self.code)
        job = Job(method, settings, counts, *identity, self.data_v1, False, model, self.labelling)
        if stored is not None and "model" in stored.snapshot.attributes:
            job.description = {"model": stored.snapshot.attributes["model"]}
        return job


class Given(NamedTuple):
    """A model to simulate, or stored simulations."""

    model: Model | None
    store: StoredSimulations | None
    unknowns: list[Unknown]
    vectorized: bool


def is_stored(given: Any) -> bool:
    return isinstance(given, Run | str | os.PathLike)


def checked_source(given: Any, method: str, store: Any, taken: tuple[str, ...] = ()) -> Given:
    """`store` is where the results go, and `taken` the names that they use."""
    if is_stored(given):
        stored = StoredSimulations(snapshot_of(as_run("model", given)))
        stored.require_apart(store)
        source = Given(None, stored, stored.unknowns, stored.snapshot.settings["vectorized"])
    else:
        model = require_model(given, method, "simulator")
        require_proper(model, method, "Give it finite bounds")
        unknowns = [
            Unknown(
                p.name,
                np.stack([p.lower, p.upper]),
                p.discrete,
                bool(circle_of(p)),
                is_correlation(p),
            )
            for p in parameters(model)
        ]
        source = Given(model, None, unknowns, model.vectorized)
    for unknown in source.unknowns:
        if unknown.name in (*_NAMES, *taken):
            raise InputError(
                f"prior: the results use the name {unknown.name!r}; rename that parameter."
            )
    return source


def checked_epsilon(epsilon: Any) -> float | None:
    if epsilon is not None and not (is_number(epsilon) and 0 <= epsilon < np.inf):
        raise InputError(f"epsilon must be a finite number of at least 0, not {epsilon!r}.")
    return None if epsilon is None else float(epsilon)


def checked_simulations(simulations: Any, draws: int, source: Given, spend: bool) -> int | None:
    """The cap, or the number to `spend`."""
    count = None if simulations is None else whole_number("simulations", simulations)
    if source.store is not None:
        if spend and (count or 0) > source.store.length:
            raise InputError(
                f"simulations={count}, but only {source.store.length} are stored. Leave it out to "
                "use them all, or extend the run of simulate."
            )
        count = min(count or source.store.length, source.store.length)
    if spend and (count := count or 100 * draws) < draws:
        raise InputError(
            f"simulations={count} cannot give draws={draws}. Raise simulations, or lower draws."
        )
    return count


def pose(
    source: Given,
    observed: Any,
    draws: int,
    budget: int | None,
    summaries: Any,
    distance: Any,
    adjust: Any,
    pilot: Any,
    batch: Any,
    smc: bool = False,
) -> PosedProblem:
    """Check the arguments and build the problem. `budget` is the most that a pilot may simulate."""
    if isinstance(source.model, ImportedModel):
        source = source._replace(model=source.model.simulating_like(observed))
    features, learn = _summaries(summaries)
    function = distance if callable(distance) else None
    if source.store is not None:
        source.store.require_readable(features is not None, function is not None)
    if not smc and distance == "adaptive":
        raise InputError("distance='adaptive' needs the generations of abc_smc. Use 'mad' here.")
    name = "euclidean" if function or distance is None else choice("distance", distance, DISTANCES)
    if function and learn:
        raise InputError("Learned summaries take a built-in distance; leave your own out.")
    if adjust is not None:
        choice("adjust", adjust, ("linear",))
        _require_adjustable(source)
    stored = _storable(observed)
    chosen = checked_batch(batch, source.vectorized)
    comparison = _comparison(source, observed, stored, features, function, chosen)
    usual = _LEARNING_PILOT if learn else _PILOT
    if smc:  # which has better places than the prior to spend a small budget
        usual = min(usual, max(usual // 10, (5 if learn else 2) * draws))
    pilot = _pilot(pilot, usual, name, learn, comparison.target.flat.size, chosen, budget)
    events = {
        "data": {key: part.ravel() for key, part in stored.items()},
        "summaries": (features, learn),
        "distance": function or name,
    }
    # `compare` goes by the digests that both runs have, and those of version 0.1.0 have the first.
    basis = {key: FingerprintV1({key: value}).whole for key, value in events.items()}
    basis["functions"] = Fingerprint({"summaries": features, "distance": function}).whole
    problem = Problem(comparison, stored, draws, name, learn, pilot, bool(adjust), basis)
    settings = {
        "vectorized": source.vectorized,
        "batch": comparison.batch,
        "distance": "function" if function else name,
        "learned": learn,
        "pilot": pilot,
        "adjust": adjust,
    }
    data: dict[str, Any] = {"observed": stored}
    code, older = {"summaries": features, "distance": function}, {}
    if source.model is not None:
        data |= prior_identity(source.model)
        code = {"simulator": source.model.simulator} | code
    elif source.store is not None:
        data["the run of simulate"] = source.store.identity(v1=False)
        older["the run of simulate"] = source.store.identity(v1=True)
    return PosedProblem(problem, settings, data, code, older, source, _labelling(source, observed))


def _labelling(source: Given, observed: Any) -> Labelling:
    parts = observed if isinstance(observed, Mapping) else {"observed": observed}
    seen = {name: axes for name, part in parts.items() if (axes := axes_in(part))}
    if source.store is not None:
        return Labelling(seen=source.store.snapshot.labelled_axes("simulations") | seen)
    assert source.model is not None
    return labelling_of(source.model).renaming_data("observed").seeing(seen)


def _summaries(given: Any) -> tuple[Callable[[Any], Any] | None, bool]:
    """The user's function, and whether summaries are learned from its results."""
    steps = list(given) if isinstance(given, list | tuple) else [] if given is None else [given]
    learn = bool(steps) and isinstance(steps[-1], str) and steps[-1] == "learned"
    steps = steps[: len(steps) - learn]
    if len(steps) > 1 or not all(map(callable, steps)):
        raise InputError(
            f'summaries must be a function, "learned", or [function, "learned"], not {given!r}.'
        )
    return (steps[0] if steps else None), learn


def _require_adjustable(source: Given) -> None:
    if all(unknown.discrete for unknown in source.unknowns):
        raise InputError("adjust moves continuous parameters, and this model has none.")
    if source.model is not None:
        space_of(source.model)  # which refuses a prior that has no coordinates
    elif source.store is not None and source.store.snapshot.result["support"] == "tied":
        raise InputError(
            "adjust: stored simulations do not say how the elements of a simplex or a matrix are "
            "tied together. Give the model itself, or leave adjust out."
        )


def _pilot(
    given: Any,
    usual: int,
    distance: str,
    learn: bool,
    width: int,
    batch: int | None,
    budget: int | None,
) -> int:
    if distance == "euclidean" and not learn:
        if given is not None:
            raise InputError("pilot applies only to a scaled distance or to learned summaries.")
        return 0
    least = 10 + 2 * width * (distance == "mahalanobis" and not learn)
    if given is None:
        wanted = max(usual, 5 * least)
        wanted = min(wanted, max(100, least, _PILOT_VALUES // width))
        given = min(-(-wanted // (batch or 1)) * (batch or 1), budget or 2**62)
    if whole_number("pilot", given) < least:
        raise InputError(
            f"A pilot of {given} simulations is too small: at least {least} are needed. Raise "
            "pilot and simulations, or use fewer summaries."
        )
    if budget is not None and given > budget:
        raise InputError(
            f"pilot={given} exceeds the {budget} simulations. Lower it, or raise those."
        )
    return int(given)


def _storable(observed: Any) -> dict[str, np.ndarray]:
    parts = as_parts(observed, "observed")
    return {require_name("observed", key): part for key, part in parts.items() if part.size}


def _comparison(
    source: Given,
    observed: Any,
    stored: Mapping[str, np.ndarray],
    summaries: Callable[[Any], Any] | None,
    distance: Callable[[Any, Any], Any] | None,
    batch: int | None,
) -> Comparison:
    observed = _each(_array_unless_labelled, copy.deepcopy(observed))
    if summaries is not None:
        observed = _summarise(summaries, observed, source.vectorized)
    target = Observed(observed, "simulator" if summaries is None else "summaries function")
    width = sum(unknown.bounds[0].size for unknown in source.unknowns)
    simulations: SimulationSource
    if source.store is None:
        page = page_size(source.model, max(width, target.flat.size // 64))
        simulations = Simulator(source.model, source.unknowns, source.vectorized, page)
    else:
        kind = source.store.snapshot.result["kind"]
        labels = source.store.snapshot.result.get("labels", {})
        unattended = summaries is None and distance is None and kind != "frame" and not labels
        batched = source.vectorized or unattended
        simulations = Replayed(source.store, kind, source.unknowns, batched, labels)
    if simulations.batched and batch is None:
        width = max(width, sum(part.size for part in stored.values()))
        batch = default_batch(width, least=16 if source.store is None else 1)
    return Comparison(simulations, target, observed, summaries, distance, batch or 1)


def _summarise(summaries: Callable[[Any], Any], observed: Any, vectorized: bool) -> Any:
    if vectorized:
        observed = _each(lambda part: as_array(part)[None], observed)
    try:
        with single_threaded():
            result = summaries(observed)
    except Exception as error:
        given = "the observed data, as a batch of one" if vectorized else "the observed data"
        raise UserCodeError(f"summaries failed on {given}.\n{user_traceback(error)}") from None
    return _each(_only_row, result) if vectorized else result


def _only_row(part: Any) -> Any:
    array = numbers(part)
    if array is None or array.shape[:1] != (1,):
        got = repr(part)[:80] if array is None else f"shape {array.shape}"
        raise InputError(
            f"summaries returned {got} for a batch of one data set. With vectorized=True it must "
            "keep the first axis: reduce with axis=-1, and join with np.stack(…, axis=-1)."
        )
    return array[0]


def _array_unless_labelled(part: Any) -> Any:
    return as_array(part) if isinstance(part, list | tuple) else part


def _each(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: function(part) for key, part in value.items()}
    return function(value)
