"""`smc`."""

from typing import Unpack

from compstat_dist.api.launch import launch
from compstat_dist.engine.job import Job
from compstat_dist.engine.limits import POPULATION
from compstat_dist.engine.options import RunOptions, whole_number
from compstat_dist.errors import InputError
from compstat_dist.methods.smc.sampler import Smc
from compstat_dist.models.model import (
    Model,
    parameters,
    prior_identity,
    refuse_names,
    require_model,
)
from compstat_dist.models.space import Space
from compstat_dist.results.run import Run

LEAST_DRAWS = 32
_SCALAR_BATCH, _VECTORIZED_BATCH = 8, 256


def smc(
    model: Model, *, draws: int = 10_000, batch: int | None = None, **options: Unpack[RunOptions]
) -> Run:
    """Move `draws` particles from the prior, which must be proper, to the posterior by tempering.

    Each generation raises the likelihood's power as far as keeps half of the effective particles.
    About 2√`draws` chains then start from resampled ones, and the states that they pass are the
    next particles (Dau and Chopin, 2022). Their steps are jumps from a fitted mixture of normals,
    and random walks, or HMC if the model has a gradient. `batch` chains step together on one
    worker: by default 8, or 256 if the model is vectorised; use 1 for a costly likelihood.

    The summary has a row for each parameter and derived quantity, and `log_evidence`, which needs
    the likelihood's constants. Where a failure is recorded under `on_error="record"`, the
    likelihood counts as zero.

    >>> from scipy import stats
    >>> model = Model(
    ...     {"mu": stats.norm(0, 10)}, log_likelihood=lambda t: -0.5 * t["mu"] ** 2 - 0.91894
    ... )
    >>> row = smc(model, draws=1000, seed=1).summary().loc["log_evidence"]
    >>> bool(abs(row["estimate"] + 3.2265) < 4 * row["mcse"])
    True
    """
    space = evidence_space(require_model(model, "smc", "log_likelihood"), "model", "smc", "mcmc")
    if batch is None:
        batch = _VECTORIZED_BATCH if model.vectorized else _SCALAR_BATCH
    smooth = model.gradient is not None and not any(p.discrete for p in space.parameters)
    count = whole_number("draws", draws, LEAST_DRAWS, POPULATION)
    batch = whole_number("batch", batch)
    method = Smc(space, count, batch, list(model.prior) if smooth else [])
    settings = {"draws": count, "batch": batch, "vectorized": model.vectorized}
    code = {"log_likelihood": model.log_likelihood, "gradient": model.gradient if smooth else None}
    return launch(Job(method, settings, {}, prior_identity(model), code), options)


def evidence_space(model: Model, argument: str, method: str, otherwise: str) -> Space:
    """Of a model whose prior can be the first generation."""
    refuse_names(model, ["log_evidence", "log_weight", "particle"])
    for parameter in parameters(model):
        if not parameter.proper:
            raise InputError(
                f"{argument}: {method} draws from the prior, but that of {parameter.name!r} is "
                f"improper, and so has no evidence either. Give it a proper prior, or use "
                f"{otherwise}."
            )
    return Space(model)
