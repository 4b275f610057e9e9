"""`mcmc` and `parallel_tempering`."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from compstat_dist.api.launch import launch
from compstat_dist.engine.job import Job
from compstat_dist.engine.limits import LIMITS, REPLICAS
from compstat_dist.engine.options import RunOptions, is_number, past_limit, whole_number
from compstat_dist.errors import InputError
from compstat_dist.methods.mcmc.chains import Chains
from compstat_dist.methods.mcmc.goal import EffectiveGoal
from compstat_dist.methods.mcmc.sampler import Sampler, Settings
from compstat_dist.methods.mcmc.specifications import Gibbs, Kernel
from compstat_dist.methods.mcmc.starts import checked_initial
from compstat_dist.methods.mcmc.sweep import build_sweep, listed_kernels, with_gradient
from compstat_dist.methods.mcmc.tempering import Tempering
from compstat_dist.methods.mcmc.walker import Course
from compstat_dist.models.labels import EVIDENCE_ROWS
from compstat_dist.models.model import (
    Model,
    parameters,
    prior_identity,
    refuse_names,
    require_model,
)
from compstat_dist.models.space import Space
from compstat_dist.results.run import Run

_SCALAR_CHAINS, _VECTORIZED_CHAINS = 8, 64
_LEAST_CAP, _DRAWS_AN_EFFECTIVE_ONE = 20_000, 1000  # for the cap that goes with `ess`


def mcmc(
    model: Model,
    *,
    draws: int | None = None,
    chains: int | None = None,
    warmup: int | None = None,
    thin: int = 1,
    kernel: str | Kernel | Sequence[Kernel] = "auto",
    initial: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
    pointwise: bool = False,
    ess: float | None = None,
    **options: Unpack[RunOptions],
) -> Run:
    """Sample the posterior with Markov chains that tune themselves.

    Each of `chains` (default 8, or 64 if they step together) tunes for `warmup` iterations, and
    then keeps every `thin`-th until it has `draws` (default 4,000; 1,000 for slices, HMC and
    NUTS). By default warm-up takes 1,000 iterations or more, and goes on while chains still climb.
    With `ess`, the run stops once every effective size reaches that and R-hat agrees, and `draws`
    is a cap. Nothing adapts after warm-up.

    `kernel` is `"metropolis"`, `"slice"`, `"hmc"`, `"nuts"`, or a list of `cs.kernels` that make
    one sweep. Parameters left out get `"auto"`: NUTS if the model has a gradient (HMC if it is
    vectorised), and else a random walk mixed with a Student-t independence proposal.

    Chains start spread over the prior. `initial` overrides that for the parameters that it names:
    a dict whose values may have a leading chain axis, or a list with a dict for each chain.
    `pointwise` stores the log-likelihood's terms, for ArviZ's `loo`.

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
    course = _course(model, "mcmc", kernel, thin)
    if chains is None:
        together = model.vectorized and all(part.chart for part in course.space.parts)
        together &= all(step.kernel != "nuts" for step in course.steps)
        chains = _VECTORIZED_CHAINS if together else _SCALAR_CHAINS
        chains = len(initial) if isinstance(initial, list | tuple) and initial else chains
    if not isinstance(pointwise, bool):
        raise InputError(f"pointwise must be true or false, not {pointwise!r}.")
    if pointwise:
        require_model(model, "pointwise", "log_likelihood")
    settings = chain_settings(course, draws, chains, warmup, ess, pointwise)
    starts = checked_initial(initial, course.space, settings.chains)
    own = {"thin": course.thin, "pointwise": pointwise}
    return _launch(Chains(course, settings, starts), kernel, own, {"initial": starts}, options)


def parallel_tempering(
    model: Model,
    *,
    draws: int | None = None,
    chains: int = 4,
    temperatures: int = 16,
    warmup: int | None = None,
    kernel: str | Kernel | Sequence[Kernel] = "auto",
    ess: float | None = None,
    **options: Unpack[RunOptions],
) -> Run:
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
    course = _course(model, "parallel_tempering", kernel, 1)
    refuse_names(model, EVIDENCE_ROWS)
    for parameter in parameters(model):
        if not parameter.proper:
            raise InputError(
                f"model: tempering draws from the prior, but that of {parameter.name!r} is "
                "improper, and so has no evidence either. Give it a proper prior, or use mcmc."
            )
    rungs = whole_number("temperatures", temperatures, least=2)
    settings = chain_settings(course, draws, chains, warmup, ess)
    if settings.chains * rungs > REPLICAS:
        raise past_limit("chains × temperatures", settings.chains * rungs, REPLICAS, least=2)
    method = Tempering(course, settings, rungs)
    return _launch(method, kernel, {"temperatures": rungs}, {}, options)


def _course(model: Model, method: str, kernel: Any, thin: int) -> Course:
    space = Space(require_model(model, method, "prior"))
    steps = build_sweep(kernel, space)
    if any(step.kernel != "gibbs" for step in steps):
        require_model(model, method, "log_likelihood")
    return Course(space, steps, with_gradient(steps, space), whole_number("thin", thin))


def chain_settings(
    course: Course, draws: Any, chains: Any, warmup: Any, ess: Any, pointwise: bool = False
) -> Settings:
    chains, patient = whole_number("chains", chains), warmup is None
    warmup = max(step.warmup(chains) for step in course.steps) if patient else warmup
    if ess is not None and not (is_number(ess) and 0 < ess < math.inf):
        raise InputError(f"ess must be a positive number, such as 1000, not {ess!r}.")
    if ess is not None and ess > LIMITS["ess"]:
        raise past_limit("ess", ess, LIMITS["ess"], least=0)
    if draws is None and ess is not None:
        draws = max(_LEAST_CAP, math.ceil(_DRAWS_AN_EFFECTIVE_ONE * ess / chains))
    cap = whole_number(
        "draws", max(step.draws for step in course.steps) if draws is None else draws
    )
    goal = EffectiveGoal(cap, None if ess is None else float(ess))
    return Settings(chains, whole_number("warmup", warmup, least=0), patient, goal, pointwise)


def _launch(
    method: Sampler,
    kernel: Any,
    own: Mapping[str, Any],
    data: Mapping[str, Any],
    options: Mapping[str, Any],
) -> Run:
    model, course, goal = method.model, method.course, method.settings.goal
    listed = listed_kernels(kernel)
    settings = {
        "chains": method.settings.chains,
        "warmup": None if method.settings.patient else method.settings.warmup,
        "kernel": kernel if isinstance(kernel, str) else list(map(repr, listed)),
        "vectorized": model.vectorized,
        **own,
    }
    data = {**data, **prior_identity(model), "sweep": [(s.kernel, s.names) for s in course.steps]}
    data |= {f"{n} of kernel {i}": v for i, one in enumerate(listed) for n, v in vars(one).items()}
    gradient = model.gradient if course.moved else None
    code = {"log_likelihood": model.log_likelihood, "gradient": gradient}
    return launch(Job(method, settings, {"draws": goal.cap, "ess": goal.ess}, data, code), options)
