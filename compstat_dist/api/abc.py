"""`abc_rejection`."""

import copy
from collections.abc import Callable, Mapping
from typing import Any, Unpack

import numpy as np

from compstat_dist.api.launch import launch
from compstat_dist.engine.job import Job
from compstat_dist.engine.options import RunOptions, choice, is_number, whole_number
from compstat_dist.engine.threads import single_threaded
from compstat_dist.errors import InputError, UserCodeError, user_traceback
from compstat_dist.methods.abc.rejection import Nearest, WithinTolerance
from compstat_dist.methods.abc.simulation import Comparison
from compstat_dist.methods.abc.target import Target, as_parts
from compstat_dist.methods.protocol import Method
from compstat_dist.models.model import (
    Model,
    parameters,
    prior_identity,
    refuse_names,
    require_model,
    require_name,
)
from compstat_dist.models.numbers import numbers
from compstat_dist.results.run import Run

_LARGEST_BATCH = 2**14
_BATCH_VALUES = 2**18  # in the parameters or the output of one vectorised call


def abc_rejection(
    model: Model,
    observed: Any,
    *,
    draws: int = 1000,
    epsilon: float | None = None,
    simulations: int | None = None,
    summaries: Callable[[Any], Any] | None = None,
    distance: Callable[[Any, Any], Any] | str | None = None,
    batch: int | None = None,
    **options: Unpack[RunOptions],
) -> Run:
    """Sample the ABC posterior by rejection (Pritchard and others, 1999).

    With `epsilon`, simulate until `draws` have a distance of at most that. `simulations` is then
    a cap: by default 10⁶ while none is accepted, and else 10⁴ for each draw if that is more.
    Without `epsilon`, spend `simulations` (default 100 for each draw) and keep the nearest `draws`.

    `summaries(output)` reduces simulated and observed data alike. `distance(simulated, observed)`
    compares the summaries; the default is Euclidean and unscaled. For a vectorised model both see
    batches, `batch` simulations long: `summaries` gets the observed data as a batch of one, and
    `distance` gets the observed summaries without a batch axis.

    The summary has a row for each parameter, and `log_evidence`: log P(distance ≤ epsilon).
    A failure recorded under `on_error="record"` counts as a rejection.

    >>> from scipy import stats
    >>> coin = Model({"p": stats.uniform()}, simulator=lambda t, rng: rng.binomial(10, t["p"]))
    >>> run = abc_rejection(coin, 8, epsilon=0, draws=2000, seed=1)
    >>> bool(abs(run.summary().loc["p", "estimate"] - 0.75) < 0.01)
    True
    """
    model = require_model(model, "abc_rejection", "simulator")
    refuse_names(model, ["log_evidence"])
    for parameter in parameters(model):
        if not parameter.proper:
            raise InputError(
                f"model: ABC draws from the prior, but that of {parameter.name!r} is improper. "
                "Give it finite bounds."
            )
    draws = whole_number("draws", draws)
    if simulations is not None:
        simulations = whole_number("simulations", simulations)
    if summaries is not None and not callable(summaries):
        raise InputError(f"summaries must be a function, not {summaries!r}.")
    if distance is not None and not callable(distance):
        choice("distance", distance, ("euclidean",))
        distance = None
    stored = _storable(observed)
    comparison = _comparison(model, observed, stored, summaries, distance, batch)

    method: Method
    settings: dict[str, Any] = {"vectorized": model.vectorized, "batch": comparison.batch}
    if epsilon is not None:
        if not (is_number(epsilon) and 0 <= epsilon < np.inf):
            raise InputError(f"epsilon must be a finite number of at least 0, not {epsilon!r}.")
        method = WithinTolerance(comparison, stored, draws, float(epsilon), simulations)
        settings["epsilon"] = float(epsilon)
        counts = {"draws": draws, "simulations": simulations}
    else:
        simulations = simulations or 100 * draws
        if simulations < draws:
            raise InputError(
                f"simulations={simulations} cannot give draws={draws}. Raise simulations."
            )
        method = Nearest(comparison, stored, draws, simulations)
        settings |= {"epsilon": None, "draws": draws}
        counts = {"simulations": simulations}
    data = {"observed": stored, **prior_identity(model)}
    code = {"simulator": model.simulator, "summaries": summaries, "distance": distance}
    return launch(Job(method, settings, counts, data, code), options)


def _storable(observed: Any) -> dict[str, np.ndarray]:
    parts = as_parts(observed, "observed")
    return {require_name("observed", key): part for key, part in parts.items() if part.size}


def _comparison(
    model: Model,
    observed: Any,
    stored: Mapping[str, np.ndarray],
    summaries: Callable[[Any], Any] | None,
    distance: Callable[[Any, Any], Any] | None,
    batch: int | None,
) -> Comparison:
    if model.vectorized:
        outputs = sum(part.size for part in stored.values())
        width = max(outputs, sum(parameter.size for parameter in parameters(model)))
        default = min(_LARGEST_BATCH, max(16, _BATCH_VALUES // width))
        batch = whole_number("batch", default if batch is None else batch)
    elif batch is not None:
        raise InputError("batch applies only to a model with vectorized=True.")
    observed = _each(_array_unless_labelled, copy.deepcopy(observed))
    if summaries is not None:
        observed = _summarise(summaries, observed, model.vectorized)
    target = Target(observed, "simulator" if summaries is None else "summaries function")
    return Comparison(model, target, observed, summaries, distance, batch or 1)


def _summarise(summaries: Callable[[Any], Any], observed: Any, vectorized: bool) -> Any:
    if vectorized:
        observed = _each(lambda part: np.asarray(part)[None], observed)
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
    return np.asarray(part) if isinstance(part, list | tuple) else part


def _each(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: function(part) for key, part in value.items()}
    return function(value)
