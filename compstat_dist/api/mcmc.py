"""`mcmc` and `parallel_tempering`."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, Unpack

from compstat_dist.api.launch import launch
from compstat_dist.engine.job import Job
from compstat_dist.engine.options import RunOptions, choice, whole_number
from compstat_dist.errors import InputError
from compstat_dist.methods.mcmc.chains import Chains
from compstat_dist.methods.mcmc.sampler import Sampler, Settings
from compstat_dist.methods.mcmc.starts import checked_initial
from compstat_dist.methods.mcmc.tempering import Tempering
from compstat_dist.methods.mcmc.tuning import default_warmup
from compstat_dist.models.model import (
    Model,
    parameters,
    prior_identity,
    refuse_names,
    require_model,
)
from compstat_dist.models.space import Space
from compstat_dist.results.run import Run

_KERNELS = ("auto", "metropolis")
_SCALAR_CHAINS, _VECTORIZED_CHAINS = 8, 32


def mcmc(
    model: Model,
    *,
    draws: int = 2000,
    chains: int | None = None,
    warmup: int | None = None,
    thin: int = 1,
    kernel: str = "auto",
    initial: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
    **options: Unpack[RunOptions],
) -> Run:
    """Sample the posterior by adaptive Metropolis-Hastings (Haario and others, 2001).

    Each of `chains` (default 8, or 32 for a vectorised model) tunes for `warmup` iterations
    (default 400 for each parameter, and at least 1,000), and then keeps every `thin`-th until it
    has `draws`. An iteration calls the likelihood at most once. `kernel="metropolis"` is a random
    walk of all parameters together; `"auto"` mixes it with a Student-t independence proposal
    (Tierney, 1994). Both are fitted in warm-up and fixed afterwards.

    Chains start spread over the prior. `initial` overrides that for the parameters that it names:
    a dict whose values may have a leading chain axis, or a list with a dict for each chain.

    The summary has a row for each parameter, with `ess_bulk`, `ess_tail` and `r_hat` (Vehtari and
    others, 2021). A failure recorded under `on_error="record"` counts as a rejection.

    >>> from scipy import stats
    >>> from math import log
    >>> coin = Model(
    ...     {"p": stats.uniform()}, log_likelihood=lambda t: 8 * log(t["p"]) + 2 * log(1 - t["p"])
    ... )
    >>> row = mcmc(coin, seed=1).summary().loc["p"]
    >>> bool(abs(row["estimate"] - 0.75) < 4 * row["mcse"])
    True
    """
    model = require_model(model, "mcmc", "log_likelihood")
    if chains is None:
        chains = _VECTORIZED_CHAINS if model.vectorized else _SCALAR_CHAINS
        chains = len(initial) if isinstance(initial, list | tuple) and initial else chains
    settings = _settings(model, draws, chains, warmup, thin, kernel)
    starts = checked_initial(initial, Space(model), settings.chains)
    return _launch(Chains(model, settings, starts), {}, {"initial": starts}, options)


def parallel_tempering(
    model: Model,
    *,
    draws: int = 2000,
    chains: int = 4,
    temperatures: int = 16,
    warmup: int | None = None,
    kernel: str = "auto",
    **options: Unpack[RunOptions],
) -> Run:
    """Sample a posterior with several modes by non-reversible tempering (Syed and others, 2022).

    Each of `chains` is an independent ladder of `temperatures` rungs, from the prior, which must
    be proper, to the posterior. Warm-up spaces the rungs so that all pairs swap equally often.
    `draws`, `warmup` and `kernel` are as in `mcmc`; an iteration calls the likelihood once a rung.

    The summary has a row for each parameter, and `log_evidence` by stepping stones (Xie and
    others, 2011), which needs the likelihood's constants. That row also gives the least
    `swap_rate`, the `round_trips` and the `barrier`. Where a failure is recorded under
    `on_error="record"`, the likelihood counts as zero.

    >>> from scipy import stats
    >>> model = Model(
    ...     {"mu": stats.norm(0, 10)}, log_likelihood=lambda t: -0.5 * t["mu"] ** 2 - 0.91894
    ... )
    >>> run = parallel_tempering(model, draws=500, warmup=300, temperatures=6, seed=1)
    >>> row = run.summary().loc["log_evidence"]
    >>> bool(abs(row["estimate"] + 3.2265) < 4 * row["mcse"])
    True
    """
    model = require_model(model, "parallel_tempering", "log_likelihood")
    refuse_names(model, ["log_evidence"])
    for parameter in parameters(model):
        if not parameter.proper:
            raise InputError(
                f"model: tempering draws from the prior, but that of {parameter.name!r} is "
                "improper, and so has no evidence either. Give it a proper prior, or use mcmc."
            )
    rungs = whole_number("temperatures", temperatures, least=2)
    method = Tempering(model, _settings(model, draws, chains, warmup, 1, kernel), rungs)
    return _launch(method, {"temperatures": rungs}, {}, options, unused="thin")


def _settings(
    model: Model, draws: int, chains: int, warmup: int | None, thin: int, kernel: str
) -> Settings:
    if warmup is None:
        warmup = default_warmup(sum(parameter.size for parameter in parameters(model)))
    return Settings(
        whole_number("draws", draws),
        whole_number("chains", chains),
        whole_number("warmup", warmup, least=0),
        whole_number("thin", thin),
        choice("kernel", kernel, _KERNELS),
    )


def _launch(
    method: Sampler,
    settings: Mapping[str, Any],
    data: Mapping[str, Any],
    options: Mapping[str, Any],
    unused: str = "",
) -> Run:
    model = method.model
    fixed = {**asdict(method.settings), **settings, "vectorized": model.vectorized}
    fixed.pop(unused, None)
    counts = {"draws": fixed.pop("draws")}
    code = {"log_likelihood": model.log_likelihood}
    return launch(Job(method, fixed, counts, {**data, **prior_identity(model)}, code), options)
