"""From a checked job to a `Run`."""

from collections.abc import Mapping
from typing import Any

from compstat_dist.engine.driver import execute
from compstat_dist.engine.job import Job
from compstat_dist.engine.options import OPTION_NAMES, Options
from compstat_dist.errors import InputError, suggestion, warn
from compstat_dist.results.run import Run


def launch(job: Job, options: Mapping[str, Any]) -> Run:
    """Run `job` under the options that every method takes, and issue its warnings."""
    for name in options:
        if name not in OPTION_NAMES:
            known = [*job.settings, *job.counts, *job.functions, *OPTION_NAMES]
            raise InputError(
                f"{job.method.name} has no argument {name!r}. {suggestion(name, known)}"
            )
    run = Run(*execute(job, Options(**options)))
    for sentence in run.warnings:
        warn(sentence)
    return run
