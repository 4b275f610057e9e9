"""`mcmc`, `parallel_tempering` and `pmmh`."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from compstat_dist.arguments import (
    LIMITS,
    REPLICAS,
    flag,
    past_limit,
    positive_number,
    whole_number,
)
from compstat_dist.errors import InputError
from compstat_dist.inference.filtering.arguments import Build, checked_filtering, filter_model
from compstat_dist.inference.requirements import advise_gradient, require_proper
from compstat_dist.launch import Job, RunOptions, public_method
from compstat_dist.methods.mcmc.chains import Chains
from compstat_dist.methods.mcmc.config import ChainConfig
from compstat_dist.methods.mcmc.goal import EffectiveGoal
from compstat_dist.methods.mcmc.kernels.noisy_walk import NoisyWalk
from compstat_dist.methods.mcmc.kernels.specifications import Gibbs, KernelSpec
from compstat_dist.methods.mcmc.kernels.sweep import build_sweep, listed_kernels, with_gradient
from compstat_dist.methods.mcmc.pmmh import FilterConfig, Pmmh
from compstat_dist.methods.mcmc.sampler import ChainSampler, ChainSettings
from compstat_dist.methods.mcmc.starts import Initial, checked_initial
from compstat_dist.methods.mcmc.tempering import Tempering
from compstat_dist.methods.mcmc.warm_start import MOST_DRAWS, MOST_VALUES, EarlierDraws
from compstat_dist.models.imported.space import space_of
from compstat_dist.models.labels import EVIDENCE_ROWS
from compstat_dist.models.model import (
    Model,
    has_density,
    prior_identity,
    refuse_names,
    require_model,
)
from compstat_dist.models.space import Space
from compstat_dist.results.fitted import require_same_labels
from compstat_dist.results.run import Run, as_run, snapshot_of
from compstat_dist.results.table import listed

_SCALAR_CHAINS, _VECTORIZED_CHAINS, _PMMH_CHAINS = 8, 64, 4  # the cheaper a chain, the more
_LEAST_CAP, _DRAWS_AN_EFFECTIVE_ONE = 20_000, 1000  # for the cap that goes with `ess`
_BRIEF = 5  # times shorter, the warm-up of chains that take over a run's tuning
GivenStart = Mapping[str, Any] | Sequence[Mapping[str, Any]] | Run | str | os.PathLike[str] | None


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
    together = model.vectorized and all(part.bijector for part in config.space.parts)
    together &= all(step.label != "nuts" for step in config.kernels)
    chains = _chain_count(chains, initial, _VECTORIZED_CHAINS if together else _SCALAR_CHAINS)
    flag("pointwise", pointwise)
    if pointwise:
        require_model(model, "pointwise", "log_likelihood")
    settings = _settings(config, draws, chains, warmup, ess, pointwise)
    settings, starts, earlier = _start(initial, config, settings)
    method = Chains(config, settings, starts)
    method.earlier, own = earlier, {"thin": config.thin, "pointwise": pointwise}
    return _job(method, kernel, own, _start_identity(method))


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
    settings = _settings(config, draws, chains, warmup, ess)
    if settings.chains * rungs > REPLICAS:
        raise past_limit("chains × temperatures", settings.chains * rungs, REPLICAS, least=2)
    method = Tempering(config, settings, rungs)
    return _job(method, kernel, {"temperatures": rungs}, {})


@public_method
def pmmh(
    prior: Mapping[str, Any] | Model,
    build: Build,
    observed: Any,
    *,
    particles: int = 100,
    draws: int | None = None,
    chains: int | None = None,
    states: bool = False,
    warmup: int | None = None,
    thin: int = 1,
    initial: GivenStart = None,
    ess: float | None = None,
    proposal: str = "auto",
    times: Any = None,
    t0: float | None = None,
    **options: Unpack[RunOptions],
) -> Job:
    """Sample the parameters of the state space `build(theta)` by particle MCMC.

    Each of `chains` (default 4) runs a filter of `particles` for every proposal, and keeps `draws`
    (default 2,000). The posterior is exact for any number of particles, but too few make the chains
    stick; a warning then says how many to take. With `states`, each draw has a trajectory of the
    state beside it. A filter whose weights all become zero is a rejection, as is a failure recorded
    under `on_error="record"`.

    `prior` is a dict as `Model` takes it, or a `Model`, for its `constraint` and `derived` too.
    `warmup`, `thin`, `initial` and `ess` are as in `mcmc`, and the rest as in `particle_filter`.

    >>> import compstat_dist as cs
    >>> from scipy import stats
    >>> def build(theta):
    ...     return cs.GaussianStateSpace(1, 1, 0, 0.5, initial_mean=theta["mu"], initial_cov=0.5)
    >>> run = pmmh({"mu": stats.norm()}, build, [2], draws=300, chains=2, warmup=100, seed=1)
    >>> row = run.summary().loc["mu"]
    >>> bool(abs(row["estimate"] - 1) < 4 * row["mcse"])
    True
    """
    space = space_of(model := filter_model(prior, build))
    filtering = checked_filtering(observed, times, t0, particles, proposal)
    walk = NoisyWalk(list(model.prior), np.arange(space.size), independence=True)
    config = FilterConfig(space, [walk], [], whole_number("thin", thin), filtering)
    chained = _settings(config, draws, _chain_count(chains, initial, _PMMH_CHAINS), warmup, ess)
    chained, starts, earlier = _start(initial, config, chained)
    method = Pmmh(config, chained, starts, flag("states", states))
    method.earlier = earlier
    settings = filtering.settings | chained.identity | {"thin": config.thin, "states": states}
    data = _start_identity(method) | prior_identity(model) | filtering.series.identity
    return Job(method, settings, chained.counts, data, {"build": build}, model=model)


def _chain_count(chains: int | None, initial: Any, default: int) -> int:
    if chains is not None:
        return chains
    return len(initial) if isinstance(initial, list | tuple) and initial else default


def _start(
    initial: Any, config: ChainConfig, settings: ChainSettings
) -> tuple[ChainSettings, Initial, EarlierDraws | None]:
    """The settings as `initial` changes them, the starts, and any draws to tune by."""
    if not isinstance(initial, Run | str | os.PathLike):
        return settings, checked_initial(initial, config.space, settings.chains), None
    earlier = _earlier_draws(as_run("initial", initial), config.space)
    starts = earlier.starts(config.space, settings.chains)
    usual = max(step.warmup(settings.chains) for step in config.kernels)
    brief = usual // _BRIEF if settings.extends_warmup else settings.warmup
    if not earlier.covers(config.space) or brief >= usual:
        return settings, starts, None
    return replace(settings, brief=brief), starts, earlier


def _earlier_draws(run: Run, space: Space) -> EarlierDraws:
    """Its posterior, thinned so as to keep the last draws; or its best optimum as one draw."""
    snapshot = snapshot_of(run)
    group, leading = ("optima", 1) if snapshot.names("optima") else ("posterior", 2)
    specs = {
        own.name: spec
        for own in space.parameters
        if (spec := snapshot.specs.get(f"{group}/{own.name}")) and spec.length
        if spec.shape[leading:] == own.shape
    }
    if not specs:
        raise InputError(
            f"initial: that run of {snapshot.attributes['method']} has no draws of "
            f"{listed(list(space.model.prior))} in the shapes of this model."
        )
    require_same_labels("initial", snapshot, group, space.model, specs)
    if group == "optima":
        return EarlierDraws(
            {n: snapshot.rows(s.path, 0, 1)[None] for n, s in specs.items()}, None, 0
        )
    chains, length = next(iter(specs.values())).shape[:2]
    step = -(-chains * length // max(chains, min(MOST_DRAWS, MOST_VALUES // space.width)))
    places = np.arange((length - 1) % step, length, step)
    draws = {name: snapshot.take(spec.path, places) for name, spec in specs.items()}
    if "sample_stats/step_size" not in snapshot:
        return EarlierDraws(draws, None, 0)
    steps, diverged = (
        snapshot.take(f"sample_stats/{n}", places) for n in ("step_size", "diverging")
    )
    return EarlierDraws(draws, float(np.median(steps)), float(diverged.mean()))


def _start_identity(method: Chains) -> dict[str, Any]:
    earlier = {} if method.earlier is None else {"the run given as initial": vars(method.earlier)}
    return {"initial": method.initial} | earlier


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


def _settings(
    config: ChainConfig, draws: Any, chains: Any, warmup: Any, ess: Any, pointwise: bool = False
) -> ChainSettings:
    chains, extends_warmup = whole_number("chains", chains), warmup is None
    warmup = max(step.warmup(chains) for step in config.kernels) if extends_warmup else warmup
    if ess is not None and positive_number("ess", ess, 1000) > LIMITS["ess"]:
        raise past_limit("ess", ess, LIMITS["ess"], least=0)
    if draws is None and ess is not None:
        draws = max(_LEAST_CAP, math.ceil(_DRAWS_AN_EFFECTIVE_ONE * ess / chains))
    cap = whole_number(
        "draws", max(step.draws for step in config.kernels) if draws is None else draws
    )
    goal = EffectiveGoal(cap, None if ess is None else float(ess))
    return ChainSettings(
        chains, whole_number("warmup", warmup, least=0), extends_warmup, goal, pointwise
    )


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
