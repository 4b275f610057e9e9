"""`rejection_sample`."""

import math
from collections.abc import Callable
from typing import Any, Unpack

import numpy as np

from compstat_dist.arguments import is_number, whole_number
from compstat_dist.engine.execution.threads import single_threaded
from compstat_dist.errors import InputError
from compstat_dist.launch import Job, RunOptions, public_method
from compstat_dist.methods.integration.calls import BatchFunction, default_batch
from compstat_dist.methods.integration.rejection import Rejection
from compstat_dist.models.distributions import as_distribution, require_density

_LARGEST_BATCH = 2**13  # so that a small run wastes few proposals


@public_method
def rejection_sample(
    log_density: Callable[[np.ndarray], Any],
    proposal: Any,
    *,
    log_bound: float,
    draws: int = 1000,
    proposals: int | None = None,
    batch: int | None = None,
    **options: Unpack[RunOptions],
) -> Job:
    """Draw exactly from a density, known up to a constant, by rejection (von Neumann, 1951).

    `proposal` is a SciPy distribution, or a list of independent univariate ones. `log_density(x)`
    gets `batch` points along the first axis and returns a number for each; `-inf` is valid.
    It must nowhere exceed `log_bound` plus the proposal's log density. Where it is seen to, the
    run stops with an `InputError`, and its draws are withdrawn.

    `proposals` is a cap: by default 10⁶ while none is accepted, and else 10⁴ for each draw if that
    is more. The summary has the rows `x`, `acceptance_rate` and `log_evidence`, which is the log of
    the density's integral. A failure recorded under `on_error="record"` counts as a rejection.

    >>> from scipy import stats
    >>> run = rejection_sample(lambda x: -x**2 / 2, stats.cauchy(), log_bound=1.34, seed=1)
    >>> bool(abs(run.summary().loc["x", "sd"] - 1) < 0.1)
    True
    """
    if not callable(log_density):
        raise InputError(
            f"log_density must be a function of a batch of points, not {log_density!r}."
        )
    if not (is_number(log_bound) and math.isfinite(log_bound)):
        raise InputError(
            "log_bound must be a finite number, at least the largest value of log_density less "
            f"the proposal's log density, not {log_bound!r}."
        )
    draws = whole_number("draws", draws)
    if proposals is not None:
        proposals = whole_number("proposals", proposals)
    with single_threaded():
        source = as_distribution("proposal", proposal)
        require_density("proposal", source, source.sample(8, np.random.default_rng(0)))
    default = default_batch(source.size, _LARGEST_BATCH)
    batch = whole_number("batch", default if batch is None else batch)

    function = BatchFunction("log_density", log_density)
    method = Rejection(function, source, float(log_bound), draws, proposals, batch)
    settings = {"log_bound": float(log_bound), "batch": batch}
    counts = {"draws": draws, "proposals": proposals}
    data, code = {"proposal": source.identity}, {"log_density": log_density}
    return Job(method, settings, counts, data, code)
