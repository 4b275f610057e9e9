"""Checking the arguments that the ABC methods share."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from compstat_dist.arguments import choice, is_number, whole_number
from compstat_dist.engine.code.fingerprint import Fingerprint
from compstat_dist.engine.code.fingerprint_v1 import FingerprintV1
from compstat_dist.engine.execution.threads import single_threaded
from compstat_dist.errors import InputError
from compstat_dist.inference.method import Method
from compstat_dist.inference.requirements import checked_batch
from compstat_dist.inference.simulation.groups import default_batch
from compstat_dist.inference.simulation.observed import Observed, storable, summarised
from compstat_dist.launch import Job
from compstat_dist.methods.abc.metric import DISTANCES
from compstat_dist.methods.abc.problem import Problem
from compstat_dist.methods.abc.simulation import Comparison
from compstat_dist.models.axes import Labelling
from compstat_dist.models.imported.model import ImportedModel
from compstat_dist.models.imported.space import space_of
from compstat_dist.results.simulation_input import Given, stored_description

_PILOT, _LEARNING_PILOT = 1000, 5000  # simulations; a regression needs more than a scale does
_PILOT_VALUES = 2**24  # in a default pilot, which the driver reads whole


class PosedProblem(NamedTuple):
    """A problem, and its part of a `Job`."""

    problem: Problem
    settings: dict[str, Any]
    data: dict[str, Any]
    code: dict[str, Any]
    data_v1: dict[str, Any]
    source: Given
    labelling: Labelling

    def job(self, method: Method[Any], settings: dict[str, Any], counts: dict[str, Any]) -> Job:
        model, stored, identity = self.source.model, self.source.store, (self.data, self.code)
        job = Job(method, settings, counts, *identity, self.data_v1, False, model, self.labelling)
        if stored is not None:
            job.description = stored_description(stored.snapshot)
        return job


def checked_epsilon(epsilon: Any) -> float | None:
    if epsilon is not None and not (is_number(epsilon) and 0 <= epsilon < np.inf):
        raise InputError(f"epsilon must be a finite number of at least 0, not {epsilon!r}.")
    return None if epsilon is None else float(epsilon)


def checked_simulations(simulations: Any, draws: int, source: Given, spend: bool) -> int | None:
    """The cap, or the number to `spend`."""
    count = None if simulations is None else whole_number("simulations", simulations)
    if source.store is not None:
        if spend and count:
            source.store.require_at_least(count)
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
    stored = storable(observed)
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
    data = {"observed": stored} | source.data(v1=False)
    code = source.code | {"summaries": features, "distance": function}
    older = source.data(v1=True) if source.store else {}
    return PosedProblem(problem, settings, data, code, older, source, source.labelling(observed))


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


def _comparison(
    source: Given,
    observed: Any,
    stored: Mapping[str, np.ndarray],
    summaries: Callable[[Any], Any] | None,
    distance: Callable[[Any, Any], Any] | None,
    batch: int | None,
) -> Comparison:
    with single_threaded():
        observed = summarised(observed, summaries, source.vectorized)
    target = Observed(observed, "simulator" if summaries is None else "summaries function")
    width = sum(unknown.bounds[0].size for unknown in source.unknowns)
    simulations = source.simulations(target.flat.size, summaries is None and distance is None)
    if simulations.batched and batch is None:
        width = max(width, sum(part.size for part in stored.values()))
        batch = default_batch(width, least=16 if source.store is None else 1)
    return Comparison(simulations, target, observed, summaries, distance, batch or 1)
