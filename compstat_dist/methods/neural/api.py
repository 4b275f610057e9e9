"""`neural_inference`."""

import os
from collections.abc import Callable
from typing import Any, Unpack

import numpy as np

from compstat_dist.arguments import whole_number
from compstat_dist.engine.code.fingerprint import Fingerprint
from compstat_dist.engine.execution.threads import single_threaded
from compstat_dist.errors import InputError
from compstat_dist.inference.groups import read_group
from compstat_dist.inference.requirements import checked_batch
from compstat_dist.inference.simulation.observed import Observed, storable, summarised
from compstat_dist.inference.simulation.sources import Simulator, unknown_facts
from compstat_dist.launch import Job, RunOptions, public_method
from compstat_dist.methods.neural.ensemble import Ensemble
from compstat_dist.methods.neural.method import NeuralInference, Pretrained
from compstat_dist.methods.neural.problem import NeuralProblem
from compstat_dist.models.axes import Labelling
from compstat_dist.models.imported.model import ImportedModel
from compstat_dist.models.imported.program import require_extra
from compstat_dist.models.imported.space import space_of
from compstat_dist.models.model import Model
from compstat_dist.results.run import Run, as_run, snapshot_of
from compstat_dist.results.simulation_input import (
    Given,
    axes_of,
    checked_source,
    is_stored,
    stored_description,
)
from compstat_dist.results.stored_simulations import stored_unknowns
from compstat_dist.results.table import listed
from compstat_dist.store.linked import LinkedRun
from compstat_dist.store.reader import Snapshot

Summaries = Callable[[Any], Any] | None
_SIMULATIONS, _LEAST_SIMULATIONS = 10_000, 100
_MOST_SUMMARIES, _MOST_ELEMENTS, _MOST_VALUES = 500, 100, 10**8
_BATCH = 50  # of which a round has a few, however expensive the simulator is
_ABOUT_SIMULATIONS = ("simulations", "successes", "lost", "source")


@public_method
def neural_inference(
    model: Model | Run | str | os.PathLike[str],
    observed: Any,
    *,
    simulations: int | None = None,
    draws: int = 10_000,
    summaries: Summaries = None,
    batch: int | None = None,
    **options: Unpack[RunOptions],
) -> Job:
    """The posterior from few simulations, through a likelihood that neural networks learn.

    A model is simulated in rounds, each aimed at the posterior so far, 10,000 times in all unless
    `simulations` says otherwise. `model` may also be a stored run of `simulate`, all of which is
    learnt from by default. The result of that can in turn stand for `model`: it then serves other
    `observed` data without simulating or training.

    `summaries` reduces the data, and each simulation, to at most 500 numbers. `batch` is the
    simulations in a vectorised call. `mcse` includes the spread between the networks. The run warns
    if they disagree, if they are miscalibrated on held-out simulations, or if the observed
    summaries are unlike any that were simulated. It needs the extra `neural`.

    >>> from scipy import stats
    >>> model = Model({"mu": stats.norm()}, simulator=lambda t, rng: rng.normal(t["mu"], 1, 3))
    >>> run = neural_inference(model, [0.5, 1.5, 2.0], simulations=1000, seed=1)  # doctest: +SKIP
    """
    require_extra("neural", "neural_inference", "equinox", "optax")
    draws = whole_number("draws", draws)
    if not (summaries is None or callable(summaries)):
        raise InputError(f"summaries must be a function, not {summaries!r}.")
    if is_stored(model):
        model = as_run("model", model)
        if (earlier := snapshot_of(model)).attributes["method"] == "neural_inference":
            if simulations is not None or batch is not None:
                raise InputError(
                    "model: its networks are trained; leave out simulations and batch."
                )
            return _serving(earlier, observed, draws, summaries, options)
    given = checked_source(model, "neural_inference", options.get("store"), ("replicate", "_bound"))
    if isinstance(given.model, ImportedModel):
        given = given._replace(model=given.model.simulating_like(observed))
    elif given.store is not None:
        given.store.require_readable(summaries is not None)
    _require_samplable(given)
    data, target = storable(observed), _target(observed, summaries, given.vectorized)
    count = _checked_simulations(simulations, given, len(target.flat))
    source = given.simulations(len(target.flat), unattended=summaries is None)
    batch = checked_batch(batch, given.vectorized) or (_BATCH if source.batched else 1)
    facts = unknown_facts(given.unknowns, given.model) | {"summaries": _digest(summaries)}
    problem = NeuralProblem(source, target, summaries, batch, target.flat, target.labels())
    job = Job(
        NeuralInference(problem, data, count, draws, facts),
        {"vectorized": given.vectorized, "batch": batch},
        {"simulations": count, "draws": draws},
        {"observed": data} | given.data(v1=False),
        given.code | {"summaries": summaries},
        model=given.model,
        labelling=given.labelling(observed),
    )
    if given.store is not None:
        job.description = stored_description(given.store.snapshot)
    return job


def _require_samplable(given: Given) -> None:
    if (elements := sum(one.bounds[0].size for one in given.unknowns)) > _MOST_ELEMENTS:
        raise InputError(
            f"model: neural_inference takes at most {_MOST_ELEMENTS} unknown numbers, and this "
            f"prior has {elements:,}. Draw those that are of no interest inside the simulator."
        )
    if given.model is not None:
        space_of(given.model)  # which refuses a prior that has no coordinates
    elif given.store is not None and given.store.snapshot.result["support"] == "tied":
        raise InputError(
            "model: stored simulations do not say how the elements of a simplex, a matrix or an "
            "angle are tied together. Give the model itself."
        )


def _target(observed: Any, summaries: Summaries, vectorized: bool) -> Observed:
    with single_threaded():
        reduced = summarised(observed, summaries, vectorized)
    target = Observed(reduced, "simulator" if summaries is None else "summaries function")
    if len(target.flat) > _MOST_SUMMARIES:
        raise InputError(
            f"neural_inference learns the distribution of at most {_MOST_SUMMARIES} numbers, not "
            f"{len(target.flat):,}. Reduce the data with `summaries`."
        )
    return target


def _checked_simulations(simulations: Any, given: Given, summaries: int) -> int:
    held = given.store.length if given.store else None
    count = (
        held or _SIMULATIONS if simulations is None else whole_number("simulations", simulations)
    )
    if given.store:
        given.store.require_at_least(count)
    most = _MOST_VALUES // max(100, summaries + sum(one.bounds[0].size for one in given.unknowns))
    if not _LEAST_SIMULATIONS <= count <= most:
        raise InputError(
            f"simulations: networks learn from {_LEAST_SIMULATIONS} to {most:,} simulations of "
            f"this size, not from {count:,}."
        )
    return count


def _digest(summaries: Summaries) -> str | None:
    return None if summaries is None else Fingerprint({"summaries": summaries}).whole


def _serving(
    earlier: Snapshot, observed: Any, draws: int, summaries: Summaries, options: RunOptions
) -> Job:
    """The job that gives other data to the networks of an `earlier` run."""
    LinkedRun(earlier, "model", "networks").require_apart(options.get("store"))
    _require_reusable(earlier, summaries, options)
    result, vectorized = earlier.result, earlier.settings["vectorized"]
    data, target = storable(observed), _target(observed, summaries, vectorized)
    with earlier.reading():
        labels = earlier.read("observed_summaries/label").tolist()
        source = Simulator(None, stored_unknowns(earlier), vectorized, 1)
        prior = {name: values[0] for name, values in read_group(earlier, "prior").items()}
        about = {key: result[key] for key in _ABOUT_SIMULATIONS}
        pretrained = Pretrained(Ensemble.stored(earlier), prior, about)
    facts = {key: result[key] for key in ("summaries", "parameters", "discrete")}
    problem = NeuralProblem(source, target, None, 1, _in_order(target, labels), labels)
    job = Job(
        NeuralInference(problem, data, 0, draws, facts, pretrained),
        {"vectorized": vectorized, "batch": None},
        {"draws": draws},
        {"observed": data, "the networks": pretrained.ensemble.weights},
        {"summaries": summaries},
        labelling=Labelling(seen=earlier.labelled_axes("prior") | axes_of(observed)),
    )
    job.description = stored_description(earlier)
    return job


def _require_reusable(earlier: Snapshot, summaries: Summaries, options: RunOptions) -> None:
    if "source" not in earlier.result:
        raise InputError(
            "model: that run aimed its simulations at its own data, so its networks know little "
            "of other data. Give the model itself, or train on a run of simulate."
        )
    if "networks/weights" not in earlier:
        raise InputError("model: that run has not finished training. Resume it first.")
    if earlier.attributes["algorithm_version"] != NeuralInference.version:
        raise InputError("model: another version trained those networks. Train them anew.")
    before, now = earlier.result["summaries"], _digest(summaries)
    if before != now and not (before and now and options.get("allow_changed_code")):
        raise InputError(
            "summaries must be as they were when the networks were trained"
            + (": the same function." if before else ": left out.")
            + " If it changed in no way that matters, pass allow_changed_code."
            * bool(before and now)
        )


def _in_order(target: Observed, labels: list[str]) -> np.ndarray:
    """The observed summaries in the order in which the networks know them."""
    if target.labels() == labels:
        return target.flat
    own = dict(zip(target.labels(), target.flat, strict=True))
    if sorted(own) != sorted(labels):
        raise InputError(
            f"observed must be laid out as when the networks were trained. They know {len(labels)} "
            f"summaries ({listed(labels)}), and these are {len(own)} ({listed(list(own))})."
        )
    return np.array([own[label] for label in labels])
