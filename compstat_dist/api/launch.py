"""From a checked job to a `Run`."""

import re
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any

from compstat_dist.api.catalog import find_method, require_known
from compstat_dist.engine.driver import execute
from compstat_dist.engine.job import Job
from compstat_dist.engine.options import Options
from compstat_dist.engine.task import in_user_code
from compstat_dist.errors import out_of_memory, warn
from compstat_dist.results.run import Run

_preparing: ContextVar[str | None] = ContextVar("preparing", default=None)
_said_by_inner_runs: set[str] = set()


class _Prepared(BaseException):
    """Carries a job out of the public function that built it."""


def launch(job: Job, options: Mapping[str, Any]) -> Run:
    """Run `job` under the options that every method takes, and issue its warnings."""
    require_known(find_method(job.method.name), options)
    if _preparing.get() == job.method.name:
        raise _Prepared(job, Options(**options))
    try:
        run = Run(*execute(job, Options(**options)))
    except MemoryError as lack:
        raise out_of_memory(lack) from None
    for sentence in run.warnings:
        if not in_user_code.get() or _is_news(sentence):
            warn(sentence)
    return run


def _is_news(sentence: str) -> bool:
    """A study makes thousands of inner runs, whose warnings differ only in their figures."""
    gist = re.sub(r"\d[\d.,e+-]*", "", sentence)
    known = gist in _said_by_inner_runs
    _said_by_inner_runs.add(gist)
    return not known


def prepare(function: Callable[..., Run], /, *args: Any, **kwargs: Any) -> tuple[Job, Options]:
    """Check a call of a public method and build its job, without running it."""
    token = _preparing.set(function.__name__)
    try:
        function(*args, **kwargs)
    except _Prepared as prepared:
        job, options = prepared.args
        return job, options
    finally:
        _preparing.reset(token)
    raise AssertionError(f"{function.__name__} launched no job")
