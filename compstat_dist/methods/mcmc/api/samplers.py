"""`mcmc` and `parallel_tempering`."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from compstat_dist.arguments import (
    REPLICAS,
    flag,
    past_limit,
    whole_number,
)
from compstat_dist.errors import InputError
from compstat_dist.inference.requirements import advise_gradient, require_proper
from compstat_dist.launch import Job, RunOptions, public_method
from compstat_dist.methods.mcmc.api.initial import GivenStart, checked_start, start_identity
from compstat_dist.methods.mcmc.api.settings import chain_count, checked_settings, usual_chains
from compstat_dist.methods.mcmc.chains import Chains
from compstat_dist.methods.mcmc.config import ChainConfig
from compstat_dist.methods.mcmc.kernels.specifications import Gibbs, KernelSpec
from compstat_dist.methods.mcmc.kernels.sweep import build_sweep, listed_kernels, with_gradient
from compstat_dist.methods.mcmc.sampler import ChainSampler
from compstat_dist.methods.mcmc.tempering import Tempering
from compstat_dist.models.imported.space import space_of
from compstat_dist.models.labels import EVIDENCE_ROWS
from compstat_dist.models.model import (
    Model,
    has_density,
    prior_identity,
    refuse_names,
    require_model,
)

_SCALAR_CHAINS = 8


@public_method
def mcmc(
    model: Model,
    *,
    draws: int | None = None,
    chains: int | None = None,
    warmup: int | None = None,
    thin: int = 1,
    kernel: str | KernelSpec | Sequence[KernelSpec] = "auto",
    initial: GivenStart = None,
    pointwise: bool = False,
    ess: float | None = None,
    **options: Unpack[RunOptions],
) -> Job:
    """Sample the posterior with Markov chains that tune themselves.

    Each of `chains` (default 8, or 64 if they step together) tunes for `warmup` iterations, and
    then keeps every `thin`-th until it has `draws` (default 4,000; 1,000 for slices, HMC and
    NUTS). By default warm-up takes 1,000 iterations or more (200 for NUTS alone), and goes on while
    chains still climb.
    With `ess`, the run stops once every effective size reaches that and R-hat agrees, and `draws`
    is a cap. Nothing adapts after warm-up.

    `kernel` is `"metropolis"`, `"slice"`, `"hmc"`, `"nuts"`, or a list of `cs.kernels` that make
    one sweep. Parameters left out get `"auto"`: NUTS if the model has a gradient (HMC if it is
    vectorised), and else a random walk mixed with a Student-t independence proposal.

    Chains start spread over the prior. `initial` overrides that for the parameters that it names:
    a dict whose values may have a leading chain axis, or a list with a dict for each chain. It may
    also be an earlier run or its store. The chains then start from its last draws; and if it has
    all the parameters they take over its tuning, so that warm-up is a fifth as long.
    `pointwise` stores the log-likelihood's terms, for `compare` and ArviZ's `loo`.

    The summary has a row for each parameter and derived quantity, with `ess_bulk`, `ess_tail` and
    `r_hat` (Vehtari and others, 2021). A failure recorded under `on_error="record"` is a rejection.

    >>> from scipy import stats
    >>> from math import log
    >>> coin = Model(
    ...     {"p": stats.uniform()}, log_likelihood=lambda t: 8 * log(t["p"]) + 2 * log(1 - t["p"])
    ... )
    >>> row = mcmc(coin, seed=1).summary().loc["p"]
    >>> bool(abs(row["estimate"] - 0.75) < 4 * row["mcse"])
    True
    """
    config = _config(model, "mcmc", kernel, thin)
    chains = chain_count(chains, initial, usual_chains(config, _SCALAR_CHAINS))
    flag("pointwise", pointwise)
    if pointwise:
        require_model(model, "pointwise", "log_likelihood")
    settings = checked_settings(config, draws, chains, warmup, ess, pointwise)
    settings, starts, earlier = checked_start(initial, config, settings)
    method = Chains(config, settings, starts)
    method.earlier, own = earlier, {"thin": config.thin, "pointwise": pointwise}
    return _job(method, kernel, own, start_identity(method))


@public_method
def parallel_tempering(
    model: Model,
    *,
    draws: int | None = None,
    chains: int = 4,
    temperatures: int = 16,
    warmup: int | None = None,
    kernel: str | KernelSpec | Sequence[KernelSpec] = "auto",
    ess: float | None = None,
    **options: Unpack[RunOptions],
) -> Job:
    """Sample a posterior with several modes by non-reversible tempering (Syed and others, 2022).

    Each of `chains` is an independent ladder of `temperatures` rungs, from the prior, which must
    be proper, to the posterior. Warm-up spaces the rungs so that all pairs swap equally often.
    `draws`, `warmup`, `kernel` and `ess` are as in `mcmc`; an iteration is a sweep of each rung.

    The summary has a row for each parameter, and `log_evidence` by stepping stones (Xie and
    others, 2011), which needs the likelihood's constants. That row also gives the least
    `swap_rate`, the `round_trips` and the `barrier`. `log_evidence_path` is a check on it by path
    sampling, with a `discretization` error. Where a failure is recorded under `on_error="record"`,
    the likelihood counts as zero.

    >>> from scipy import stats
    >>> model = Model(
    ...     {"mu": stats.norm(0, 10)}, log_likelihood=lambda t: -0.5 * t["mu"] ** 2 - 0.91894
    ... )
    >>> run = parallel_tempering(model, draws=500, warmup=300, temperatures=6, seed=1)
    >>> row = run.summary().loc["log_evidence"]
    >>> bool(abs(row["estimate"] + 3.2265) < 4 * row["mcse"])
    True
    """
    if any(isinstance(one, Gibbs) for one in listed_kernels(kernel)):
        raise InputError(
            "kernel: a Gibbs draw is from the posterior's conditional, not from a tempered one. "
            "Leave it out, or use mcmc."
        )
    require_model(model, "parallel_tempering", "log_likelihood")
    config = _config(model, "parallel_tempering", kernel, 1)
    refuse_names(model, EVIDENCE_ROWS)
    require_proper(model, "tempering", "Give it a proper prior, or use mcmc")
    rungs = whole_number("temperatures", temperatures, least=2)
    settings = checked_settings(config, draws, chains, warmup, ess)
    if settings.chains * rungs > REPLICAS:
        raise past_limit("chains × temperatures", settings.chains * rungs, REPLICAS, least=2)
    method = Tempering(config, settings, rungs)
    return _job(method, kernel, {"temperatures": rungs}, {})


def _config(model: Model, method: str, kernel: Any, thin: int) -> ChainConfig:
    space = space_of(require_model(model, method, "prior"))
    steps = build_sweep(kernel, space)
    if any(step.label != "gibbs" for step in steps) and not has_density(model):
        require_model(model, method, "log_likelihood")
    walked = {name for step in steps if step.coordinates is not None for name in step.names}
    advise_gradient(
        model, sum(p.size for p in space.parameters if p.name in walked and not p.discrete)
    )
    return ChainConfig(space, steps, with_gradient(steps, space), whole_number("thin", thin))


def _job(
    method: ChainSampler,
    kernel: Any,
    own: Mapping[str, Any],
    data: Mapping[str, Any],
) -> Job:
    model, config, kernels = method.model, method.config, listed_kernels(kernel)
    settings = method.settings.identity | {
        "kernel": kernel if isinstance(kernel, str) else list(map(repr, kernels)),
        "vectorized": model.vectorized,
        **own,
    }
    data = {**data, **prior_identity(model), "sweep": [(s.label, s.names) for s in config.kernels]}
    data |= {f"{n} of kernel {i}": v for i, one in enumerate(kernels) for n, v in vars(one).items()}
    gradient = model.gradient if config.differentiated else None
    code = {"log_likelihood": model.log_likelihood, "gradient": gradient}
    return Job(method, settings, method.settings.counts, data, code, model=model)
