"""What every public method does around its own checks: take the options, run the job, and warn."""

import inspect
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, wraps
from typing import Any, ParamSpec

from compstat_dist.arguments import choice
from compstat_dist.catalog import METHODS, load
from compstat_dist.engine.driver import execute
from compstat_dist.engine.execution.task import in_user_code
from compstat_dist.engine.inline import can_run_inline, run_inline
from compstat_dist.engine.job import Job
from compstat_dist.engine.options import OPTION_NAMES, Options, RunOptions
from compstat_dist.errors import InputError, out_of_memory, suggestion, warn
from compstat_dist.models.scope import item_stream
from compstat_dist.results.run import Run

__all__ = ["Job", "RunOptions", "find_method", "prepare", "public_method"]

_P = ParamSpec("_P")
_said_by_inner_runs: set[str] = set()
_SPELT_ELSEWHERE = {
    "random_state": "seed",
    "random_seed": "seed",
    "rng": "seed",
    "n_jobs": "workers",
    "cores": "workers",
    "n_samples": "draws",
    "population_size": "draws",
    "nwalkers": "chains",
    "nlive": "live_points",
    "tune": "warmup",
    "permutation_type": "kind",
}


def public_method(build: Callable[_P, Job]) -> Callable[_P, Run]:
    """Turn a function that checks its arguments and builds a `Job` into one that runs it.

    It must accept `**options`, the keywords that every method takes, and may ignore them.
    """

    @wraps(build)
    def launch(*args: _P.args, **kwargs: _P.kwargs) -> Run:
        job, options = _build(launch, args, kwargs)
        try:
            run = _run(job, options)
        except MemoryError as lack:
            raise out_of_memory(lack) from None
        for sentence in run.warnings:
            if not in_user_code.get() or item_stream.get() or _is_news(sentence):
                warn(sentence)
        return run

    vars(launch)["__signature__"] = inspect.signature(build).replace(return_annotation=Run)
    return launch


def prepare(method: Callable[..., Run], /, *args: Any, **kwargs: Any) -> tuple[Job, Options]:
    """Check a call of a public method and build its job, without running it."""
    job, options = _build(method, args, kwargs)
    job.seal()
    return job, options


def _build(method: Callable[..., Run], args: Any, kwargs: dict[str, Any]) -> tuple[Job, Options]:
    require_known(method, kwargs)
    job = inspect.unwrap(method)(*args, **kwargs)
    return job, Options(**{name: kwargs[name] for name in OPTION_NAMES if name in kwargs})


def _run(job: Job, options: Options) -> Run:
    """An item's run has a seed from the item's stream, unless it is given one."""
    rng, token = item_stream.get(), item_stream.set(None)
    try:
        if rng is not None and options.seed is None:
            options = replace(options, seed=rng)
        if rng is not None and can_run_inline(job, options):
            return Run(run_inline(job, options))
        job.seal()
        return Run(*execute(job, options))
    finally:
        item_stream.reset(token)


def _is_news(sentence: str) -> bool:
    """A study makes thousands of inner runs, whose warnings differ only in their figures."""
    gist = re.sub(r"\d[\d.,e+-]*", "", sentence)
    known = gist in _said_by_inner_runs
    _said_by_inner_runs.add(gist)
    return not known


def find_method(name: Any) -> Callable[..., Any]:
    return load(choice("method", name, METHODS))


@cache
def parameters_of(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """The function's own parameters, without the options that every method takes."""
    parameters = inspect.signature(function).parameters.values()
    return [one for one in parameters if one.kind != one.VAR_KEYWORD]


def require_known(
    function: Callable[..., Any], given: Iterable[str], others: Iterable[str] = ()
) -> None:
    known = [*(one.name for one in parameters_of(function)), *OPTION_NAMES, *others]
    for name in given:
        if name not in known:
            hint = suggestion(_SPELT_ELSEWHERE.get(name, name), known)
            raise InputError(f"{function.__name__} has no argument {name!r}. {hint}")
