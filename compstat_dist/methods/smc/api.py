"""`smc` and `smc2`."""

from collections.abc import Mapping
from typing import Any, Unpack

from compstat_dist.arguments import POPULATION, whole_number
from compstat_dist.inference.filtering.arguments import Build, checked_filtering, filter_model
from compstat_dist.inference.requirements import advise_gradient, evidence_space
from compstat_dist.launch import Job, RunOptions, public_method
from compstat_dist.methods.smc.sampler import Smc
from compstat_dist.methods.smc.squared import Smc2
from compstat_dist.models.model import (
    Model,
    prior_identity,
    require_model,
)

LEAST_DRAWS = 32  # for eight chains, from which errors can be estimated
_SCALAR_BATCH, _VECTORIZED_BATCH = 8, 256  # chains that step together


@public_method
def smc(
    model: Model, *, draws: int = 10_000, batch: int | None = None, **options: Unpack[RunOptions]
) -> Job:
    """Move `draws` particles from the prior, which must be proper, to the posterior by tempering.

    Each generation raises the likelihood's power as far as keeps half of the effective particles.
    About 2√`draws` chains then start from resampled ones, and the states that they pass are the
    next particles (Dau and Chopin, 2022). Their steps are independent draws from a fitted mixture
    of normals, and random walks, or HMC if the model has a gradient. `batch` chains step together
    on one worker: by default 8, or 256 if the model is vectorised; use 1 for a costly likelihood.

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
    space = evidence_space(require_model(model, "smc", "log_likelihood"), "smc", "mcmc")
    if batch is None:
        batch = _VECTORIZED_BATCH if model.vectorized else _SCALAR_BATCH
    advise_gradient(model, sum(p.size for p in space.parameters if not p.discrete))
    smooth = model.gradient is not None and not any(p.discrete for p in space.parameters)
    count = whole_number("draws", draws, LEAST_DRAWS, POPULATION)
    batch = whole_number("batch", batch)
    method = Smc(space, count, batch, smooth)
    settings = {"draws": count, "batch": batch, "vectorized": model.vectorized}
    code = {"log_likelihood": model.log_likelihood, "gradient": model.gradient if smooth else None}
    return Job(method, settings, {}, prior_identity(model), code, model=model)


@public_method
def smc2(
    prior: Mapping[str, Any] | Model,
    build: Build,
    observed: Any,
    *,
    particles: int = 100,
    draws: int = 1000,
    proposal: str = "auto",
    times: Any = None,
    t0: float | None = None,
    **options: Unpack[RunOptions],
) -> Job:
    """Follow the parameters of the state space `build(theta)` through the observations, by SMC².

    Each of `draws` parameter values from the prior, which must be proper, has a filter. When half
    of their effective number is left they are resampled and moved, as in `smc`. The filters begin
    with `particles`, and grow up to 64-fold to keep the log-likelihood's variance near 1.

    The summary has the parameters and `log_evidence`; the group `evidence` has it after each
    observation. Where a failure is recorded under `on_error="record"`, the likelihood counts as
    zero. The other arguments are as in `pmmh`.

    >>> import compstat_dist as cs
    >>> from scipy import stats
    >>> def build(theta):
    ...     return cs.GaussianStateSpace(1, 1, 0, 1, initial_mean=theta["mu"], initial_cov=0)
    >>> found = smc2({"mu": stats.norm()}, build, [1, 2], draws=400, seed=1).tree["evidence"]
    >>> bool((abs(found["log_evidence"] - [-1.51551, -3.38718]) < 4 * found["mcse"]).all())
    True
    """
    space = evidence_space(filter_model(prior, build), "smc2", "pmmh", "prior")
    filtering = checked_filtering(observed, times, t0, particles, proposal)
    method = Smc2(space, whole_number("draws", draws, LEAST_DRAWS, POPULATION), filtering)
    data = prior_identity(space.model) | filtering.series.identity
    settings = filtering.settings | {"draws": method.draws}
    return Job(method, settings, {}, data, {"build": build}, model=space.model)
